"""Builds and reads the messages of a stream, with rclpy's classes or those of `rosbags`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.rigid import quaternion_of
from gabor_ica_detector.pose.shapes import box_of
from gabor_ica_detector.stream.timing import SECOND

OUTPUTS = {
    "detections": "vision_msgs/msg/Detection2DArray",
    "detections_3d": "vision_msgs/msg/Detection3DArray",
    "/tf": "tf2_msgs/msg/TFMessage",
}
"""The type of each topic that a pipeline publishes."""


@dataclass(frozen=True, eq=False)
class Frame:
    """A searched frame."""

    stamp: int
    """In nanoseconds."""
    frame_id: str
    size: tuple[int, int]
    """Width and height."""
    detections: list[Detection]
    ids: list[str]
    """Of each detection; empty strings without tracking."""
    pixels: Array


def stamp_of(message: Any) -> int:
    """Return the stamp of a message's header, in nanoseconds."""
    stamp = message.header.stamp
    return int(stamp.sec * SECOND + stamp.nanosec)


def read_detections(message: Any) -> tuple[list[Detection], list[str]]:
    """Return the detections and ids of a `Detection2DArray`. One with no result has no label."""
    detections = []
    for entry in message.detections:
        centre = entry.bbox.center
        box = OrientedBox(
            centre.position.x, centre.position.y, entry.bbox.size_x, entry.bbox.size_y, centre.theta
        )
        cos, sin = abs(np.cos(box.angle)), abs(np.sin(box.angle))
        dx = float(box.width * cos + box.height * sin) / 2
        dy = float(box.width * sin + box.height * cos) / 2
        hypotheses = [(item.hypothesis.class_id, item.hypothesis.score) for item in entry.results]
        label, score = max(hypotheses, key=lambda pair: pair[1], default=("", 0.0))
        upright = (box.x - dx, box.y - dy, box.x + dx, box.y + dy)
        detections.append(Detection(label, score, upright, oriented_box=box if box.angle else None))
    return detections, [entry.id for entry in message.detections]


class Builder:
    """Makes messages from `types`, which maps names such as `std_msgs/msg/Header` to classes."""

    def __init__(self, types: Mapping[str, Any]) -> None:
        self._types = types
        self._covariance = np.zeros(36)
        self._no_pose = self._with_covariance(self._pose(np.eye(4)))

    def header(self, stamp: int, frame_id: str) -> Any:
        """Make a `Header` from a stamp in nanoseconds."""
        sec, nanosec = divmod(stamp, SECOND)
        time = self._types["builtin_interfaces/msg/Time"](sec=sec, nanosec=nanosec)
        return self._types["std_msgs/msg/Header"](stamp=time, frame_id=frame_id)

    def detections(self, frame: Frame, oriented: bool) -> Any:
        """Make a frame's `Detection2DArray`."""
        header, make = self.header(frame.stamp, frame.frame_id), self._vision
        entries = []
        for found, id_ in zip(frame.detections, frame.ids, strict=True):
            x, y, width, height, angle = map(float, box_of(found, oriented))
            centre = make("Pose2D", position=make("Point2D", x=x, y=y), theta=angle)
            box = make("BoundingBox2D", center=centre, size_x=width, size_y=height)
            results = self._results(found, self._no_pose)
            entries.append(make("Detection2D", header=header, results=results, bbox=box, id=id_))
        return make("Detection2DArray", header=header, detections=entries)

    def detections_3d(self, frame: Frame, places: Sequence[Detection]) -> Any:
        """Make the `Detection3DArray` of those objects that have a place."""
        header, make = self.header(frame.stamp, frame.frame_id), self._vision
        entries = []
        for found, id_, placed in zip(frame.detections, frame.ids, places, strict=True):
            if placed.pose is not None:
                centre, size = placed.box_3d or (np.eye(4), (0, 0, 0))
                box = make(
                    "BoundingBox3D",
                    center=self._pose(placed.pose @ centre),
                    size=self._triple("Vector3", size),
                )
                pose = self._with_covariance(self._pose(placed.pose))
                results = self._results(found, pose)
                entries.append(
                    make("Detection3D", header=header, results=results, bbox=box, id=id_)
                )
        return make("Detection3DArray", header=header, detections=entries)

    def transforms(self, frame: Frame, places: Sequence[Detection], prefix: str) -> Any:
        """Make a `TFMessage`. An object without an id is numbered by its rank in its label."""
        header, make = self.header(frame.stamp, frame.frame_id), self._geometry
        ranks: Counter[str] = Counter()
        entries = []
        for found, id_, placed in zip(frame.detections, frame.ids, places, strict=True):
            ranks[found.label] += 1
            if placed.pose is not None:
                name = f"{prefix}{found.label}_{id_ or ranks[found.label]}".lstrip("/")
                transform = make(
                    "Transform",
                    translation=self._triple("Vector3", placed.pose[:3, 3]),
                    rotation=self._rotation(placed.pose),
                )
                entries.append(
                    make(
                        "TransformStamped", header=header, child_frame_id=name, transform=transform
                    )
                )
        return self._types[OUTPUTS["/tf"]](transforms=entries)

    def _vision(self, name: str, **fields: Any) -> Any:
        return self._types[f"vision_msgs/msg/{name}"](**fields)

    def _geometry(self, name: str, **fields: Any) -> Any:
        return self._types[f"geometry_msgs/msg/{name}"](**fields)

    def _results(self, found: Detection, pose: Any) -> list[Any]:
        guess = self._vision("ObjectHypothesis", class_id=found.label, score=float(found.score))
        return [self._vision("ObjectHypothesisWithPose", hypothesis=guess, pose=pose)]

    def _triple(self, name: str, values: Any) -> Any:
        x, y, z = map(float, values)
        return self._geometry(name, x=x, y=y, z=z)

    def _rotation(self, pose: Array) -> Any:
        return self._geometry("Quaternion", **dict(zip("xyzw", quaternion_of(pose), strict=True)))

    def _pose(self, pose: Array) -> Any:
        position = self._triple("Point", pose[:3, 3])
        return self._geometry("Pose", position=position, orientation=self._rotation(pose))

    def _with_covariance(self, pose: Any) -> Any:
        return self._geometry("PoseWithCovariance", pose=pose, covariance=self._covariance)
