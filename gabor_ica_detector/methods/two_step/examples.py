"""The windows that the refinement learns from: on the views, and off them."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.geometry.boxes import bounds, iou
from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.ranking import TRIALS
from gabor_ica_detector.methods.two_step.laterals import SHORTEST, Laterals
from gabor_ica_detector.methods.two_step.search import CoarseStep
from gabor_ica_detector.methods.two_step.silhouettes import GRID
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import Texture, hull_of

TURN = 12  # degrees between the turns at which a view is drawn
MOST_POSES = 400  # views x turns of a label
UPRIGHT_ODDS = 20  # if there are more, how much likelier one within a TURN is to be drawn
LENGTH = round(SHORTEST * math.sqrt(2))  # pixels that a view is drawn at: the middle of an octave
CANVAS = 3 * LENGTH  # pixels
SHADES = 64, 192  # a subtracted backdrop is replaced by the grey that the object differs from more
CONTRAST = 0.5  # the deviation of the log of a transform's responses, which the backdrop sways
POSITIVES, NEGATIVES = 500, 1500  # of a label
JITTER = 0.05  # of a positive's place and log size: what the search's grid leaves
STRAY = 0.35, 0.35, 0.6  # the same, of a negative: x, y and log size
NEGATIVE_IOU = 0.4  # with the object's window, below which another does not hold it
CLUTTER_SCENES, CLUTTER_WINDOWS = 6, 80  # composed scenes, and a label's windows in each
OBJECT_WEIGHTS = 0.5, 1.0  # the range of an object's mean weight in a back-projection
CLUTTER_GAINS = 0.0, 0.7  # of the clutter that is added to an example


class LateralExamples(NamedTuple):
    """One label's examples."""

    positives: Array
    """(count, features)."""
    negatives: Array
    boxes: Array
    """Of each positive's object, (count, 4), from the window's centre, as shares of its size."""
    masks: Array
    """Of each pose, (poses, GRID * GRID). Empty if the backdrop is kept."""
    mask_boxes: Array
    """Of each pose, as `boxes`."""


def gather_examples(context: FitContext, coarse: CoarseStep) -> list[LateralExamples]:
    """Each label's examples.

    As published, they show the views on their own backdrop. If it is subtracted, they show what
    back-projection leaves: the masked view, fainter than it might be, plus some clutter.
    """
    library = context.library
    turns = int(library.settings.max_angle / TURN)
    angles = np.radians(TURN * np.arange(-turns, turns + 1))
    clutter = None if coarse.palettes is None else _clutter(context, coarse)

    def gather(label: int) -> LateralExamples:
        rng = np.random.default_rng([library.settings.seed, 31, label])
        views = [view for view in library.views if view.label == library.labels[label]]
        chances = np.tile(1 + UPRIGHT_ODDS * (abs(angles) <= np.radians(TURN)), len(views))
        poses = rng.choice(
            len(chances), min(len(chances), MOST_POSES), False, chances / chances.sum()
        )
        indices, turned = np.divmod(poses, len(angles))
        parts = [
            part
            for index in np.unique(indices)
            for part in _read_view(
                views[index], angles[turned[indices == index]], len(poses), coarse, rng
            )
        ]
        examples = LateralExamples(*map(np.concatenate, zip(*parts, strict=True)))
        if clutter is None:
            return examples

        def degraded(vectors: Array) -> Array:
            if context.plugins.transform:
                vectors = vectors.reshape(len(vectors), 2 * coarse.options.side, -1).copy()
                vectors[..., :-1] *= np.exp(rng.normal(0, CONTRAST, (len(vectors), 1, 1)))
                vectors = vectors.reshape(len(vectors), -1)
            weights, gains = (
                rng.uniform(*span, (len(vectors), 1)) for span in (OBJECT_WEIGHTS, CLUTTER_GAINS)
            )
            return np.asarray(
                weights * vectors + gains * rng.choice(clutter[label], len(vectors)), np.float32
            )

        negatives = np.r_[degraded(examples.negatives), clutter[label]]
        return examples._replace(positives=degraded(examples.positives), negatives=negatives)

    return context.workers.map(gather, range(len(library.labels)))


