"""YOLO: one text file for each picture, and one list of class names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from gabor_ica_detector.formats.annotations.locating import PictureLocator, fold
from gabor_ica_detector.formats.annotations.records import LabelledShape, Record, box_round, polygon
from gabor_ica_detector.formats.annotations.splits import NAMES, choose_split, select
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import (
    children,
    descendants,
    first_line,
    read_text,
    read_yaml,
    reading,
)
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

YAML_SUFFIXES = (".yaml", ".yml")

_NAME_LISTS = ("classes.txt", "_darknet.labels")
_LARGEST_SHARE = 2.0  # of the picture's side: a larger coordinate is in pixels
_SQUARENESS = (
    0.05  # pixels by which a rotated box's diagonals may differ; no traced shape is as exact
)


@dataclass(frozen=True)
class Classes:
    """The file that names the classes, and what else it says."""

    file: Path
    names: dict[int, str]
    settings: dict[str, Any]


def lists_classes(path: Path) -> bool:
    """Tell whether a file holds YOLO's class names."""
    if path.suffix.lower() in YAML_SUFFIXES:
        return "names" in read_text(path) and "names" in read_yaml(path, typed=False)
    return path.name.lower() in _NAME_LISTS or path.suffix == ".names"


def read_classes(file: Path) -> Classes:
    """Read a `data.yaml`, or a list with one name on each line."""
    with reading(file, "a list of YOLO classes"):
        settings = read_yaml(file, typed=False) if file.suffix.lower() in YAML_SUFFIXES else {}
        names = settings["names"] if settings else read_text(file).rstrip().splitlines()
        if not names or isinstance(names, str):
            raise ValueError("it has no list of names")
        if not settings and not all(map(str.strip, names)):
            raise ValueError("a blank line leaves the numbers of the classes in doubt")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return Classes(
            file, {int(n): label_text(name) for n, name in pairs if name.strip()}, settings
        )


def find_classes(folder: Path, files: Sequence[Path]) -> Classes:
    """Find the class names among `files`, or up to two folders above them."""
    found = [path for path in files if lists_classes(path)]
    for parent in Path(os.path.abspath(folder)).parents[:2]:
        found = found or [
            path for path in children(parent) if path.is_file() and lists_classes(path)
        ]
    if not found:
        raise InputError(f"{folder} has YOLO labels, but no data.yaml or classes.txt to name them")
    first, *others = sorted(map(read_classes, found), key=lambda classes: not classes.settings)
    for other in others:
        if other.names != first.names:
            raise InputError(f"{first.file} and {other.file} name different classes: give one")
    return first


def is_label_file(path: Path) -> bool:
    """Tell whether a text file starts like a YOLO label."""
    if path.suffix.lower() != ".txt":
        return False
    words = first_line(path).replace(",", " ").split()
    try:
        index, *_ = numbers(words[:5], 5)
    except ValueError:
        return False
    return index >= 0 and index.is_integer()


def has_labels_elsewhere(folder: Path, files: Sequence[Path]) -> bool:
    """Tell whether a folder is a set's `images`, or has a `data.yaml` that says where they are."""
    labels = twin_folder(folder, "images", "labels")
    if labels != folder and any(map(is_label_file, descendants(labels))):
        return True
    lists = [path for path in files if path.parent == folder and lists_classes(path)]
    return any(_parts(read_classes(path)) for path in lists)


def read_yolo(folder: Path, classes: Classes, split: str) -> list[Record]:
    """Read one part of a folder. As in YOLO, a picture without a label file is background."""
    pictures = _listed_pictures(classes, split) if classes.file.parent == folder else []
    if not pictures:
        folder = twin_folder(folder, "labels", "images")
        pictures = select([*filter(is_image, descendants(folder))], split, folder)
    files, records, unlabelled = _label_files(pictures), [], []
    for picture in pictures:
        file = files.get((picture.parent, fold(picture.stem)))
        records.append(record := Record(picture, file or classes.file))
        if file:
            record.shapes = _shapes(file, record.upright_size, classes)
        else:
            unlabelled.append(picture)
    warn("pictures without a label file are taken to show none of the objects", unlabelled)
    return records


def twin_folder(folder: Path, name: str, twin: str) -> Path:
    """Return the folder with `twin` for the last `name` in its path if it exists, else `folder`."""
    parts = list(folder.absolute().parts)
    for index in reversed(range(len(parts))):
        if parts[index].lower() == name:
            for spelling in (twin, twin.title()):
                if os.path.isdir(other := Path(*parts[:index], spelling, *parts[index + 1 :])):
                    return other if folder.is_absolute() else Path(os.path.relpath(other))
            break
    return folder


