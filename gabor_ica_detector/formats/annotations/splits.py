"""Data sets that come in parts: teaching takes one, and evaluation another."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger(__name__)

_PREFERENCES = {
    "train": ("train", "training", "teach"),
    "val": ("val", "valid", "validation", "test", "testing"),
}
_NAMES = _PREFERENCES["train"] + _PREFERENCES["val"]


def choose_split(parts: Mapping[str, Sequence[T]], split: str, source: Path) -> list[T]:
    """Return the part that suits `split`, `train` or `val`, and say which parts are not read."""
    chosen = next(name for name in (*_PREFERENCES[split], *_NAMES) if name in parts)
    if others := [name for name in parts if name != chosen]:
        logger.warning(
            "%s: reading the part %r, and not %s", source, chosen, " or ".join(map(repr, others))
        )
    return list(parts[chosen])


def select(files: Sequence[Path], split: str, root: Path, by_name: bool = False) -> list[Path]:
    """Keep the files of one part, if every file is in one.

    A part is a folder such as `train`; with `by_name`, also a file such as `instances_train.json`.
    """
    parts: dict[str, list[Path]] = {}
    for file in files:
        words = [part.lower() for part in file.relative_to(root).parts[:-1]]
        words += re.findall("[a-z]+", file.stem.lower()) if by_name else []
        parts.setdefault(next((word for word in words if word in _NAMES), ""), []).append(file)
    return list(files) if "" in parts or not parts else choose_split(parts, split, root)
