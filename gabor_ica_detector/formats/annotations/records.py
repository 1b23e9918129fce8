"""What an annotation file says about a picture, in one form for all formats."""

from __future__ import annotations

import logging
import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array, Box, Point

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Shape:
    """One marked object, in pixels."""

    label: str
    box: Box
    polygons: tuple[Array, ...] = ()
    """Each is (points, 2). The object is their union."""
    runs: Array | None = None
    """Lengths of alternating background and object runs, down the picture's columns."""
    anchor: Point | None = None
    crowd: bool = False


@dataclass(eq=False)
class Record:
    """A camera frame and the objects marked in it."""

    path: Path
    file: Path
    """The annotation file, to be named in messages."""
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[int, int] | None = None
    """The width and height that the labelling tool saw, if it says."""
    id: int | str | None = None
    """The picture's id in a COCO file."""
    content: bytes | None = None
    """The picture, if it is inside the annotation file."""


def label_text(value: Any) -> str:
    """Spell a label one way: macOS stores accents apart, and pasted text has no-break spaces."""
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f"{value!r} is not a label")
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def numbers(values: Iterable[Any], count: int | None = None) -> list[float]:
    """Convert numbers, or their text, and refuse any that is not finite."""
    result = [float(value) for value in values]
    if isinstance(values, str) or not all(abs(value) < 1e9 for value in result):
        raise ValueError(f"{values!r} are not coordinates")
    if count is not None and len(result) != count:
        raise ValueError(f"{count} numbers were expected, not {values!r}")
    return result


def polygon(coordinates: Iterable[Any]) -> Array:
    """Convert x, y, x, y... to (points, 2)."""
    values = numbers(coordinates)
    if len(values) % 2 or len(values) < 6:
        raise ValueError(f"a polygon needs three or more x, y pairs, not {len(values)} numbers")
    return np.reshape(values, (-1, 2))


def bounds(polygons: Iterable[Array]) -> Box:
    """Return the box round some polygons."""
    points = np.concatenate(list(polygons))
    (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return x0, y0, x1, y1


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Return a picture's size as a file states it. Tools write 0 or -1 when they do not know."""
    width, height = numbers([width or 0, height or 0])
    return (math.floor(width), math.floor(height)) if min(width, height) > 0 else None


def check_count(source: Path, objects: int, most: float) -> None:
    """Refuse more objects than can be taught."""
    if objects > most:
        raise InputError(f"{source} has more than the limit of {most:,} views to teach")


def warn(problem: str, names: Sequence[object]) -> None:
    """Tell the user once about all the files that share a problem, if there are any."""
    if names:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        logger.warning("%s: %s%s", problem, ", ".join(map(str, names[:3])), more)
