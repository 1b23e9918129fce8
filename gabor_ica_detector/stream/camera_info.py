"""How a `CameraInfo` applies to an image topic: raw or rectified, and seen from which frame."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.rigid import rigid
from gabor_ica_detector.stream.tf_buffer import frame_name

_RECTIFIED_WORDS = {"rect", "rectified", "undistorted"}
_SECOND_CAMERA_WORDS = {"right", "infra2"}
_NOTABLE_SHIFT = 0.5
"""Pixels. If raw and rectified rays differ by less, the guess between them is not worth a line."""


class Calibration(NamedTuple):
    """The camera of a stream's frames."""

    camera: Camera
    mount: Array
    """(4, 4), from the centre of projection to the frame that the image's header names."""
    notes: list[str]
    """The guesses that changed the result."""


def named_rectified(topic: str) -> bool:
    """Tell whether a topic's name says that its images are rectified, as `image_rect` does."""
    return bool(_RECTIFIED_WORDS & _words(topic))


def calibration_for(
    info: Any, size: tuple[int, int], frame_id: str, topic: str, geometry: str
) -> Calibration:
    """Read a `CameraInfo` for a topic's images of `size` (width, height), or raise InputError."""
    rectified = named_rectified(topic) if geometry == "auto" else geometry == "rectified"
    camera, notes = Camera.from_info(info, rectified).for_size(size), []
    if geometry == "auto" and (shift := _shift(camera, info, not rectified)) > _NOTABLE_SHIFT:
        taken, other = ("rectified", "raw") if rectified else ("raw", "rectified")
        notes.append(
            f"the images of {topic} are taken to be {taken}, by that name. If they are {other},"
            f" set geometry:={other}: it moves results by up to {shift:.0f} px"
        )
    mount, frame_id = np.eye(4), frame_name(frame_id)
    if any(camera.baseline):
        # P's translation counts from the first camera of the pair. ROS's stereo convention stamps
        # both images with that frame, but many drivers give the second image a frame of its own.
        named = frame_name(info.header.frame_id)
        own = named not in ("", frame_id) or bool(_SECOND_CAMERA_WORDS & _words(frame_id))
        mount = mount if own else rigid((*camera.baseline, 0))
        notes.append(
            f"{topic} is the second camera of a stereo pair, {np.hypot(*camera.baseline):.3f} m"
            f" from the first; its frame {frame_id} is taken to be"
            f" {'its own' if own else 'that of the first'}"
        )
    return Calibration(camera, mount, notes)


def _words(name: str) -> set[str]:
    return set(re.split("[_/]", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _shift(camera: Camera, info: Any, rectified: bool) -> float:
    """The most pixels by which the other reading of `info` moves a corner or the middle."""
    assert camera.size is not None
    try:
        other = Camera.from_info(info, rectified).for_size(camera.size)
    except InputError:  # Then there was nothing to choose.
        return 0.0
    points = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5)]) * camera.size
    return float(np.abs(camera.rays(points) - other.rays(points)).max() * camera.matrix[0, 0])
