"""Telling which of the pictures that a library is measured on were also taught to it."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable

import cv2

from gabor_ica_detector.model.picture import Picture
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.views import shrink

_ROUNDING = 1  # grey levels by which two resizings of the same pixels may differ


class TaughtPictures:
    """Recognises a picture by holding a view's very pixels where that view was cut out.

    Only views of the same file name or the same box are compared, so few are ever decoded.
    """

    def __init__(self, views: Iterable[View]) -> None:
        self._views: dict[object, list[View]] = defaultdict(list)
        for view in views:
            box = [
                edge / view.scale + at for edge, at in zip(view.box, view.origin * 2, strict=True)
            ]
            for key in (_file_name(view.backdrop or view.name), _whole(box)):
                self._views[key].append(view)

    def __contains__(self, picture: Picture) -> bool:
        keys = [_file_name(picture.name), *(_whole(note.box) for note in picture.annotations)]
        return any(_shows(picture, view) for key in keys for view in self._views.get(key, ()))


def _file_name(name: str) -> str:
    """Leave out the folders, and the number that teaching adds to a name that is taken."""
    return re.sub(r".*/| \(\d+\)$", "", name)


def _whole(box: Iterable[float]) -> tuple[int, ...]:
    return tuple(round(round(edge, 3)) for edge in box)  # Twice, so that 0.5 always goes one way.


def _shows(picture: Picture, view: View) -> bool:
    if max(picture.pixels.shape[:2]) != view.picture_side:
        return False
    left, top = map(int, view.origin)
    # The last row and column of a shrunk view depend on where its crop ended.
    height, width = (max(side - 1, 1) for side in view.shape)
    rows, columns = (math.ceil(side / view.scale) for side in view.shape)
    crop = picture.pixels[top : top + rows, left : left + columns]
    if not crop.size:
        return False
    ours, theirs = shrink(crop, view.scale)[:height, :width], view.image[:height, :width]
    return ours.shape == theirs.shape and cv2.norm(ours, theirs, cv2.NORM_INF) <= _ROUNDING
