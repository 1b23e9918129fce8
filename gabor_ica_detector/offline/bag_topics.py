"""Choosing a bag's camera, depth and calibration topics."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.options import option

if TYPE_CHECKING:
    from gabor_ica_detector.formats.bags.reader import Bag

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"

_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_DEPTH = re.compile(r"depth(?!_?cam)", re.IGNORECASE)
OWN_IMAGES = re.compile("/(debug_image|instance_mask|label_mask)")  # the node publishes these
_ALIGNED = re.compile("aligned|registered|to_rgb|to_color")
# image_transport publishes twins of each image topic, and `ros2 bag record -a` takes them all.
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|zstd|theora|ffmpeg|foxglove|avif)$")
# Which of those twins to read, best first; "" is the raw image. JPEG cannot hold depth.
_IMAGE_TRANSPORTS = ("", "/zstd", "/compressed")
_DEPTH_TRANSPORTS = ("", "/compressedDepth", "/zstd", "/compressed")


@dataclass(frozen=True)
class Topics:
    """What a launch file would remap the node's inputs to."""

    topic: str = option("", "image topic; empty: the only camera's")
    depth_topic: str = option("", "depth that is aligned with it; empty: found by name; or none")
    info_topic: str = option("", "camera_info topic; empty: the one beside the image")


def choose_topics(bag: Bag, asked: Topics, compressed: bool = False) -> Topics:
    """Fill in the topics that were not asked for. `compressed` prefers that transport."""
    images = [name for name, topic in bag.topics.items() if topic.kind in (IMAGE, COMPRESSED)]
    infos = [name for name, topic in bag.topics.items() if topic.kind == _CAMERA_INFO]
    depths = [name for name in images if _is_depth(name, images)]
    transports = ("/compressed",) * compressed + _IMAGE_TRANSPORTS
    if asked.topic:
        image = _named(bag, asked.topic, images, "image", transports)
    else:
        cameras = [name for name in images if name not in depths and not OWN_IMAGES.search(name)]
        image = _only_camera(bag, _one_transport(cameras or images, transports))
    home = base_topic(image).rpartition("/")[0]

    if asked.info_topic:
        info = _named(bag, asked.info_topic, infos, "camera_info")
    else:
        # A lone one is the camera's only if it is not beside another image.
        owned = {f"{base_topic(name).rpartition('/')[0]}/camera_info" for name in images}
        info = _single([n for n in infos if n == f"{home}/camera_info"]) or _single(
            [name for name in infos if name not in owned]
        )

    if asked.depth_topic == "none":
        depth = ""
    elif asked.depth_topic:
        depth = _named(bag, asked.depth_topic, images, "depth", _DEPTH_TRANSPORTS)
    else:
        others = [name for name in depths if base_topic(name) != base_topic(image)]
        depths = _one_transport(others, _DEPTH_TRANSPORTS)
        aligned = [name for name in depths if _ALIGNED.search(name)] or depths
        family = f"{home.rpartition('/')[0]}/"
        depth = _single(aligned) or _single([name for name in aligned if name.startswith(family)])
    return Topics(image, depth, info)


def base_topic(name: str) -> str:
    """Return a topic's name without its transport."""
    return _TRANSPORT.sub("", name)


def _is_depth(name: str, images: list[str]) -> bool:
    """Go by the name, or by a lone compressedDepth: a 16-bit grey camera has such a twin too."""
    base = base_topic(name)
    twins = [other for other in images if base_topic(other) == base]
    return any(map(_DEPTH.search, base.split("/")[-2:])) or twins == [f"{base}/compressedDepth"]


def _one_transport(names: list[str], transports: Sequence[str]) -> list[str]:
    """Keep one topic of each image: that of the first of `transports` that was recorded."""

    def rank(name: str) -> int:
        ending = name.removeprefix(base_topic(name))
        return transports.index(ending) if ending in transports else len(transports)

    best_last = sorted(names, key=rank, reverse=True)
    return sorted({base_topic(name): name for name in best_last}.values())


def _only_camera(bag: Bag, cameras: list[str]) -> str:
    if not cameras:
        damage = f" ({bag.problems[0]})" if bag.problems else ""
        raise InputError(f"{bag.path} has no images, only {', '.join(sorted(bag.topics))}{damage}")
    if len(cameras) > 1:
        choices = ", ".join(f"{name} ({bag.topics[name].messages} frames)" for name in cameras)
        raise InputError(f"{bag.path} has several image topics; choose with --topic: {choices}")
    return cameras[0]


def _named(
    bag: Bag, name: str, choices: list[str], what: str, transports: Sequence[str] = ()
) -> str:
    for spelling, names in ((str, choices), (base_topic, _one_transport(choices, transports))):
        for choice in names:
            if spelling(choice).strip("/") == name.strip("/"):
                return choice
    listed = ", ".join(sorted(choices)) or "none"
    raise InputError(f"{bag.path} has no {what} topic {name}: the choices are {listed}")


def _single(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""
