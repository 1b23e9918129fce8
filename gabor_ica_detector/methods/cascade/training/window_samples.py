"""The proposer's training samples: windows of composed scenes."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.features import CELL, Cells
from gabor_ica_detector.methods.cascade.proposal import (
    RADIUS,
    WINDOW,
    Level,
    window_stencil,
    window_targets,
)
from gabor_ica_detector.methods.cascade.training.samples import (
    BACKGROUND,
    UNDECIDED,
    Samples,
    random_turns,
)
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import IGNORED, Scene

# A window proposes an object within one cell of it and within ON_SCALE of its log radius. It is
# UNDECIDED within NEAR_CELLS and NEAR_SCALE.
ON_SCALE, NEAR_SCALE, NEAR_CELLS = 0.27, 0.55, 1.7
PATCH = WINDOW + 4  # cells: three windows each way, and a rim for the contrast normalisation
PATCHES = 2  # of each object
# Negative windows of a level, as shares of all its windows.
RANDOM_SHARE, SCANNED_RANDOM_SHARE, ALARM_SHARE = 1 / 60, 1 / 150, 1 / 50
LEAST_ALARMS = 8


def level_samples(
    scene: Scene,
    level: Level,
    offsets: Array,
    scanned: tuple[Array, Array] | None,
    rng: np.random.Generator,
) -> Samples:
    """The windows on objects, some random others, and the worst false alarms of a scan."""
    windows = level.windows()
    centres, steps = level.centres(windows), np.full(len(windows), level.step)
    owners = _owners(centres, steps, scene.ellipses, scene.labels)
    positives, others = np.flatnonzero(owners >= 0), np.flatnonzero(owners == BACKGROUND)
    share = RANDOM_SHARE if scanned is None else SCANNED_RANDOM_SHARE
    negatives = rng.choice(others, min(len(others), 2 + int(share * len(others))))
    if scanned is not None:
        alarms = np.searchsorted(windows, scanned[0][np.argsort(-scanned[1][:, 0])])
        most = LEAST_ALARMS + int(ALARM_SHARE * len(windows))
        negatives = np.r_[negatives, alarms[owners[alarms] == BACKGROUND][:most]]
    chosen = np.r_[positives, negatives]
    features = level.cells.take(windows[chosen, None] + offsets)
    return _samples(scene, features, owners[chosen], centres[chosen], steps[chosen] + 0j, 1)


def patch_samples(
    scene: Scene,
    pyramid: Pyramid,
    cells: Cells,
    points: Array,
    limits: AugmentationLimits,
    rng: np.random.Generator,
) -> Samples:
    """Windows on the objects and look-alikes, from small patches at random scales and angles.

    That is far cheaper than a whole level, and makes several different samples of one object.
    """
    marked = np.flatnonzero(scene.labels != IGNORED).repeat(PATCHES)
    ellipses = np.r_[scene.ellipses[marked], scene.look_alikes]
    flippable = np.r_[limits.flippable[scene.labels[marked]], np.ones(len(scene.look_alikes), bool)]
    count, (rotations, flips) = len(ellipses), random_turns(flippable, limits.rotates, rng)
    steps = np.exp(ellipses[:, 2] + rng.uniform(-ON_SCALE, ON_SCALE, count)) / RADIUS
    # As complex numbers: a pixel's step along the patch's rows, and along its columns.
    across = steps * np.exp(1j * rotations)
    down = 1j * flips * across
    shifts = CELL * steps[:, None] * rng.uniform(-0.5, 0.5, (count, 2))
    middles = (ellipses[:, :2] + shifts) @ (1, 1j)
    columns = np.stack([across, down, middles - (across + down) * (PATCH * CELL / 2)], axis=1)
    patches = cells(pyramid, np.stack([columns.real, columns.imag], axis=1), PATCH, PATCH, 0)

    patch, row, column = np.indices((count, 3, 3)).reshape(3, -1)
    centres = middles[patch] + CELL * (across[patch] * (column - 1) + down[patch] * (row - 1))
    centres = np.c_[centres.real, centres.imag]
    owners = _owners(centres, steps[patch], scene.ellipses, scene.labels)
    own = owners == np.r_[marked, np.full(len(scene.look_alikes), BACKGROUND)][patch]
    chosen = np.flatnonzero(own & ((owners >= 0) | (rng.random(len(own)) < 1 / 3)))
    starts = ((patch * PATCH + row + 1) * PATCH + column + 1)[chosen, None] * cells.depth
    features = patches.take(
        starts + window_stencil(points).offsets(PATCH, cells.depth, cells.channels)
    )
    patch = patch[chosen]
    return _samples(scene, features, owners[chosen], centres[chosen], across[patch], flips[patch])


def _samples(
    scene: Scene, features: Array, owners: Array, centres: Array, across: Array, flips: Array | int
) -> Samples:
    """`across` and `flips` say how each window lies in the frame, as in `window_targets`."""
    truths = np.r_[scene.ellipses, np.zeros((1, 5))][owners]  # the last row is BACKGROUND's
    targets = window_targets(truths, centres, across, flips).astype(np.float32)
    labels, nothing = np.r_[scene.labels, BACKGROUND][owners], np.zeros((len(owners), 0), bool)
    return Samples(features, labels, targets, nothing, nothing)


@kernel
def _owners(centres: Array, steps: Array, ellipses: Array, labels: Array) -> Array:
    """For each window, the object that it is to propose, or BACKGROUND, or UNDECIDED."""
    owners = np.full(len(centres), BACKGROUND)
    for window in range(len(centres)):
        best, log_radius = 1.0, math.log(RADIUS * steps[window])
        for index in range(len(ellipses)):
            misfit = abs(ellipses[index, 2] - log_radius)
            if misfit >= NEAR_SCALE:
                continue
            x, y = centres[window, 0] - ellipses[index, 0], centres[window, 1] - ellipses[index, 1]
            distance = (x * x + y * y) / (CELL * steps[window]) ** 2
            if distance < best and misfit < ON_SCALE and labels[index] != IGNORED:
                owners[window], best = index, distance
            elif distance < NEAR_CELLS**2 and owners[window] == BACKGROUND:
                owners[window] = UNDECIDED
    return owners
