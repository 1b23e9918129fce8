"""The lifecycle node: it only wires the library, the feed and the publishers together."""

from __future__ import annotations

import concurrent.futures
import functools
import logging
from collections.abc import Callable
from typing import Any

import cv2
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.task import Future
from rclpy.time_source import CLOCK_TOPIC
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from gabor_ica_detector.pose.depth import compile_depth_kernels
from gabor_ica_detector.ros.feed import Feed
from gabor_ica_detector.ros.health import Outcome, RosLogHandler, ThrottledLog, reason_of
from gabor_ica_detector.ros.library_manager import LibraryManager
from gabor_ica_detector.ros.outputs import Outputs
from gabor_ica_detector.ros.parameters import declare_parameters
from gabor_ica_detector.ros.pausing import PausableGroup, take_queued
from gabor_ica_detector.ros.settings import NodeParameters
from gabor_ica_detector.ros.teach_requests import RecentFrames
from gabor_ica_detector.stream.parameter_file import NODE_NAME
from gabor_ica_detector.stream.pixels import check_decoder

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE

_TICK = 0.5
"""Seconds between looks at the publishers. Every second one is followed by diagnostics."""


class DetectorNode(LifecycleNode):
    """Configuring loads and compiles the library. Activating subscribes to the camera."""

    def __init__(self) -> None:
        """Raise SettingError if a parameter is wrong."""
        self._clock_group = PausableGroup(paused=True)
        super().__init__(NODE_NAME)
        logging.getLogger("gabor_ica_detector").addHandler(RosLogHandler(self.get_logger()))
        self._manager: LibraryManager | None = None
        self._feed: Feed | None = None
        self._version = self._ticks = 0
        self._undo_configure: list[Callable[[], Any]] = []
        self._undo_activate: list[Callable[[], Any]] = []
        self._log = ThrottledLog(self.get_logger())
        self.settings = declare_parameters(self, self._apply)
        for line in self.settings.unknown:
            self.get_logger().warning(line)
        check_decoder(self.settings.stream.decoder)
        cv2.setNumThreads(self.settings.detect.threads)
        service = self._service_change_state
        service.callback = functools.partial(self._change_state_safely, service.callback)

    def create_subscription(self, msg_type: Any, topic: str, *rest: Any, **options: Any) -> Any:
        """rclpy would wake for every tick of simulated time. Here `now` reads the newest."""
        if topic == CLOCK_TOPIC:
            options["callback_group"] = self._clock_group
        return super().create_subscription(msg_type, topic, *rest, **options)

    def now(self) -> int:
        """Return ROS time in nanoseconds. Only the executor's thread may call this."""
        for subscription in self.subscriptions:
            if subscription.callback_group is self._clock_group:
                for message in take_queued(subscription):
                    subscription.callback(message)
        return int(self.get_clock().now().nanoseconds)

    def on_configure(self, state: Any) -> Any:
        return self._transition("configure", self._configure, self._clean_up)

    def on_activate(self, state: Any) -> Any:
        return self._transition("activate", self._activate, self._deactivate)

    def on_deactivate(self, state: Any) -> Any:
        return self._transition("deactivate", self._deactivate)

    def on_cleanup(self, state: Any) -> Any:
        return self._transition("cleanup", self._clean_up)

    on_shutdown = on_error = on_cleanup

    def _transition(
        self, name: str, step: Callable[[], bool], undo: Callable[[], bool] | None = None
    ) -> Any:
        """Log why a step fails, since rclpy swallows exceptions, and leave the state as it was."""
        try:
            if step():
                return SUCCESS
        except Exception as error:
            self.get_logger().error(f"cannot {name}: {reason_of(error)}")
        if undo is not None:
            undo()
        return FAILURE

    def _configure(self) -> bool:
        self._outputs = Outputs(self)
        self._undo_configure.append(self._outputs.close)
        manager = self._manager = LibraryManager(self.settings, self._on_change, self._on_outcome)
        self._undo_configure.append(manager.close)
        if not manager.open(self._version).success:
            return False
        compile_depth_kernels()
        if manager.library is None:
            self._on_change()
        # While one of these waits for its thread, the executor goes on with the rest.
        group = ReentrantCallbackGroup()
        jobs = {"~/detect": self._detect, "~/reload": manager.reload, "~/save": manager.save}
        for name, job in jobs.items():
            service = self.create_service(Trigger, name, self._serving(job), callback_group=group)
            self._undo_configure.append(functools.partial(self.destroy_service, service))
        return True

    def _activate(self) -> bool:
        assert self._manager is not None
        wiring = self.settings.node
        remember: Callable[[Any], None] = _forget
        if wiring.allow_teaching:
            recent = RecentFrames(wiring.teach_history)
            remember = recent.add
            marked = self.create_subscription(
                Detection2DArray, "~/teach", lambda boxes: self._on_boxes(recent, boxes), 10
            )
            self._undo_activate.append(functools.partial(self.destroy_subscription, marked))
        feed = Feed(self, self.settings, self._outputs, remember)
        self._undo_activate.append(feed.close)
        with self._manager.lock:
            self._feed = feed
            feed.pipeline.configure(self._manager.detector, self.settings.pipeline_settings)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        timer = self.create_timer(_TICK, self._on_tick, clock=steady)
        self._undo_activate.append(functools.partial(self.destroy_timer, timer))
        self.get_logger().info(f"active: {feed.topic} -> {self.resolve_topic_name('detections')}")
        return True

    def _deactivate(self) -> bool:
        self._undo(self._undo_activate)
        self._feed = None
        return True

    def _clean_up(self) -> bool:
        self._deactivate()
        self._undo(self._undo_configure)
        if self._manager is not None and self._manager.unsaved:
            self.get_logger().warning("what was taught was not saved with ~/save, and is gone")
        self._manager = None
        return True

    def _undo(self, steps: list[Callable[[], Any]]) -> None:
        while steps:
            try:
                steps.pop()()
            except Exception as error:  # The other steps are still due.
                self.get_logger().error(f"while releasing resources: {reason_of(error)}")

    def _detect(self) -> concurrent.futures.Future[Outcome]:
        if self._feed is not None:
            return self._feed.request(self.settings.node.detect_timeout)
        refusal: concurrent.futures.Future[Outcome] = concurrent.futures.Future()
        refusal.set_result(Outcome(False, "the node is not active"))
        return refusal

    def _change_state_safely(self, change: Any, request: Any, response: Any) -> Any:
        """rclpy raises, and so ends the process, if asked for a transition that is not open."""
        try:
            return change(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            response.success = False
            return response

    def _apply(self, parameters: NodeParameters) -> None:
        if self._manager is not None:
            self._manager.apply(parameters)
        self.settings = parameters

    def _on_change(self) -> None:
        manager, feed = self._manager, self._feed
        assert manager is not None
        self._version = manager.version
        if feed is not None:
            feed.pipeline.configure(manager.detector, manager.parameters.pipeline_settings)
        threshold = manager.parameters.detect.min_score
        self._outputs.describe(manager.library, manager.path, manager.version, threshold)

    def _on_outcome(self, outcome: Outcome) -> None:
        assert self._manager is not None
        if outcome.success:
            self.get_logger().info(outcome.message)
        elif self._feed is None:
            self.get_logger().error(outcome.message)
        else:
            self._log.warn(outcome.message)
        self._outputs.diagnose([self._manager.report()])

    def _on_tick(self) -> None:
        assert self._manager is not None and self._feed is not None
        self._feed.follow()
        self.now()
        self._ticks += 1
        if self._ticks % 2 == 0:
            self._outputs.diagnose([self._feed.report(), self._manager.report()])

    def _on_boxes(self, recent: RecentFrames, boxes: Detection2DArray) -> None:
        assert self._manager is not None and self._feed is not None
        stream = self.settings.stream
        bits = stream.bit_depth or self._feed.pipeline.intake.bit_depth.depth
        self._manager.teach(lambda: recent.picture(boxes, stream.decoder, bits))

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
