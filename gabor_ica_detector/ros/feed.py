"""What an active node runs: its subscriptions, the thread that searches, and their reports."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from gabor_ica_detector.ros.conversion import TYPES
from gabor_ica_detector.ros.detect_requests import DetectRequest, DetectRequests
from gabor_ica_detector.ros.health import FrameStatistics, Outcome, ThrottledLog, reason_of
from gabor_ica_detector.ros.inputs import (
    Input,
    InputTopic,
    camera_sources,
    explain_missing_depth,
    explain_silence,
    subscribe_to_tf,
)
from gabor_ica_detector.ros.outputs import Outputs
from gabor_ica_detector.ros.pausing import PausableGroup
from gabor_ica_detector.ros.settings import NodeParameters
from gabor_ica_detector.ros.worker import Worker
from gabor_ica_detector.stream.pipeline import Listener, Pipeline
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.synchronising import KEPT_DEPTH_IMAGES
from gabor_ica_detector.stream.timing import SECOND, stamp_of

SILENCE = 5.0
"""Seconds without a frame after which the log says why."""
_IMAGE_QUEUE = 4
"""The least depth of the image subscription."""
_DEADLINE_PERIOD = 0.05
"""Seconds between looks at the deadlines of open `~/detect` calls."""


class Feed(Listener):
    """Carries camera messages through a pipeline, the newest frame first.

    The executor only stores messages. All searching and publishing is on the worker's thread.
    """

    def __init__(
        self,
        node: Node,
        parameters: NodeParameters,
        outputs: Outputs,
        remember: Callable[[Any], None],
    ) -> None:
        """`remember` is given every frame, also those that are dropped."""
        self._node, self._outputs, self._remember = node, outputs, remember
        self._wiring = wiring = parameters.node
        logger = node.get_logger()
        self._log, self._frame_log = ThrottledLog(logger), ThrottledLog(logger)
        self._statistics, self._requests = FrameStatistics(), DetectRequests()
        self._heard_at = time.monotonic()
        self._silence = self._problem = ""
        self._noted: set[str] = set()
        self._oldest_waiting: Result | None = None
        self._sources = image, depth, info = camera_sources(node, wiring)
        self.topic = image.topic
        self.pipeline = Pipeline(None, parameters.pipeline_settings, TYPES, self, self.topic)
        self._group = PausableGroup(paused=wiring.on_demand)
        with contextlib.ExitStack() as stack:
            self._worker = stack.enter_context(contextlib.closing(Worker(wiring.queue_size)))

            def subscribe(topic: InputTopic, callback: Any, **options: Any) -> Input:
                source = Input(
                    node, topic, callback, wiring.reliability, group=self._group, **options
                )
                return stack.enter_context(contextlib.closing(source))

            self._depth = subscribe(depth, self._storing("depth"), depth=KEPT_DEPTH_IMAGES)
            self._info = subscribe(info, self._storing("camera_info"), depth=1, latched=True)
            queue = max(wiring.queue_size, _IMAGE_QUEUE)
            self._image = subscribe(image, self._on_image, depth=queue)
            if parameters.stream.target_frame:
                # Not paused: the sample from before a frame's stamp may come before the call.
                for one in subscribe_to_tf(node, self._storing("tf"), self._storing("tf_static")):
                    stack.callback(node.destroy_subscription, one)
            steady = Clock(clock_type=ClockType.STEADY_TIME)
            self._deadlines = node.create_timer(_DEADLINE_PERIOD, self._expire, clock=steady)
            self._deadlines.cancel()
            stack.callback(node.destroy_timer, self._deadlines)
            self._cleanup = stack.pop_all()

    def follow(self) -> None:
        """Match the subscriptions to their publishers."""
        for source in (self._depth, self._info, self._image):
            source.follow()

    def request(self, timeout: float) -> Future[Outcome]:
        """Search the first frame that arrives from now on, and answer with its result as JSON."""
        self._image.discard_queued()
        if self._group.paused:
            # The frame's own depth may have come just before it.
            self._depth.discard_queued(keep=2)
        self._group.paused = False
        self._deadlines.reset()
        return self._requests.add(timeout)

    def report(self) -> DiagnosticStatus:
        """Log what is wrong, and return the status for `/diagnostics`."""
        silence = ""
        if time.monotonic() - self._heard_at > SILENCE and not self._wiring.on_demand:
            silence = self._explain_silence(SILENCE)
            if silence != self._silence:
                self._log.warn(silence)
        self._silence = silence
        # A frame that has waited since the last report may never be finished by a later one.
        oldest = next(iter(self.pipeline.synchroniser.waiting.copy()), None)
        if oldest is not None and oldest is self._oldest_waiting:
            self._problem = oldest.problem
        self._oldest_waiting = oldest
        trouble = self._explain_no_3d(self._problem) if self._problem else ""
        if self._statistics.totals["received"] and not self._depth.has_publishers:
            trouble = explain_missing_depth(self._node, self._sources[1].topic) or trouble
        if trouble and not silence:
            self._log.warn(trouble)
        self._statistics.totals["lost"] = self._image.lost
        idle = "waiting for ~/detect" if self._wiring.on_demand else "detecting"
        return self._statistics.report("frames", silence or trouble, idle)

    def close(self) -> None:
        """Unsubscribe, and return when the frame in hand is published."""
        self._cleanup.close()
        self._requests.answer(lambda _: True, lambda: Outcome(False, "the node was deactivated"))

    def wants(self, topic: str) -> bool:
        return self._outputs.wants(topic)

    def publish(self, topic: str, message: Any) -> None:
        self._outputs.publish(topic, message)

    def finished(self, result: Result) -> None:
        """Publish what only the node has of a result, and answer the calls that waited for it."""
        self._problem = result.problem
        if result.problem:
            self._log.warn(self._explain_no_3d(result.problem))
        self._outputs.show(result)

        def outcome() -> Outcome:
            if result.problem:
                return Outcome(False, self._explain_no_3d(result.problem))
            return Outcome(True, result.to_json())

        self._requests.answer(lambda request: request.frame == result.frame, outcome)

    def note(self, line: str) -> None:
        """Log a line of the pipeline's, once."""
        if line not in self._noted and self._log.warn(line):
            self._noted.add(line)

    def _storing(self, role: str) -> Callable[[Any], None]:
        def store(message: Any) -> None:
            self.pipeline.synchroniser.add(role, message)
            if self.pipeline.synchroniser.waiting:
                self._worker.submit(self._advance)

        return store

    def _on_image(self, message: Any) -> None:
        totals, self._heard_at = self._statistics.totals, time.monotonic()
        number = totals["received"]
        requested = self._requests.assign(number)
        if self._wiring.on_demand and not requested:
            return
        totals["received"] += 1
        self._remember(message)
        self.pipeline.synchroniser.expects_depth = self._depth.has_publishers
        age = (self._node.now() - stamp_of(message)) / SECOND
        job = functools.partial(self._search, message, number, requested, self._heard_at, age)
        if requested:
            self._worker.submit(job)
        else:
            totals["dropped"] += self._worker.offer(job)

    def _search(
        self, message: Any, number: int, requested: bool, arrived: float, age: float
    ) -> None:
        with self._surviving(lambda request: request.frame == number):
            if self.pipeline.on_image(message, number, requested) is None:
                self._statistics.totals["rate_limited"] += 1
            else:
                seconds = time.monotonic() - arrived
                self._statistics.add_search(seconds, age + seconds)

    def _advance(self, final: bool = False) -> None:
        with self._surviving(lambda request: False):
            self.pipeline.advance(final)

    @contextlib.contextmanager
    def _surviving(self, affected: Callable[[DetectRequest], bool]) -> Iterator[None]:
        """No frame, and no plugin's failure on one, stops the node."""
        try:
            yield
        except Exception as error:
            self._statistics.last_error = reason_of(error)
            self._statistics.totals["malformed"] += 1
            line = f"skipped a frame of {self.topic}: {reason_of(error)}"
            self._frame_log.warn(line)
            self._requests.answer(affected, lambda: Outcome(False, line))

    def _expire(self) -> None:
        expired, seconds = self._requests.expired(), self._node.settings.node.detect_timeout
        self._requests.answer(
            lambda request: request in expired and request.frame is None,
            lambda: Outcome(False, self._explain_silence(seconds)),
        )
        if any(request.frame is not None for request in expired):
            self._worker.submit(self._stop_waiting)
        if not self._requests:
            self._group.paused = self._wiring.on_demand
            self._deadlines.cancel()

    def _stop_waiting(self) -> None:
        """Finish the frames of overdue calls with what has come."""
        overdue = [request for request in self._requests.expired() if request.frame is not None]
        if overdue:
            self._advance(final=True)
            failure = Outcome(False, f"the frame was skipped: {self._statistics.last_error}")
            self._requests.answer(overdue.__contains__, lambda: failure)

    def _explain_silence(self, seconds: float) -> str:
        kind = "reliable" if self._image.reliable else "best_effort"
        why = explain_silence(self._node, self.topic)
        return f"no frame on {self.topic} ({kind}) for {seconds:g} s. {why}"

    def _explain_no_3d(self, problem: str) -> str:
        _, depth, info = self._sources
        topics = f"camera_info is {info.topic}, and depth {depth.topic}"
        return f"no 3D for {self.topic}: {problem} ({topics})"
