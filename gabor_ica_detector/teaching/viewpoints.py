"""Geometric augmentation: the random viewpoints from which a cut-out is pasted."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array

STRETCH_SPREAD = 0.09  # and of shear, as a share of the radius, at an augmentation strength of 1
PERSPECTIVE_SPREAD = 0.08  # the change in scale from the centre to the rim
MOST_DEVIATIONS = 2.2


def truncated_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Standard normal numbers, clipped so that no augmentation is absurd."""
    return rng.standard_normal(shape).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)


def poses(
    radii: Array, angles: Array, spots: Array, strength: float, rng: np.random.Generator
) -> Array:
    """(count, 3, 3) homographies that put the unit disc at `spots`, seen a little from one side.

    `radii` and the (count, 2) `spots` are in pixels, and `angles` in clockwise radians.
    """
    draws = strength * truncated_normal((4, len(radii)), rng)
    stretch, shear = STRETCH_SPREAD * draws[:2]
    across, down = PERSPECTIVE_SPREAD * draws[2:]
    cos, sin, zero = radii * np.cos(angles), radii * np.sin(angles), np.zeros(len(radii))
    tilts = [[1 + stretch, shear, zero], [shear, 1 - stretch, zero], [across, down, zero + 1]]
    moves = [[cos, -sin, spots[:, 0]], [sin, cos, spots[:, 1]], [zero, zero, zero + 1]]
    return np.asarray(np.transpose(moves, (2, 0, 1)) @ np.transpose(tilts, (2, 0, 1)))
