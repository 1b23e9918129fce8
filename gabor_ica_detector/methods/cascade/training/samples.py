"""Pools of training samples for the proposer and the classifier, kept as bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.methods.cascade.features import QUANTUM
from gabor_ica_detector.model.types import Array

BACKGROUND = -1
UNDECIDED = -2  # near enough to an object to teach where that is, but not whether it is


ROTATED_SHARE = 0.3  # of samples are cut at any angle
FLIPPED_SHARE = 0.4
ROTATION_SPREAD = 0.15  # radians, of the others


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


def random_turns(flippable: Array, rotates: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """Augment one sample for each entry of `flippable`: rotations in radians, and flips (-1)."""
    count = len(flippable)
    free, slight = rng.uniform(-np.pi, np.pi, count), rng.normal(0, ROTATION_SPREAD, count)
    rotations = rotates * np.where(rng.random(count) < ROTATED_SHARE, free, slight)
    return rotations, np.where(flippable & (rng.random(count) < FLIPPED_SHARE), -1, 1)


@kernel
def dequantised(features: Array, rows: Array, mean: Array) -> Array:
    """Read some rows of uint8 features as float32, less a mean."""
    out = np.empty((len(rows), len(mean)), np.float32)
    for index in range(len(rows)):
        source, target = features[rows[index]], out[index]
        for at in range(len(mean)):
            target[at] = source[at] * np.float32(QUANTUM) - mean[at]
    return out
