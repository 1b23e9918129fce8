"""Reading a bag file from its start, for one that was never closed and so has no index.

`rosbags` refuses such a file whole, as it does an MCAP file of ROS 1 messages. The `mcap` library
loses all of a chunk that is cut, which is the last megabyte or so before a crash. Each scanner here
yields the messages that are complete, and then raises an exception if the file ends wrongly.
"""

from __future__ import annotations

import bz2
import io
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RECORD_BYTES = 2**30

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_MCAP_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_CUT = "it ends too early"


class RawMessage(NamedTuple):
    """A message as it was recorded."""

    topic: str
    kind: str
    """Such as `sensor_msgs/msg/Image`."""
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes
    ros1: bool = False
    """Whether `data` is serialised as ROS 1 does it, and not as CDR."""


def decompress(compression: str, data: bytes) -> bytes:
    """Unpack as much as there is of a compressed block."""
    if compression in ("", "none"):
        return data
    return bytes(_DECOMPRESSORS[compression]().decompress(data, MAX_RECORD_BYTES))


def unpack_file(packed: Path, target: Path) -> None:
    """Unpack a `.zstd` file. If that fails, `target` still holds all that came before the fault."""
    with zstd.open(packed) as source, target.open("wb") as sink:
        while block := source.read1(2**20):
            sink.write(block)


def scan_mcap(path: Path) -> Iterator[RawMessage]:
    """Yield the messages of an MCAP file."""
    schemas: dict[int, str] = {}
    channels: dict[int, tuple[str, str, bool]] = {}
    with path.open("rb") as file:
        if file.read(len(_MCAP_MAGIC)) != _MCAP_MAGIC:
            raise ValueError("it does not start as an MCAP file does")
        for operation, record in _mcap_records(file):
            if operation == _SCHEMA:
                [number] = _take(record, "<H")
                schemas[number] = _sized(record).decode()
            elif operation == _CHANNEL:
                number, schema = _take(record, "<HH")
                topic, ros1 = _sized(record).decode(), _sized(record) == b"ros1"
                kind = schemas.get(schema, "")
                channels[number] = topic, _ros2_name(kind) if ros1 else kind, ros1
            elif operation == _MESSAGE:
                number, _, time, _ = _take(record, "<HIQQ")
                topic, kind, ros1 = channels[number]
                yield RawMessage(topic, kind, time, record.read(), ros1)
            elif operation == _FOOTER:
                return
    raise EOFError(_CUT)


def scan_ros1(path: Path) -> Iterator[RawMessage]:
    """Yield the messages of a ROS 1 bag whose index is missing or damaged."""
    connections: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        if file.read(len(_ROS1_MAGIC)) != _ROS1_MAGIC:
            raise ValueError("it does not start as a ROS 1 bag does")
        for header, data in _ros1_records(file):
            if header["op"] == _ROS1_CONNECTION:
                kind = _ros2_name(_fields(data)["type"].decode())
                connections[header["conn"]] = header["topic"].decode(), kind
            elif header["op"] == _ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                time = seconds * 10**9 + nanoseconds
                yield RawMessage(*connections[header["conn"]], time, data, ros1=True)
    raise EOFError(_CUT)


def _ros2_name(kind: str) -> str:
    """Spell `sensor_msgs/Image` as `rosbags` and ROS 2 do."""
    return kind if "/msg/" in kind else kind.replace("/", "/msg/")


def _mcap_records(file: BinaryIO, in_chunk: bool = False) -> Iterator[tuple[int, BinaryIO]]:
    while operation := file.read(1):
        [size] = _take(file, "<Q")
        content = file.read(min(size, MAX_RECORD_BYTES))
        record = io.BytesIO(content)
        if operation[0] == _CHUNK and not in_chunk:
            *_, checksum = _take(record, "<QQQI")
            compression = _sized(record).decode()
            unpacked = decompress(compression, record.read(*_take(record, "<Q")))
            if len(content) == size and checksum not in (0, zlib.crc32(unpacked)):
                raise ValueError("a chunk fails its checksum")
            yield from _mcap_records(io.BytesIO(unpacked), in_chunk=True)
        elif len(content) == size and operation[0]:
            yield operation[0], record
        else:  # A power loss can also leave zeros.
            raise EOFError(_CUT)


def _ros1_records(
    file: BinaryIO, in_chunk: bool = False
) -> Iterator[tuple[dict[str, bytes], bytes]]:
    while True:
        header = _fields(_sized(file))
        if header.get("op") != _ROS1_CHUNK or in_chunk:
            yield header, _sized(file)
            continue
        # The chunk that was being written still has a size of 0.
        [size] = _take(file, "<I")
        packed = file.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
        with suppress(EOFError):
            chunk = io.BytesIO(decompress(header["compression"].decode(), packed))
            yield from _ros1_records(chunk, in_chunk=True)


def _fields(content: bytes) -> dict[str, bytes]:
    if not content:
        raise EOFError(_CUT)
    file, fields = io.BytesIO(content), {}
    while file.tell() < len(content):
        name, _, value = _sized(file).partition(b"=")
        fields[name.decode()] = value
    return fields


def _take(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, _exactly(file, struct.calcsize(layout)))


def _sized(file: BinaryIO) -> bytes:
    return _exactly(file, *_take(file, "<I"))


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(content := file.read(size)) < size:
        raise EOFError(_CUT)
    return content
