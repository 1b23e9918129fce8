"""Aligns a foreshortened object again, in a fronto-parallel view of its plane.

Alignment in the frame is regularised towards a similarity, so at a slant of 45 degrees it leaves
errors of up to 10 degrees. Once the plane is known, the slant can be taken out of the pixels.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from gabor_ica_detector.geometry.transforms import project
from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.shapes import box_of, outline_of
from gabor_ica_detector.pose.surface import surface_frame, turn_matrix

Finder = Callable[[Array, float, float], list[Detection]]
"""Searches a picture for objects from a smallest to a largest size, in pixels."""

_LEAST_SLANT, _MOST_SLANT = math.radians(20), math.radians(70)
"""Between the normal and the line of sight. Below the first, alignment in the frame is as good."""
_MARGIN = 0.25
"""Round the object in the rectified view, in its sizes."""
_SIZE_SLACK = 1.2
"""The factor by which its size there may differ from the first estimate."""
_SAME_OBJECT = 0.25
"""The most that its box's middle may move, in its sizes."""
_PREFERENCE = 0.1
"""The share of edges that the new alignment may lose. A free fit in the frame gains some by
stretching over the part's sides, which is not wanted."""
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)


def realign(found: Detection, frame: Array, camera: Camera, face: Plane, find: Finder) -> Detection:
    """Return the detection with a better anchor, angle and outline, or else the same object.

    The new alignment is not taken if it explains much less of the taught view, as it does if that
    view was taught at this slant, or if the object is not flat.
    """
    if found.angle is None or not (laid := surface_frame(found, camera, face)):
        return found
    axes, origin = laid.pose[:3, :2], laid.pose[:3, 3]
    slant = math.acos(min(face.distance / np.linalg.norm(origin), 1))
    if not _LEAST_SLANT < slant < _MOST_SLANT:
        return found
    pixel = np.linalg.norm(laid.jacobian, -2)  # metres, along the direction that is not shortened
    low, high = laid.outline.min(axis=0), laid.outline.max(axis=0)
    size = (high - low).max() / pixel
    side = math.ceil(size * (1 + 2 * _MARGIN))
    corners = origin + ((low + high) / 2 + (_SQUARE - 0.5) * side * pixel) @ axes.T
    if (corners[:, 2] <= 0).any() or side > 2 * max(frame.shape):
        return found
    ends = (_SQUARE * side).astype(np.float32), camera.project(corners).astype(np.float32)
    to_frame = cv2.getPerspectiveTransform(*ends)
    view = cv2.warpPerspective(
        frame,
        cv2.getPerspectiveTransform(ends[0] - 0.5, ends[1] - 0.5),  # from the first pixel's centre
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    candidates = [
        other
        for other in find(view, size / _SIZE_SLACK, size * _SIZE_SLACK)
        if other.label == found.label
        and math.dist(box_of(other, False)[:2], (side / 2, side / 2)) < _SAME_OBJECT * size
    ]
    best = max(candidates, key=lambda other: other.score, default=None)
    if best is None or _explained(best) < _explained(found) - _PREFERENCE:
        return found
    return _carried_back(best, to_frame, found)


def _explained(found: Detection) -> float:
    """The share of the taught edges that were found."""
    return (found.visible or 0.0) * (1.0 if found.match is None else found.match)


def _carried_back(best: Detection, to_frame: Array, found: Detection) -> Detection:
    """Give `found` the alignment of `best`, through a 3x3 homography.

    The rectified view's axes are those of `surface_frame`, so angles are the same in both.
    """
    outline = project(outline_of(best), to_frame)
    angle = box_of(best, True).angle
    level = outline @ turn_matrix(-angle)
    low, high = level.min(axis=0), level.max(axis=0)
    middle = turn_matrix(-angle) @ (low + high) / 2
    return replace(
        found,
        angle=best.angle,
        view=best.view,
        oriented_box=OrientedBox._make([*middle.tolist(), *(high - low).tolist(), angle]),
        outline=tuple(map(tuple, outline.round(2).tolist())),
        visible=best.visible,
        match=best.match,
        anchor=best.anchor and tuple(project(np.array([best.anchor]), to_frame)[0].tolist()),
    )
