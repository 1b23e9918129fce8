"""Transforms of the image plane. y points down, so a positive angle is clockwise on screen."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array


def project(points: Array, warp: Array) -> Array:
    """Map (count, 2) points through a 3x3 homography."""
    return np.asarray(cv2.perspectiveTransform(points[None], warp)[0])


def similarity(scale: float, angle: float = 0.0, x: float = 0.0, y: float = 0.0) -> Array:
    """The 3x3 map that scales, turns clockwise on screen, and then shifts."""
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def transform_points(points: Array, poses: Array) -> Array:
    """Map (count, corners, 2) points by their (count, 2, 3) affine poses."""
    return np.asarray(points @ poses[:, :, :2].transpose(0, 2, 1) + poses[:, None, :, 2])


@kernel
def placed_bounds(polygons: Array, chosen: Array, poses: Array) -> Array:
    """The box of each `chosen` one of (polygons, corners, 2), once its 2x3 pose has mapped it."""
    boxes = np.empty((len(poses), 4))
    for row in range(len(poses)):
        for side in range(2):
            low, high = math.inf, -math.inf
            for corner in range(polygons.shape[1]):
                x, y = polygons[chosen[row], corner, 0], polygons[chosen[row], corner, 1]
                reach = poses[row, side, 0] * x + poses[row, side, 1] * y + poses[row, side, 2]
                low, high = min(low, reach), max(high, reach)
            boxes[row, side], boxes[row, 2 + side] = low, high
    return boxes


def rotation_and_scale(poses: Array) -> Array:
    """The similarity nearest each (count, 2, 3) pose, as scale x exp(i x clockwise angle)."""
    cosines, sines = poses[:, 0, 0] + poses[:, 1, 1], poses[:, 1, 0] - poses[:, 0, 1]
    return np.asarray((cosines + 1j * sines) / 2)
