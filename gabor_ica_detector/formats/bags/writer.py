"""Writing a ROS 2 bag."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.bags.layout import check_new

STORAGES = {"": StoragePlugin.MCAP, ".mcap": StoragePlugin.MCAP, ".db3": StoragePlugin.SQLITE3}
"""By the output's suffix. Without one, the bag is a folder."""


@contextmanager
def bag_writer(path: Path, types: Typestore) -> Iterator[Callable[[str, Any, int], None]]:
    """Yield a function of a topic, a message and its time. No recording is ever replaced."""
    check_new(path)
    connections: dict[str, Any] = {}

    def write(topic: str, message: Any, time: int) -> None:
        kind = message.__msgtype__
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, kind, typestore=types)
        writer.write(connections[topic], time, types.serialize_cdr(message, kind))

    with atomic_output(path) as scratch, tempfile.TemporaryDirectory() as spare:
        # `rosbags` writes only folders, and reads a `#` or `?` in an SQLite path as in a URL.
        folder = Path(spare, re.sub(r"\W", "_", path.stem)) if path.suffix else scratch
        with Writer(folder, version=8, storage_plugin=STORAGES[path.suffix.lower()]) as writer:
            yield write
        if path.suffix:
            shutil.move(folder / f"{folder.name}{path.suffix.lower()}", scratch)
