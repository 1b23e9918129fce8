"""Data sets that come in splits, or parts: teaching takes one, and evaluation another."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from gabor_ica_detector.formats.reading import children, read_text
from gabor_ica_detector.formats.text import warn

logger = logging.getLogger(__name__)

_PREFERENCES = {
    "train": ("train", "training", "teach", "trainval"),
    "val": ("val", "valid", "validation", "eval", "test", "testing"),
}
NAMES = _PREFERENCES["train"] + _PREFERENCES["val"]
"""What parts are called, in lower case."""


def are_parts(names: Collection[str]) -> bool:
    """Tell whether lower-case names are those of a data set's parts, with one to teach from."""
    return set(names) <= set(NAMES) and _has(names, "train")


def choose_split(parts: Collection[str], split: str, source: Path) -> str:
    """Name the part that suits `split`, `train` or `val`, and say which parts are not read."""
    chosen = _preferred(parts, split)
    if others := [name for name in parts if name != chosen]:
        logger.warning(
            "%s: reading the part %r, and not %s", source, chosen, " or ".join(map(repr, others))
        )
    return chosen


def select(files: Sequence[Path], split: str, root: Path, by_name: bool = False) -> list[Path]:
    """Keep the files of one part, if they come in parts.

    A part is a folder such as `train`, `val2017` or `obj_Train_data`; with `by_name`, also a file
    such as `instances_train.json`.
    """
    parts: dict[str, list[Path]] = {}
    for file in files:
        names = [*file.relative_to(root).parts[:-1], file.stem if by_name else ""]
        parts.setdefault(_part_in(names), []).append(file)
    strays = parts.pop("", [])
    if not parts or (strays and not (_has(parts, "train") and _has(parts, "val"))):
        return list(files)
    warn("files that are in no part of the data set are left out", strays)
    return parts[choose_split(parts, split, root)]


def is_voc_list(file: Path) -> bool:
    """Tell whether a file is one of Pascal VOC's lists of pictures."""
    folders = [part.lower() for part in file.absolute().parts[-3:-1]]
    return folders == ["imagesets", "main"] and file.suffix.lower() == ".txt"


def select_listed(
    annotations: Sequence[Path], files: Sequence[Path], split: str, root: Path
) -> list[Path]:
    """Keep the annotations of one part, if VOC's lists are among `files` or beside `root`."""
    beside = root.absolute().parent / "ImageSets" / "Main"
    if root.absolute().name.lower() == "annotations" and beside.is_dir():
        files = children(beside)
    parts: dict[str, set[Path]] = {}
    for file in files:
        if (
            file.stem.lower() in NAMES
            and is_voc_list(file)
            and (found := listed(annotations, file))
        ):
            parts.setdefault(file.stem.lower(), set()).update(found)
    if not parts:
        return list(annotations)
    unlisted = set(annotations).difference(*parts.values())
    if unlisted and not _has(parts, "train"):
        parts["train"] = unlisted
    else:
        warn("annotations that no list names are left out", sorted(unlisted))
    chosen = parts[choose_split(parts, split, root)]
    if split == "train" and _has(parts, "val"):  # `trainval` includes `val`.
        chosen = chosen - parts[_preferred(parts, "val")] or chosen
    return [file for file in annotations if file in chosen]


def listed(annotations: Sequence[Path], file: Path) -> list[Path]:
    """Keep the annotations that a VOC list names, with or without a folder or a suffix."""
    lines = read_text(file).replace("\\", "/").splitlines()
    names = {PurePosixPath(line.strip()).name for line in lines}
    stems = {annotation.stem for annotation in annotations}
    names |= {PurePosixPath(name).stem for name in names - stems}
    return [annotation for annotation in annotations if annotation.stem in names]


def _part_in(names: Sequence[str]) -> str:
    """Return the part that is one of a path's names, or else a word of one, or else ''."""
    whole = [name.lower() for name in names]
    words = re.findall("[a-z]+", " ".join(whole))
    return next((word for word in whole + words if word in NAMES), "")


def _has(parts: Collection[str], split: str) -> bool:
    return any(name in parts for name in _PREFERENCES[split])


def _preferred(parts: Collection[str], split: str) -> str:
    return next(name for name in (*_PREFERENCES[split], *NAMES) if name in parts)
