"""A result as RViz markers, and as an image of masks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from gabor_ica_detector.formats.drawing import label_colour
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.shapes import outline_of
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.results import Result

# In metres.
_THINNEST_BOX = 0.001
_TEXT_HEIGHT = 0.015
_ARROW_LENGTH, _ARROW_SHAFT, _ARROW_HEAD = 0.06, 0.004, 0.01

_BOX_OPACITY = 0.5
_FRACTION_BITS = 4


def markers(result: Result, builder: MessageBuilder) -> MarkerArray:
    """Make a box and a caption for each pose, and an arrow that points at each grasp."""
    header = builder.header(result.stamp, result.pose_frame)
    made = [Marker(header=header, action=Marker.DELETEALL)]

    def add(ns: str, index: int, pose: Array, size: Sequence[float], **fields: Any) -> None:
        blue, green, red = (part / 255 for part in label_colour(result.detections[index].label))
        colour = ColorRGBA(r=red, g=green, b=blue, a=_BOX_OPACITY if ns == "boxes" else 1.0)
        x, y, z = map(float, size)
        fields |= {"pose": builder.pose(pose), "scale": Vector3(x=x, y=y, z=z), "color": colour}
        made.append(Marker(header=header, ns=ns, id=index, **fields))

    ranks = {index: f" (pick {rank})" for rank, index in enumerate(result.grasps, 1)}
    for index, found in enumerate(result.detections):
        if found.pose is None:
            continue
        middle = found.pose  # a mesh's origin may be far from the part
        if box := found.box_3d:
            middle, size = found.pose @ box.pose, [max(side, _THINNEST_BOX) for side in box.size]
            add("boxes", index, middle, size, type=Marker.CUBE)
        text = f"{found.label} {found.score:.2f}{ranks.get(index, '')}"
        size = [0, 0, _TEXT_HEIGHT]
        add("labels", index, middle, size, type=Marker.TEXT_VIEW_FACING, text=text)
    for index, grasp in result.grasps.items():
        ends = [Point(z=-_ARROW_LENGTH), Point()]
        add("grasps", index, grasp, (_ARROW_SHAFT, _ARROW_HEAD, 0), type=Marker.ARROW, points=ends)
    return MarkerArray(markers=made)


def mask_image(result: Result, values: Sequence[int]) -> Array:
    """Return (height, width) uint16: 0, or the value of the topmost detection there."""
    assert result.pixels is not None
    mask = np.zeros(result.pixels.shape[:2], np.uint16)

    def height(index: int) -> tuple[float, float]:
        found = result.detections[index]
        return found.visible or 0.0, found.score

    for index in sorted(range(len(result.detections)), key=height):
        if (found := result.detections[index]).visible != 0:
            # OpenCV counts from the first pixel's centre.
            fixed = np.rint((outline_of(found) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
            cv2.fillPoly(mask, [fixed], values[index], shift=_FRACTION_BITS)
    return mask
