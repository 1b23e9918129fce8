"""Pairs searched frames with depth images and `camera_info`, in whatever order they come."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.depth import checked_depth, compile_depth_kernels
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.pose.rigid import rigid, transformed
from gabor_ica_detector.stream.messages import Frame, stamp_of
from gabor_ica_detector.stream.pixels import decode_depth
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.timing import SECOND

KEPT = 16
"""How many depth images are kept, and how many frames may wait for one."""
_SIMULTANEOUS = SECOND // 500
_RESTART = SECOND // 2
"""Depth that is this far ahead when frames jump back belongs to the pass before."""

Located = tuple[Frame, list[Detection]]


def named_rectified(topic: str) -> bool:
    """Tell whether a topic's name says that its images are rectified, as `image_rect` does."""
    return bool({"rect", "rectified"} & set(re.split("[_/]", topic)))


class Locator:
    """Holds frames until they can be placed in 3D. One thread at a time may use it."""

    def __init__(self, topic: str) -> None:
        self.problem = ""
        """Why the last frame got no 3D result, if 3D seems wanted."""
        self._named_rectified = named_rectified(topic)
        self._info: Any = None
        self._depths: deque[Any] = deque(maxlen=KEPT)
        self._waiting: deque[Frame] = deque(maxlen=KEPT)
        compile_depth_kernels()

    def add_info(self, message: Any) -> None:
        """Take a `CameraInfo`, whatever its stamp."""
        self._info = message

    def add_depth(self, message: Any) -> None:
        """Take a depth image. It is decoded only if a frame with objects is paired with it."""
        if self._depths and stamp_of(message) < stamp_of(self._depths[-1]):
            self._depths.clear()
        self._depths.append(message)

    def add_frame(self, frame: Frame) -> None:
        """Queue a searched frame."""
        self._waiting.append(frame)

    def restart(self, stamp: int) -> None:
        """Forget what came before time jumped back to `stamp`."""
        self._waiting.clear()
        if self._depths and stamp_of(self._depths[-1]) > stamp + _RESTART:
            self._depths.clear()

    def ready(self, settings: StreamSettings, final: bool = False) -> Iterator[Located]:
        """Yield each frame that need wait no longer, with its objects' places.

        A frame waits until no nearer depth image can come. `final` says that none will.
        """
        if not (settings.table_plane or self._depths):
            self.problem = ""
            return
        if self._info is None:
            self.problem = "no camera_info has come"
            return
        while self._waiting:
            frame = self._waiting[0]
            if not (settings.table_plane or final or self._has_depth_for(frame)):
                if len(self._waiting) == KEPT:
                    self.problem = "depth has stopped, or its stamps are behind the images'"
                return
            self._waiting.popleft()
            try:
                places = self._locate(frame, settings)
            except InputError as error:
                self.problem = str(error)
            else:
                self.problem = ""
                yield frame, places

    def _has_depth_for(self, frame: Frame) -> bool:
        return stamp_of(self._depths[-1]) >= frame.stamp - _SIMULTANEOUS

    def _locate(self, frame: Frame, settings: StreamSettings) -> list[Detection]:
        geometry = settings.geometry
        rectified = self._named_rectified if geometry == "auto" else geometry == "rectified"
        camera = Camera.from_info(self._info, rectified).for_size(frame.size)
        to_frame, depth, plane = rigid((*camera.baseline, 0)), None, None
        if settings.table_plane:
            plane = settings.table_plane @ to_frame
        else:
            message = self._nearest_depth(frame, settings.depth_tolerance)
            if frame.detections:
                values, metres = decode_depth(message)
                depth = checked_depth(values.astype("float32") * metres, frame.size)
        located = locate(frame.detections, camera, depth, plane)
        return [transformed(found, to_frame) for found in located]

    def _nearest_depth(self, frame: Frame, tolerance: float) -> Any:
        message = min(reversed(self._depths), key=lambda depth: abs(stamp_of(depth) - frame.stamp))
        if abs(stamp_of(message) - frame.stamp) > tolerance * SECOND:
            raise InputError(f"no depth image is within depth_tolerance ({tolerance} s) of a frame")
        theirs, ours = message.header.frame_id.lstrip("/"), frame.frame_id.lstrip("/")
        if theirs and ours and theirs != ours:
            raise InputError(f"depth is not aligned with the image: it is in {theirs}, not {ours}")
        return message
