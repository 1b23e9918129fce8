"""Turn labelled pictures into the views and backdrops that a library keeps."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.model.view import Backdrop, View
from gabor_ica_detector.teaching.cutout import cut_from_boxes
from gabor_ica_detector.teaching.plain_backdrop import cut_from_plain_backdrop

VIEW_SIZE = 256  # larger objects are stored at this size
BACKDROP_SIZE = 800
MARGIN = 0.25  # kept round an object in a frame, as a share of its size
BARE_MARGIN = 4  # pixels
MOST_LABELS = 250
MOST_BACKDROPS = 200  # from one source
TINY = 4  # pixels: no smaller box can be taught


def collect_views(
    pictures: Iterable[Picture], taken: set[str], workers: Workers
) -> tuple[list[View], list[Backdrop]]:
    """Cut out every object, giving names that are not in `taken`."""
    views: list[View] = []
    backdrops, unmasked, labels = Backdrops(), [], set()
    for picture in pictures:
        _check(picture)
        name = unique_name(picture.name or "picture", taken)
        backdrop = name if picture.in_scene else None
        if backdrop:
            backdrops.offer(picture, name)
        for number, note in enumerate((note for note in picture.annotations if not note.crowd), 1):
            if (note.mask is None or not note.traced) and backdrop:
                unmasked.append(len(views))
            elif note.mask is None:
                note = _on_plain_backdrop(picture, note)
            title = unique_name(f"{name}#{number}", taken) if backdrop or number > 1 else name
            views.append(_view(picture, note, title, backdrop))
            labels.add(note.label)
        if len(labels) > MOST_LABELS:
            raise InputError(f"{picture.name}: a library holds at most {MOST_LABELS} labels")
    masks = cut_from_boxes([views[index] for index in unmasked], workers)
    for index, mask in zip(unmasked, masks, strict=True):
        views[index] = replace(views[index], mask=mask)
    return views, [replace(frame, labels=tuple(sorted(labels))) for frame in backdrops.kept]


def without_repeats(
    views: list[View], frames: list[Backdrop], old_views: list[View], old_frames: list[Backdrop]
) -> tuple[list[View], list[Backdrop]]:
    """Drop the pictures that a library already has, as when a folder is added again.

    A frame with anything new is kept whole, since its unmarked objects would be background.
    """
    known = set(map(_content, old_views))
    new = [_content(view) not in known for view in views] if known else [True] * len(views)
    changed = {view.backdrop for view in compress(views, new) if view.backdrop}
    seen = {_digest(frame.image) for frame in old_frames}
    repeated = {view.backdrop for view in views} - changed
    return (
        [view for view, own in zip(views, new, strict=True) if own or view.backdrop in changed],
        [
            frame
            for frame in frames
            if frame.name in changed or not (frame.name in repeated or _digest(frame.image) in seen)
        ],
    )


def _content(view: View) -> tuple[object, ...]:
    return (
        view.label,
        view.box,
        view.anchor,
        _digest(view.image),
        view.traced and _digest(view.mask),
    )


def _digest(image: Array) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


class Backdrops:
    """Keeps frames as background: all of them, or an even choice if there are very many."""

    def __init__(self) -> None:
        self.kept: list[Backdrop] = []
        self._offered, self._stride = 0, 1

    def offer(self, picture: Picture, name: str) -> None:
        """Consider the next frame."""
        if self._offered % self._stride == 0:
            self.kept.append(_backdrop(picture, name))
        if len(self.kept) > MOST_BACKDROPS:
            self.kept, self._stride = self.kept[::2], 2 * self._stride
        self._offered += 1


def _backdrop(picture: Picture, name: str) -> Backdrop:
    scale = min(1.0, BACKDROP_SIZE / max(picture.pixels.shape[:2]))
    crowds = [_moved(note.box, 0, 0, scale) for note in picture.annotations if note.crowd]
    return Backdrop(name, shrink(picture.pixels, scale), scale, tuple(crowds))


def unique_name(name: str, taken: set[str]) -> str:
    """Take `name`, numbered if it is in use."""
    result, copy = name, 1
    while result in taken:
        copy += 1
        result = f"{name} ({copy})"
    taken.add(result)
    return result


def shrink(image: Array, scale: float) -> Array:
    """Return a copy scaled by exactly `scale`, at most 1, without aliasing."""
    if scale == 1:
        return image.copy()
    least = math.ceil(1 / scale)
    short = [max(0, least - side) for side in image.shape[:2]]
    image = cv2.copyMakeBorder(image, 0, short[0], 0, short[1], cv2.BORDER_REPLICATE)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _check(picture: Picture) -> None:
    pixels = picture.pixels
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise InputError(
            f"{picture.name}: pixels must be BGR uint8, not {pixels.dtype} {pixels.shape}"
        )
    for note in picture.annotations:
        if note.mask is not None and note.mask.shape != pixels.shape[:2]:
            raise InputError(
                f"{picture.name}: the mask of {note.label!r} is not the picture's size"
            )


def _on_plain_backdrop(picture: Picture, note: Annotation) -> Annotation:
    mask = cut_from_plain_backdrop(picture.pixels)
    if mask is None:
        return note
    x, y, width, height = cv2.boundingRect(mask)
    return replace(note, mask=mask, box=(x, y, x + width, y + height))


def _view(picture: Picture, note: Annotation, name: str, backdrop: str | None) -> View:
    height, width = picture.pixels.shape[:2]
    x0, y0, x1, y1 = box = tuple(np.clip(note.box, 0, (width, height) * 2).tolist())
    if not (x1 - x0 >= 1 and y1 - y0 >= 1 and max(x1 - x0, y1 - y0) >= TINY):
        raise InputError(f"{picture.name}: the box of {note.label!r} is empty or off the picture")
    size = max(x1 - x0, y1 - y0)
    margin = MARGIN * size if picture.in_scene else BARE_MARGIN
    left, top = max(0, int(x0 - margin)), max(0, int(y0 - margin))
    region = np.s_[top : math.ceil(y1 + margin), left : math.ceil(x1 + margin)]
    scale = min(1.0, VIEW_SIZE / size)
    image, box = shrink(picture.pixels[region], scale), _moved(box, left, top, scale)
    mask = np.zeros(image.shape[:2], np.uint8)
    if note.mask is not None:
        mask[shrink((note.mask[region] > 0) * np.uint8(255), scale) > 127] = 255
    traced = note.traced and bool(mask.any())
    if not mask.any():
        mask[int(box[1]) : math.ceil(box[3]), int(box[0]) : math.ceil(box[2])] = 255
    anchor = note.anchor and _moved(note.anchor * 2, left, top, scale)[:2]
    place = backdrop, (left, top), scale, max(height, width)
    return View(note.label, name, image, mask, box, anchor, traced, *place)


def _moved(box: tuple[float, ...], left: float, top: float, scale: float) -> Box:
    x0, y0, x1, y1 = box
    return (x0 - left) * scale, (y0 - top) * scale, (x1 - left) * scale, (y1 - top) * scale
