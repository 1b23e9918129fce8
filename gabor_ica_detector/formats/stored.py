"""Views and backdrops in a library file. Their pixels are decoded when first asked for."""

from __future__ import annotations

import dataclasses
import math
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.decoding import decode_unchanged
from gabor_ica_detector.formats.images import MAX_PIXELS, encode_image
from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.formats.values import numbers
from gabor_ica_detector.model.errors import LibraryError
from gabor_ica_detector.model.view import Backdrop, View

_PIXELS = ("image", "mask")


class _Stored:
    """Fills in the pixel fields of a frozen dataclass on first use."""

    _archive: zipfile.ZipFile
    _member: str
    _path: Path

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of `image`, without decoding it."""
        height, width = vars(self).get("_shape") or self.image.shape[:2]
        return height, width

    def _png(self) -> bytes:
        with reading(self._path, "the library that was loaded", LibraryError):
            return self._archive.read(self._member)

    def __getattr__(self, name: str) -> Any:
        if name not in _PIXELS or (name == "mask" and not isinstance(self, View)):
            raise AttributeError(name)
        content = self._png()
        with reading(self._path, "a library", LibraryError):
            if struct.unpack(">II", content[16:24])[::-1] != self.shape:
                raise ValueError(f"{self._member} has the wrong size")
            layers = decode_unchanged(content)
            if isinstance(self, View):
                vars(self)["mask"] = layers[..., 3].copy()
            vars(self)["image"] = np.ascontiguousarray(layers[..., :3])
        return vars(self)[name]

    def __reduce__(self) -> tuple[Any, ...]:
        kind = View if isinstance(self, View) else Backdrop
        return kind, tuple(getattr(self, field.name) for field in dataclasses.fields(kind))


class StoredView(_Stored, View):
    """A view of a loaded library."""


class StoredBackdrop(_Stored, Backdrop):
    """A backdrop of a loaded library."""


def png(picture: View | Backdrop) -> bytes:
    """Encode the pixels, unless a file has them already. A view's mask is the alpha channel."""
    # A copy that `dataclasses.replace` made has pixels of its own, and no member.
    if isinstance(picture, _Stored) and "_member" in vars(picture):
        return picture._png()
    if isinstance(picture, View):
        return encode_image(np.dstack([picture.image, picture.mask]), ".png")
    return encode_image(picture.image, ".png")


def entry(picture: View | Backdrop) -> dict[str, Any]:
    """Describe all but the pixels, for the manifest."""
    names = [field.name for field in dataclasses.fields(picture) if field.name not in _PIXELS]
    return {"shape": picture.shape} | {
        name: _CHECKS[name](getattr(picture, name)) for name in names
    }


def view(entry: dict[str, Any], archive: zipfile.ZipFile, path: Path) -> View:
    """Make the view that a manifest entry describes."""
    return _restore(StoredView, entry, archive, path)


def backdrop(entry: dict[str, Any], archive: zipfile.ZipFile, path: Path) -> Backdrop:
    """Make the backdrop that a manifest entry describes."""
    return _restore(StoredBackdrop, entry, archive, path)


def text(value: Any) -> str:
    """Return a value of the manifest that has to be text."""
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not text")
    return value


def _restore(kind: Any, entry: dict[str, Any], archive: zipfile.ZipFile, path: Path) -> Any:
    height, width = map(int, entry["shape"])
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise ValueError(f"{entry['file']} has an impossible size")
    member = archive.getinfo(entry["file"]).filename
    picture = object.__new__(kind)
    vars(picture).update(_archive=archive, _member=member, _path=path, _shape=(height, width))
    for field in dataclasses.fields(kind):
        # A field that was added after the file was written keeps its default.
        needed = field.name in entry or field.default is dataclasses.MISSING
        if needed and field.name not in _PIXELS:
            vars(picture)[field.name] = _CHECKS[field.name](entry[field.name])
    return picture


def _scale(value: Any) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{value!r} is not a scale")
    return float(value)


def _side(value: Any) -> int:
    if not 0 <= value <= MAX_PIXELS:
        raise ValueError(f"{value!r} is not the side of a picture")
    return int(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "label": text,
    "name": text,
    "box": lambda box: tuple(numbers(box, 4)),
    "anchor": lambda point: None if point is None else tuple(numbers(point, 2)),
    "traced": bool,
    "backdrop": lambda name: None if name is None else text(name),
    "origin": lambda point: tuple(numbers(point, 2)),
    "scale": _scale,
    "picture_side": _side,
    "ignored": lambda boxes: tuple(tuple(numbers(box, 4)) for box in boxes),
    "labels": lambda labels: None if labels is None else tuple(map(text, labels)),
}
"""For each field of a view or a backdrop, what gives its value a plain type, or refuses it."""
