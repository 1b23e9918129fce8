"""From camera messages to results: all that the node and the bag runner have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.depth import checked_depth, compile_depth_kernels
from gabor_ica_detector.pose.picking import grasps_of
from gabor_ica_detector.pose.rigid import transformed
from gabor_ica_detector.stream.camera_info import calibration_for
from gabor_ica_detector.stream.intake import Intake
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.pixels import check_decoder, decode_depth
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.synchronising import Companions, Synchroniser
from gabor_ica_detector.stream.tf_buffer import frame_name
from gabor_ica_detector.stream.tf_names import FrameNumbers
from gabor_ica_detector.stream.timing import stamp_of
from gabor_ica_detector.stream.tracking import Tracker

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector


class Listener:
    """Receives what a pipeline makes. This one ignores it all."""

    def wants(self, topic: str) -> bool:
        """Tell whether a message for a topic of `messages.OUTPUTS` is worth building."""
        return False

    def publish(self, topic: str, message: Any) -> None:
        """Take that message."""

    def finished(self, result: Result) -> None:
        """Take a frame's whole result, after its messages. Frames finish in their order."""

    def note(self, line: str) -> None:
        """Take a line for the user. It is repeated for each frame to which it applies."""


class _Configuration(NamedTuple):
    detector: Detector | None
    search: Detector | None
    """The same with the lower thresholds that tracking needs."""
    settings: StreamSettings

    @property
    def searches_in_3d(self) -> bool:
        return self.detector is not None and self.detector.searches_in_3d


class _Geometry(NamedTuple):
    """The arguments that `Detector.detect` takes after the frame."""

    camera: Camera
    depth: Array | None
    plane: Array | None


