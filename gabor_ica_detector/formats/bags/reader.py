"""A bag's messages in the order of recording, from any number of files, whole or not."""

from __future__ import annotations

import functools
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from gabor_ica_detector.formats.bags import salvage
from gabor_ica_detector.formats.bags.database import journals, scan_sqlite
from gabor_ica_detector.formats.bags.layout import METADATA, series, storage_files, storage_kind
from gabor_ica_detector.formats.bags.salvage import RawMessage
from gabor_ica_detector.formats.reading import read_yaml, reading
from gabor_ica_detector.model.errors import InputError

_SCANNERS = {".mcap": salvage.scan_mcap, ".db3": scan_sqlite, ".bag": salvage.scan_ros1}
_MAX_METADATA_BYTES = 16 * 2**20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Topic(NamedTuple):
    """The type of a topic, and how many messages it has."""

    kind: str
    messages: int


class Bag:
    """A folder or a single file. Damage ends only the file that has it, and goes to `problems`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[str] = []
        self.topics: dict[str, Topic] = {}
        self._files = storage_files(path) if path.is_dir() else [path]
        self._ros1 = any(storage_kind(file) == ".bag" for file in self._files)
        if path.is_dir() and not self._ros1:
            self._read_metadata()
        if not self.topics:
            for file in self._files:
                self._count(file)
        if not self.topics:
            raise InputError(self.problems[-1] if self.problems else f"{path} has no messages")

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """Yield the messages of some topics, holding no more than one chunk in memory."""
        seen: Counter[str] = Counter()
        for file in self._files:
            with self._noting_damage(file), self._opened(file) as (plain, reader):
                for raw in _messages(plain, reader, topics):
                    seen[raw.topic] += 1
                    yield raw
        for topic in topics:
            if not self.problems and seen[topic] < (listed := self.topics[topic].messages):
                self.problems.append(
                    f"{self.path} is cut short: {topic} has {seen[topic]} of {listed} messages"
                )

    def deserialize(self, raw: RawMessage, types: Typestore | None = None) -> Any:
        """Decode a message by the standard definitions, which older bags do not carry."""
        with reading(f"a message of {raw.topic}", f"a {raw.kind}"):
            if raw.ros1:
                return _typestore(Stores.ROS1_NOETIC).deserialize_ros1(raw.data, raw.kind)
            packed = raw.data[:4] == _ZSTD_MAGIC  # CDR starts with a zero.
            data = salvage.decompress("zstd", raw.data) if packed else raw.data
            store = types or _typestore(Stores.ROS2_HUMBLE)
            return store.deserialize_cdr(memoryview(data), raw.kind)  # Bytes would be copied.

    def _read_metadata(self) -> None:
        if not (file := self.path / METADATA).exists():
            self.problems.append(f"{self.path} is cut short: it has no {METADATA}")
            return
        try:
            with reading(file, "a bag's metadata"):
                metadata = read_yaml(file, limit=_MAX_METADATA_BYTES)["rosbag2_bagfile_information"]
                names = [
                    PurePosixPath(name.replace("\\", "/")).name
                    for name in metadata["relative_file_paths"]
                ]
                listed = [
                    (
                        str(entry["topic_metadata"]["name"]),
                        str(entry["topic_metadata"]["type"]),
                        int(entry["message_count"]),
                    )
                    for entry in metadata["topics_with_message_count"]
                ]
        except InputError as error:
            self.problems.append(str(error))
            return
        for topic, kind, count in listed:
            self._add(topic, kind, count)
        present, self._files = self._files, [self.path / name for name in names]
        known = set(map(series, self._files))
        if unlisted := [file for file in present if series(file) not in known]:
            self.problems.append(f"{file} does not list {unlisted[0].name}, which is left out")

    def _count(self, file: Path) -> None:
        with self._noting_damage(file), self._opened(file) as (plain, reader):
            if reader:
                for connection in reader.connections:
                    self._add(connection.topic, connection.msgtype, connection.msgcount)
            else:
                for raw in _SCANNERS[storage_kind(plain)](plain):
                    self._add(raw.topic, raw.kind, 1)

    def _add(self, topic: str, kind: str, count: int) -> None:
        if count:
            known = self.topics.get(topic, Topic(kind, 0))
            self.topics[topic] = Topic(known.kind, known.messages + count)

    @contextmanager
    def _opened(self, file: Path) -> Iterator[tuple[Path, Any]]:
        """Yield the uncompressed file, and its reader unless it has to be scanned."""
        file.stat()
        with ExitStack() as stack:
            plain, reader = file, None
            if file.suffix.lower() == ".zstd":
                plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), file.stem)
                with self._noting_damage(file):
                    salvage.unpack_file(file, plain)
            if journals(plain):
                self._note(f"{file} is cut short: it was not closed")
            # `rosbags` reads an SQLite path as a URL, and might open another file.
            elif storage_kind(plain) != ".db3" or not set("#?%") & set(str(plain)):
                with suppress(Exception):  # The scanner will say what is wrong, if anything is.
                    reader = stack.enter_context((rosbag1 if self._ros1 else rosbag2).Reader(plain))
            yield plain, reader

    @contextmanager
    def _noting_damage(self, file: Path) -> Iterator[None]:
        try:
            with reading(file, "a bag", damaged="is cut short or damaged"):
                yield
        except InputError as error:
            self._note(str(error))

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)


def _messages(file: Path, reader: Any, topics: Collection[str]) -> Iterator[RawMessage]:
    if reader is None:
        yield from (raw for raw in _SCANNERS[storage_kind(file)](file) if raw.topic in topics)
    elif connections := [one for one in reader.connections if one.topic in topics]:
        ros1 = isinstance(reader, rosbag1.Reader)
        for connection, time, data in reader.messages(connections):
            yield RawMessage(connection.topic, connection.msgtype, time, data, ros1)


_typestore = functools.cache(get_typestore)
