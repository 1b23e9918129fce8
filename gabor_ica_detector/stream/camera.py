"""From pixels to points in the optical frame, by a `CameraInfo`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array, Point

_PRECISION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibrated camera, for frames of one size."""

    matrix: Array
    distortion: Array
    fisheye: bool
    scale: Point
    """Pixels of the calibrated sensor to one pixel of a frame, in x and y."""
    corner: Point
    """Where a frame starts on the sensor."""
    origin: Array
    """The centre of projection. It is not 0 for the second camera of a rectified pair."""

    @classmethod
    def from_info(cls, info: Any, size: tuple[int, int], rectified: bool) -> Camera:
        """Read a `CameraInfo` for frames of `size` (width, height), or raise InputError."""
        # ROS 1 spells these in capitals.
        k, p, d = (
            np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)
            for name in "kpd"
        )
        matrix = p.reshape(3, 4)[:, :3].copy() if rectified else k.reshape(3, 3)
        if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and np.isfinite(np.hstack([k, p, d])).all()):
            raise InputError("camera_info is not calibrated")
        if rectified:
            lens, origin = (np.zeros(4), False), np.array([-p[3] / p[0], -p[7] / p[5], 0])
        else:
            lens, origin = _lens(info.distortion_model, d), np.zeros(3)
        corner = info.roi.x_offset, info.roi.y_offset
        return cls(matrix, *lens, _scale(info, size), corner, origin)

    def rays(self, pixels: Array) -> Array:
        """Map (count, 2) pixel positions to (count, 3) directions from `origin` whose z is 1."""
        # The calibration counts from the first pixel's centre.
        points = (pixels * self.scale + self.corner - 0.5).reshape(-1, 1, 2)
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self.matrix, self.distortion)
        else:
            # The default of five iterations is pixels off in the corners of a wide lens.
            undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(
                points, self.matrix, self.distortion, R=None, P=None, criteria=_PRECISION
            )
        return np.column_stack([flat.reshape(-1, 2), np.ones(len(points))])


def _lens(model: str, coefficients: Array) -> tuple[Array, bool]:
    """The coefficients as OpenCV takes them, and whether they are a fisheye's."""
    if model not in _COEFFICIENTS:
        if model and coefficients.any():
            raise InputError(f"camera_info has the unknown distortion model {model[:40]!r}")
        model = "plumb_bob"
    distortion = np.zeros(_COEFFICIENTS[model])
    distortion[: len(coefficients)] = coefficients[: len(distortion)]
    return distortion, model == "equidistant"


def _scale(info: Any, size: tuple[int, int]) -> Point:
    """The binning, if that gives frames of this size, or else the factor they were resized by."""
    width, height = info.roi.width or info.width, info.roi.height or info.height
    across, down = max(info.binning_x, 1), max(info.binning_y, 1)
    if abs(width // across - size[0]) <= 1 and abs(height // down - size[1]) <= 1:
        return across, down
    if not (width and height):
        return 1, 1
    scale = width / size[0], height / size[1]
    if not math.isclose(*scale, rel_tol=0.01):
        raise InputError(
            f"camera_info is for {width}x{height} images, but they are {size[0]}x{size[1]}"
        )
    return scale
