"""The pinhole camera model with lens distortion: pixels to rays, and points to pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.formats.reading import read_yaml, reading
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

# OpenCV's default of five iterations is pixels off in the corners of a wide lens.
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)
_COEFFICIENT_COUNTS = {"plumb_bob": 14, "rational_polynomial": 14, "equidistant": 4}
_ASPECT_TOLERANCE = 0.01
"""Relative. Pictures whose aspect ratios differ by more are not resized copies of each other."""


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibrated camera. Make one with `from_matrix`, `from_info` or `load`.

    Its optical frame has x to the right, y down and z ahead, from the centre of projection.
    """

    matrix: Array
    """K, (3, 3), in OpenCV's convention: the first pixel's centre is 0, 0."""
    distortion: Array = field(default_factory=lambda: np.zeros(4))
    """The coefficients, in OpenCV's order."""
    fisheye: bool = False
    size: tuple[int, int] | None = None
    """Width and height of the frames that `matrix` is for, if known."""
    baseline: tuple[float, float] = (0.0, 0.0)
    """x, y in metres of the second camera of a rectified stereo pair, seen from the first."""

    @classmethod
    def from_matrix(
        cls, matrix: Any, distortion: Sequence[float] | Array = (), model: str = "plumb_bob"
    ) -> Camera:
        """Take a 3x3 K, and the coefficients of one of ROS's distortion models."""
        with reading("the camera", "a 3x3 matrix", damaged="is not a 3x3 matrix"):
            k, given = np.array(matrix, float).reshape(3, 3), np.array(distortion, float).ravel()
        if not (k[0, 0] > 0 and k[1, 1] > 0 and np.isfinite([*k.flat, *given]).all()):
            raise InputError("the camera is not calibrated: its focal length is 0, or not finite")
        if not np.allclose([k[1, 0], *k[2]], (0, 0, 0, 1)):
            raise InputError("the camera's matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        if model not in _COEFFICIENT_COUNTS:
            if model and given.any():
                raise InputError(f"the camera has the unknown distortion model {model[:40]!r}")
            model = "plumb_bob"
        coefficients = np.zeros(_COEFFICIENT_COUNTS[model])
        coefficients[: len(given)] = given[: len(coefficients)]
        return cls(k, coefficients, model == "equidistant")

    @classmethod
    def from_info(cls, info: Any, rectified: bool = False) -> Camera:
        """Read a `sensor_msgs/CameraInfo`: K and D for raw images, or P for `rectified` ones."""
        # ROS 1 spells these in capitals.
        k, p, d = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kpd")
        camera = cls._from_p(p) if rectified else cls.from_matrix(k, d, info.distortion_model)
        roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
        size = (roi.width or info.width) // across, (roi.height or info.height) // down
        matrix = _resampled(camera.matrix, (across, down), (roi.x_offset, roi.y_offset))
        return replace(camera, matrix=matrix, size=size if all(size) else None)

    @classmethod
    def load(cls, path: str | Path, rectified: bool = False) -> Camera:
        """Read the YAML file that ROS's `camera_calibration` writes."""
        document = read_yaml(Path(path))
        with reading(path, "a ROS camera calibration"):
            if rectified:
                camera = cls._from_p(document["projection_matrix"]["data"])
            else:
                camera = cls.from_matrix(
                    document["camera_matrix"]["data"],
                    document["distortion_coefficients"]["data"],
                    document.get("distortion_model", "plumb_bob"),
                )
            size = int(document["image_width"]), int(document["image_height"])
        return replace(camera, size=size if all(size) else None)

    @classmethod
    def _from_p(cls, projection: Any) -> Camera:
        p = np.array(projection, float).reshape(3, 4)
        camera = cls.from_matrix(p[:, :3])
        if not np.isfinite(p).all():
            raise InputError("the camera is not calibrated: its projection matrix is not finite")
        return replace(camera, baseline=(-p[0, 3] / p[0, 0], -p[1, 3] / p[1, 1]))

    def for_size(self, size: tuple[int, int]) -> Camera:
        """Return the camera for frames that were resized to `size` (width, height)."""
        if self.size is None or max(abs(a - b) for a, b in zip(self.size, size, strict=True)) <= 1:
            return replace(self, size=size)  # Drivers round a binned size either way.
        if not same_aspect(self.size, size):
            raise InputError(
                f"the camera is calibrated for {self.size[0]}x{self.size[1]} images,"
                f" but they are {size[0]}x{size[1]}"
            )
        scale = self.size[0] / size[0], self.size[1] / size[1]
        return replace(self, matrix=_resampled(self.matrix, scale, (0, 0)), size=size)

    def rays(self, pixels: Array) -> Array:
        """Map (n, 2) pixels, counted from the frame's corner, to (n, 3) directions with z = 1."""
        points = np.asarray(pixels, float).reshape(-1, 1, 2) - 0.5
        rays = np.ones((len(points), 3))
        if not len(points):
            return rays
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self.matrix, self.distortion)
        elif self.distortion.any():
            undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(
                points, self.matrix, self.distortion, R=None, P=None, criteria=_UNDISTORT_CRITERIA
            )
        else:
            flat = (points - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        rays[:, :2] = flat.reshape(-1, 2)
        return rays

    def project(self, points: Array) -> Array:
        """Map (n, 3) points ahead of the camera to (n, 2) pixels, counted from the corner."""
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        points, zero = np.ascontiguousarray(points, float).reshape(1, -1, 3), np.zeros(3)
        return project(points, zero, zero, self.matrix, self.distortion)[0].reshape(-1, 2) + 0.5


def as_camera(camera: Any, size: tuple[int, int]) -> Camera:
    """Return a `Camera`, or a 3x3 K, as the camera of frames of `size` (width, height)."""
    return (camera if isinstance(camera, Camera) else Camera.from_matrix(camera)).for_size(size)


def same_aspect(size: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Tell whether pictures of two sizes can show the same view."""
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=_ASPECT_TOLERANCE)


def _resampled(matrix: Array, scale: tuple[float, float], corner: tuple[float, float]) -> Array:
    """K for a window that starts at `corner`, each of whose pixels is `scale` of the sensor's."""
    result = matrix.copy()
    result[:2, 2] += 0.5 - np.array(corner)
    result[:2] /= np.array(scale)[:, None]
    result[:2, 2] -= 0.5
    return result
