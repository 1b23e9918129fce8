"""`<label>/<pictures>` folders, where each picture shows one object and little else."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from gabor_ica_detector.formats.annotations.kinds import KINDS
from gabor_ica_detector.formats.annotations.locating import fold
from gabor_ica_detector.formats.annotations.records import check_count
from gabor_ica_detector.formats.annotations.splits import are_parts, choose_split
from gabor_ica_detector.formats.images import image_size, is_image, read_layers
from gabor_ica_detector.formats.reading import children, read_text, reading
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.types import Array, Point

_MASK, _ANCHOR = "_mask", "_anchor"
_NO_LABELS = ("images", "jpegimages")
"""Where data sets keep their camera frames."""


@dataclass(frozen=True)
class BarePicture:
    """A picture of one object, not yet decoded."""

    name: str
    path: Path
    label: str
    mask_path: Path | None
    anchor: Point | None

    def load(self, bit_depth: int = 0) -> Picture:
        """Decode the picture. Its mask is the file beside it, or else its transparency."""
        pixels, alpha = read_layers(self.path, bit_depth=bit_depth)
        mask = _read_mask(self.mask_path) if self.mask_path else _opaque(alpha)
        x, y, width, height = 0, 0, pixels.shape[1], pixels.shape[0]
        if mask is not None:
            x, y, width, height = cv2.boundingRect(mask)
            if not width:
                raise InputError(f"{self.mask_path or self.path} shows nothing: its mask is empty")
        box = float(x), float(y), float(x + width), float(y + height)
        return Picture(self.name, pixels, (Annotation(self.label, box, mask, self.anchor),), False)


def read_folders(root: Path, files: Sequence[Path], split: str, most: float) -> list[BarePicture]:
    """List the pictures of each label's folder, with those below it. `files` is all in `root`."""
    home = _part(root, files, split)
    folders, loose = _by_folder(home, files)
    if not folders and loose:
        raise InputError(
            f"{home} has pictures but no labels: put each object's pictures in a folder of its "
            f"own, as {home / 'LABEL' / loose[0].name}, or give {KINDS} annotations"
        )
    if not folders:
        raise InputError(f"{home} has no pictures")
    for name in folders:
        if name.lower() in _NO_LABELS:
            raise InputError(f"{home} has a folder {name}, but no {KINDS} annotations for it")
    images = [path for inside in folders.values() for path in inside if is_image(path)]
    check_count(root, sum(not fold(path.stem).endswith(_MASK) for path in images), most)
    warn("pictures outside a label's folder are left out", loose)
    empty = [path for path in children(home) if path.name not in folders and path.is_dir()]
    warn("folders without pictures are left out", empty)
    return [one for name, inside in folders.items() for one in _pictures(root, name, inside)]


def _part(root: Path, files: Sequence[Path], split: str) -> Path:
    """Return the folder that holds the labels: `root`, or one of its `train` and `val`."""
    folders, _ = _by_folder(root, files)
    parts = {name.lower(): root / name for name in folders}
    if not are_parts(parts):
        return root
    part = parts[choose_split(parts, split, root)]
    is_a_label = len(parts) == 1 and not _by_folder(part, files)[0]  # a toy train
    return root if is_a_label else part


def _by_folder(home: Path, files: Sequence[Path]) -> tuple[dict[str, list[Path]], list[Path]]:
    """Return the files of each folder in `home` that has pictures, and the pictures in none."""
    folders: dict[str, list[Path]] = {}
    loose, depth = [], len(home.parts)
    for path in files:
        if path.parts[:depth] != home.parts:
            continue
        if len(path.parts) > depth + 1:
            folders.setdefault(path.parts[depth], []).append(path)
        elif is_image(path):
            loose.append(path)
    return {name: inside for name, inside in folders.items() if any(map(is_image, inside))}, loose


def _pictures(root: Path, folder: str, files: Sequence[Path]) -> list[BarePicture]:
    """Pair the pictures of one label with their masks and anchors."""
    images = [path for path in files if is_image(path)]
    masks = _companions(images, _MASK)
    anchors = _companions([path for path in files if path.suffix.lower() == ".txt"], _ANCHOR)
    stems = set(map(_stem, images))
    orphans = [path for stem, path in anchors.items() if stem not in stems]
    orphans += [path for stem, path in masks.items() if stem not in stems and _is_two_tone(path)]
    if orphans:
        raise InputError(f"{orphans[0]} belongs to a picture that is missing")

    label, pictures = label_text(folder), []
    for path in images:
        stem = _stem(path)
        if stem.endswith(_MASK) and stem.removesuffix(_MASK) in stems:
            continue
        size, mask, anchor = image_size(path), masks.get(stem), anchors.get(stem)
        if mask and (mask_size := image_size(mask)) != size:
            raise InputError(
                f"{mask} is {mask_size[0]}x{mask_size[1]}, but its picture {path.name} is "
                f"{size[0]}x{size[1]}"
            )
        point = _read_anchor(anchor, size) if anchor else None
        pictures.append(BarePicture(path.relative_to(root).as_posix(), path, label, mask, point))
    return pictures


def _companions(files: Sequence[Path], ending: str) -> dict[str, Path]:
    """Return the files with an ending such as `_mask`, by the stem of the picture they go with."""
    return {
        _stem(path).removesuffix(ending): path for path in files if _stem(path).endswith(ending)
    }


def _stem(path: Path) -> str:
    return os.path.join(path.parent, fold(path.stem))


def _is_two_tone(path: Path) -> bool:
    """Tell a stray mask from a photograph such as `dust_mask.png`."""
    return len(np.unique(read_layers(path)[0].max(axis=2))) <= 2


def _opaque(alpha: Array | None) -> Array | None:
    if alpha is None:
        return None
    opaque = alpha > alpha.max() // 2
    return None if opaque.all() else opaque.astype(np.uint8) * 255


def _read_mask(path: Path) -> Array:
    """Masks come as 0 and 255, as 0 and 1, in a colour, or as transparency."""
    pixels, alpha = read_layers(path)
    if (opaque := _opaque(alpha)) is not None:
        return opaque
    blue, green, red = cv2.split(pixels)
    level = cv2.max(blue, cv2.max(green, red))
    return cv2.threshold(level, int(level.max()) // 2, 255, cv2.THRESH_BINARY)[1]


def _read_anchor(path: Path, size: tuple[int, int]) -> Point:
    with reading(path, "an anchor, written as `x y`"):
        x, y = numbers(re.split(r"[\s,;]+", read_text(path).strip()), 2)
    if not (0 <= x <= size[0] and 0 <= y <= size[1]):
        raise InputError(f"{path}: the anchor {x:g}, {y:g} is outside its picture")
    return x, y
