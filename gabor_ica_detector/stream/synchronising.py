"""Pairs frames with `camera_info`, depth and TF, in whatever order they come."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.tf_buffer import NotYetError, TfBuffer, frame_name
from gabor_ica_detector.stream.timing import RESTART, SECOND, stamp_of

KEPT_DEPTH_IMAGES = 16
MOST_WAITING_FRAMES = 64
_PATIENCE = 0.5
"""Seconds, by the stamps of later frames, for which a frame waits."""
_SIMULTANEOUS = SECOND // 500
"""Depth that is at most this much older than a frame is taken without waiting for the next."""


class Companions(NamedTuple):
    """What a frame needs for 3D."""

    info: Any
    """A `CameraInfo`."""
    depth: Any
    """The depth message, or None if there is no use for one."""
    transform: Array
    """(4, 4), from the image's frame to the results' frame, at the image's stamp."""


class Synchroniser:
    """Holds frames until their companions have come. Those may be added from any thread."""

    def __init__(self) -> None:
        self.expects_depth = False
        """Whether depth has a publisher, or a topic in the bag. Only then do frames wait for it."""
        self.waiting: deque[Result] = deque()
        self._info: Any = None
        self._depths: deque[Any] = deque(maxlen=KEPT_DEPTH_IMAGES)
        self._transforms = TfBuffer()
        self._overdue = ""
        """The role that a frame waited for in vain. None waits for it until it comes again."""
        self._lock = threading.Lock()

    def add(self, role: str, message: Any) -> None:
        """Take a message in the role `camera_info` (of any stamp), `depth`, `tf` or `tf_static`."""
        with self._lock:
            if role == self._overdue:
                self._overdue = ""
            if role == "camera_info":
                self._info = message
            elif role == "depth":
                if self._depths and stamp_of(message) < stamp_of(self._depths[-1]):
                    self._depths.clear()
                self._depths.append(message)
            else:
                self._transforms.add(message, static=role == "tf_static")

    def restart(self, stamp: int) -> None:
        """Forget what came before time jumped back to `stamp`."""
        with self._lock:
            self._transforms.restart(stamp)
            if self._depths and stamp_of(self._depths[-1]) > stamp + RESTART:
                self._depths.clear()

    def ready(
        self, settings: StreamSettings, searches_in_3d: bool, final: bool = False
    ) -> Iterator[tuple[Result, Companions | None]]:
        """Yield, in order, each frame that need wait no longer. `final` says that none should.

        A frame comes without companions if 3D is not set up, or else has the reason in `problem`.
        """
        patience = max(_PATIENCE, 2 * settings.tf_max_gap) * SECOND
        while self.waiting:
            result, companions = self.waiting[0], None
            behind = (self.waiting[-1].stamp or 0) - (result.stamp or 0)
            expired = behind > patience or len(self.waiting) >= MOST_WAITING_FRAMES
            last_chance = final or expired
            try:
                with self._lock:
                    companions = self._companions(result, settings, searches_in_3d, last_chance)
                result.problem = ""
            except NotYetError as error:
                result.problem = str(error)
                if expired:
                    self._overdue = error.role
                elif not (final or error.role == self._overdue):
                    return
            except InputError as error:
                result.problem = str(error)
            yield self.waiting.popleft(), companions

    def _companions(
        self, result: Result, settings: StreamSettings, searches_in_3d: bool, last_chance: bool
    ) -> Companions | None:
        has_depth = self.expects_depth or bool(self._depths)
        if not (has_depth or settings.table_plane or searches_in_3d):
            if settings.target_frame:
                raise InputError("target_frame is set, but there is neither depth nor table_plane")
            return None
        if self._info is None:
            raise NotYetError("no camera_info has come", "camera_info")
        depth, stamp, frame = None, result.stamp or 0, frame_name(result.image_frame)
        if has_depth and (searches_in_3d or not settings.table_plane):
            depth = self._nearest_depth(stamp, frame, settings.depth_tolerance, last_chance)
        if not (target := frame_name(settings.target_frame)):
            return Companions(self._info, depth, np.eye(4))
        if not frame:
            raise InputError(f"the images have no frame_id to link to {target}: set the driver's")
        transform = self._transforms.lookup(target, frame, stamp, settings.tf_max_gap)
        return Companions(self._info, depth, transform)

    def _nearest_depth(self, stamp: int, frame: str, tolerance: float, last_chance: bool) -> Any:
        if not self._depths:
            raise NotYetError("no depth has come", "depth")
        behind = stamp_of(self._depths[-1]) < stamp - _SIMULTANEOUS
        message = min(reversed(self._depths), key=lambda depth: abs(stamp_of(depth) - stamp))
        too_far = abs(stamp_of(message) - stamp) > tolerance * SECOND
        if behind and not self.expects_depth and too_far:
            raise InputError("depth has stopped")
        if behind and self.expects_depth and (too_far or not last_chance):
            raise NotYetError("depth has stopped, or its stamps are behind the images'", "depth")
        if too_far:
            raise InputError(f"no depth image is within depth_tolerance ({tolerance} s) of a frame")
        if (theirs := frame_name(message.header.frame_id)) and frame and theirs != frame:
            raise InputError(f"depth is not aligned with the image: it is in {theirs}, not {frame}")
        return message
