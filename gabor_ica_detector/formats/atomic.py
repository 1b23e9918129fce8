"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gabor_ica_detector.model.errors import DetectorError


@contextmanager
def atomic_output(path: str | Path, error: type[DetectorError] = DetectorError) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` if the block succeeds.

    The block makes a file or a folder there. An existing file keeps its permissions, a symbolic
    link is written through, and a failure to write is raised as `error`.
    """
    target = Path(os.path.realpath(path))
    check_writable(path, error)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_prefix(target), dir=target.parent) as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            for file in scratch.iterdir() if scratch.is_dir() else [scratch]:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise error(f"cannot write {path}: {cause.strerror or cause}") from cause


def check_writable(path: str | Path, error: type[DetectorError] = DetectorError) -> None:
    """Refuse an output that could not be written, before the work that would fill it."""
    target = Path(os.path.realpath(path))
    if os.path.exists(target) and not target.is_file():
        raise error(f"cannot write {path}: it exists, and is not a file")
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise error(f"cannot write {path}: {folder} is not a writable folder")


def discard_partial(path: str | Path) -> None:
    """Remove what a process that was killed had written for `path`."""
    target = Path(os.path.realpath(path))
    for folder in target.parent.glob(f"{_prefix(target)}*"):
        shutil.rmtree(folder, ignore_errors=True)


def write_file(path: str | Path, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, atomically."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def _prefix(target: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(target.name)):08x}-"
