"""Reading an SQLite bag that was not closed, or whose end is missing."""

from __future__ import annotations

import io
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

from gabor_ica_detector.formats.bags.salvage import MAX_RECORD_BYTES, RawMessage

_NEXT_ROW = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}


def scan_sqlite(path: Path) -> Iterator[RawMessage]:
    """Yield the messages of a `.db3` file, with those that are still in its journal."""
    with ExitStack() as stack:
        address = f"{path.absolute().as_uri()}?immutable=1"
        if logs := journals(path):  # SQLite merges them by writing, so it is given a copy.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in (path, *logs):
                shutil.copyfile(file, folder / file.name)
            address = (folder / path.name).as_uri()
        database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        database.execute("PRAGMA writable_schema = ON")  # accepts a file that is too short
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        last = -1
        try:
            # Row by row: a cursor reads one row ahead, and would lose the last whole message.
            while row := database.execute(_NEXT_ROW, [last]).fetchone():
                last, topic, time, data = row
                yield RawMessage(topics[topic][0], topics[topic][1], time, data)
        except sqlite3.DatabaseError:
            for number, topic, time, data in _stranded_rows(path):
                if number > last:
                    last = number
                    yield RawMessage(topics[topic][0], topics[topic][1], time, data)
            raise


def journals(path: Path) -> list[Path]:
    """List what SQLite left beside a database that was not closed."""
    beside = [path.with_name(path.name + ending) for ending in ("-wal", "-journal")]
    return [file for file in beside if file.is_file() and file.stat().st_size]


def _stranded_rows(path: Path) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the rows of `messages` page by page, as SQLite's file format lays them out.

    The upper pages of a table's tree are written late. Without them SQLite finds no row at all.
    """
    with path.open("rb") as file:
        [size] = struct.unpack(">16xH", file.read(18))
        size = 65536 if size == 1 else size
        for start in range(size, path.stat().st_size - size + 1, size):
            file.seek(start)
            if (page := file.read(size))[:1] != _TABLE_LEAF:
                continue
            for offset in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
                cell = io.BytesIO(page[offset:])
                length, number = _varint(cell), _varint(cell)
                record = io.BytesIO(_payload(cell, length, file, size))
                header = io.BytesIO(record.read(_varint(record) - 1))
                null, *integers, blob = (_varint(header) for _ in range(4))
                if (
                    not null
                    and set(integers) <= _INTEGER_BYTES.keys()
                    and blob > 12
                    and blob % 2 == 0
                ):
                    topic, time = (
                        int.from_bytes(record.read(_INTEGER_BYTES[kind]), "big") + (kind == 9)
                        for kind in integers
                    )
                    yield number, topic, time, record.read()


def _payload(cell: BinaryIO, length: int, file: BinaryIO, size: int) -> bytes:
    """Join the part of a row that is in its cell with its chain of overflow pages."""
    most, least = size - 35, (size - 12) * 32 // 255 - 23
    if length <= most:
        return cell.read(length)
    local = least + (length - least) % (size - 4)
    content = bytearray(cell.read(local if local <= most else least))
    link = cell.read(4)
    while len(content) < length:
        file.seek(size * max(int.from_bytes(link, "big") - 1, 0))
        page = file.read(size)
        if not any(link) or len(page) < size or length > MAX_RECORD_BYTES:
            raise EOFError("it ends too early")
        link = page[:4]
        content += page[4:]
    return bytes(content[:length])


def _varint(file: BinaryIO) -> int:
    value = 0
    while byte := file.read(1):
        value = value << 7 | byte[0] & 127
        if byte[0] < 128:
            break
    return value
