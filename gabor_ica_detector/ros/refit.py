"""Teaching in a process of its own.

On a thread it would fight detection for the interpreter, and keep its memory afterwards.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gabor_ica_detector as gid
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.picture import Picture

_POLL_SECONDS = 0.1
_NICENESS = 5


def refit(
    base: Library | None,
    pictures: Sequence[Picture],
    settings: dict[str, Any],
    cancelled: Callable[[], bool],
) -> Library:
    """Return `base` with `pictures` added, or raise DetectorError."""
    with tempfile.TemporaryDirectory(prefix="gabor-ica-") as name:
        folder = Path(name)
        if base is not None:
            base.save(folder / "base.gica")
        (folder / "job").write_bytes(pickle.dumps((list(pictures), settings)))
        # In a session of its own, so that Ctrl-C reaches the node alone.
        with subprocess.Popen(
            [sys.executable, "-m", __name__, folder],
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            complaint = _wait(process, cancelled)
        if process.returncode:
            last_line = complaint.strip().rpartition("\n")[2]
            killed = f"the teaching process ended with signal {-process.returncode}"
            raise DetectorError(killed if process.returncode < 0 else last_line)
        return Library.load(folder / "taught.gica")


def _wait(process: subprocess.Popen[str], cancelled: Callable[[], bool]) -> str:
    while True:
        try:
            return process.communicate(timeout=_POLL_SECONDS)[1]
        except subprocess.TimeoutExpired:
            if cancelled():
                process.kill()


def _teach_in(folder: Path) -> None:
    os.nice(_NICENESS)
    pictures, settings = pickle.loads((folder / "job").read_bytes())
    try:
        base = Library.load(folder / "base.gica") if (folder / "base.gica").exists() else None
        gid.teach(pictures, base=base, **settings).save(folder / "taught.gica")
    except DetectorError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _teach_in(Path(sys.argv[1]))
