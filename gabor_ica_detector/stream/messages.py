"""Builds and reads the messages of a stream, with rclpy's classes or those of `rosbags`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.quaternions import quaternion_of
from gabor_ica_detector.pose.rigid import pose_from
from gabor_ica_detector.pose.shapes import box_of
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import SECOND

OUTPUTS = {
    "detections": "vision_msgs/msg/Detection2DArray",
    "detections_3d": "vision_msgs/msg/Detection3DArray",
    "grasps": "geometry_msgs/msg/PoseArray",
    "/tf": "tf2_msgs/msg/TFMessage",
}
"""The type of each topic that a pipeline publishes."""


def read_pose(pose: Any) -> Array:
    """Return a `geometry_msgs/Pose` as a (4, 4) matrix."""
    p, q = pose.position, pose.orientation
    return pose_from((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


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


class MessageBuilder:
    """Makes messages from `types`, which maps names such as `std_msgs/msg/Header` to classes."""

    def __init__(self, types: Mapping[str, Any]) -> None:
        self._types = types
        self._no_pose = self._with_covariance(np.eye(4), None)

    def header(self, stamp: int | None, frame_id: str) -> Any:
        """Make a `Header` from a stamp in nanoseconds."""
        sec, nanosec = divmod(stamp or 0, SECOND)
        time = self._types["builtin_interfaces/msg/Time"](sec=sec, nanosec=nanosec)
        return self._types["std_msgs/msg/Header"](stamp=time, frame_id=frame_id)

    def detections(self, result: Result, oriented: bool) -> Any:
        """Make a frame's `Detection2DArray`."""
        header, make = self.header(result.stamp, result.image_frame), self._vision
        entries = []
        for found, id_ in zip(result.detections, result.ids, strict=True):
            x, y, width, height, angle = map(float, box_of(found, oriented))
            centre = make("Pose2D", position=make("Point2D", x=x, y=y), theta=angle)
            box = make("BoundingBox2D", center=centre, size_x=width, size_y=height)
            results = self._hypotheses(found, self._no_pose)
            entries.append(make("Detection2D", header=header, results=results, bbox=box, id=id_))
        return make("Detection2DArray", header=header, detections=entries)

    def detections_3d(self, result: Result) -> Any:
        """Make the `Detection3DArray` of those objects that have a pose."""
        header, make = self.header(result.stamp, result.pose_frame), self._vision
        entries = []
        for found, id_ in zip(result.detections, result.ids, strict=True):
            if found.pose is None:
                continue
            centre, size = found.box_3d or (np.eye(4), (0, 0, 0))
            size = self._triple("Vector3", size)
            box = make("BoundingBox3D", center=self.pose(found.pose @ centre), size=size)
            results = self._hypotheses(found, self._with_covariance(found.pose, found.covariance))
            entries.append(make("Detection3D", header=header, results=results, bbox=box, id=id_))
        return make("Detection3DArray", header=header, detections=entries)

    def grasps(self, result: Result) -> Any:
        """Make the `PoseArray` of the grasps, in pick order."""
        header = self.header(result.stamp, result.pose_frame)
        poses = [self.pose(grasp) for grasp in result.grasps.values()]
        return self._geometry("PoseArray", header=header, poses=poses)

    def transforms(self, stamp: int | None, parent: str, poses: Mapping[str, Array]) -> Any:
        """Make a `TFMessage` from the (4, 4) pose of each child frame."""
        header, make = self.header(stamp, parent), self._geometry
        entries = []
        for name, pose in poses.items():
            shift = self._triple("Vector3", pose[:3, 3])
            transform = make("Transform", translation=shift, rotation=self._rotation(pose))
            entries.append(
                make("TransformStamped", header=header, child_frame_id=name, transform=transform)
            )
        return self._types[OUTPUTS["/tf"]](transforms=entries)

    def pose(self, pose: Array) -> Any:
        """Make a `Pose` from a (4, 4) matrix."""
        position = self._triple("Point", pose[:3, 3])
        return self._geometry("Pose", position=position, orientation=self._rotation(pose))

    def _vision(self, name: str, **fields: Any) -> Any:
        return self._types[f"vision_msgs/msg/{name}"](**fields)

    def _geometry(self, name: str, **fields: Any) -> Any:
        return self._types[f"geometry_msgs/msg/{name}"](**fields)

    def _hypotheses(self, found: Detection, pose: Any) -> list[Any]:
        guess = self._vision("ObjectHypothesis", class_id=found.label, score=float(found.score))
        return [self._vision("ObjectHypothesisWithPose", hypothesis=guess, pose=pose)]

    def _triple(self, name: str, values: Sequence[float] | Array) -> Any:
        x, y, z = map(float, values)
        return self._geometry(name, x=x, y=y, z=z)

    def _rotation(self, pose: Array) -> Any:
        x, y, z, w = quaternion_of(pose)
        return self._geometry("Quaternion", x=x, y=y, z=z, w=w)

    def _with_covariance(self, pose: Array, covariance: Array | None) -> Any:
        values = np.zeros(36) if covariance is None else np.array(covariance, float).ravel()
        return self._geometry("PoseWithCovariance", pose=self.pose(pose), covariance=values)
