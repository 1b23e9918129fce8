"""The node's publishers."""

from __future__ import annotations

from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo, VisionClass, VisionInfo

from gabor_ica_detector.formats.drawing import draw_detections
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.ros.conversion import TYPES, image_message, octets
from gabor_ica_detector.stream.messages import OUTPUTS, Frame

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Outputs:
    """All are reliable, which suits a subscriber of either kind."""

    def __init__(self, node: Node) -> None:
        self._node = node
        debug = node.resolve_topic_name("~/debug_image")
        topics = {
            **{topic: (TYPES[kind], topic, 10) for topic, kind in OUTPUTS.items()},
            "debug": (Image, "~/debug_image", 1),
            "debug/compressed": (CompressedImage, f"{debug}/compressed", 1),
            "vision_info": (VisionInfo, "vision_info", _LATCHED),
            "label_info": (LabelInfo, "label_info", _LATCHED),
            "diagnostics": (DiagnosticArray, "/diagnostics", 10),
        }
        self._publishers = {key: node.create_publisher(*entry) for key, entry in topics.items()}

    def publish(self, topic: str, message: Any) -> None:
        """Publish one of the pipeline's messages."""
        self._publishers[topic].publish(message)

    def show(self, frame: Frame, header: Header) -> None:
        """Draw the debug image, if anyone is subscribed."""
        raw, packed = self._publishers["debug"], self._publishers["debug/compressed"]
        if not (raw.get_subscription_count() or packed.get_subscription_count()):
            return
        picture = draw_detections(frame.pixels, frame.detections, frame.ids)
        if raw.get_subscription_count():
            raw.publish(image_message(picture, header))
        if packed.get_subscription_count():
            data = octets(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1])
            packed.publish(
                CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=data)
            )

    def describe(self, library: Library | None, path: str, version: int, threshold: float) -> None:
        """Publish the latched `vision_info` and `label_info`."""
        header = self._header()
        method = "" if library is None else library.settings.method
        labels = () if library is None else library.labels
        classes = [VisionClass(class_id=at, class_name=label) for at, label in enumerate(labels)]
        self.publish(
            "vision_info",
            VisionInfo(
                header=header, method=method, database_location=path, database_version=version
            ),
        )
        self.publish("label_info", LabelInfo(header=header, class_map=classes, threshold=threshold))

    def diagnose(self, statuses: list[DiagnosticStatus]) -> None:
        """Publish on `/diagnostics`, under the node's full name."""
        name = self._node.get_fully_qualified_name()
        for entry in statuses:
            entry.name, entry.hardware_id = f"{name.lstrip('/')}: {entry.name}", name
        self.publish("diagnostics", DiagnosticArray(header=self._header(), status=statuses))

    def close(self) -> None:
        """Destroy the publishers."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg())
