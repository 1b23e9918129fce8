"""The library's entries: each view at every stored scale and turn, read at every spacing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.star import sample, standardised
from gabor_ica_detector.methods.adaptive_sampling.verification import (
    POINTS,
    Catalogue,
    patterns_of,
    spread_points,
)
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import hull_of

MOST_NUMBERS = 2**28  # in the entries' vectors at all spacings
SHADES = 64, 192  # the greys that a cut-out is put on, if the library has no backgrounds


class Entries(NamedTuple):
    """Entries before their spacings are chosen."""

    catalogue: Catalogue
    counts: Array
    """How many of the spacings keep the star inside the object's picture."""
    vectors: Array
    """(entries, spacings, features)."""


def lengths_of(options: SamplingOptions) -> Array:
    """The longer side of an object, in pixels, at each stored scale."""
    return options.size * 2 ** (np.arange(options.scales) / options.scales)


def spacings_of(options: SamplingOptions) -> Array:
    """The spacings D, in pixels, that any entry can take."""
    widest = min(options.max_spacing, int(lengths_of(options)[-1] / (2 * options.rings)))
    return np.arange(options.min_spacing, widest + 1)


def draw_entries(
    library: LibraryContents, options: SamplingOptions, runner: TransformRunner, workers: Workers
) -> Entries:
    """Transform and sample every view."""
    limit, spacings = library.settings.max_angle, spacings_of(options)
    angles = np.radians(np.unique(np.clip(options.angles, -limit, limit)))
    poses = [(length, angle) for length in lengths_of(options) for angle in angles]
    features = (1 + 8 * options.rings) * runner.channels
    shape = len(library.views), len(poses), len(spacings), features
    if math.prod(shape) > MOST_NUMBERS:
        raise SettingError(
            f"adaptive-sampling holds {MOST_NUMBERS // math.prod(shape[1:]):,} views with these "
            f"options, not {shape[0]:,}: use fewer views, scales or angles"
        )
    vectors, boxes = np.zeros(shape, np.float32), np.empty((*shape[:2], 4))
    points = np.empty((*shape[:2], POINTS, 2), np.int16)
    verified = np.zeros((*shape[:2], POINTS, runner.channels), np.float32)

    shades = _shades(library)

    def draw(index: int) -> None:
        view = library.views[index]
        pictures, rim = ([view.image], 0) if options.backdrop == "own" else _pictures(view, shades)
        pyramids = [build_pyramid(picture) for picture in pictures]
        size, middle = view.size * view.scale, np.reshape(view.box, (2, 2)).mean(axis=0)
        hull, spots = hull_of(view), spread_points(view)
        for number, (length, angle) in enumerate(poses):
            at, warp = (index, number), similarity(size / length, angle, *middle)
            outline, spread = (project(part, np.linalg.inv(warp)) for part in (hull, spots))
            boxes[at], points[at] = bounds(outline), spread.round()
            reach = max(options.rings * spacings[-1], int(abs(points[at]).max()))
            side, (x, y) = 2 * reach + 1, points[at].T + reach
            warp = similarity(1, 0, rim, rim) @ warp @ similarity(1, 0, -side / 2, -side / 2)
            responses = np.empty((side, side, runner.channels), np.float32)
            for pyramid in pyramids:
                runner.fill(pyramid, warp[:2], 0, side, responses)
                vectors[at] += sample(responses, options.rings, spacings) / len(pyramids)
                verified[at] += responses[y, x] / len(pyramids)

    workers.map(draw, range(len(library.views)))
    views = np.arange(len(library.views)).repeat(len(poses))
    labels = np.array([library.labels.index(view.label) for view in library.views])
    counts = [(2 * options.rings * spacings <= length).sum() for length, _ in poses]
    geometry = _by_entry(boxes), _by_entry(points)
    catalogue = Catalogue(views, labels[views], *geometry, *patterns_of(_by_entry(verified)))
    if options.distance == "correlation":
        vectors = standardised(vectors)
    return Entries(catalogue, np.tile(counts, len(library.views)), _by_entry(vectors))


def _by_entry(array: Array) -> Array:
    """Join the axes of views and of poses."""
    return array.reshape(-1, *array.shape[2:])


def _shades(library: LibraryContents) -> Array:
    """A dark and a light grey of the workplace."""
    greys = [one.image[::8, ::8].mean(axis=2).ravel() for one in library.backdrops[:32]]
    return np.percentile(np.concatenate(greys), (20, 80)) if greys else np.array(SHADES)


def _pictures(view: View, shades: Array) -> tuple[list[Array], int]:
    """A view in its own surroundings or, if it has none, on plain ones that add a rim."""
    if view.backdrop is not None:
        return [view.image], 0
    rim = max(view.shape) // 8  # what lies beyond a picture repeats its edge
    mask, image = np.pad(view.mask, rim), np.pad(view.image, ((rim, rim), (rim, rim), (0, 0)))
    return [np.where(mask[..., None] > 0, image, np.uint8(shade)) for shade in shades], rim
