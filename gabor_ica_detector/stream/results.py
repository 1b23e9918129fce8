"""What was found in one frame, and its line of JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from gabor_ica_detector.formats.drawing import draw_detections
from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.detection import Box3D, Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.quaternions import quaternion_of
from gabor_ica_detector.pose.rigid import pose_from

_NO_TURN = (0, 0, 0, 1)


@dataclass(eq=False)
class Result:
    """One searched frame."""

    source: str
    detections: list[Detection]
    """Their poses are in `pose_frame`."""
    ids: list[str]
    """Of each detection; empty strings without tracking."""
    frame: int | None = None
    """Its place among a stream's images, from 0."""
    stamp: int | None = None
    """In nanoseconds. A picture has none."""
    image_id: int | str | None = None
    """Of a picture that a COCO file lists."""
    pixels: Array | None = None
    withheld: list[Detection] = field(default_factory=list)
    """As in `Findings`, for a frame whose poses come later."""
    image_frame: str = ""
    """The image's `frame_id`."""
    pose_frame: str = ""
    """The TF frame that poses are in."""
    grasps: dict[int, Array] = field(default_factory=dict)
    """(4, 4) poses by the index of their detection, in pick order."""
    tf_frames: dict[int, str] = field(default_factory=dict)
    """The names of the objects' own TF frames, by the index of their detection."""
    camera: Camera | None = None
    """None if the frame has no 3D results."""
    camera_pose: Array | None = None
    """(4, 4), from the camera's optical frame to `pose_frame`."""
    problem: str = ""
    """Why the frame has no 3D results, if it was meant to have them."""
    oriented: bool = True
    """False for a recorded run that has only the positions of its poses."""

    def without_pixels(self) -> Result:
        """Return a copy that is small enough to keep."""
        return dataclasses.replace(self, pixels=None, withheld=[])

    def annotated(self) -> Array:
        """Draw the detections, with their poses' axes, on a copy of the frame."""
        assert self.pixels is not None
        project = None if self.camera is None else self._project
        return draw_detections(self.pixels, self.detections, self.ids, project)

    def _project(self, points: Array) -> Array:
        assert self.camera is not None and self.camera_pose is not None
        optical = (points - self.camera_pose[:3, 3]) @ self.camera_pose[:3, :3]
        return np.where(optical[:, 2:] > 0, self.camera.project(optical), math.nan)

    def to_json(self) -> str:
        """Return one line. Fields that have no value are left out, and poses are not rounded."""
        detections = [
            _entry(found, {"id": track or None, "tf_frame": self.tf_frames.get(index)})
            for index, (found, track) in enumerate(zip(self.detections, self.ids, strict=True))
        ]
        line: dict[str, Any] = {"source": self.source, "frame": self.frame, "stamp": self.stamp}
        line |= {"frame_id": self.pose_frame or None, "problem": self.problem or None}
        grasps = [
            {"detection": index, "label": self.detections[index].label, **_pose_entry(grasp)}
            for index, grasp in self.grasps.items()
        ]
        return json.dumps(
            _present(line) | {"detections": detections, "grasps": grasps}, default=float
        )

    @classmethod
    def from_json(cls, line: str) -> Result:
        """Read back a line of any version. A bad one raises what its parser raises."""
        document = json.loads(line, parse_float=Decimal)  # A float cannot hold a stamp.
        entries = document["detections"]
        frame, stamp = (
            None if document.get(n) is None else int(document[n]) for n in ("frame", "stamp")
        )
        return cls(
            str(document.get("source", "")),
            [_detection(entry) for entry in entries],
            [str(entry.get("id", "")) for entry in entries],
            frame,
            stamp,
            pose_frame=str(document.get("frame_id", "")),
            grasps={int(entry["detection"]): _pose(entry) for entry in document.get("grasps", ())},
            tf_frames={
                index: str(entry["tf_frame"])
                for index, entry in enumerate(entries)
                if "tf_frame" in entry
            },
            problem=str(document.get("problem", "")),
            oriented=all("orientation" in entry for entry in entries if "position" in entry),
        )


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _pose_entry(pose: Array) -> dict[str, Any]:
    return {"position": pose[:3, 3].tolist(), "orientation": quaternion_of(pose)}


def _pose(entry: dict[str, Any]) -> Array:
    return pose_from(numbers(entry["position"], 3), numbers(entry.get("orientation", _NO_TURN), 4))


def _entry(found: Detection, extras: dict[str, Any]) -> dict[str, Any]:
    entry = vars(found) | {"pose": None, "covariance": None, "box_3d": None} | extras
    if found.pose is not None:
        entry |= _pose_entry(found.pose)
        if found.covariance is not None:
            entry["covariance"] = [float(f"{value:.4g}") for value in found.covariance.flat]
        if box := found.box_3d:
            entry["box_3d"] = _pose_entry(found.pose @ box.pose) | {"size": box.size}
    return _present(entry)


def _detection(entry: dict[str, Any]) -> Detection:
    x0, y0, x1, y1, score = numbers([*entry["box"], entry["score"]], 5)
    fields: dict[str, Any] = {
        name: numbers([entry[name]])[0] for name in ("angle", "visible", "match") if name in entry
    }
    fields |= {name: entry[name] for name in ("view", "pickable") if name in entry}
    if "anchor" in entry:
        fields["anchor"] = tuple(numbers(entry["anchor"], 2))
    if "oriented_box" in entry:
        fields["oriented_box"] = OrientedBox(*numbers(entry["oriented_box"], 5))
    if "outline" in entry:
        fields["outline"] = tuple(tuple(numbers(point, 2)) for point in entry["outline"])
    if "position" in entry:
        fields["pose"] = pose = _pose(entry)
        if "covariance" in entry:
            fields["covariance"] = np.reshape(numbers(entry["covariance"], 36), (6, 6))
        if box := entry.get("box_3d"):
            length, width, height = numbers(box["size"], 3)
            fields["box_3d"] = Box3D(np.linalg.solve(pose, _pose(box)), (length, width, height))
    return Detection(label_text(entry["label"]), score, (x0, y0, x1, y1), **fields)
