"""What an active node runs: its subscriptions, the thread that searches, and their reports."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from gabor_ica_detector.ros.conversion import TYPES
from gabor_ica_detector.ros.health import FrameStatistics, QuietLog, reason_of
from gabor_ica_detector.ros.inputs import Input, camera_sources, explain_silence
from gabor_ica_detector.ros.outputs import Outputs
from gabor_ica_detector.ros.worker import NewestWorker
from gabor_ica_detector.stream.locating import KEPT
from gabor_ica_detector.stream.messages import stamp_of
from gabor_ica_detector.stream.pipeline import Pipeline
from gabor_ica_detector.stream.settings import Parameters
from gabor_ica_detector.stream.timing import SECOND

SILENCE = 5.0
"""Seconds without a frame after which the log says why."""


class Feed:
    """Carries camera messages through a pipeline, the newest frame first."""

    def __init__(
        self, node: Node, parameters: Parameters, outputs: Outputs, remember: Callable[[Any], None]
    ) -> None:
        """`remember` is given every frame, also those that are dropped."""
        self._node, self._outputs, self._remember = node, outputs, remember
        self._log, self._frame_log = QuietLog(node.get_logger()), QuietLog(node.get_logger())
        self._statistics = FrameStatistics()
        self._heard_at = time.monotonic()
        self._silence = ""
        wiring = parameters.node
        image, depth, info = camera_sources(node, wiring)
        self.topic = image.topic
        self.pipeline = Pipeline(None, parameters.stream, TYPES, outputs.publish, self.topic)
        self._worker = NewestWorker(self._search)
        self._image = Input(node, image, self._on_image, wiring.reliability)
        self._inputs = [
            Input(node, depth, self.pipeline.on_depth, wiring.reliability, KEPT),
            Input(node, info, self.pipeline.on_camera_info, wiring.reliability, 1, latched=True),
            self._image,
        ]

    def follow(self) -> None:
        """Match the subscriptions to their publishers."""
        for source in self._inputs:
            source.follow()

    def report(self) -> DiagnosticStatus:
        """Log what is wrong, and return the status for `/diagnostics`."""
        silence = ""
        if time.monotonic() - self._heard_at > SILENCE:
            kind = "reliable" if self._image.reliable else "best_effort"
            silence = f"no frame on {self.topic} ({kind}) for {SILENCE:.0f} s."
            silence += f" {explain_silence(self._node, self.topic)}"
            if silence != self._silence:
                self._log.warn(silence)
        self._silence = silence
        unplaced = self.pipeline.problem and f"no 3D: {self.pipeline.problem}"
        if unplaced and not silence:
            self._log.warn(unplaced)
        self._statistics.totals["lost"] = self._image.lost
        return self._statistics.report("frames", silence or unplaced)

    def close(self) -> None:
        """Unsubscribe, and return when the frame in hand is published."""
        for source in self._inputs:
            source.close()
        self._worker.close()

    def _on_image(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        self._statistics.totals["received"] += 1
        self._remember(message)
        self._statistics.totals["dropped"] += self._worker.offer((message, self._heard_at))

    def _search(self, item: tuple[Any, float]) -> None:
        message, arrived = item
        try:
            frame = self.pipeline.on_image(message)
            if frame is None:
                self._statistics.totals["rate_limited"] += 1
                return
            age = (self._node.get_clock().now().nanoseconds - stamp_of(message)) / SECOND
            self._statistics.add_search(time.monotonic() - arrived, age)
            self._outputs.show(frame, message.header)
        except Exception as error:  # No frame, and no plugin's failure on one, stops the node.
            self._statistics.last_error = reason_of(error)
            self._statistics.totals["malformed"] += 1
            self._frame_log.warn(f"skipped a frame of {self.topic}: {reason_of(error)}")