def _read_view(
    view: View, angles: Array, poses: int, coarse: CoarseStep, rng: np.random.Generator
) -> list[LateralExamples]:
    """A view's examples at each turn. The label has `poses` in all, which share its numbers."""
    texture, hull, parts = Texture(np.dstack([view.image, view.mask])), hull_of(view), []
    scale, subtracted = LENGTH / (view.size * view.scale), coarse.palettes is not None
    border = cv2.BORDER_CONSTANT if subtracted else cv2.BORDER_REPLICATE
    shade = SHADES[int(view.image[view.mask > 0].mean() < 128)]
    for angle in angles:
        turned = bounds(project(hull, similarity(scale, angle))).reshape(2, 2)
        warp = similarity(scale, angle, *(CANVAS / 2 - turned.mean(axis=0)))
        box, size = bounds(project(hull, warp)), np.ptp(turned, axis=0).max()
        drawn = texture.draw(warp, scale, (CANVAS, CANVAS), border)
        weights = drawn[..., 3] / np.float32(255) if subtracted else None
        pixels = drawn[..., :3]
        if weights is not None:  # A transform sees the outline, whatever lay behind the cut-out.
            pixels = cv2.blendLinear(pixels, np.full_like(pixels, shade), weights, 1 - weights)
        levels = Levels(coarse.runner, build_pyramid(pixels), np.ones(1), 0, SERIAL)
        laterals, exact = (
            Laterals(levels, weights, coarse.options.side),
            np.array([[CANVAS / 2, CANVAS / 2, size]]),
        )
        near = _moved(exact, JITTER, math.ceil(POSITIVES / poses), rng)
        far = _moved(exact, STRAY, math.ceil(NEGATIVES / poses), rng)
        far = far[iou(_squares(far), _squares(exact))[:, 0] < NEGATIVE_IOU]
        masks = laterals.grids(exact, GRID) if subtracted else np.zeros((0, GRID**2), np.float32)
        vectors = laterals.vectors(near), laterals.vectors(far)
        parts.append(LateralExamples(*vectors, _relative(box, near), masks, _relative(box, exact)))
    return parts


def _clutter(context: FitContext, coarse: CoarseStep) -> list[Array]:
    """For each label, the histograms of windows of composed scenes that do not hold it."""
    count, layout = len(context.library.labels), TRIALS.layout
    search = Search.between(layout.smallest, layout.largest, count)

    def read(number: int) -> list[Array]:
        rng = np.random.default_rng([context.library.settings.seed, 33, number])
        scene = context.composer.scene(number, layout, TRIALS.augmentation)
        result, vectors = coarse(scene.pixels, search, SERIAL), []
        for label in range(count):
            windows = rng.permutation(coarse.windows(result, label))
            overlaps = iou(_squares(windows), scene.boxes[scene.labels == label]).max(
                axis=1, initial=0
            )
            clear = np.argsort(overlaps > NEGATIVE_IOU / 2, kind="stable")[:CLUTTER_WINDOWS]
            vectors.append(coarse.laterals(result, label).vectors(windows[clear]))
        return vectors

    return list(
        map(np.concatenate, zip(*context.workers.map(read, range(CLUTTER_SCENES)), strict=True))
    )


def _moved(
    window: Array, deviation: tuple[float, ...] | float, count: int, rng: np.random.Generator
) -> Array:
    """Copies of a (1, 3) window, each shifted and scaled at random."""
    moves = rng.normal(0, deviation, (count, 3))
    return np.c_[window[:, :2] + window[:, 2:] * moves[:, :2], window[:, 2] * np.exp(moves[:, 2])]


def _relative(box: Array, windows: Array) -> Array:
    return np.asarray((box - np.tile(windows[:, :2], 2)) / windows[:, 2:])


def _squares(windows: Array) -> Array:
    return np.c_[windows[:, :2] - windows[:, 2:] / 2, windows[:, :2] + windows[:, 2:] / 2]
