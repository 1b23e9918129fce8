"""Subscriptions that match their publishers, and the reason when one stays silent."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

# The module that defines the second of these has another name in Humble.
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from gabor_ica_detector.offline.bag_topics import OWN_IMAGES
from gabor_ica_detector.ros.pausing import take_queued
from gabor_ica_detector.ros.settings import NodeSettings

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TF_QOS = QoSProfile(depth=1000)
STATIC_TF_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_TRANSPORT = re.compile(r"/compressed(Depth)?$|/zstd$")


class InputTopic(NamedTuple):
    """A topic's message class and full name."""

    kind: Any
    topic: str


def camera_sources(node: Node, wiring: NodeSettings) -> tuple[InputTopic, InputTopic, InputTopic]:
    """Return the image, depth and `camera_info` topics, as `node` resolves them."""

    def pictures(name: str, transport: str, suffix: str) -> InputTopic:
        topic = node.resolve_topic_name(name)
        if transport == "raw":
            return InputTopic(Image, topic)
        # The suffix follows remapping, as in image_transport, unless the new name has it.
        topic = topic if _TRANSPORT.search(topic) else topic + suffix
        return InputTopic(CompressedImage, node.resolve_topic_name(topic))

    image, info = pictures("image", wiring.transport, "/compressed"), "camera_info"
    if not is_remapped(info):  # Then it is beside the image, as in image_transport.
        info = f"{_TRANSPORT.sub('', image.topic).rpartition('/')[0]}/{info}"
    depth = pictures("depth", wiring.depth_transport, "/compressedDepth")
    return image, depth, InputTopic(CameraInfo, node.resolve_topic_name(info))


def is_remapped(name: str) -> bool:
    """Tell whether the command line has a rule for a topic, even one that leaves it as it is."""
    return any(re.match(rf"(\w+:)?([\w/]*/)?{name}:=", word) for word in sys.argv)


def subscribe_to_tf(
    node: Node, on_moving: Callable[[Any], None], on_static: Callable[[Any], None]
) -> list[Subscription]:
    """Subscribe to `/tf` and `/tf_static`."""
    return [
        node.create_subscription(TFMessage, "/tf", on_moving, TF_QOS),
        node.create_subscription(TFMessage, "/tf_static", on_static, STATIC_TF_QOS),
    ]


class Input:
    """A subscription whose QoS follows the topic's publishers, each time `follow` is called.

    A reliable reader hears nothing from a best-effort camera, and a best-effort reader loses
    most large frames, so no one setting serves.
    """

    def __init__(
        self,
        node: Node,
        source: InputTopic,
        callback: Callable[[Any], None],
        reliability: str = "auto",
        depth: int = 4,
        latched: bool = False,
        group: Any = None,
    ) -> None:
        """`latched` also fetches a message that its publisher kept."""
        self._kind, self._topic = source
        self.lost = 0
        """Messages of a sole publisher that never came, where the middleware numbers them."""
        self._sequence: int | None = None
        self._sole = True
        self._node, self._callback, self._group = node, callback, group
        self._reliability, self._depth, self._latched = reliability, depth, latched
        self._subscription: Any = None
        self._policies = (reliability != "best_effort", False)
        self.follow()

    @property
    def reliable(self) -> bool:
        """Whether the present subscription is reliable."""
        return self._policies[0]

    @property
    def has_publishers(self) -> bool:
        """Whether anything publishes the topic now."""
        return bool(self._node.count_publishers(self._topic))

    def discard_queued(self, keep: int = 0) -> None:
        """Empty the queue without counting a loss. The newest `keep` go to the callback."""
        queued = take_queued(self._subscription, raw=True)
        self._sequence = None
        for data in queued[max(len(queued) - keep, 0) :]:
            self._callback(deserialize_message(data, self._kind))

    def follow(self) -> None:
        """Subscribe again if the publishers now call for other policies."""
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self._topic)]
        if len(offers) != 1:
            self._sequence = None
        self._sole = len(offers) <= 1
        reliable, kept = self._policies
        if offers and self._reliability == "auto":
            reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        if offers and self._latched:
            kept = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if self._subscription is not None and (reliable, kept) == self._policies:
            return
        self.close()
        self._policies = reliable, kept
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
        )
        # By default rclpy warns of a mismatch that the next call mends.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        # Humble tells a callback nothing about the message.
        callback = self._counting if hasattr(Subscription, "CallbackType") else self._callback
        self._subscription = self._node.create_subscription(
            self._kind,
            self._topic,
            callback,
            qos,
            callback_group=self._group,
            event_callbacks=quiet,
        )

    def close(self) -> None:
        """End the subscription."""
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._sequence = None

    def _counting(self, message: Any, info: Any) -> None:
        before, self._sequence = self._sequence, info["publication_sequence_number"]
        if self._sole and before and self._sequence:
            self.lost += max(self._sequence - before - 1, 0)
        self._callback(message)


def explain_silence(node: Node, topic: str) -> str:
    """Name a topic's publishers, and the image topics that do have one."""
    publishers = sorted(
        f"{info.node_namespace.rstrip('/')}/{info.node_name}"
        f" ({info.topic_type}, {info.qos_profile.reliability.name.lower()})"
        for info in node.get_publishers_info_by_topic(topic)
    )
    images = sorted(
        name
        for name, kinds in node.get_topic_names_and_types()
        if set(kinds) & set(IMAGE_TYPES)
        and not OWN_IMAGES.search(name)
        and node.count_publishers(name)
    )
    remedy = " Set transport:=compressed." if f"{topic}/compressed" in images else ""
    return (
        f"Its publishers: {', '.join(publishers) or 'none'}."
        f" Image topics that are published: {', '.join(images) or 'none'}.{remedy}"
    )


def explain_missing_depth(node: Node, topic: str) -> str:
    """Say how to get depth that is not published on `topic`, or nothing if none seems meant."""
    base = _TRANSPORT.sub("", topic)
    remedies = {
        base: f"set depth:={base} and depth_transport:=raw",
        f"{base}/compressedDepth": f"set depth:={base} and depth_transport:=compressed",
        f"{base}/compressed": f"set depth:={base}/compressed and depth_transport:=compressed",
    }
    for name, remedy in remedies.items():
        if name != topic and node.count_publishers(name):
            return f"no depth: nothing publishes {topic}, but {name} is published; {remedy}"
    if is_remapped("depth"):
        return f"no depth: nothing publishes {topic}; check the name that `depth` is remapped to"
    return ""