class Pipeline:
    """Searches images, tracks what it finds, gives it poses, and publishes the messages.

    `detections` is published at once, and the rest when the frame's depth and transforms have
    come. A library with meshes needs those for the search itself, so then all of it waits.
    One thread calls the methods. Another may call `configure` and `synchroniser.add` meanwhile.
    """

    def __init__(
        self,
        detector: Detector | None,
        settings: StreamSettings,
        types: Mapping[str, Any],
        listener: Listener,
        topic: str = "",
    ) -> None:
        """`types` maps message names to classes, and `topic` is the name of the image topic."""
        check_decoder(settings.decoder)
        compile_depth_kernels()
        self.intake, self.synchroniser = Intake(), Synchroniser()
        self._builder, self._listener, self._topic = MessageBuilder(types), listener, topic
        self._tracker, self._frame_numbers = Tracker(), FrameNumbers()
        self._unsearched: dict[Result, float] = {}
        """The frames whose search waits, each with the seconds since the frame before it."""
        self.configure(detector, settings)

    def configure(self, detector: Detector | None, settings: StreamSettings) -> None:
        """Use these from the next frame on. Without a detector, nothing is found."""
        search = detector
        if detector is not None and settings.tracking:
            keep, scores = settings.track_keep, detector.settings.label_min_scores
            search = detector.with_settings(
                min_score=keep * detector.settings.min_score,
                label_min_scores={label: keep * score for label, score in scores.items()},
            )
        self._configuration = _Configuration(detector, search, settings)

    def on_image(
        self, message: Any, number: int | None = None, requested: bool = False
    ) -> Result | None:
        """Take an image, and return its result, which is complete once the listener has it.

        Return None if `max_rate` passes the image over, which it never does if `requested`.
        A frame that cannot be decoded raises InputError, and harms no later one.
        """
        configuration, stamp = self._configuration, stamp_of(message)
        decoded = self.intake.admit(message, configuration.settings, requested)
        if decoded is None:
            return None
        if decoded.restarted:
            self.advance(final=True)
            self._tracker, self._frame_numbers = Tracker(), FrameNumbers()
            self.synchroniser.restart(stamp)
        result = Result(self._topic, [], [], number, stamp, pixels=decoded.pixels)
        result.image_frame = message.header.frame_id
        result.pose_frame = frame_name(configuration.settings.target_frame) or result.image_frame
        if configuration.searches_in_3d or self._unsearched:
            self._unsearched[result] = decoded.elapsed
        else:
            self._search(result, decoded.elapsed, configuration, None)
        self.synchroniser.waiting.append(result)
        self.advance()
        return result

    def on_companion(self, role: str, message: Any) -> None:
        """Take a message as `Synchroniser.add` does, and finish the frames that waited for it."""
        self.synchroniser.add(role, message)
        self.advance()

    def advance(self, final: bool = False) -> None:
        """Finish the frames that need wait no longer; with `final`, all of them."""
        configuration = self._configuration
        settings, in_3d = configuration.settings, configuration.searches_in_3d
        for result, companions in self.synchroniser.ready(settings, in_3d, final):
            elapsed, geometry = self._unsearched.pop(result, None), None
            try:
                geometry = companions and self._geometry(result, companions, settings)
            except InputError as error:
                result.problem = str(error)
            if elapsed is not None:
                self._search(result, elapsed, configuration, geometry or None)
            elif geometry and (detector := configuration.detector):
                assert result.pixels is not None
                result.detections = detector.add_poses(
                    result.detections, result.pixels, *geometry, result.withheld
                )
            if geometry:
                self._add_3d(result, settings)
            self._publish_3d(result)
            self._listener.finished(result)

    def _search(
        self,
        result: Result,
        elapsed: float,
        configuration: _Configuration,
        geometry: _Geometry | None,
    ) -> None:
        detector, search, settings = configuration
        if detector is not None and search is not None:
            assert result.pixels is not None
            if geometry:
                found = search.detect(result.pixels, *geometry)
            else:
                found, result.withheld = search.detect_2d(result.pixels)
            if settings.tracking:
                min_score = detector.settings.min_score_of
                found, result.ids = self._tracker.update(found, elapsed, min_score, settings)
            else:
                self._tracker.forget()
                result.ids = [""] * len(found)
            result.detections = found
        message = self._builder.detections(result, settings.oriented_boxes)
        self._listener.publish("detections", message)

    def _geometry(
        self, result: Result, companions: Companions, settings: StreamSettings
    ) -> _Geometry:
        assert result.pixels is not None
        size = result.pixels.shape[1], result.pixels.shape[0]
        camera, mount, notes = calibration_for(
            companions.info, size, result.image_frame, self._topic, settings.geometry
        )
        for line in notes:
            self._listener.note(line)
        camera_pose, depth, plane = companions.transform @ mount, None, None
        if settings.table_plane:
            plane = np.array(settings.table_plane) @ camera_pose
            if not plane[3]:
                raise InputError("table_plane passes through the camera")
        if companions.depth is not None:
            values, metres = decode_depth(companions.depth)
            depth = checked_depth(np.multiply(values, metres, dtype=np.float32), size)
        result.camera, result.camera_pose = camera, camera_pose
        return _Geometry(camera, depth, plane)

    def _add_3d(self, result: Result, settings: StreamSettings) -> None:
        """Move the poses to the results' frame, and add the grasps and the TF frames' names."""
        assert result.camera_pose is not None
        result.detections = found = [transformed(d, result.camera_pose) for d in result.detections]
        result.grasps = grasps_of(found, settings.grasp_offsets)
        if settings.table_plane and any(d.pose is None and d.visible != 0 for d in found):
            self._listener.note(
                f"table_plane, in {result.pose_frame or 'the optical frame'}, is not in front of"
                " the camera where an object is: check its signs and its frame"
            )
        if settings.publish_tf and not result.pose_frame:
            self._listener.note(
                f"the images of {self._topic} have an empty frame_id, so no TF is published:"
                " set it in the camera's driver"
            )
        elif settings.publish_tf:
            for index, number in self._frame_numbers.assign(found, result.stamp or 0).items():
                name = f"{settings.tf_prefix}{found[index].label}_{result.ids[index] or number}"
                result.tf_frames[index] = frame_name(name)

    def _publish_3d(self, result: Result) -> None:
        listener, builder = self._listener, self._builder
        if result.camera is not None:
            listener.publish("detections_3d", builder.detections_3d(result))
        # An empty array withdraws the last frame's grasps.
        if (result.camera is not None or result.problem) and listener.wants("grasps"):
            listener.publish("grasps", builder.grasps(result))
        poses = {
            result.tf_frames[index]: found.pose
            for index, found in enumerate(result.detections)
            if index in result.tf_frames and found.pose is not None
        }
        if poses:
            listener.publish("/tf", builder.transforms(result.stamp, result.pose_frame, poses))
