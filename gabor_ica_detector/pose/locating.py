"""Gives detections their poses: the one path of the API, the node and the bag runner."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.formats.values import numbers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.depth import measure_surfaces
from gabor_ica_detector.pose.picking import covering, is_pickable
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.surface import lay_on_plane


def locate(
    detections: Sequence[Detection],
    camera: Camera,
    depth: Array | None = None,
    plane: Sequence[float] | Array | None = None,
) -> list[Detection]:
    """Return the detections, in their order, with `pose` and `pickable` where range is known.

    `camera` knows the frame's size, and `depth` has passed `checked_depth`. `plane` is a, b, c, d
    of ax + by + cz + d = 0 in the optical frame, and is used in preference to depth.
    A pose that a detection already has is kept. A tracker's predicted box gets none.
    """
    table = None if plane is None else _checked_plane(plane)
    seen = [found for found in detections if found.visible != 0]
    located = []
    for found in detections:
        covers = covering(found, seen)
        if found.pose is None and found.visible != 0:
            if table is not None:
                found = lay_on_plane(found, camera, table)
            elif depth is not None and (planes := measure_surfaces(found, camera, depth, covers)):
                found = lay_on_plane(found, camera, *planes)
        if found.pose is not None:
            found = replace(found, pickable=is_pickable(found, covers, camera, depth))
        located.append(found)
    return located


def _checked_plane(equation: Sequence[float] | Array) -> Plane:
    with reading("the plane", "a plane", damaged="must be a, b, c, d"):
        values = numbers(equation, 4)
    if not (math.hypot(*values[:3]) and values[3]):
        raise InputError("the plane must have a normal, and must not pass through the camera")
    return Plane.from_equation(values)
