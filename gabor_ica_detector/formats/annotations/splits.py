"""Data sets that come in parts: teaching takes one, and evaluation another."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from gabor_ica_detector.formats.reading import read_text

logger = logging.getLogger(__name__)

_PREFERENCES = {
    "train": ("train", "training", "teach"),
    "val": ("val", "valid", "validation", "test", "testing"),
}
_NAMES = _PREFERENCES["train"] + _PREFERENCES["val"]


def are_parts(names: Collection[str]) -> bool:
    """Tell whether lower-case names are those of a data set's parts, with one to teach from."""
    return set(names) <= set(_NAMES) and any(name in names for name in _PREFERENCES["train"])


def choose_split(parts: Collection[str], split: str, source: Path) -> str:
    """Name the part that suits `split`, `train` or `val`, and say which parts are not read."""
    chosen = next(name for name in (*_PREFERENCES[split], *_NAMES) if name in parts)
    if others := [name for name in parts if name != chosen]:
        logger.warning(
            "%s: reading the part %r, and not %s", source, chosen, " or ".join(map(repr, others))
        )
    return chosen


def select(files: Sequence[Path], split: str, root: Path, by_name: bool = False) -> list[Path]:
    """Keep the files of one part, if every file is in one.

    A part is a folder such as `train`; with `by_name`, also a file such as `instances_train.json`.
    """
    parts: dict[str, list[Path]] = {}
    for file in files:
        words = [part.lower() for part in file.relative_to(root).parts[:-1]]
        words += re.findall("[a-z]+", file.stem.lower()) if by_name else []
        parts.setdefault(next((word for word in words if word in _NAMES), ""), []).append(file)
    return list(files) if "" in parts or not parts else parts[choose_split(parts, split, root)]


def select_listed(
    annotations: Sequence[Path], files: Sequence[Path], split: str, root: Path
) -> list[Path]:
    """Keep the annotations of one part, if Pascal VOC's `ImageSets/Main` is among `files`."""
    lists = [file for file in files if file.parts[-3:-1] == ("ImageSets", "Main")]
    parts: dict[str, set[str]] = {}
    for file in lists:
        if file.stem in _NAMES and (names := read_text(file).strip().splitlines()):
            parts.setdefault(file.stem, set()).update(Path(name.strip()).name for name in names)
    if not parts:
        return list(annotations)
    listed = parts[choose_split(parts, split, root)]
    return [file for file in annotations if file.stem in listed]
