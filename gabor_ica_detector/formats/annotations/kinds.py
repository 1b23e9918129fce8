"""Telling which kind of annotations a folder holds."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.annotations import yolo
from gabor_ica_detector.formats.annotations.locating import fold
from gabor_ica_detector.formats.annotations.voc import parse_xml
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import read_json
from gabor_ica_detector.model.errors import InputError


class Kind(Enum):
    """A format of annotations, and its name."""

    COCO = "COCO"
    YOLO = "YOLO"
    VOC = "Pascal VOC"
    LABELME = "LabelMe"


KINDS = "COCO, YOLO, Pascal VOC or LabelMe"


def find_annotations(folder: Path, files: Sequence[Path]) -> tuple[Kind | None, list[Path]]:
    """Return the one kind of annotations among a folder's `files`, and the files that hold them."""
    found: dict[Kind, list[Path]] = {}
    pictures = {_without_suffix(file) for file in files if is_image(file)}
    for file in files:
        if kind := _kind(file, pictures):
            found.setdefault(kind, []).append(file)
    if len(found) > 1:
        examples = " and ".join(f"{kind.value} ({paths[0]})" for kind, paths in found.items())
        raise InputError(f"{folder} has {examples}: give a file, or a folder with one kind")
    if found:
        return found.popitem()
    return Kind.YOLO if yolo.has_labels_elsewhere(folder, files) else None, []


def json_kind(document: Any) -> Kind | None:
    """Tell COCO from LabelMe, and both from any other JSON."""
    if not isinstance(document, dict):
        return None
    return Kind.LABELME if "shapes" in document else Kind.COCO if "images" in document else None


def _kind(file: Path, pictures: set[str]) -> Kind | None:
    suffix = file.suffix.lower()
    if suffix == ".json":
        return json_kind(read_json(file))
    if suffix == ".xml":
        return Kind.VOC if parse_xml(file).tag == "annotation" else None
    # Elsewhere, a text file of numbers may be a calibration or a pose.
    if suffix == ".txt" and (_without_suffix(file) in pictures or _under_labels(file)):
        return Kind.YOLO if yolo.is_label_file(file) else None
    return None


def _without_suffix(file: Path) -> str:
    return fold(str(file).rpartition(".")[0])


def _under_labels(file: Path) -> bool:
    return "labels" in map(str.lower, file.absolute().parts[-3:-1])
