"""Where detections lie in 3D, each on a plane: a table's, or one at its measured range."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Point
from gabor_ica_detector.stream.camera import Camera

Vector = Sequence[float]
"""x, y, z in the optical frame, in metres."""

Plane = Sequence[float]
"""a, b, c, d of ax + by + cz + d = 0 in the optical frame."""


class Placed(NamedTuple):
    """An object in the optical frame, in metres. Turns are about +z, so clockwise on screen."""

    anchor: Vector
    turn: float
    centre: Vector
    size: tuple[float, float]
    box_turn: float


def box_of(found: Detection, oriented: bool) -> OrientedBox:
    """Return the oriented box if it is wanted and known, or else the upright one."""
    if oriented and found.oriented_box:
        return found.oriented_box
    x0, y0, x1, y1 = found.box
    return OrientedBox((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0.0)


def anchor_of(found: Detection) -> Point:
    """Return the anchor if it is known, or else the middle of the box."""
    return found.anchor or box_of(found, False)[:2]


def place(
    detections: Sequence[Detection], planes: Sequence[Plane | None], camera: Camera
) -> list[Placed | None]:
    """Put each detection on its plane. One that has none, or looks away from it, gets None."""
    if not detections:
        return []
    pixels = np.array([_landmarks(found) for found in detections])
    rays = camera.rays(pixels.reshape(-1, 2)).reshape(len(detections), -1, 3)
    equations = np.array([(math.nan,) * 4 if plane is None else plane for plane in planes], float)
    normals, offsets = equations[:, :3, None], equations[:, 3:]
    with np.errstate(all="ignore"):
        ranges = -(offsets + camera.origin @ normals)[:, None] / (rays @ normals)
        points = camera.origin + rays * ranges
    in_view = ((ranges > 0) & (ranges < math.inf)).all(axis=(1, 2))
    return [
        _placed(landmarks) if seen else None
        for landmarks, seen in zip(points.tolist(), in_view.tolist(), strict=True)
    ]


def _landmarks(found: Detection) -> list[Point]:
    """The anchor, a pixel ahead of it, the box's centre, and the middles of its four sides."""
    anchor, (x, y, width, height, angle) = anchor_of(found), box_of(found, True)
    centre, upward = (x, y), angle + math.pi / 2
    return [
        anchor,
        _step(anchor, found.angle or 0.0, 1),
        centre,
        _step(centre, angle, -width / 2),
        _step(centre, angle, width / 2),
        _step(centre, upward, -height / 2),
        _step(centre, upward, height / 2),
    ]


def _placed(landmarks: list[Vector]) -> Placed:
    anchor, ahead, centre, left, right, bottom, top = landmarks
    size = math.dist(left, right), math.dist(bottom, top)
    return Placed(anchor, _turn(anchor, ahead), centre, size, _turn(left, right))


def _step(start: Point, angle: float, length: float) -> Point:
    return start[0] + length * math.cos(angle), start[1] - length * math.sin(angle)


def _turn(start: Vector, end: Vector) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])