def _label_files(pictures: Sequence[Path]) -> dict[tuple[Path, str], Path]:
    """Find the label files for the pictures' folders, by that folder and their folded stem."""
    files, locator = {}, PictureLocator()
    for folder in dict.fromkeys(picture.parent for picture in pictures):
        for file in children(twin_folder(folder, "images", "labels")):
            if file.suffix.lower() == ".txt":
                if not locator.with_stem(folder, file.stem) and is_label_file(file):
                    raise InputError(f"{file} labels a picture that is missing from {folder}")
                files[folder, fold(file.stem)] = file
    return files


def _parts(classes: Classes) -> dict[str, Any]:
    """Return where a `data.yaml` says that each part is, by its name in lower case."""
    settings = {str(name).lower(): value for name, value in classes.settings.items()}
    return {name: settings[name] for name in NAMES if settings.get(name)}


def _listed_pictures(classes: Classes, split: str) -> list[Path]:
    """Return the pictures of one part of a `data.yaml`, or none if it lists no parts."""
    if not (listed := _parts(classes)):
        return []
    with reading(classes.file, "a YOLO data.yaml"):
        places = {name: _places(classes, written) for name, written in listed.items()}
    # Exports list a test part whether or not they have one.
    present = [name for name in listed if None not in places[name]]
    if not present or (split in listed and split not in present):
        absent = listed.get(split) or next(iter(listed.values()))
        raise InputError(f"{classes.file}: {absent} is missing")
    chosen = places[choose_split(present, split, classes.file)]
    return [path for place in chosen if place for path in _pictures(place, classes)]


def _places(classes: Classes, written: str | list[str]) -> list[Path | None]:
    """Find a split's folders. Exports point one folder too high, or to their author's machine."""
    home = classes.file.parent
    roots = [home, home / classes.settings.get("path", "").replace("\\", "/")]
    places = []
    for entry in [written] if isinstance(written, str) else written:
        parts = PurePosixPath(entry.replace("\\", "/")).parts or (".",)
        inside = [part for part in parts if part not in ("..", "/")]
        # What lies beside the file comes first: `../train` may be another data set's.
        tries = [root.joinpath(*path) for path in (inside, parts) for root in roots]
        tries += [home.joinpath(*inside[start:]) for start in range(1, len(inside))]
        places.append(next(filter(os.path.exists, tries), None))
    return places


def _pictures(place: Path, classes: Classes) -> list[Path]:
    if place.is_dir():
        return [path for path in descendants(place) if is_image(path)]
    locator, folders = PictureLocator(), [place.parent, classes.file.parent]
    lines = read_text(place).splitlines()
    return [locator.find(line, place, folders) for line in lines if line.strip()]


def _shapes(file: Path, size: tuple[int, int], classes: Classes) -> list[LabelledShape]:
    shapes = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with reading(f"{file}, line {number},", "a YOLO label"):
                shapes.append(_shape(numbers(line.split()), size, classes))
    return shapes


def _shape(row: list[float], size: tuple[int, int], classes: Classes) -> LabelledShape:
    index, *values = row
    if index not in classes.names:
        raise ValueError(f"{classes.file.name} has no class {index:g}")
    label, anchor = classes.names[int(index)], None
    if keypoints := classes.settings.get("kpt_shape"):
        count, width = map(int, keypoints)
        values, marks = values[:4], numbers(values[4:], count * width)
        if count == 1 and (marks[2] if width == 3 else any(marks)):
            anchor = marks[0] * size[0], marks[1] * size[1]
    if len(values) < 4:
        raise ValueError(f"it has {len(row)} numbers, and a box needs 5")
    if max(map(abs, values)) > _LARGEST_SHARE:
        raise ValueError("its coordinates must be shares of the picture's size, from 0 to 1")
    if len(values) > 5:
        outline = polygon(values) * size
        return LabelledShape(label, box_round([outline]), (outline,), loose=_is_rectangle(outline))
    # A fifth value is the score of a predicted box.
    x, y, across, down = np.multiply(values[:4], size * 2).tolist()
    return LabelledShape(
        label, (x - across / 2, y - down / 2, x + across / 2, y + down / 2), anchor=anchor
    )


def _is_rectangle(outline: Array) -> bool:
    """Tell an oriented box from an outline, (points, 2), which YOLO writes alike."""
    if len(outline) != 4:
        return False
    a, b, c, d = outline
    unequal = np.linalg.norm(a - c) - np.linalg.norm(b - d)
    return bool(max(abs(unequal), *abs(a + c - b - d)) < _SQUARENESS)
