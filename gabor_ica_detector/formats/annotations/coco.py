"""COCO JSON: boxes, polygons, run-length masks and keypoints."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.annotations import masks
from gabor_ica_detector.formats.annotations.locating import PictureLocator
from gabor_ica_detector.formats.annotations.records import (
    LabelledShape,
    Record,
    box_round,
    polygon,
    rotated,
    stated_size,
    warn_ignored,
)
from gabor_ica_detector.formats.reading import read_json, reading
from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.types import Array, Point

logger = logging.getLogger(__name__)


def read_coco(
    file: Path, document: dict[str, Any], locate: bool = True, crowds: str = "auto"
) -> list[Record]:
    """Read a parsed COCO file. Unless `locate`, the pictures that it names need not exist.

    `crowds` is the setting of that name: what `iscrowd` means.
    """
    with reading(file, "a COCO file"):
        categories = _categories(document["categories"])
        records = _records(file, document["images"], locate)
        guessed = 0
        for position, note in enumerate(document["annotations"], 1):
            with reading(f"{file}, annotation {note.get('id', position)},", "a COCO annotation"):
                record = _listed(records, note, "image_id")
                category = _listed(categories, note, "category_id")
                shape = _shape(note, category, record)
                if shape.crowd and crowds == "auto" and shape.runs is not None:
                    tool = _tool_that_flags_masks(note, category)
                    shape = replace(shape, crowd=not tool)
                    guessed += tool == "supervision"
                record.shapes.append(replace(shape, crowd=False) if crowds == "objects" else shape)
    if guessed:
        logger.warning(
            "%s: %d masks with iscrowd are read as single objects, since supervision flags any "
            "with holes or in pieces (if they are crowds, give --crowds ignore)",
            file,
            guessed,
        )
    remedy = " (if each is a single object, give --crowds objects)" if crowds == "auto" else ""
    warn_ignored("flagged iscrowd", list(records.values()), remedy)
    return list(records.values())


def _tool_that_flags_masks(note: dict[str, Any], category: dict[str, Any]) -> str:
    """Name the exporter, if it sets `iscrowd` only to say that a mask is run lengths."""
    if "occluded" in _attributes(note):
        return "CVAT"
    if note["iscrowd"] is True or category.get("supercategory") == "common-objects":
        return "supervision"
    return ""


def _attributes(note: dict[str, Any]) -> dict[str, Any]:
    return attributes if isinstance(attributes := note.get("attributes"), dict) else {}


def listed_pictures(file: Path) -> list[Record]:
    """Return a COCO file's pictures, whatever its annotations are, or if it has none."""
    with reading(file, "a COCO file"):
        return list(_records(file, read_json(file)["images"], locate=True).values())


def category_ids(file: Path) -> dict[str, Any]:
    """Return the id of each label that a COCO file names."""
    with reading(file, "a COCO file"):
        categories = _categories(read_json(file).get("categories") or [])
        return {label_text(entry["name"]): entry["id"] for entry in categories.values()}


def _categories(entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    categories: dict[str, dict[str, Any]] = {}
    for entry in entries:
        first = categories.setdefault(_key(entry["id"]), entry)
        if label_text(first["name"]) != label_text(entry["name"]):
            raise ValueError(f"category {entry['id']} is {first['name']!r} and {entry['name']!r}")
    return categories


def _records(file: Path, images: list[dict[str, Any]], locate: bool) -> dict[str, Record]:
    # Beside the file, or as CVAT and the COCO data set lay them out.
    root, subset = file.parent.parent, file.stem.rpartition("_")[2]
    folders = [file.parent, file.parent / "images", file.parent / "data"]
    if file.parent.name.lower() == "annotations":
        folders += [root / "images" / subset, root / subset, root / "images", root]
    locator = PictureLocator()
    records = {}
    for entry in images:
        if _key(entry["id"]) in records:
            raise ValueError(f"two pictures have the id {entry['id']}")
        written = entry["file_name"]
        path = locator.find(written, file, folders) if locate else Path(written)
        size = stated_size(entry.get("width"), entry.get("height"))
        records[_key(entry["id"])] = Record(path, file, size=size, id=entry["id"])
    return records


def _key(identifier: Any) -> str:
    """One tool writes an id as 7, "7" or 7.0 in different places."""
    return str(identifier).strip().removesuffix(".0")


def _listed(table: dict[str, Any], note: dict[str, Any], field: str) -> Any:
    if _key(note[field]) not in table:
        raise ValueError(f"its {field} {note[field]!r} is not listed in the file")
    return table[_key(note[field])]


def _shape(note: dict[str, Any], category: dict[str, Any], record: Record) -> LabelledShape:
    segmentation: Any = note.get("segmentation") or []
    runs = _runs(segmentation, record) if isinstance(segmentation, dict) else None
    polygons = _polygons(segmentation) if runs is None else []
    if note.get("bbox"):
        x, y, across, down = numbers(note["bbox"], 4)
        box = x, y, x + across, y + down
    elif runs is not None and record.size:
        box = masks.runs_bounds(runs, height=record.size[1])
    elif polygons:
        box = box_round(polygons)
    else:
        raise KeyError("bbox")
    crowd = bool(float(note.get("iscrowd") or 0))
    anchor = _anchor(note.get("keypoints") or [], category.get("keypoints") or [])
    shape = LabelledShape(label_text(category["name"]), box, tuple(polygons), runs, anchor, crowd)
    # CVAT writes a rotated box as it was before the turn. An outline is already in place.
    [degrees] = numbers([_attributes(note).get("rotation") or 0]) if not segmentation else [0]
    return rotated(shape, degrees) if degrees else shape


def _polygons(segmentation: list[Any]) -> list[Array]:
    nested = not segmentation or isinstance(segmentation[0], list)
    parts = segmentation if nested else [segmentation]
    # Traced masks leave specks of one or two points, which cover no pixel.
    return [polygon(part) for part in parts if len(part) not in (0, 2, 4)]


def _runs(segmentation: dict[str, Any], record: Record) -> Array:
    """Decode a mask. Its size is also that of the picture, which `record` may not have stated."""
    height, width = map(int, numbers(segmentation["size"], 2))
    runs = masks.decode_runs(segmentation["counts"])
    if (runs < 0).any() or sum(runs.tolist()) != height * width:
        raise ValueError(f"its mask does not have {width}x{height} pixels")
    if record.size not in (None, (width, height)):
        raise ValueError(f"its mask is {width}x{height}, which its picture is not")
    record.size = width, height
    return runs


def _anchor(keypoints: list[Any], names: list[str]) -> Point | None:
    """Take the keypoint that is named `anchor`, or the only one."""
    names = [name.lower() for name in names]
    if not keypoints or ("anchor" not in names and len(keypoints) > 3):
        return None
    start = 3 * names.index("anchor") if "anchor" in names else 0
    x, y, marked = numbers(keypoints[start : start + 3], 3)
    return (x, y) if marked else None
