"""Labelled pictures from whatever a path holds."""

from __future__ import annotations

import math
import os
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.annotations import splits, yolo
from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.annotations.folders import BarePicture, read_folders
from gabor_ica_detector.formats.annotations.frames import LabelledFrame, check_records
from gabor_ica_detector.formats.annotations.kinds import KINDS, Kind, find_annotations, json_kind
from gabor_ica_detector.formats.annotations.labelme import read_labelme
from gabor_ica_detector.formats.annotations.records import Record, check_count
from gabor_ica_detector.formats.annotations.voc import read_voc
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import descendants, read_json, reading
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.video import is_video
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.options import build
from gabor_ica_detector.model.picture import Picture
from gabor_ica_detector.model.settings import SourceSettings

MAX_VIEWS = 20_000


@dataclass(frozen=True)
class Pictures:
    """Labelled pictures, decoded one at a time whenever they are asked for."""

    entries: Sequence[LabelledFrame | BarePicture]
    bit_depth: int = 0
    """The bits that 16-bit pictures use, or 0 to estimate them for each."""

    @property
    def records(self) -> list[Record]:
        """What the annotation files say of each picture. Bare pictures have none."""
        return [entry.record for entry in self.entries if isinstance(entry, LabelledFrame)]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Picture:
        return self.entries[index].load(self.bit_depth)

    def __iter__(self) -> Iterator[Picture]:
        return (entry.load(self.bit_depth) for entry in self.entries)


def is_recording(path: Path) -> bool:
    """Tell whether a path is that of a bag or a video."""
    return is_bag(path) or is_video(path)


def read_pictures(
    source: str | Path,
    masks: bool = True,
    split: str = "train",
    skip: Container[Path] = (),
    **settings: Any,
) -> Pictures:
    """Check an annotation file or a folder against its pictures' headers, and return the pictures.

    Of a data set in parts, `split` chooses `train` or `val`. Without `masks`, as for scoring,
    outlines are not drawn and there may be more than MAX_VIEWS objects. The files in `skip` are
    passed over. The other keywords are the fields of `SourceSettings`.
    """
    given = build(SourceSettings, settings)
    source, most_objects = Path(source), MAX_VIEWS if masks else math.inf
    with reading(source, "a source of labelled pictures"):
        source.stat()
        if is_recording(source):
            raise InputError(f"{source} has no labels: mark its objects with `gabor-ica capture`")
        if source.is_dir():
            root, files = source, [file for file in descendants(source) if file not in skip]
            kind, found = find_annotations(source, files)
            if kind is None:
                return Pictures(read_folders(source, files, split, most_objects), given.bit_depth)
            records = _read_folder(source, files, kind, found, split, given.crowds)
        else:
            root, records = source.parent, _read_file(source, split, given.crowds)
        check_count(source, sum(len(record.shapes) for record in records), most_objects)
        if not records:
            raise InputError(f"{source} has no pictures")
        return Pictures(check_records(records, root, masks), given.bit_depth)


def _read_file(file: Path, split: str, crowds: str) -> list[Record]:
    suffix = file.suffix.lower()
    if suffix == ".json":
        kind = json_kind(document := read_json(file))
        if kind is None:
            raise InputError(f"{file} is neither COCO, with `images`, nor LabelMe, with `shapes`")
        return (
            read_labelme([file])
            if kind is Kind.LABELME
            else read_coco(file, document, crowds=crowds)
        )
    if suffix == ".xml":
        return read_voc([file])
    if splits.is_voc_list(file):
        folder = Path(os.path.normpath(file.parent / "../../Annotations"))
        annotations = [path for path in descendants(folder) if path.suffix.lower() == ".xml"]
        return read_voc(splits.listed(annotations, file))
    if suffix in yolo.YAML_SUFFIXES or yolo.lists_classes(file):
        return yolo.read_yolo(file.parent, yolo.read_classes(file), split)
    raise InputError(
        f"{file} is no source of labelled pictures: give a folder that holds LABEL/PICTURE, or "
        f"{KINDS} annotations"
    )


def _read_folder(
    folder: Path, files: list[Path], kind: Kind, found: list[Path], split: str, crowds: str
) -> list[Record]:
    """Read the annotation files that were `found` among all the `files` under a folder."""
    if kind is Kind.YOLO:
        return yolo.read_yolo(folder, yolo.find_classes(folder, files), split)
    chosen = splits.select(found, split, folder, by_name=kind is Kind.COCO)
    if kind is Kind.COCO:
        records = [
            record for file in chosen for record in read_coco(file, read_json(file), crowds=crowds)
        ]
    elif kind is Kind.VOC:
        chosen = splits.select_listed(chosen, files, split, folder)
        records = read_voc(chosen)
    else:
        records = read_labelme(chosen)
    if len(chosen) == len(found):
        labelled = {os.path.normpath(record.path) for record in records}
        others = [file for file in files if os.path.normpath(file) not in labelled]
        warn(f"pictures without {kind.value} annotations are left out", [*filter(is_image, others)])
    return records
