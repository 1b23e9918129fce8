"""Gives detections their poses: the one path of the API, the node and the bag runner."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.formats.values import numbers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.depth import Surfaces, measure_surfaces
from gabor_ica_detector.pose.picking import covering, is_pickable
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.surface import lay_on_plane


def locate(
    detections: Sequence[Detection],
    camera: Camera,
    depth: Array | None = None,
    plane: Sequence[float] | Array | None = None,
    realign: Callable[[Detection, Plane], Detection] | None = None,
) -> list[Detection]:
    """Return the detections, in their order, with `pose` and `pickable` where range is known.

    `camera` knows the frame's size, and `depth` has passed `checked_depth`. `plane` is a, b, c, d
    of ax + by + cz + d = 0 in the optical frame, and is used in preference to depth.
    `realign` improves a detection once its plane is known.
    A pose that a detection already has is kept. A tracker's predicted box gets none.
    """
    table = None if plane is None else Surfaces(_checked_plane(plane), None)
    located = list(detections)

    def covers(found: Detection) -> list[Detection]:
        return covering(found, [other for other in located if other.visible != 0])

    def measure(found: Detection) -> Surfaces | None:
        if found.pose is not None or found.visible == 0:
            return None
        if table is not None or depth is None:
            return table
        return measure_surfaces(found, camera, depth, covers(found))

    surfaces = list(map(measure, located))
    if realign is not None:
        located = [
            realign(found, planes.face) if planes else found
            for found, planes in zip(located, surfaces, strict=True)
        ]
    for index, (found, planes) in enumerate(zip(located, surfaces, strict=True)):
        if planes and found is not detections[index]:
            planes = measure(found)
        if planes:
            located[index] = found = lay_on_plane(found, camera, *planes)
        if found.pose is not None:
            pickable = is_pickable(found, covers(found), camera, depth)
            located[index] = replace(found, pickable=pickable)
    return located


def _checked_plane(equation: Sequence[float] | Array) -> Plane:
    with reading("the plane", "a plane", damaged="must be a, b, c, d"):
        values = numbers(equation, 4)
    if not (math.hypot(*values[:3]) and values[3]):
        raise InputError("the plane must have a normal, and must not pass through the camera")
    return Plane.from_equation(values)
