"""Plays messages through the real node over DDS."""

from __future__ import annotations

import contextlib
import copy
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.ros.conversion import TYPES, from_bag, image_message
from gabor_ica_detector.ros.inputs import STATIC_TF_QOS, TF_QOS, camera_sources
from gabor_ica_detector.ros.session import PROGRAM, Session, node_process
from gabor_ica_detector.ros.settings import NodeParameters
from gabor_ica_detector.stream.camera_info import named_rectified
from gabor_ica_detector.stream.intake import Intake
from gabor_ica_detector.stream.messages import OUTPUTS, MessageBuilder
from gabor_ica_detector.stream.pipeline import Listener
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.synchronising import MOST_WAITING_FRAMES, Synchroniser
from gabor_ica_detector.stream.timing import SECOND, stamp_of

_START_SECONDS = 600.0
"""The first start on a small computer compiles for minutes."""
_ANSWER_SECONDS = 60.0
_SETTLING_SECONDS = 0.5
"""For the node to take in what was sent on another topic."""
_END_OF_TIME = (2**31 - 1) * SECOND
_ANSWERED_FIELDS = ("detections", "ids", "pose_frame", "grasps", "tf_frames", "problem")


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
        listener: Listener | None = None,
        program: Sequence[str] = PROGRAM,
        has_depth: bool = False,
        searches_in_3d: bool = False,
    ) -> None:
        """`topic` is the name that the images had, and `listener` gets the results.

        `has_depth` says that depth will be sent, and `searches_in_3d` is the detector's property.
        """
        checked = NodeParameters.build(parameters or {})
        self._stream, self._wiring = checked.stream, checked.node
        # The rate is limited here, so that every frame that is sent has an answer to wait for.
        self._values = checked.ros_values() | {"library": str(library), "max_rate": 0.0}
        self._values |= {"autostart": True, "allow_teaching": False, "reliability": "reliable"}
        self._values |= {"on_demand": False}
        if checked.stream.geometry == "auto":
            self._values["geometry"] = "rectified" if named_rectified(topic) else "raw"
        if listener is not None:  # Frames that wait for depth are sent unanswered, and must last.
            self._values["queue_size"] = MOST_WAITING_FRAMES
        self._listener, self._program, self._in_3d = listener, program, searches_in_3d
        self._intake = Intake()
        self._answers: deque[tuple[int, Any]] = deque()
        self._results: deque[str] = deque(maxlen=MOST_WAITING_FRAMES)
        # The node's pairing is followed here too, to know which results to wait for.
        self.synchroniser = Synchroniser()
        self.synchroniser.expects_depth = has_depth
        self._last_image: Any = None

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
        self._senders["image"].publish(from_bag(message))

    def play(self, frames: Iterable[Array], rate: float) -> Iterator[Answer]:
        """Publish pixels `rate` times a second, as a camera does, and yield the answers."""
        builder, start = MessageBuilder(TYPES), time.monotonic()
        unanswered: dict[int, int] = {}

        def answers() -> Iterator[Answer]:
            while self._answers:
                arrived, message = self._answers.popleft()
                if (stamp := stamp_of(message)) not in unanswered:
                    continue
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

    def on_image(self, message: Any, number: int | None = None) -> Result | None:
        """Do as `Pipeline.on_image` does, and wait for the results that are then due."""
        if (decoded := self._intake.admit(message, self._stream)) is None:
            return None
        stamp, self._last_image = stamp_of(message), message
        self.send(message)
        if decoded.restarted:
            self._collect(final=True)
            self.synchroniser.restart(stamp)
        result = Result("", [], [], number, stamp, pixels=decoded.pixels)
        result.image_frame = message.header.frame_id
        self.synchroniser.waiting.append(result)
        self._collect()
        return result

    def on_companion(self, role: str, message: Any) -> None:
        """Send a message of one of the roles that `Synchroniser.add` takes."""
        self._senders[role].publish(from_bag(message))
        self.synchroniser.add(role, message)
        self._collect()

    def advance(self, final: bool = False) -> None:
        """With `final`, have the node finish the frames that still wait."""
        if final and self.synchroniser.waiting:
            # It cannot know that the stream has ended, but a much later frame ends their wait.
            self.session.spin_for(_SETTLING_SECONDS)
            late = copy.copy(from_bag(self._last_image))
            late.header = MessageBuilder(TYPES).header(_END_OF_TIME, late.header.frame_id)
            self.send(late)
        self._collect(final)

    def _connect(self) -> None:
        """Stand in for the camera and for a listener, and wait until the node has met both."""
        client = self.session.node
        roles = zip(
            ("image", "depth", "camera_info"), camera_sources(client, self._wiring), strict=True
        )
        self._senders = {
            role: client.create_publisher(*source, MOST_WAITING_FRAMES)
            for role, source in roles
            if role != "depth" or self.synchroniser.expects_depth
        }
        if self._stream.target_frame:
            self._senders["tf"] = client.create_publisher(TFMessage, "/tf", TF_QOS)
            self._senders["tf_static"] = client.create_publisher(
                TFMessage, "/tf_static", STATIC_TF_QOS
            )
        client.create_subscription(TYPES[OUTPUTS["detections"]], "detections", self._hear, 100)
        client.create_subscription(String, "detections_json", self._keep, MOST_WAITING_FRAMES)
        outputs = [client.resolve_topic_name(name) for name in ("detections", "detections_json")]
        active = False

        def note(report: DiagnosticArray) -> None:
            nonlocal active
            active |= len(report.status) > 1  # Until then it reports on its library alone.

        client.create_subscription(DiagnosticArray, "/diagnostics", note, 1)
        self._wait(
            lambda: (
                active
                and all(sender.get_subscription_count() for sender in self._senders.values())
                and all(map(client.count_publishers, outputs))
            ),
            _START_SECONDS,
        )

    def _collect(self, final: bool = False) -> None:
        """Fill in each frame that is due with the node's result for it."""
        for result, _ in self.synchroniser.ready(self._stream, self._in_3d, final):
            self._wait(lambda: bool(self._results), _ANSWER_SECONDS)
            answer = Result.from_json(self._results.popleft())
            if answer.stamp != result.stamp:
                raise DetectorError("the node left a frame out")
            self._answers.clear()
            for name in _ANSWERED_FIELDS:
                setattr(result, name, getattr(answer, name))
            if self._listener is not None:
                self._listener.finished(result)

    def _keep(self, message: String) -> None:
        self._results.append(message.data)

    def _hear(self, message: Any) -> None:
        self._answers.append((time.time_ns(), message))

    def _wait(self, done: Callable[[], bool], seconds: float) -> None:
        self.session.spin_until(lambda: done() or self.node.process.poll() is not None, seconds)
        if not done():
            last_words = self.node.log.strip().rpartition("\n")[2]
            state = "gave no answer" if self.node.process.poll() is None else "has ended"
            raise DetectorError(f"the node {state}: {last_words}")
