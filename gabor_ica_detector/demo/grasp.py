"""The demo's last step: a grasp in `base_link` from a tilted camera, checked against the truth."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.demo import workcell
from gabor_ica_detector.demo.workcell import BASE_FRAME, CAMERA, CAMERA_FRAME, LaidPart
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.pose.rigid import quaternion_of, turn_between
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import SECOND

_TILT = 35
"""In degrees."""
_VIEWPOINT = workcell.camera_pose(math.radians(_TILT), heading=-math.pi / 2)
_PARTS = (
    LaidPart("board", -0.05, 0.11, 0.4),
    LaidPart("bracket", -0.05, -0.1, -2.0),
    LaidPart("gear", 0.08, 0.0, 1.0),
)
_MOST_MILLIMETRES, _MOST_DEGREES = 3.0, 2.0


def search_workcell(pipeline: Any) -> Result:
    """Send a `Pipeline` or a `LiveNode` the messages of a robot, and return the result."""
    types = typestore().types
    builder = MessageBuilder(types)
    header = builder.header(SECOND, CAMERA_FRAME)
    pixels, depth = workcell.photograph(_PARTS, _VIEWPOINT)

    def image(values: Array, encoding: str) -> Any:
        data = values.ravel().view(np.uint8)
        fields = *values.shape[:2], encoding, 0, values[0].nbytes, data
        return types["sensor_msgs/msg/Image"](header, *fields)

    k, whole = CAMERA.matrix, types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    info = types["sensor_msgs/msg/CameraInfo"](
        header, *depth.shape, "plumb_bob", *matrices, 0, 0, whole
    )
    pipeline.on_companion("camera_info", info)
    pipeline.on_companion(
        "tf_static", builder.transforms(0, BASE_FRAME, {CAMERA_FRAME: _VIEWPOINT})
    )
    pipeline.on_companion("depth", image(depth, "32FC1"))
    result: Result = pipeline.on_image(image(pixels, "bgr8"))
    result.camera, result.camera_pose = (
        CAMERA,
        _VIEWPOINT,
    )  # for drawing; the node's JSON lacks them
    return result


def report_grasp(result: Result, library: LibraryContents, folder: Path) -> bool:
    """Draw the poses, print the first grasp, and tell whether it is right."""
    write_image(folder / "grasps.png", result.annotated())
    print(
        f"with depth, from a camera that is tilted by {_TILT} degrees: see {folder / 'grasps.png'}"
    )
    if not result.grasps:
        print(f"no grasp was found. {result.problem}")
        return False
    index, grasp = next(iter(result.grasps.items()))
    part = next(part for part in _PARTS if part.label == result.detections[index].label)
    truth = part.true_pose(library)
    millimetres = 1000 * math.dist(grasp[:3, 3], truth[:3, 3])
    degrees = math.degrees(turn_between(grasp, truth))
    position, orientation = (
        " ".join(f"{value:.4f}" for value in values)
        for values in (grasp[:3, 3], quaternion_of(grasp))
    )
    print(f"grasp the {part.label} in {result.pose_frame} at xyz {position}, xyzw {orientation}")
    print(f"that is {millimetres:.1f} mm and {degrees:.1f} degrees from the truth")
    return millimetres <= _MOST_MILLIMETRES and degrees <= _MOST_DEGREES
