"""What an annotation file says about a picture, in one form for all formats."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.images import image_size
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.values import numbers
from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array, Box, Point


@dataclass(frozen=True, eq=False)
class LabelledShape:
    """One marked object, in pixels."""

    label: str
    box: Box
    polygons: tuple[Array, ...] = ()
    """Each is (points, 2). The object is their union."""
    runs: Array | None = None
    """Lengths of alternating background and object runs, down the picture's columns."""
    anchor: Point | None = None
    crowd: bool = False
    """True for a region that is neither an example nor background."""
    loose: bool = False
    """True if the polygon is a rotated box round the object, and not its outline."""


@dataclass(eq=False)
class Record:
    """A camera frame and the objects marked in it."""

    path: Path
    file: Path
    """The annotation file, to be named in messages."""
    shapes: list[LabelledShape] = field(default_factory=list)
    size: tuple[int, int] | None = None
    """The width and height that the labelling tool saw, if it says."""
    id: int | str | None = None
    """The picture's id in a COCO file."""
    content: bytes | None = None
    """The picture, if it is inside the annotation file."""

    @cached_property
    def upright_size(self) -> tuple[int, int]:
        """The width and height of the picture as a viewer shows it, from its header."""
        return image_size(self.path, content=self.content)


def polygon(coordinates: Iterable[Any]) -> Array:
    """Convert x, y, x, y... to (points, 2)."""
    values = numbers(coordinates)
    if len(values) % 2 or len(values) < 6:
        raise ValueError(f"a polygon needs three or more x, y pairs, not {len(values)} numbers")
    return np.array(values).reshape(-1, 2)


def box_round(polygons: Sequence[Array]) -> Box:
    """Return the box round some polygons, each (points, 2)."""
    x0, y0, x1, y1 = bounds(np.concatenate(polygons)).tolist()
    return x0, y0, x1, y1


def rotated(shape: LabelledShape, degrees: float) -> LabelledShape:
    """Turn a shape's box about its centre, clockwise on the screen."""
    x0, y0, x1, y1 = shape.box
    centre = complex(x0 + x1, y0 + y1) / 2
    corners = np.array([complex(x0, y0), complex(x1, y0), complex(x1, y1), complex(x0, y1)])
    turned = centre + (corners - centre) * np.exp(1j * math.radians(degrees))
    outline = np.column_stack([turned.real, turned.imag]).round(6)  # A quarter turn stays exact.
    return replace(shape, box=box_round([outline]), polygons=(outline,), loose=True)


def warn_ignored(reason: str, records: Sequence[Record], remedy: str = "") -> None:
    """Count the shapes that are neither taught nor scored, and name their files."""
    files = [record.file for record in records for shape in record.shapes if shape.crowd]
    total = sum(len(record.shapes) for record in records)
    problem = f"{len(files)} of {total} objects are {reason}, and are neither taught nor scored"
    warn(problem + remedy, list(dict.fromkeys(files)))


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Return a picture's size as a file states it. Tools write 0 or -1 when they do not know."""
    width, height = numbers([width or 0, height or 0])
    return (math.floor(width), math.floor(height)) if min(width, height) > 0 else None


def check_count(source: Path, objects: int, most: float) -> None:
    """Refuse more objects than can be taught."""
    if objects > most:
        raise InputError(f"{source} has more than the limit of {most:,} views to teach")
