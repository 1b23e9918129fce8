"""A folder of captured frames: a PNG and a LabelMe file for each, which `teach` reads."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.annotations.locating import PictureLocator
from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.images import in_colour, read_image, write_image
from gabor_ica_detector.formats.reading import read_json, reading
from gabor_ica_detector.formats.values import label_text
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array


def save_capture(folder: Path, name: str, pixels: Array, marks: Sequence[Annotation]) -> Path:
    """Save a frame with boxes and anchors, and return its LabelMe file.

    A frame that was captured before keeps its marks and gains these.
    """
    pixels = in_colour(pixels)
    height, width = pixels.shape[:2]
    for mark in marks:
        _check_inside(mark, name, width, height)
    file = folder / f"{name.lstrip('.')}.json"
    if (picture := _picture_of(file)).exists() and not np.array_equal(read_image(picture), pixels):
        file = folder / f"{zlib.crc32(pixels.tobytes()):08x}-{name}.json"
        picture = _picture_of(file)
    with reading(file, "a LabelMe file"):
        document = read_json(file) if file.exists() else _unmarked(picture.name, width, height)
        for mark in marks:
            document["shapes"] = _with_mark(document["shapes"], mark)
    with atomic_output(file) as scratch:
        scratch.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
        if not picture.exists():  # One that is there may be the user's original.
            write_image(picture, pixels)
    return file


def _check_inside(mark: Annotation, name: str, width: int, height: int) -> None:
    x0, y0, x1, y1 = mark.box
    if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
        raise InputError(
            f"the box {x0:g},{y0:g},{x1:g},{y1:g} is not x0,y0,x1,y1 "
            f"inside {name} ({width}x{height})"
        )
    if mark.anchor and not (0 <= mark.anchor[0] <= width and 0 <= mark.anchor[1] <= height):
        raise InputError(f"the anchor {mark.anchor} is outside {name} ({width}x{height})")


def _picture_of(file: Path) -> Path:
    """The picture that a LabelMe file labels, or else the PNG that it is going to label."""
    picture = file.with_suffix(".png")
    if file.exists() and not picture.exists():
        return next(iter(PictureLocator().with_stem(file.parent, file.stem)), picture)
    return picture


def _unmarked(picture: str, width: int, height: int) -> dict[str, Any]:
    return {
        "version": "5.0.0",
        "flags": {},
        "shapes": [],
        "imagePath": picture,
        "imageData": None,
        "imageHeight": height,
        "imageWidth": width,
    }


def _with_mark(shapes: Any, mark: Annotation) -> list[dict[str, Any]]:
    """Add a mark. The same box again is the same object, which may now get another anchor."""
    box = {"label": label_text(mark.label), "points": [[*mark.box[:2]], [*mark.box[2:]]]}
    groups = [shape.get("group_id") for shape in shapes if box.items() <= shape.items()]
    group = groups[0] if groups else 1 + max([0, *(shape.get("group_id") or 0 for shape in shapes)])
    common: dict[str, Any] = {"group_id": group, "flags": {}}
    shapes = [*shapes] if groups else [*shapes, box | common | {"shape_type": "rectangle"}]
    if mark.anchor:
        point = {"label": "anchor", "shape_type": "point", "group_id": group}
        shapes = [shape for shape in shapes if not point.items() <= shape.items()]
        shapes.append(point | common | {"points": [[*mark.anchor]]})
    return list(shapes)
