"""The pose, covariance and 3D box of an object that was taught from pictures."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.detection import Box3D, Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.shapes import anchor_of, box_of, outline_of

# Standard deviations, for the covariance.
_ALIGNMENT_ERROR = 1.0
"""Pixels, of an aligned outline and its anchor."""
_HIDDEN_ERROR = 10.0
"""Pixels more, times the share of the object that is hidden."""
_BOX_ERROR = 0.1
"""Of the middle of a box that stands in for an anchor, in box sides."""
_LEAST_RANGE_ERROR = 0.002
"""As a share of the range: calibration, and the part of depth noise that does not average out."""
_LEAST_TILT_ERROR = math.radians(0.5)
"""For the same reasons."""
_UNKNOWN_TURN_ERROR = math.pi / math.sqrt(3)
"""Of a turn that is uniform over the circle."""

_STEPS = np.array([(0, 0), (-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)])
"""Pixels from the anchor, for central differences."""


class SurfaceFrame(NamedTuple):
    """Axes on a plane, at an anchor, that are as parallel to the image's as they can be."""

    pose: Array
    """(4, 4), in the optical frame. z is the plane's normal."""
    outline: Array
    """(n, 2), in metres along those axes."""
    jacobian: Array
    """(3, 2): the metres that the anchor moves over the plane, for a pixel right and down."""


def surface_frame(found: Detection, camera: Camera, face: Plane) -> SurfaceFrame | None:
    """Project a detection on a plane, or return None if any of its rays misses that."""
    rays = camera.rays(np.vstack([anchor_of(found) + _STEPS, outline_of(found)]))
    points = rays * face.depths(rays)[:, None]
    if np.isnan(points).any():
        return None
    jacobian = np.column_stack([points[2] - points[1], points[4] - points[3]])
    # `angle` is the rotation in the polar decomposition of the map from the taught view to the
    # frame. Carrying it back by the Jacobian's own orthogonal factor undoes the foreshortening;
    # projecting the direction itself would be up to 10 degrees off at a tilt of 45.
    left, _, right = np.linalg.svd(jacobian, full_matrices=False)
    pose = np.eye(4)
    pose[:3, :2], pose[:3, 2], pose[:3, 3] = left @ right, face.normal, points[0]
    return SurfaceFrame(pose, (points[len(_STEPS) :] - points[0]) @ pose[:3, :2], jacobian)


def lay_on_plane(
    found: Detection, camera: Camera, face: Plane, support: Plane | None = None
) -> Detection:
    """Add the pose of an object whose visible face lies in `face`, unless that is out of view.

    The box reaches from the face down to `support`, and is flat without one.
    """
    if not (laid := surface_frame(found, camera, face)):
        return found
    angle, pose = found.angle or 0.0, laid.pose.copy()
    turn = turn_matrix(-angle)
    pose[:3, :2] = pose[:3, :2] @ turn
    box = _box(laid.outline @ turn, angle - box_of(found, True).angle, pose, support)
    covariance = _covariance(found, pose, laid.jacobian, face)
    return replace(found, pose=pose, covariance=covariance, box_3d=box)


def turn_matrix(angle: float) -> Array:
    """Return the (2, 2) rotation from x towards y, which is clockwise on screen."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def _box(outline: Array, turn: float, pose: Array, support: Plane | None) -> Box3D:
    """Bound an (n, 2) outline, in metres in the object's frame, by a box turned about its z."""
    box = np.eye(4)
    box[:2, :2] = turn_matrix(turn)
    level = outline @ box[:2, :2]
    low, high = level.min(axis=0), level.max(axis=0)
    box[:2, 3] = box[:2, :2] @ (low + high) / 2
    height = 0.0
    # A face that stands across its support, as a carton's front does, tells nothing of its depth.
    if support is not None and (facing := support.normal @ pose[:3, 2]) > math.sqrt(0.5):
        height = max(float((support.distance - support.normal @ (pose @ box)[:3, 3]) / facing), 0.0)
    box[2, 3] = height / 2
    length, width = (high - low).tolist()
    return Box3D(box, (length, width, height))


def _covariance(found: Detection, pose: Array, jacobian: Array, face: Plane) -> Array:
    """(6, 6). An error in pixels slides the anchor over the face; one in range, along its ray."""
    aligned = _ALIGNMENT_ERROR + _HIDDEN_ERROR * (1 - (found.visible or 1))
    pixel_error = aligned if found.anchor else _BOX_ERROR * found.size
    along_ray = pose[:3, 3] * max(face.noise, _LEAST_RANGE_ERROR)
    tilt_error = math.hypot(face.tilt_error, _LEAST_TILT_ERROR)
    turn_error = aligned / max(found.size / 2, 1)
    if found.angle is None:
        turn_error = _UNKNOWN_TURN_ERROR
    axes = pose[:3, :3] * (tilt_error, tilt_error, turn_error)
    covariance = np.zeros((6, 6))
    covariance[:3, :3] = pixel_error**2 * jacobian @ jacobian.T + np.outer(along_ray, along_ray)
    covariance[3:, 3:] = axes @ axes.T
    return covariance
