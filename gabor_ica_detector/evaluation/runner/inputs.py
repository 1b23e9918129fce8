"""What can be searched: pictures, which stand alone, and recordings, which are camera messages."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gabor_ica_detector.evaluation.runner.topics import COMPRESSED, IMAGE, Topics, choose_topics
from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.bags.layout import is_bag, storage_kind
from gabor_ica_detector.formats.images import image_paths, is_image, read_image
from gabor_ica_detector.formats.reading import children, read_json, reading
from gabor_ica_detector.formats.video import Video, is_video
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.stream.definitions import DEFINITIONS
from gabor_ica_detector.stream.messages import Builder
from gabor_ica_detector.stream.pixels import decode_image

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore


@dataclass(eq=False)
class Stills:
    """Pictures, each with its id if a COCO file lists it."""

    pictures: list[tuple[Path, int | str | None]]


class Event(NamedTuple):
    """A message of a recording."""

    role: str
    """`image`, `depth` or `camera_info`."""
    time: int
    """When it was recorded, in nanoseconds."""
    message: Any
    """Or the InputError that says why it cannot be decoded."""

    def read(self) -> Any:
        """Return the message, or raise InputError."""
        if isinstance(self.message, InputError):
            raise self.message
        return self.message

    def pixels(self) -> Array:
        """Decode an image."""
        return decode_image(self.read())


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


def find_inputs(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder of recordings by its recordings, and by itself if it has pictures too."""
    found = []
    for path in paths:
        inside = children(path) if path.is_dir() and not is_bag(path) else []
        recordings = [child for child in inside if is_bag(child) or is_video(child)]
        found += [path] if not recordings or any(map(is_image, inside)) else []
        found += recordings
    return found


def input_name(path: Path) -> str:
    """Return a short name for the outputs that belong to an input."""
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return path.name
    return (
        path.name[: path.name.lower().rindex(kind)] if (kind := storage_kind(path)) else path.stem
    )


def open_input(path: Path, topics: Topics, compressed: bool = False) -> Stills | Recording:
    """Open a picture, a folder of them, a COCO file, a video or a bag."""
    with reading(path, "an input"):
        path.stat()
        if is_bag(path):
            return _open_bag(path, topics, compressed)
    if path.is_dir():
        if not (paths := image_paths(path)):
            raise InputError(f"{path} has no pictures, videos or bags")
        return Stills([(picture, None) for picture in paths])
    if is_video(path):
        return _open_video(Video(path))
    if path.suffix.lower() == ".json":
        return Stills([(record.path, record.id) for record in read_coco(path, read_json(path))])
    return Stills([(path, None)])


def named_frames(
    path: Path, topic: str, problems: list[str]
) -> Generator[tuple[str, Callable[[], Array]], None, None]:
    """Yield a name for each frame of an input, and a function that decodes it."""
    source = open_input(path, Topics(topic, depth_topic="none"))
    if isinstance(source, Stills):
        for picture, _ in source.pictures:
            yield picture.stem, functools.partial(read_image, picture)
        return
    name, images = input_name(path), (one for one in source.events if one.role == "image")
    for number, event in enumerate(images):
        yield f"{name}-{number:06}", event.pixels
    problems += source.problems


@functools.cache
def typestore() -> Typestore:
    """Return the standard message types, with those that the node publishes."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    return store


def _open_bag(path: Path, asked: Topics, compressed: bool) -> Recording:
    # Imported late, so that a search of pictures does not wait for `rosbags`.
    from gabor_ica_detector.formats.bags.reader import Bag

    bag = Bag(path)
    topics = choose_topics(bag, asked, compressed)
    roles = {topics.info_topic: "camera_info", topics.depth_topic: "depth", topics.topic: "image"}
    roles.pop("", None)

    def events() -> Iterator[Event]:
        for raw in bag.messages(roles):
            try:
                message = bag.deserialize(raw, typestore())
            except InputError as error:
                message = error
            yield Event(roles[raw.topic], raw.time, message)

    transports = {
        parameter: "compressed" if bag.topics[name].kind == COMPRESSED else "raw"
        for parameter, name in (
            ("transport", topics.topic),
            ("depth_transport", topics.depth_topic),
        )
        if name
    }
    return Recording(events(), bag.topics[topics.topic].messages, topics, transports, bag.problems)


def _open_video(video: Video) -> Recording:
    types, problems = typestore().types, []
    builder = Builder(types)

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
