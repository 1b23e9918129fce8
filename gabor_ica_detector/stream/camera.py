"""From pixels to points in the optical frame, by a `CameraInfo`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

_PRECISION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibrated camera, for frames of one size."""

    matrix: Array
    distortion: Array
    fisheye: bool
    scale: Array
    """Pixels of the calibrated sensor to one pixel of a frame, in x and y."""
    corner: Array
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
        projection = p.reshape(3, 4)
        matrix = projection[:, :3].copy() if rectified else k.reshape(3, 3)
        if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and np.isfinite([*k, *p, *d]).all()):
            raise InputError("camera_info is not calibrated")
        origin = np.zeros(3)
        if rectified:
            origin[:2] = -projection[:2, 3] / matrix.diagonal()[:2]
        model = "plumb_bob" if rectified or not d.any() else info.distortion_model or "plumb_bob"
        if model not in _COEFFICIENTS:
            raise InputError(f"camera_info has the unknown distortion model {model[:40]!r}")
        distortion = np.zeros(_COEFFICIENTS[model])
        if not rectified:
            distortion[: len(d)] = d[: len(distortion)]

        roi = info.roi
        window = np.array([roi.width or info.width, roi.height or info.height], float)
        scale = window / size if window.all() else np.ones(2)
        binning = np.maximum([info.binning_x, info.binning_y], 1)
        if np.abs(window // binning - size).max() <= 1:
            scale = binning.astype(float)
        elif not np.isclose(scale[0], scale[1], rtol=0.01):
            raise InputError(
                f"camera_info is for {window[0]:.0f}x{window[1]:.0f} images,"
                f" but they are {size[0]}x{size[1]}"
            )
        corner = np.array([roi.x_offset, roi.y_offset], float)
        return cls(matrix, distortion, model == "equidistant", scale, corner, origin)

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
