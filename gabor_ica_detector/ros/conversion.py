"""rclpy's message classes by name, and messages made from other things."""

from __future__ import annotations

import array
import sys
from importlib import import_module
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from gabor_ica_detector.model.types import Array


class _Types(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        module, _, kind = name.rpartition("/")
        return self.setdefault(name, getattr(import_module(module.replace("/", ".")), kind))


TYPES = _Types()
"""Maps a name such as `sensor_msgs/msg/Image` to its class."""


def octets(data: Array) -> array.array[int]:
    """Copy uint8 values to the one type that rclpy takes without looking at every byte."""
    result = array.array("B")
    result.frombytes(data.ravel().data)
    return result


def image_message(pixels: Array, header: Any) -> Image:
    """Make an `Image` of BGR or grey uint8 pixels, or of grey uint16 ones."""
    height, width = pixels.shape[:2]
    return Image(
        header=header,
        height=height,
        width=width,
        encoding="bgr8" if pixels.ndim == 3 else f"mono{8 * pixels.itemsize}",
        is_bigendian=int(sys.byteorder == "big"),
        step=pixels.nbytes // height,
        data=octets(pixels.ravel().view(np.uint8)),
    )


def from_bag(value: Any) -> Any:
    """Turn a message of `rosbags`, ROS 1's too, into rclpy's. Others are kept."""
    if isinstance(value, list):
        return list(map(from_bag, value))
    if isinstance(value, np.ndarray):
        return octets(value) if value.dtype == np.uint8 else value.tolist()
    if not hasattr(value, "__msgtype__"):
        return value
    kind = TYPES[value.__msgtype__]
    fields = {name.lower(): item for name, item in vars(value).items()}
    return kind(**{name: from_bag(fields[name]) for name in kind.get_fields_and_field_types()})
