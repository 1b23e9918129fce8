"""Pictures without lens distortion, which the kernels' projection assumes."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import cv2
import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.vectors import Lens, pixels_of
from gabor_ica_detector.pose.camera import Camera

WIDEST = 2.0  # the tangent of the largest angle off the axis that is kept of a fisheye's picture


def undistorted(picture: Array, camera: Camera, roi: tuple[float, ...]) -> tuple[Array, Lens]:
    """A colour or depth picture of any resolution, cut to the frame's `roi`, and its lens."""
    assert camera.size is not None
    height, width = picture.shape[:2]
    shares = np.divide(roi, camera.size * 2).clip(0, 1) if roi else np.array([0, 0, 1, 1])
    x0, y0, x1, y1 = shares * (width, height, width, height)
    left, top, right, bottom = math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)
    (fx, _, cx), (_, fy, cy), _ = camera.for_size((width, height)).matrix.tolist()
    picture, lens = picture[top:bottom, left:right], (fx, fy, cx - left, cy - top)
    if not (picture.size and (camera.fisheye or camera.distortion.any())):
        return picture, lens
    maps, lens = _maps(lens, tuple(camera.distortion), camera.fisheye, picture.shape[:2])
    if picture.dtype == np.uint8:
        return cv2.remap(picture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), lens
    return cv2.remap(picture, *maps, cv2.INTER_NEAREST), lens


def undistorted_seed(seed: Detection, camera: Camera, lens: Lens) -> Detection:
    """A detection of the camera's frame, with its box and outline in a picture with this lens."""
    if not (camera.fisheye or camera.distortion.any()):
        right, down = np.subtract(lens[2:], camera.matrix[:2, 2]).tolist()
        return seed.shifted(right, down) if right or down else seed
    x0, y0, x1, y1 = seed.box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    points = np.array([(x0, y), (x, y0), (x1, y), (x, y1), *(seed.outline or ())])
    points = pixels_of(lens, camera.rays(points)) + 0.5
    box = points[0, 0], points[1, 1], points[2, 0], points[3, 1]
    return replace(seed, box=box, outline=tuple(map(tuple, points[4:].tolist())) or None)


@functools.lru_cache(4)
def _maps(
    lens: Lens, distortion: tuple[float, ...], fisheye: bool, shape: tuple[int, int]
) -> tuple[tuple[Array, Array], Lens]:
    """The maps of `cv2.remap` to a picture with the same focal length that holds all of it."""
    (fx, fy, cx, cy), (height, width) = lens, shape
    camera = Camera(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(distortion), fisheye)
    grid = np.stack(np.meshgrid(np.linspace(0, width, 9), np.linspace(0, height, 9)), axis=2)
    rays = camera.rays(grid.reshape(-1, 2))[:, :2].clip(-WIDEST, WIDEST) * (fx, fy)
    cx, cy = (-rays.min(axis=0)).tolist()
    make = (cv2.fisheye if fisheye else cv2).initUndistortRectifyMap
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    size = tuple(int(side) + 1 for side in np.ptp(rays, axis=0))
    return make(camera.matrix, camera.distortion, np.eye(3), matrix, size, cv2.CV_32FC1), (
        fx,
        fy,
        cx,
        cy,
    )
