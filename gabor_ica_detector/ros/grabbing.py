"""Frames from a live camera's topic, for capturing."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.exceptions import InvalidTopicNameException

from gabor_ica_detector.formats.bit_depth import SteadyBitDepth
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.ros.conversion import TYPES
from gabor_ica_detector.ros.inputs import IMAGE_TYPES, Input, InputTopic, explain_silence
from gabor_ica_detector.ros.session import Session
from gabor_ica_detector.stream.pixels import decode_image
from gabor_ica_detector.stream.timing import stamp_of


def grab_frames(
    topic: str, timeout: float = 10.0, bit_depth: int = 0
) -> Iterator[tuple[int, Array]]:
    """Yield the stamp, in nanoseconds, and the pixels of the newest frame of an image topic."""
    with contextlib.closing(Session("gabor_ica_capture")) as session:
        node = session.node
        try:
            topic = node.resolve_topic_name(topic)
        except (RuntimeError, ValueError, InvalidTopicNameException) as error:
            raise InputError(f"{topic!r} is not a topic's name") from error

        def wait(done: Callable[[], Any]) -> None:
            if not session.spin_until(done, timeout):
                why = explain_silence(node, topic)
                raise InputError(f"no frame on {topic} for {timeout:g} s. {why}")

        def kinds() -> list[str]:
            offered = (info.topic_type for info in node.get_publishers_info_by_topic(topic))
            return [kind for kind in offered if kind in IMAGE_TYPES]

        def arrived() -> bool:
            source.follow()
            return bool(newest)

        wait(kinds)
        newest: deque[Any] = deque(maxlen=1)
        source = Input(node, InputTopic(TYPES[kinds()[0]], topic), newest.append, depth=1)
        steady = SteadyBitDepth()
        while True:
            wait(arrived)
            message = newest.pop()
            yield stamp_of(message), decode_image(message, bit_depth=bit_depth, steady=steady)
