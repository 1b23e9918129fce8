"""Labelled pictures from whatever a path holds."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.annotations import splits, yolo
from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.annotations.folders import BarePicture, read_folders
from gabor_ica_detector.formats.annotations.labelme import read_labelme
from gabor_ica_detector.formats.annotations.locating import fold
from gabor_ica_detector.formats.annotations.records import Record, check_count, warn
from gabor_ica_detector.formats.annotations.scenes import Scene, check_records
from gabor_ica_detector.formats.annotations.voc import parse_xml, read_voc
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import descendants, read_json, reading
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Picture

MAX_VIEWS = 20_000

_COCO, _LABELME, _VOC, _YOLO = "COCO", "LabelMe", "Pascal VOC", "YOLO"
_EXPECTED = "LABEL/PICTURE folders, or COCO, YOLO, Pascal VOC or LabelMe annotations"


@dataclass(frozen=True)
class Pictures:
    """Labelled pictures, decoded one at a time whenever they are asked for."""

    entries: Sequence[Scene | BarePicture]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Picture:
        return self.entries[index].load()

    def __iter__(self) -> Iterator[Picture]:
        return (entry.load() for entry in self.entries)


def read_pictures(source: str | Path, masks: bool = True, split: str = "train") -> Pictures:
    """Check an annotation file or a folder against its pictures' headers, and return the pictures.

    Of a data set in parts, `split` chooses `train` or `val`. Without `masks`, as for scoring,
    outlines are not drawn and there may be more than MAX_VIEWS objects.
    """
    source, most_objects = Path(source), MAX_VIEWS if masks else math.inf
    with reading(source, "a source of labelled pictures"):
        source.stat()
        files = descendants(source) if source.is_dir() else []
        records = (
            _read_folder(source, files, split) if source.is_dir() else _read_file(source, split)
        )
        if records is None:
            return Pictures(read_folders(source, files, most_objects))
        check_count(source, sum(len(record.shapes) for record in records), most_objects)
        if not records:
            raise InputError(f"{source} has no pictures")
        return Pictures(check_records(records, source if source.is_dir() else source.parent, masks))


def _read_file(file: Path, split: str) -> list[Record]:
    suffix = file.suffix.lower()
    if suffix == ".json":
        kind = _json_kind(document := read_json(file))
        if kind:
            return read_coco(file, document) if kind == _COCO else read_labelme([file])
        raise InputError(f"{file} is neither COCO, with `images`, nor LabelMe, with `shapes`")
    if suffix == ".xml":
        return read_voc([file])
    if suffix in yolo.YAML_SUFFIXES or yolo.lists_classes(file):
        return _read_yolo(file.parent, yolo.read_classes(file), split)
    raise InputError(f"{file} is no source of labelled pictures: give {_EXPECTED}")


def _read_folder(folder: Path, files: list[Path], split: str) -> list[Record] | None:
    """Read the annotations under a folder, or return None if it has none."""
    kinds: dict[str, list[Path]] = {}
    stems = {(file.parent, fold(file.stem)) for file in files if is_image(file)}
    for file in files:
        if kind := _kind(file, has_picture=(file.parent, fold(file.stem)) in stems):
            kinds.setdefault(kind, []).append(file)
    if not kinds:
        if not yolo.has_labels_elsewhere(folder, files):
            return None
        kinds[_YOLO] = []
    if len(kinds) > 1:
        examples = " and ".join(f"{kind} ({found[0]})" for kind, found in kinds.items())
        raise InputError(f"{folder} has {examples}: give a file, or a folder with one kind")

    [(kind, found)] = kinds.items()
    if kind == _YOLO:
        return _read_yolo(folder, yolo.find_classes(folder, files), split)
    chosen = splits.select(found, split, folder, by_name=kind == _COCO)
    if kind == _COCO:
        records = [record for file in chosen for record in read_coco(file, read_json(file))]
    else:
        records = read_voc(chosen) if kind == _VOC else read_labelme(chosen)
    if len(chosen) == len(found):
        labelled = {os.path.normpath(record.path) for record in records}
        others = [p for p in files if is_image(p) and os.path.normpath(p) not in labelled]
        warn(f"pictures without {kind} annotations are left out", others)
    return records


def _read_yolo(folder: Path, classes: yolo.Classes, split: str) -> list[Record]:
    pictures = yolo.listed_pictures(classes, split) if classes.file.parent == folder else []
    if not pictures:
        folder = yolo.twin_folder(folder, "labels", "images")
        pictures = splits.select([*filter(is_image, descendants(folder))], split, folder)
    return yolo.read_yolo(pictures, classes)


def _kind(file: Path, has_picture: bool) -> str | None:
    suffix = file.suffix.lower()
    if suffix == ".json":
        return _json_kind(read_json(file))
    if suffix == ".xml":
        return _VOC if parse_xml(file).tag == "annotation" else None
    # Elsewhere, a text file of numbers may be a calibration or a pose.
    placed = has_picture or "labels" in map(str.lower, file.absolute().parts[-3:-1])
    return _YOLO if placed and yolo.is_label_file(file) else None


def _json_kind(document: Any) -> str | None:
    if not isinstance(document, dict):
        return None
    return _LABELME if "shapes" in document else _COCO if "images" in document else None
