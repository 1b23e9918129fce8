"""From camera messages to result messages: all that the node and the bag runner have in common."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.stream.intake import Intake
from gabor_ica_detector.stream.locating import Locator
from gabor_ica_detector.stream.messages import Builder, Frame, stamp_of
from gabor_ica_detector.stream.pixels import check_decoder
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.tracking import Tracker

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector

Publish = Callable[[str, Any], None]
"""Called with a topic of `messages.OUTPUTS` and its message."""

_NO_PIXELS = np.empty((0, 0), np.uint8)


class _Setup(NamedTuple):
    detector: Detector | None
    search: Detector | None
    """The same with the lower thresholds that tracking needs."""
    settings: StreamSettings


class Pipeline:
    """Searches images, tracks what it finds, places it in 3D, and publishes the messages.

    Images come from one thread. The other methods may be called from another meanwhile.
    """

    def __init__(
        self,
        detector: Detector | None,
        settings: StreamSettings,
        types: Mapping[str, Any],
        publish: Publish,
        topic: str = "",
    ) -> None:
        """`types` maps message names to classes, and `topic` is the name of the image topic."""
        check_decoder(settings.decoder)
        self._builder = Builder(types)
        self._publish = publish
        self._intake = Intake()
        self._tracker = Tracker()
        self._locator = Locator(topic)
        self._locator_lock = threading.Lock()
        self.configure(detector, settings)

    @property
    def problem(self) -> str:
        """Why frames get no 3D result although depth or a plane is given, or else empty."""
        return self._locator.problem

    def configure(self, detector: Detector | None, settings: StreamSettings) -> None:
        """Use these from the next frame on. Without a detector, nothing is found."""
        search = detector
        if detector is not None and settings.tracking:
            keep, scores = settings.track_keep, detector.settings.label_min_scores
            search = detector.with_settings(
                min_score=keep * detector.settings.min_score,
                label_min_scores={label: keep * score for label, score in scores.items()},
            )
        self._setup = _Setup(detector, search, settings)

    def on_image(self, message: Any) -> Frame | None:
        """Search an image and publish the result. Return None if `max_rate` passes it over.

        A frame that cannot be decoded raises InputError, and harms no later one.
        """
        setup, stamp = self._setup, stamp_of(message)
        if (admitted := self._intake.admit(message, setup.settings)) is None:
            return None
        pixels, elapsed, restarted = admitted
        if restarted:
            self._tracker = Tracker()
            with self._locator_lock:
                self._locator.restart(stamp)
        detections, ids = self._search(pixels, elapsed, setup)
        size = pixels.shape[1], pixels.shape[0]
        frame = Frame(stamp, message.header.frame_id, size, detections, ids, pixels)
        self._publish("detections", self._builder.detections(frame, setup.settings.oriented_boxes))
        with self._locator_lock:
            self._locator.add_frame(_measurable(frame))
            self._publish_places()
        return frame

    def on_depth(self, message: Any) -> None:
        """Take a depth image that is aligned with the camera's."""
        with self._locator_lock:
            self._locator.add_depth(message)
            self._publish_places()

    def on_camera_info(self, message: Any) -> None:
        """Take the camera's calibration."""
        with self._locator_lock:
            self._locator.add_info(message)
            self._publish_places()

    def finish(self) -> None:
        """Place the frames that still wait for depth, since no more will come."""
        with self._locator_lock:
            self._publish_places(final=True)

    def _search(
        self, pixels: Array, elapsed: float, setup: _Setup
    ) -> tuple[list[Detection], list[str]]:
        if setup.detector is None or setup.search is None:
            return [], []
        detections = setup.search.detect(pixels)
        if not setup.settings.tracking:
            self._tracker.forget()
            return detections, [""] * len(detections)
        min_score = setup.detector.settings.min_score_of
        return self._tracker.update(detections, elapsed, min_score, setup.settings)

    def _publish_places(self, final: bool = False) -> None:
        settings = self._setup.settings
        for frame, places in self._locator.ready(settings, final):
            self._publish("detections_3d", self._builder.detections_3d(frame, places))
            if settings.publish_tf and frame.frame_id and any(p.pose is not None for p in places):
                self._publish("/tf", self._builder.transforms(frame, places, settings.tf_prefix))


def _measurable(frame: Frame) -> Frame:
    """Leave out the pixels, and the predicted boxes: depth there may be that of something else."""
    seen = [index for index, found in enumerate(frame.detections) if found.visible != 0]
    return dataclasses.replace(
        frame,
        detections=[frame.detections[index] for index in seen],
        ids=[frame.ids[index] for index in seen],
        pixels=_NO_PIXELS,
    )
