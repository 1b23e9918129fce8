"""The demo's last step: a grasp in `base_link` from a tilted camera, checked against the truth."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from gabor_ica_detector.demo import workcell
from gabor_ica_detector.demo.rgbd_messages import rgbd_messages
from gabor_ica_detector.demo.workcell import BASE_FRAME, CAMERA, CAMERA_FRAME, LaidPart
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.pose.quaternions import quaternion_of
from gabor_ica_detector.pose.rigid import turn_between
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
    builder = MessageBuilder(typestore().types)
    header = builder.header(SECOND, CAMERA_FRAME)
    messages = rgbd_messages(header, *workcell.photograph(_PARTS, _VIEWPOINT), CAMERA.matrix)
    messages["tf_static"] = builder.transforms(0, BASE_FRAME, {CAMERA_FRAME: _VIEWPOINT})
    for role in ("camera_info", "tf_static", "depth"):
        pipeline.on_companion(role, messages[role])
    result: Result = pipeline.on_image(messages["image"])
    # For drawing; the node's JSON lacks them.
    result.camera, result.camera_pose = CAMERA, _VIEWPOINT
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
