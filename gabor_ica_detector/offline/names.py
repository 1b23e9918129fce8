"""The names that inputs give to their outputs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gabor_ica_detector.formats.bags.layout import storage_kind

NAME = "{name}"
"""In a path, this stands for the name of each input."""


def input_name(path: Path) -> str:
    """Return an input's name, without its suffixes."""
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return path.name
    kind = storage_kind(path)
    return path.name[: path.name.lower().rindex(kind)] if kind else path.stem


def distinct_names(inputs: Sequence[Path]) -> list[str]:
    """Name each input. Namesakes are told apart by their folders, then by their suffixes."""
    names = [input_name(path) for path in inputs]
    for longer in (
        lambda path, name: f"{path.parent.name}-{name}",
        lambda path, name: f"{name}{path.suffix.replace('.', '-')}",
        lambda path, name: "-".join(path.parts[1:]),
    ):
        counts = Counter(names)
        names = [
            longer(Path(os.path.abspath(path)), name) if counts[name] > 1 else name
            for path, name in zip(inputs, names, strict=True)
        ]
    return names


def named(path: Path, name: str) -> Path:
    """Put an input's name in a path."""
    return Path(str(path).replace(NAME, name))


def frame_name(recording: str, number: int) -> str:
    """Name a picture of one frame of a recording."""
    return f"{recording}-{number:06}"
