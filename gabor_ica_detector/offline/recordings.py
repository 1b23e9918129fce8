"""Bags and videos, as the messages that a camera would have sent."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gabor_ica_detector.formats.bit_depth import SteadyBitDepth
from gabor_ica_detector.formats.video import Video
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.offline.bag_topics import COMPRESSED, IMAGE, Topics, choose_topics
from gabor_ica_detector.stream.definitions import DEFINITIONS
from gabor_ica_detector.stream.messages import OUTPUTS, MessageBuilder
from gabor_ica_detector.stream.pixels import decode_image

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore


class Event(NamedTuple):
    """A message of a recording."""

    role: str
    """`image`, `depth`, `camera_info`, `tf` or `tf_static`."""
    time: int
    """When it was recorded, in nanoseconds."""
    message: Any
    """Or the InputError that says why it cannot be decoded."""

    def read(self) -> Any:
        """Return the message, or raise InputError."""
        if isinstance(self.message, InputError):
            raise self.message
        return self.message

    def pixels(self, bit_depth: int = 0, steady: SteadyBitDepth | None = None) -> Array:
        """Decode an image. Without a `bit_depth`, `steady` scales a recording's frames alike."""
        return decode_image(self.read(), bit_depth=bit_depth, steady=steady)


@dataclass(eq=False)
class Recording:
    """A bag or a video, to be played once."""

    events: Iterator[Event]
    frames: int
    topics: Topics = field(default_factory=Topics)
    transports: dict[str, str] = field(default_factory=dict)
    """The node's parameters that make it listen to these topics."""
    problems: list[str] = field(default_factory=list)
    """Damage, which is known in full once `events` has ended."""


@functools.cache
def typestore() -> Typestore:
    """Return the standard message types, with those that the node publishes."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    return store


def open_bag(path: Path, asked: Topics, compressed: bool, with_tf: bool = False) -> Recording:
    """Open a bag, and choose the topics that were not `asked` for."""
    # Imported late, so that a search of pictures does not wait for `rosbags`.
    from gabor_ica_detector.formats.bags.reader import Bag

    bag = Bag(path)
    topics = choose_topics(bag, asked, compressed)
    roles = {topics.info_topic: "camera_info", topics.depth_topic: "depth", topics.topic: "image"}
    roles.pop("", None)
    for role in ("tf", "tf_static") if with_tf else ():
        # A robot in a namespace has its tree there. Those of several robots are not mixed.
        names = [name for name, topic in bag.topics.items() if topic.kind == OUTPUTS["/tf"]]
        names = [name for name in names if name.rpartition("/")[2] == role]
        roles |= {name: role for name in names if len(names) == 1 or name == f"/{role}"}

    def events() -> Iterator[Event]:
        for raw in bag.messages(roles):
            try:
                message = bag.deserialize(raw, typestore())
            except InputError as error:
                message = error
            yield Event(roles[raw.topic], raw.time, message)

    heard = {"transport": topics.topic, "depth_transport": topics.depth_topic}
    transports = {
        parameter: "compressed" if bag.topics[name].kind == COMPRESSED else "raw"
        for parameter, name in heard.items()
        if name
    }
    return Recording(events(), bag.topics[topics.topic].messages, topics, transports, bag.problems)


def open_video(path: Path) -> Recording:
    """Open a video. Its frames are stamped with their times in it."""
    video, types, problems = Video(path), typestore().types, []
    builder = MessageBuilder(types)

    def events() -> Iterator[Event]:
        count = 0
        for stamp, pixels in video:
            height, width = pixels.shape[:2]
            header = builder.header(stamp, "camera")
            message = types[IMAGE](header, height, width, "bgr8", 0, 3 * width, pixels.ravel())
            yield Event("image", stamp, message)
            count += 1
        if video.is_cut(count):
            problems.append(f"{video.path} is cut short: it has {count} of {video.count} frames")

    return Recording(events(), video.count, transports={"transport": "raw"}, problems=problems)
