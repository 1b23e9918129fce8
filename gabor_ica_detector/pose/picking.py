"""Which objects lie on which, which can be picked, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.rigid import offset_from
from gabor_ica_detector.pose.shapes import anchor_of, outline_of

_UNCOVERED = 0.95
"""The least `visible` of an object that nothing lies on. Noise keeps it below 1."""
_VISIBLE_LEAD = 0.05
"""Of two objects that overlap, one is on top if its `visible` is greater by this much."""
_OUTLINE_MARGIN = 0.05
"""An anchor this near a part on top, in that part's sizes, counts as under it: an outline has its
error, and lacks the sides of a part that is seen at a slant."""
_CLEARANCE = 0.02
"""Something covers an anchor if depth there is less than the object's by this share."""
_ANCHOR_RADIUS = 2
"""Depth pixels round the anchor, whose median is read."""


def covering(found: Detection, detections: Sequence[Detection]) -> list[Detection]:
    """List the other objects that reach into this one's box, and may lie on top of it."""
    x0, y0, x1, y1 = found.box
    return [
        other
        for other in detections
        if other is not found
        and other.box[0] < x1
        and x0 < other.box[2]
        and other.box[1] < y1
        and y0 < other.box[3]
        and not _on_top(found, other)
    ]


def is_pickable(
    found: Detection, covers: Sequence[Detection], camera: Camera, depth: Array | None
) -> bool:
    """Tell whether the anchor of an object with a pose is in the picture, with nothing on it."""
    assert camera.size is not None
    (x, y), (width, height) = anchor_of(found), camera.size
    if not (0 <= x < width and 0 <= y < height):
        return False
    for other in covers:
        inside_by = cv2.pointPolygonTest(outline_of(other).astype(np.float32), (x, y), True)
        if inside_by > -_OUTLINE_MARGIN * other.size:
            return False
    if depth is None or found.box_3d is None:
        return True
    row, column = int(y * depth.shape[0] / height), int(x * depth.shape[1] / width)
    top, left = max(row - _ANCHOR_RADIUS, 0), max(column - _ANCHOR_RADIUS, 0)
    patch = depth[top : row + _ANCHOR_RADIUS + 1, left : column + _ANCHOR_RADIUS + 1]
    readings = patch[patch > 0]
    front = _front(found, camera.rays(np.array([x, y]))[0])
    return bool(2 * (readings < front * (1 - _CLEARANCE)).sum() <= readings.size)


def pick_order(detections: Sequence[Detection]) -> list[int]:
    """Index the pickable objects: the uncovered ones by score, then the rest by `visible`."""

    def rank(index: int) -> tuple[float, float]:
        found = detections[index]
        return -min(1.0 if found.visible is None else found.visible, _UNCOVERED), -found.score

    return sorted((index for index, found in enumerate(detections) if found.pickable), key=rank)


def grasps_of(
    detections: Sequence[Detection], offsets: Mapping[str, Sequence[float]]
) -> dict[int, Array]:
    """The (4, 4) grasps by the index of their detection, in pick order."""
    grasps = {}
    for index in pick_order(detections):
        pose, offset = detections[index].pose, offsets.get(detections[index].label)
        assert pose is not None
        grasps[index] = pose @ offset_from(offset) if offset else pose
    return grasps


def _on_top(found: Detection, other: Detection) -> bool:
    if found.visible is None or other.visible is None:
        return False
    if min(found.visible, other.visible) >= _UNCOVERED:  # as for a part in the hole of another
        return found.size < other.size
    return found.visible >= min(other.visible + _VISIBLE_LEAD, _UNCOVERED)


def _front(found: Detection, ray: Array) -> float:
    """The z, in metres, at which a (3,) ray with z = 1 enters the object's 3D box."""
    assert found.pose is not None and found.box_3d is not None
    box = found.pose @ found.box_3d.pose
    start, direction = -box[:3, 3] @ box[:3, :3], ray @ box[:3, :3]
    with np.errstate(all="ignore"):
        entries = (-np.sign(direction) * found.box_3d.size / 2 - start) / direction
    return float(entries[np.isfinite(entries)].max())
