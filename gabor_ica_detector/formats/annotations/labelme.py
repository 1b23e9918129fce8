"""LabelMe: one JSON file for each picture."""

from __future__ import annotations

import base64
import dataclasses
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.annotations.locating import PictureLocator
from gabor_ica_detector.formats.annotations.masks import encode_runs
from gabor_ica_detector.formats.annotations.records import (
    LabelledShape,
    Record,
    box_round,
    stated_size,
    warn_ignored,
)
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.formats.reading import read_json, reading
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array, Point

_IGNORED_LABEL = "__ignore__"
_ROTATED_BOXES = ("oriented_rectangle", "rotation")
_CIRCLE_POINTS = 96
_WITHOUT_AREA = ("line", "linestrip", "points")

_Marks = list[dict[str, Any]]


def read_labelme(files: Sequence[Path]) -> list[Record]:
    """Read LabelMe files. Shapes of one label and one group are one object."""
    locator = PictureLocator()
    records, with_lines = [], []
    for file in files:
        with reading(file, "a LabelMe file"):
            document = read_json(file)
            record = _record(file, document, locator)
            marks = [mark for mark in document["shapes"] if _kind(mark) not in _WITHOUT_AREA]
            if len(marks) < len(document["shapes"]):
                with_lines.append(file)
            record.shapes = _shapes(marks, record)
        records.append(record)
    warn("lines mark no object, and are left out", with_lines)
    warn_ignored(f"labelled {_IGNORED_LABEL}", records)
    return records


def _record(file: Path, document: dict[str, Any], locator: PictureLocator) -> Record:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    try:
        return Record(locator.for_sidecar(file, document.get("imagePath")), file, size=size)
    except InputError:
        if not document.get("imageData"):
            raise
    return Record(file, file, size=size, content=base64.b64decode(document["imageData"]))


def _kind(mark: dict[str, Any]) -> str:
    return str(mark.get("shape_type") or "polygon")


def _shapes(marks: _Marks, record: Record) -> list[LabelledShape]:
    objects: dict[tuple[str, Any, int], _Marks] = {}
    for position, mark in enumerate(marks):
        if _kind(mark) != "point":
            group = mark.get("group_id")
            alone = group is None or _kind(mark) in ("rectangle", "mask")
            key = label_text(mark["label"]), group, position if alone else -1
            objects.setdefault(key, []).append(mark)
    shapes = [_shape(label, parts, record) for (label, _, _), parts in objects.items()]
    groups = [group for _, group, _ in objects]
    for mark in marks:
        if _kind(mark) == "point":
            x, y = numbers(mark["points"][0], 2)
            index = _owner((x, y), mark.get("group_id"), shapes, groups, record.file)
            shapes[index] = dataclasses.replace(shapes[index], anchor=(x, y))
    return shapes


def _shape(label: str, parts: _Marks, record: Record) -> LabelledShape:
    shape = LabelledShape(label, (0, 0, 0, 0), crowd=label == _IGNORED_LABEL)
    if _kind(parts[0]) == "mask":
        return _painted(shape, parts[0], record)
    if _kind(parts[0]) == "rectangle":
        return dataclasses.replace(shape, box=box_round([_points(parts[0])]))
    polygons = tuple(map(_outline, parts))
    loose = all(_kind(part) in _ROTATED_BOXES for part in parts)
    return dataclasses.replace(shape, box=box_round(polygons), polygons=polygons, loose=loose)


def _points(mark: dict[str, Any]) -> Array:
    if set(map(len, mark["points"])) != {2}:
        raise ValueError(f"the points of {mark['label']!r} are not pairs of x and y")
    return np.array(numbers(itertools.chain(*mark["points"]))).reshape(-1, 2)


def _outline(mark: dict[str, Any]) -> Array:
    points = _points(mark)
    if _kind(mark) == "circle":
        centre, rim = points
        turns = np.linspace(0, 2 * np.pi, _CIRCLE_POINTS, endpoint=False)
        return np.column_stack([np.cos(turns), np.sin(turns)]) * math.dist(centre, rim) + centre
    if _kind(mark) not in ("polygon", *_ROTATED_BOXES):
        raise ValueError(f"the shape type {_kind(mark)!r} is unknown")
    if len(points) < 3:
        raise ValueError(f"the polygon of {mark['label']!r} has fewer than three points")
    return points


def _painted(shape: LabelledShape, mark: dict[str, Any], record: Record) -> LabelledShape:
    """A mask shape is a PNG that starts at the shape's first point."""
    patch = read_image(record.file, content=base64.b64decode(mark["mask"]))[..., 0]
    x, y = map(int, numbers(mark["points"][0], 2))
    width, height = record.upright_size
    rows, columns = np.nonzero(patch)
    rows, columns = rows + y, columns + x
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    mask = np.zeros((height, width), bool)
    mask[rows[inside], columns[inside]] = True
    if record.size not in (None, (width, height)) or not inside.any():
        raise ValueError(f"the mask of {shape.label!r} does not fit its picture")
    box = float(x), float(y), float(x + patch.shape[1]), float(y + patch.shape[0])
    return dataclasses.replace(shape, box=box, runs=encode_runs(mask))


def _owner(
    point: Point, group: Any, shapes: list[LabelledShape], groups: list[Any], file: Path
) -> int:
    """Find the object of an anchor: the one in its group, or else the one whose box it is in."""
    x, y = point
    owners = [index for index, other in enumerate(groups) if group is not None and other == group]
    if len(owners) != 1:
        boxes = enumerate(shape.box for shape in shapes)
        owners = [index for index, (x0, y0, x1, y1) in boxes if x0 <= x <= x1 and y0 <= y <= y1]
    if len(owners) != 1:
        raise InputError(
            f"{file}: the point at {x:g}, {y:g} is in {len(owners)} objects' boxes; "
            "to make it an anchor, give it the group id of its object"
        )
    if shapes[owners[0]].anchor:
        raise InputError(
            f"{file}: {shapes[owners[0]].label!r} has two points; keep only its anchor"
        )
    return owners[0]
