"""What can be searched: pictures, which stand alone, and recordings."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

from gabor_ica_detector.formats.annotations.coco import listed_pictures
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.bit_depth import SteadyBitDepth
from gabor_ica_detector.formats.images import image_paths, is_image, read_image
from gabor_ica_detector.formats.reading import children, reading
from gabor_ica_detector.formats.sources import is_recording
from gabor_ica_detector.formats.video import is_video
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.offline.bag_topics import Topics
from gabor_ica_detector.offline.names import frame_name, input_name
from gabor_ica_detector.offline.recordings import Recording, open_bag, open_video


@dataclass(eq=False)
class Stills:
    """Pictures, each with its id if a COCO file lists it."""

    pictures: list[tuple[Path, int | str | None]]


def is_coco(path: Path) -> bool:
    """Tell whether an input stands for the pictures that it lists."""
    return path.suffix.lower() == ".json"


def find_inputs(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder of recordings by its recordings, and by itself if it has pictures too."""
    found = []
    for path in paths:
        inside = children(path) if path.is_dir() and not is_bag(path) else []
        recordings = list(filter(is_recording, inside))
        if not recordings or any(map(is_image, inside)):
            found.append(path)
        found += recordings
    return found


def open_input(
    path: Path, topics: Topics, compressed: bool = False, with_tf: bool = False
) -> Stills | Recording:
    """Open a picture, a folder of them, a COCO file, a video or a bag."""
    with reading(path, "an input"):
        path.stat()
        if is_bag(path):
            return open_bag(path, topics, compressed, with_tf)
    if path.is_dir():
        return _open_folder(path)
    if is_video(path):
        return open_video(path)
    if is_coco(path):
        return Stills([(record.path, record.id) for record in listed_pictures(path)])
    return Stills([(path, None)])


def named_frames(
    path: Path, topic: str, bit_depth: int, problems: list[str]
) -> Generator[tuple[str, Callable[[], Array]], None, None]:
    """Yield a name for each frame of an input, and a function that decodes it."""
    source = open_input(path, Topics(topic, depth_topic="none"))
    if isinstance(source, Stills):
        for picture, _ in source.pictures:
            yield picture.stem, functools.partial(read_image, picture, bit_depth=bit_depth)
        return
    name, images = input_name(path), (one for one in source.events if one.role == "image")
    steady = SteadyBitDepth()
    for number, event in enumerate(images):
        yield frame_name(name, number), functools.partial(event.pixels, bit_depth, steady)
    problems += source.problems


def _open_folder(folder: Path) -> Stills:
    if pictures := image_paths(folder):
        return Stills([(picture, None) for picture in pictures])
    if inner := [path for path in children(folder) if path.is_dir() or is_recording(path)]:
        raise InputError(f"{folder} has no pictures itself: give what it holds, as {inner[0]}")
    raise InputError(f"{folder} has no pictures, videos or bags")
