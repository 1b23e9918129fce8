"""The node's publishers."""

from __future__ import annotations

from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String
from vision_msgs.msg import LabelInfo, VisionClass, VisionInfo
from visualization_msgs.msg import MarkerArray

from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.ros.conversion import TYPES, image_message, octets
from gabor_ica_detector.ros.visualisation import markers, mask_image
from gabor_ica_detector.stream.messages import OUTPUTS, MessageBuilder
from gabor_ica_detector.stream.results import Result

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_JPEG_QUALITY = 85


class Outputs:
    """All are reliable, which suits a subscriber of either kind."""

    def __init__(self, node: Node) -> None:
        self._node, self._builder = node, MessageBuilder(TYPES)
        self._class_ids: dict[str, int] = {}
        debug = node.resolve_topic_name("~/debug_image")
        topics = {
            **{topic: (TYPES[kind], topic, 10) for topic, kind in OUTPUTS.items()},
            "json": (String, "detections_json", 100),
            "markers": (MarkerArray, "~/markers", 1),
            "instance_mask": (Image, "~/instance_mask", 1),
            "label_mask": (Image, "~/label_mask", 1),
            "debug": (Image, "~/debug_image", 1),
            "debug/compressed": (CompressedImage, f"{debug}/compressed", 1),
            "vision_info": (VisionInfo, "vision_info", _LATCHED),
            "label_info": (LabelInfo, "label_info", _LATCHED),
            "diagnostics": (DiagnosticArray, "/diagnostics", 10),
        }
        self._publishers = {key: node.create_publisher(*entry) for key, entry in topics.items()}

    def wants(self, topic: str) -> bool:
        """Tell whether anyone is subscribed."""
        return bool(self._publishers[topic].get_subscription_count())

    def publish(self, topic: str, message: Any) -> None:
        """Publish one of the pipeline's messages."""
        self._publishers[topic].publish(message)

    def show(self, result: Result) -> None:
        """Publish the pictures, the markers and the JSON of a result, each only if it is wanted."""
        header = self._builder.header(result.stamp, result.image_frame)
        if self.wants("json"):
            self.publish("json", String(data=result.to_json()))
        if self.wants("markers"):
            self.publish("markers", markers(result, self._builder))
        for topic, values in (
            ("instance_mask", range(1, len(result.detections) + 1)),
            ("label_mask", [self._class_ids.get(found.label, 0) for found in result.detections]),
        ):
            if self.wants(topic):
                self.publish(topic, image_message(mask_image(result, values), header))
        if self.wants("debug") or self.wants("debug/compressed"):
            picture = result.annotated()
            if self.wants("debug"):
                self.publish("debug", image_message(picture, header))
            if self.wants("debug/compressed"):
                jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
                kind = "bgr8; jpeg compressed bgr8"
                message = CompressedImage(header=header, format=kind, data=octets(jpeg))
                self.publish("debug/compressed", message)

    def describe(self, library: Library | None, path: str, version: int, threshold: float) -> None:
        """Publish the latched `vision_info`, and `label_info`, the key to `~/label_mask`."""
        header = self._header()
        method = "" if library is None else library.settings.method
        labels = () if library is None else library.labels
        self._class_ids = ids = {label: number for number, label in enumerate(labels, 1)}
        classes = [VisionClass(class_id=ids[label], class_name=label) for label in labels]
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
