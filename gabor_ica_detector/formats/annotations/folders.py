"""`<label>/<pictures>` folders, where each picture shows one object and little else."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from gabor_ica_detector.formats.annotations.locating import fold
from gabor_ica_detector.formats.annotations.records import check_count, label_text, numbers, warn
from gabor_ica_detector.formats.images import image_size, is_image, read_layers
from gabor_ica_detector.formats.reading import children, descendants, read_text, reading
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.types import Array, Point

MASK_ENDING = "_mask.png"
ANCHOR_ENDING = "_anchor.txt"


@dataclass(frozen=True)
class BarePicture:
    """A picture of one object, not yet decoded."""

    name: str
    path: Path
    label: str
    mask_path: Path | None
    anchor: Point | None

    def load(self) -> Picture:
        """Decode the picture. Its mask is the file beside it, or else its transparency."""
        pixels, alpha = read_layers(self.path)
        mask = _read_mask(self.mask_path) if self.mask_path else _opaque(alpha)
        x, y, width, height = 0, 0, pixels.shape[1], pixels.shape[0]
        if mask is not None:
            x, y, width, height = cv2.boundingRect(mask)
            if not width:
                raise InputError(f"{self.mask_path or self.path} shows nothing: its mask is empty")
        box = float(x), float(y), float(x + width), float(y + height)
        return Picture(self.name, pixels, (Annotation(self.label, box, mask, self.anchor),), False)


def read_folders(root: Path, files: Sequence[Path], most: float) -> list[BarePicture]:
    """List the pictures of each label's folder, with those below it. `files` is all in `root`."""
    views = [path for path in files if is_image(path) and not fold(path.name).endswith(MASK_ENDING)]
    check_count(root, len(views), most)
    pictures: list[BarePicture] = []
    loose, empty = [], []
    for path in children(root):
        if path.is_dir():
            found = _label_pictures(root, path)
            pictures += found
            empty += [] if found else [path]
        elif is_image(path):
            loose.append(path)
    if not pictures and loose:
        raise InputError(
            f"{root} has pictures but no labels: put each object's pictures in a folder of its "
            f"own, as {root / 'LABEL' / loose[0].name}, or give an annotation file"
        )
    if not pictures:
        raise InputError(f"{root} has no pictures")
    warn("pictures outside a label's folder are left out", loose)
    warn("folders without pictures are left out", empty)
    return pictures


def _label_pictures(root: Path, folder: Path) -> list[BarePicture]:
    files = descendants(folder)
    by_name = {(path.parent, fold(path.name)): path for path in files}

    def beside(path: Path, ending: str) -> Path | None:
        return by_name.get((path.parent, fold(path.stem) + ending))

    images = [path for path in files if is_image(path)]
    masks = {beside(path, MASK_ENDING) for path in images}
    anchors = {beside(path, ANCHOR_ENDING) for path in images}
    for path in files:
        name = fold(path.name)
        if (name.endswith(ANCHOR_ENDING) and path not in anchors) or (
            name.endswith(MASK_ENDING) and path not in masks and _is_two_tone(path)
        ):
            raise InputError(f"{path} belongs to a picture that is missing")

    pictures = []
    for path in images:
        if path in masks:
            continue
        size, mask, anchor = (
            image_size(path),
            beside(path, MASK_ENDING),
            beside(path, ANCHOR_ENDING),
        )
        if mask and (mask_size := image_size(mask)) != size:
            raise InputError(
                f"{mask} is {mask_size[0]}x{mask_size[1]}, but its picture {path.name} is "
                f"{size[0]}x{size[1]}"
            )
        with reading(folder, "a label's folder"):
            label = label_text(folder.name)
        name = path.relative_to(root).as_posix()
        point = _read_anchor(anchor, size) if anchor else None
        pictures.append(BarePicture(name, path, label, mask, point))
    return pictures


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
