"""Listing and reading the user's files, with errors that name them."""

from __future__ import annotations

import itertools
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from gabor_ica_detector.model.errors import DetectorError, InputError

MAX_TEXT_BYTES = 512 * 2**20
MAX_YAML_BYTES = 2**20
MAX_FILES = 500_000
_LITTER = {"__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"}


@contextmanager
def reading(
    path: object, what: str, error: type[DetectorError] = InputError, damaged: str = ""
) -> Iterator[None]:
    """Report any failure of a parser in the block as `error`, in one line that names `path`.

    Decoders raise almost any exception on damaged data, so none is left out.
    """
    try:
        yield
    except DetectorError:
        raise
    except MemoryError as cause:
        raise error(f"cannot read {path}: out of memory") from cause
    except Exception as cause:
        if isinstance(cause, OSError) and cause.strerror:
            raise error(f"cannot read {path}: {cause.strerror}") from cause
        reason = f"{cause} is missing" if isinstance(cause, KeyError) else str(cause)
        if isinstance(cause, TypeError | AttributeError):
            reason = f"a value is empty or of the wrong kind ({reason})"
        reason = " ".join(reason.split())[:200] or type(cause).__name__
        raise error(f"{path} {damaged or f'is damaged or is not {what}'}: {reason}") from cause


def check_file(path: Path, limit: int, error: type[DetectorError] = InputError) -> int:
    """Return the size of a regular file that is no larger than `limit` bytes."""
    with reading(path, "a file", error):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise error(f"{path} is {'a folder, ' if path.is_dir() else ''}not a file")
    if status.st_size > limit:
        raise error(f"{path} is larger than the limit of {limit // 2**20:,} MB")
    return status.st_size


def read_bytes(path: Path) -> bytes:
    """Read an annotation or settings file, for a parser that decodes text itself."""
    check_file(path, MAX_TEXT_BYTES)
    with reading(path, "a file"):
        return path.read_bytes()


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte-order mark."""
    with reading(path, "UTF-8 text"):
        return read_bytes(path).decode("utf-8-sig")


def first_line(path: Path) -> str:
    """Return the first line that is neither blank nor a comment, to tell what a file holds."""
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = filter(None, map(str.strip, file))
        return next((line for line in lines if not line.startswith("#")), "")


def read_json(path: Path) -> Any:
    """Parse a JSON file."""
    with reading(path, "JSON"):
        return json.loads(read_bytes(path))


def read_yaml(path: Path, typed: bool = True, limit: int = MAX_YAML_BYTES) -> dict[Any, Any]:
    """Read a YAML file of names and values. Unless `typed`, `no` and `007` stay text."""
    check_file(path, limit)
    with reading(path, "YAML"):
        document = yaml.load(read_bytes(path), yaml.SafeLoader if typed else yaml.BaseLoader) or {}
        if not isinstance(document, dict):
            raise ValueError("it has no lines of `name: value`")
        return document


def children(folder: Path) -> list[Path]:
    """List a folder as people count (2 before 10), without hidden files and system litter."""
    return [folder / entry.name for entry in _entries(folder)]


def descendants(folder: Path) -> list[Path]:
    """List the files under a folder, following links but not their loops."""
    files = list(itertools.islice(_walk(folder, ()), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files")
    return files


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for entry in _entries(folder):
        path = folder / entry.name
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            yield from _walk(path, (*above, real))
        else:
            yield path


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with reading(folder, "a folder"), os.scandir(folder) as entries:
        shown = [entry for entry in entries if entry.name[0] != "." and entry.name not in _LITTER]
    return sorted(shown, key=lambda entry: (_counting_order(entry.name), entry.name))


def _counting_order(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name)
