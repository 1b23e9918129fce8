"""Axis-aligned boxes, as rows of x0, y0, x1, y1."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array


def bounds(polygons: Array) -> Array:
    """The box of a polygon, (corners, 2), or of each of a stack of them."""
    return np.concatenate([polygons.min(axis=-2), polygons.max(axis=-2)], axis=-1)


def areas(boxes: Array) -> Array:
    """Each box's area."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Array, second: Array) -> Array:
    """The area that each of `first` shares with each of `second`."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(
        first[:, None, :2], second[:, :2]
    )
    return np.maximum(sides, 0).prod(axis=2)


def iou(first: Array, second: Array) -> Array:
    """The intersection over union of each of `first` with each of `second`."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)
