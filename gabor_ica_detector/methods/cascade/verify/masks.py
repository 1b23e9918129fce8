"""A template's mask as a small signed distance map, and look-ups in it from a frame's pixels."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.simd import highest, minimum, peek
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.model.types import Array

SIDE = 40  # samples along and across the object, so that a thin one is resolved too
MARGIN = 0.12  # radii round the hull
UNIT = 1 / 256  # radii; depths are int8


def depth_map(padded: PaddedView) -> tuple[Array, Array]:
    """Return how deep each sample lies in the mask, and the 2x3 map from unit points to samples."""
    angle = math.atan2(padded.ellipse[4], padded.ellipse[3]) / 2
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    hull = padded.to_unit(padded.hull) @ axes.T
    low, spacing = hull.min(axis=0) - MARGIN, (np.ptp(hull, axis=0) + 2 * MARGIN) / (SIDE - 1)
    outside = cv2.distanceTransform(255 - padded.mask, cv2.DIST_L2, 3)
    signed = np.where(padded.mask > 0, padded.depth - 0.5, 0.5 - outside) / padded.radius
    points = (np.indices((SIDE, SIDE)).T * spacing + low) @ axes
    depths = padded.read(signed.astype(np.float32) + np.float32(MARGIN), points) - MARGIN
    to_samples = np.c_[axes, -low] / spacing[:, None]
    return (depths / UNIT).round().clip(-127, 127).astype(np.int8), to_samples


@kernel
def place_masks(mask_maps: Array, templates: Array, poses: Array) -> Array:
    """For each (2, 3) pose, the map from frame pixels to samples, then the pixels to a UNIT."""
    out = np.empty((len(poses), 7))
    for row in range(len(poses)):
        pose, own = poses[row], mask_maps[templates[row]]
        area = pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0] + 1e-9
        for axis in range(2):
            along_x = (own[axis, 0] * pose[1, 1] - own[axis, 1] * pose[1, 0]) / area
            along_y = (own[axis, 1] * pose[0, 0] - own[axis, 0] * pose[0, 1]) / area
            out[row, 3 * axis], out[row, 3 * axis + 1] = along_x, along_y
            out[row, 3 * axis + 2] = own[axis, 2] - along_x * pose[0, 2] - along_y * pose[1, 2]
        out[row, 6] = math.sqrt(abs(area)) * UNIT
    return out


@leaf
def depth_at(depths: Array, template: int, placed: Array, row: int, x: float, y: float) -> float:
    """How many pixels a point of the frame lies inside a row of `place_masks`; negative outside."""
    own = row * placed.shape[1]
    u = peek(placed, own) * x + peek(placed, own + 1) * y + peek(placed, own + 2)
    v = peek(placed, own + 3) * x + peek(placed, own + 4) * y + peek(placed, own + 5)
    if not (0 <= u < SIDE - 1 and 0 <= v < SIDE - 1):
        return -np.inf
    left, top = int(u), int(v)
    u, v = u - left, v - top
    at = (template * SIDE + top) * SIDE + left
    upper = peek(depths, at) * (1 - u) + peek(depths, at + 1) * u
    lower = peek(depths, at + SIDE) * (1 - u) + peek(depths, at + SIDE + 1) * u
    return (upper * (1 - v) + lower * v) * peek(placed, own + 6)


@leaf
def any_on_map(placed: Array, row: int, x: Any, y: Any) -> bool:
    """Whether `depth_at` may be finite at any of eight points."""
    u = x * placed[row, 0] + y * placed[row, 1] + placed[row, 2]
    v = x * placed[row, 3] + y * placed[row, 4] + placed[row, 5]
    return bool(highest(minimum(minimum(u, v), minimum(SIDE - 1 - u, SIDE - 1 - v))) >= 0)


@leaf
def point_in_frame(
    points: Array, template: int, point: int, poses: Array, row: int
) -> tuple[float, float]:
    """Map one of the (templates, rows, count) points, whose first two rows are x and y."""
    u, v = points[template, 0, point], points[template, 1, point]
    x = poses[row, 0, 0] * u + poses[row, 0, 1] * v + poses[row, 0, 2]
    return x, poses[row, 1, 0] * u + poses[row, 1, 1] * v + poses[row, 1, 2]
