"""Training samples for the proposer and the classifier, taken from composed scenes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_distances
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.methods.cascade.classifier import Classifier
from gabor_ica_detector.methods.cascade.crops import SIDE, AugmentationLimits, Crops
from gabor_ica_detector.methods.cascade.features import CELL, Cells
from gabor_ica_detector.methods.cascade.proposal import RADIUS, Level
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import IGNORED, Scene

BACKGROUND = -1
UNDECIDED = -2  # near enough to an object to teach where that is, but not whether it is
QUANTUM = 1 / 40  # samples are kept as int8

# A crop's label, by its ellipse's distance from an object's: that object's, UNDECIDED, BACKGROUND.
ON_OBJECT, OFF_OBJECT = 0.13, 0.25
NEAR_OBJECT = 0.35  # a crop so near to an IGNORED object is dropped
HULL_CORNERS = 40
ROTATED_SHARE = 0.3  # of crops are cut at any angle
FLIPPED_SHARE = 0.4
ROTATION_SPREAD = 0.15  # radians, of the other crops
JITTER = 0.55, 0.55, 0.48, 0.3, 0.3  # in the units of a crop's corrections

# A window proposes an object within one cell of it and within ON_SCALE of its log radius. It is
# UNDECIDED within NEAR_CELLS and NEAR_SCALE.
ON_SCALE, NEAR_SCALE, NEAR_CELLS = 0.27, 0.55, 1.7


class Samples(NamedTuple):
    """One row a sample."""

    features: Array
    labels: Array
    targets: Array
    """The geometry to be estimated, unless the label is BACKGROUND."""
    context: Array
    unmarked: Array
    """The labels that a BACKGROUND sample might be after all."""


def joined(parts: Sequence[Samples]) -> Samples:
    """Put samples end to end."""
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def extend(pool: Samples, parts: Sequence[Samples]) -> None:
    """Add to the result of `joined` in place, since a copy would double the memory."""
    for array, *more in zip(pool, *parts, strict=True) if parts else ():
        count = len(array)
        array.resize((count + sum(map(len, more)), *array.shape[1:]), refcheck=False)
        np.concatenate(more, out=array[count:])


def window_samples(
    scene: Scene,
    level: Level,
    offsets: Array,
    scanned: tuple[Array, Array] | None,
    rng: np.random.Generator,
) -> Samples:
    """The windows on objects, some random others, and the worst false alarms of a scan."""
    windows = level.windows()
    owners = _owners(level.centres(windows), level.step, scene.ellipses, scene.labels)
    positives = np.flatnonzero(owners >= 0)
    others = np.flatnonzero(owners == BACKGROUND)
    negatives = rng.choice(
        others, min(len(others), 2 + len(others) // (60 if scanned is None else 200))
    )
    if scanned is not None:
        alarms = np.searchsorted(windows, scanned[0][np.argsort(-scanned[1][:, 0])])
        alarms = alarms[owners[alarms] == BACKGROUND][: 8 + len(windows) // 50]
        negatives = np.r_[negatives, alarms[rng.random(len(alarms)) < 0.5]]
    chosen = windows[np.r_[positives, negatives]]
    labels = np.r_[scene.labels[owners[positives]], np.full(len(negatives), BACKGROUND)]
    targets = np.zeros((len(chosen), 5), np.float32)
    targets[: len(positives)] = level.encode(windows[positives], scene.ellipses[owners[positives]])
    nothing = np.zeros((len(chosen), 0), bool)
    features = _quantised(level.cells.take(chosen[:, None] + offsets))
    return Samples(features, labels, targets, nothing, nothing)


def crop_samples(
    scene: Scene,
    pyramid: Pyramid,
    proposals: Array,
    cells: Cells,
    classifier: Classifier | None,
    limits: AugmentationLimits,
    rng: np.random.Generator,
) -> Samples:
    """Crops on and near the objects, on look-alikes, and on proposals that fool `classifier`."""
    marked = scene.ellipses[scene.labels != IGNORED]
    close = np.concatenate([marked] * 3 + [scene.look_alikes] * 2)
    spreads = np.r_[rng.uniform(0.4, 1.4, len(close)), np.full(len(marked), 3.2)]
    drawn = _jittered(np.concatenate([close, marked]), spreads, rng)
    if classifier is not None and len(proposals):
        predictions = classifier(pyramid, proposals)
        objectness = predictions.objectness()
        draws = rng.random((3, len(objectness)))
        again = _jittered(predictions.ellipses, np.full(len(objectness), 0.5), rng)
        proposals = np.r_[
            proposals[draws[0] < 0.7 + 6 * objectness],
            predictions.ellipses[draws[1] < 4 * objectness],
            again[draws[2] < 3.0 * objectness],
        ]
    ellipses = np.concatenate([drawn, proposals])

    # A last object far outside serves the scenes that have none.
    truths = np.r_[scene.ellipses, [[-1e4, -1e4, 0, 0, 0]]]
    apart = ellipse_distances(ellipses, truths)
    nearest, gaps = apart.argmin(axis=1), apart.min(axis=1)
    labels = np.r_[scene.labels, IGNORED][nearest]
    usable = (labels != IGNORED) | (gaps > NEAR_OBJECT)
    ellipses, nearest, gaps, labels = (part[usable] for part in (ellipses, nearest, gaps, labels))
    count = len(ellipses)
    flippable = (gaps > NEAR_OBJECT) | limits.flippable[labels]
    free = limits.rotates & (rng.random(count) < ROTATED_SHARE)
    rotations = np.where(
        free,
        rng.uniform(-np.pi, np.pi, count),
        limits.rotates * rng.normal(0, ROTATION_SPREAD, count),
    )
    crops = Crops(
        ellipses, rotations, np.where(flippable & (rng.random(count) < FLIPPED_SHARE), -1, 1)
    )
    picks = np.arange(HULL_CORNERS) / HULL_CORNERS
    hulls = np.array(
        [hull[(picks * len(hull)).astype(int)] for hull in [*scene.hulls, np.zeros((1, 2))]]
    )
    targets = crops.encode(truths[nearest], hulls[nearest]).astype(np.float32)
    labels = np.select([gaps < ON_OBJECT, gaps < OFF_OBJECT], [labels, UNDECIDED], BACKGROUND)
    features = _quantised(cells(pyramid, crops.warps, SIDE, SIDE, 0))[..., : cells.channels]
    return Samples(
        features.reshape(count, SIDE * SIDE * cells.channels),
        labels,
        targets,
        crops.context.astype(np.float32),
        np.tile(scene.unmarked, (len(ellipses), 1)),
    )


def _jittered(ellipses: Array, spreads: Array, rng: np.random.Generator) -> Array:
    """Displace ellipses by multiples of about the error that the proposer makes."""
    noise = rng.standard_normal((len(ellipses), 5)) * spreads[:, None] * JITTER
    return Crops(ellipses).corrected(noise)


@kernel
def _owners(centres: Array, step: float, ellipses: Array, labels: Array) -> Array:
    """For each window, the object that it is to propose, or BACKGROUND, or UNDECIDED."""
    owners = np.full(len(centres), BACKGROUND)
    best = np.full(len(centres), 1.0)
    for index in range(len(ellipses)):
        misfit = abs(ellipses[index, 2] - np.log(RADIUS * step))
        for window in range(len(centres) if misfit < NEAR_SCALE else 0):
            x, y = centres[window, 0] - ellipses[index, 0], centres[window, 1] - ellipses[index, 1]
            distance = (x * x + y * y) / (CELL * step) ** 2
            if distance < best[window] and misfit < ON_SCALE and labels[index] != IGNORED:
                owners[window], best[window] = index, distance
            elif distance < NEAR_CELLS**2 and owners[window] == BACKGROUND:
                owners[window] = UNDECIDED
    return owners


@kernel
def _quantised(values: Array) -> Array:
    out, source = np.empty(values.size, np.int8), values.reshape(-1)
    for at in range(len(out)):
        steps = min(max(source[at] * np.float32(1 / QUANTUM), np.float32(-127)), np.float32(127))
        out[at] = np.int32(steps + np.float32(128.5)) - 128
    return out.reshape(values.shape)


@kernel
def dequantised(features: Array, rows: Array, runs: Array, mean: Array) -> Array:
    """Read samples back, less a mean.

    Each row of `runs` gives one output row a sample: the starts of its equally long pieces.
    """
    places, pieces = runs.shape
    length = len(mean) // pieces
    out = np.empty((len(rows) * places, len(mean)), np.float32)
    for index in range(len(rows)):
        for place in range(places):
            for piece in range(pieces):
                source = features[rows[index], runs[place, piece] :]
                target, less = out[index * places + place, piece * length :], mean[piece * length :]
                for at in range(length):
                    target[at] = source[at] * np.float32(QUANTUM) - less[at]
    return out
