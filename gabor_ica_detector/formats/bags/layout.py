"""Telling a bag by its files' names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from gabor_ica_detector.formats.reading import children
from gabor_ica_detector.model.errors import DetectorError

METADATA = "metadata.yaml"

_NAME = re.compile(
    r"(.*?)(?:_(\d+))?(\.mcap|\.db3|\.bag)(?:\.zstd|\.active)?", re.IGNORECASE | re.DOTALL
)


def storage_kind(file: Path) -> str:
    """Return `.mcap`, `.db3` or `.bag`, also for a compressed or unfinished file, or else ''."""
    return match[3].lower() if (match := _NAME.fullmatch(file.name)) else ""


def series(file: Path) -> tuple[str, int]:
    """Return the name of a recording, and which of its files this is; -1 for the only one."""
    match = _NAME.fullmatch(file.name)
    return (match[1], int(match[2] or -1)) if match else (file.name, -1)


def storage_files(folder: Path) -> list[Path]:
    """List the bag files in a folder, in order. One whose compression was cut off is left out."""
    files = [path for path in children(folder) if storage_kind(path) and path.is_file()]
    return [path for path in files if path.with_suffix("") not in files]


def check_new(path: Path) -> None:
    """Refuse to write a bag where there is anything: a recording cannot be made again."""
    if os.path.lexists(path):
        raise DetectorError(f"{path} exists: this output is a bag, and a bag is never overwritten")


def is_bag(path: Path) -> bool:
    """Tell a bag from other paths, and from a folder that holds several bags."""
    if not path.is_dir():
        return bool(storage_kind(path))
    files = storage_files(path)
    if (path / METADATA).is_file():
        return bool(files) or "rosbag2" in (path / METADATA).read_text(errors="replace")
    found = [series(file) for file in files]
    return bool(found) and found == [(found[0][0], number) for number in range(len(found))]
