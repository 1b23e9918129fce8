"""Plays messages through the real node over DDS."""

from __future__ import annotations

import contextlib
import copy
import functools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.ros.conversion import TYPES, from_bag, image_message
from gabor_ica_detector.ros.inputs import camera_sources
from gabor_ica_detector.ros.session import PROGRAM, Session, node_process
from gabor_ica_detector.stream.intake import Intake
from gabor_ica_detector.stream.locating import Locator, named_rectified
from gabor_ica_detector.stream.messages import OUTPUTS, Builder, Frame, read_detections, stamp_of
from gabor_ica_detector.stream.pipeline import Publish
from gabor_ica_detector.stream.settings import Parameters
from gabor_ica_detector.stream.timing import SECOND

_START_SECONDS = 600.0
"""The first start on a small computer compiles for minutes."""
_ANSWER_SECONDS = 60.0
_END_OF_TIME = (2**31 - 1) * SECOND


class Answer(NamedTuple):
    """The node's `Detection2DArray` for one of the frames played."""

    number: int
    latency: float
    """Seconds from the frame's stamp to the arrival of the answer."""
    message: Any


class LiveNode:
    """`detector_node` on localhost, behind the methods of a `Pipeline`. Use it in a `with`."""

    def __init__(
        self,
        library: str | Path,
        parameters: Mapping[str, Any] | None = None,
        topic: str = "",
        publish: Publish | None = None,
        program: Sequence[str] = PROGRAM,
    ) -> None:
        """`topic` is the name that the images had, and `publish` gets the node's messages."""
        checked = Parameters.build(parameters or {})
        self._stream, self._wiring = checked.stream, checked.node
        # The rate is limited here, so that every frame that is sent has an answer to wait for.
        self._values = checked.ros_values() | {"library": str(library), "max_rate": 0.0}
        self._values |= {"autostart": True, "allow_teaching": False, "reliability": "reliable"}
        if checked.stream.geometry == "auto":
            self._values["geometry"] = "rectified" if named_rectified(topic) else "raw"
        self._publish = publish or (lambda topic, message: None)
        self._program = program
        self._intake = Intake()
        self._answers: deque[tuple[int, Any]] = deque()
        # The node's pairing is followed here too, to know which 3D results to wait for.
        self._locator = Locator(topic)
        self._places_due = 0
        self._last_depth: Any = None

    @property
    def problem(self) -> str:
        """Why frames get no 3D result although depth or a plane is given, or else empty."""
        return self._locator.problem

    def __enter__(self) -> LiveNode:
        with contextlib.ExitStack() as stack:
            self.session = stack.enter_context(contextlib.closing(Session("player", private=True)))
            self.node = stack.enter_context(
                node_process(self.session, self._values, program=self._program)
            )
            self._connect()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def send(self, message: Any) -> None:
        """Publish an image, as a camera would, without waiting for its answer."""
        self._images.publish(from_bag(message))

    def play(self, frames: Iterable[Array], rate: float) -> Iterator[Answer]:
        """Publish pixels `rate` times a second, as a camera does, and yield the answers."""
        builder, start = Builder(TYPES), time.monotonic()
        unanswered: dict[int, int] = {}

        def answers() -> Iterator[Answer]:
            while self._answers:
                arrived, message = self._answers.popleft()
                stamp = stamp_of(message)
                yield Answer(unanswered[stamp], (arrived - stamp) / SECOND, message)
                for earlier in [sent for sent in unanswered if sent <= stamp]:
                    del unanswered[earlier]

        for number, pixels in enumerate(frames):
            self.session.spin_for(start + number / rate - time.monotonic())
            stamp = time.time_ns()
            unanswered[stamp] = number
            self.send(image_message(pixels, builder.header(stamp, "camera")))
            yield from answers()
        while unanswered:  # The newest frame is never dropped.
            self._wait(lambda: bool(self._answers), _ANSWER_SECONDS)
            yield from answers()

    def on_image(self, message: Any) -> Frame | None:
        """Send an image and return the node's answer, or None if `max_rate` passes it over."""
        if (admitted := self._intake.admit(message, self._stream)) is None:
            return None
        stamp, pixels = stamp_of(message), admitted.pixels
        if admitted.restarted:
            self._locator.restart(stamp)
        self.send(message)
        self._wait(lambda: bool(self._answers), _ANSWER_SECONDS)
        detections, ids = read_detections(self._answers.pop()[1])
        size = pixels.shape[1], pixels.shape[0]
        frame = Frame(stamp, message.header.frame_id, size, detections, ids, pixels)
        self._locator.add_frame(frame)
        self._await_places()
        return frame

    def on_depth(self, message: Any) -> None:
        """Send a depth image."""
        self._last_depth = message
        self._depths.publish(from_bag(message))
        self._locator.add_depth(message)
        self._await_places()

    def on_camera_info(self, message: Any) -> None:
        """Send a calibration."""
        self._infos.publish(from_bag(message))
        self._locator.add_info(message)
        self._await_places()

    def finish(self) -> None:
        """Have the node place the frames that still wait for depth."""
        if self._last_depth is not None:
            # It cannot know that the stream has ended, but it can see that no nearer depth is due.
            late = copy.copy(from_bag(self._last_depth))
            late.header = Builder(TYPES).header(_END_OF_TIME, late.header.frame_id)
            self.on_depth(late)

    def _connect(self) -> None:
        """Stand in for the camera and for a listener, and wait until the node has met both."""
        client = self.session.node
        senders = [
            client.create_publisher(*source, 10) for source in camera_sources(client, self._wiring)
        ]
        self._images, self._depths, self._infos = senders
        for topic, kind in OUTPUTS.items():
            receive = functools.partial(self._receive, topic)
            client.create_subscription(TYPES[kind], topic, receive, 100)
        outputs = [client.resolve_topic_name(topic) for topic in OUTPUTS]
        active = False

        def note(report: DiagnosticArray) -> None:
            nonlocal active
            active |= len(report.status) > 1  # Until then it reports on its library alone.

        client.create_subscription(DiagnosticArray, "/diagnostics", note, 1)
        self._wait(
            lambda: (
                active
                and all(sender.get_subscription_count() for sender in senders)
                and all(map(client.count_publishers, outputs))
            ),
            _START_SECONDS,
        )

    def _await_places(self) -> None:
        self._places_due += sum(1 for _ in self._locator.ready(self._stream))
        self._wait(lambda: self._places_due <= 0, _ANSWER_SECONDS)

    def _receive(self, topic: str, message: Any) -> None:
        if topic == "detections":
            self._answers.append((time.time_ns(), message))
        elif topic == "detections_3d":
            self._places_due -= 1
        self._publish(topic, message)

    def _wait(self, done: Callable[[], bool], seconds: float) -> None:
        self.session.spin_until(lambda: done() or self.node.process.poll() is not None, seconds)
        if not done():
            last_words = self.node.log.strip().rpartition("\n")[2]
            state = "gave no answer" if self.node.process.poll() is None else "has ended"
            raise DetectorError(f"the node {state}: {last_words}")
