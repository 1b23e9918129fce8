"""The lifecycle node: it only wires the library, the feed and the publishers together."""

from __future__ import annotations

import concurrent.futures
import functools
from collections.abc import Callable
from typing import Any

import cv2
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.task import Future
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from gabor_ica_detector.pose.depth import compile_depth_kernels
from gabor_ica_detector.ros.feed import Feed
from gabor_ica_detector.ros.health import QuietLog
from gabor_ica_detector.ros.keeper import Keeper, Outcome
from gabor_ica_detector.ros.outputs import Outputs
from gabor_ica_detector.ros.parameters import declare_parameters
from gabor_ica_detector.stream.lessons import RecentFrames
from gabor_ica_detector.stream.pixels import check_decoder
from gabor_ica_detector.stream.settings import NODE_NAME, Parameters

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE

_TICK = 0.5
"""Seconds between looks at the publishers. Every second one is followed by diagnostics."""


class DetectorNode(LifecycleNode):
    """Configuring loads and compiles the library. Activating subscribes to the camera."""

    def __init__(self) -> None:
        """Raise SettingError if a parameter is wrong."""
        super().__init__(NODE_NAME)
        self._keeper: Keeper | None = None
        self._feed: Feed | None = None
        self._version = self._ticks = 0
        self._undo_configure: list[Callable[[], Any]] = []
        self._undo_activate: list[Callable[[], Any]] = []
        self._log = QuietLog(self.get_logger())
        self.settings = declare_parameters(self, self._apply)
        for line in self.settings.unknown:
            self.get_logger().warning(line)
        check_decoder(self.settings.stream.decoder)
        cv2.setNumThreads(self.settings.detect.threads)
        service = self._service_change_state
        service.callback = functools.partial(self._change_state_safely, service.callback)

    def on_configure(self, state: Any) -> Any:
        self._outputs = Outputs(self)
        keeper = self._keeper = Keeper(self.settings, self._on_change, self._on_outcome)
        self._undo_configure += [self._outputs.close, keeper.close]
        if not keeper.open(self._version).success:
            self.on_cleanup(state)
            return FAILURE
        compile_depth_kernels()
        if keeper.library is None:
            self._on_change()
        # While one of these waits for its thread, the executor goes on with the rest.
        group = ReentrantCallbackGroup()
        for name, job in (("~/reload", keeper.reload), ("~/save", keeper.save)):
            service = self.create_service(Trigger, name, self._serving(job), callback_group=group)
            self._undo_configure.append(functools.partial(self.destroy_service, service))
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        assert self._keeper is not None
        wiring = self.settings.node
        remember: Callable[[Any], None] = _forget
        if wiring.allow_teaching:
            recent = RecentFrames(wiring.teach_history)
            remember = recent.add
            lessons = self.create_subscription(
                Detection2DArray, "~/teach", lambda boxes: self._on_boxes(recent, boxes), 10
            )
            self._undo_activate.append(functools.partial(self.destroy_subscription, lessons))
        feed = Feed(self, self.settings, self._outputs, remember)
        with self._keeper.lock:
            self._feed = feed
            feed.pipeline.configure(self._keeper.detector, self.settings.stream)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        timer = self.create_timer(_TICK, self._on_tick, clock=steady)
        self._undo_activate += [feed.close, functools.partial(self.destroy_timer, timer)]
        self.get_logger().info(f"active: {feed.topic} -> {self.resolve_topic_name('detections')}")
        return SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        _undo(self._undo_activate)
        self._feed = None
        return SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        _undo(self._undo_configure)
        if self._keeper is not None and self._keeper.unsaved:
            self.get_logger().warning("what was taught was not saved with ~/save, and is gone")
        self._keeper = None
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def _change_state_safely(self, change: Any, request: Any, response: Any) -> Any:
        """rclpy raises, and so ends the process, if asked for a transition that is not open."""
        try:
            return change(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            response.success = False
            return response

    def _apply(self, parameters: Parameters) -> None:
        if self._keeper is not None:
            self._keeper.apply(parameters)
        self.settings = parameters

    def _on_change(self) -> None:
        keeper, feed = self._keeper, self._feed
        assert keeper is not None
        self._version = keeper.version
        if feed is not None:
            feed.pipeline.configure(keeper.detector, keeper.parameters.stream)
        threshold = keeper.parameters.detect.min_score
        self._outputs.describe(keeper.library, keeper.path, keeper.version, threshold)

    def _on_outcome(self, outcome: Outcome) -> None:
        assert self._keeper is not None
        if outcome.success:
            self.get_logger().info(outcome.message)
        elif self._feed is None:
            self.get_logger().error(outcome.message)
        else:
            self._log.warn(outcome.message)
        self._outputs.diagnose([self._keeper.report()])

    def _on_tick(self) -> None:
        assert self._keeper is not None and self._feed is not None
        self._feed.follow()
        self._ticks += 1
        if self._ticks % 2 == 0:
            self._outputs.diagnose([self._feed.report(), self._keeper.report()])

    def _on_boxes(self, recent: RecentFrames, boxes: Detection2DArray) -> None:
        assert self._keeper is not None
        self._keeper.teach(lambda: recent.picture(boxes, self.settings.stream.decoder))

    def _serving(self, job: Callable[[], concurrent.futures.Future[Outcome]]) -> Any:
        async def serve(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            done = Future(executor=self.executor)
            done.add_done_callback(lambda _: None)  # Scheduling this wakes the executor.
            job().add_done_callback(lambda ended: done.set_result(ended.result()))
            response.success, response.message = await done
            return response

        return serve


def _forget(message: Any) -> None:
    """A node that cannot be taught keeps no frames."""


def _undo(steps: list[Callable[[], Any]]) -> None:
    while steps:
        steps.pop()()
