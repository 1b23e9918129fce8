"""Areas of interest: the windows nearest in colour to an object, and their merging."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def smallest(values: Array, count: int) -> Array:
    """Index the `count` smallest values, in the order that they stand in."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.sort(np.argpartition(values, count)[:count])


def select(distances: Array, count: int, minima: bool) -> Array:
    """The column and row of the `count` nearest windows, or nearest 4-connected local minima."""
    if minima:
        lowest = np.flatnonzero(distances == cv2.erode(distances, _CROSS))
        chosen = lowest[smallest(distances.ravel()[lowest], count)]
    else:
        chosen = smallest(distances.ravel(), count)
    return np.stack(np.divmod(chosen, distances.shape[1])[::-1], axis=1)


@kernel
def merge(windows: Array) -> Array:
    """Group adjoining windows, and return each group's box in cells. A window is 2x2 cells.

    OpenCV's connected components take ten times as long over so few windows.
    """
    boxes, count = np.empty((len(windows), 4), np.int64), 0
    free, group = np.ones(len(windows), np.bool_), np.empty(len(windows), np.int64)
    for first in range(len(windows)):
        if not free[first]:
            continue
        free[first], group[0], members, done = False, first, 1, 0
        left = right = windows[first, 0]
        top = bottom = windows[first, 1]
        while done < members:
            x, y = windows[group[done], 0], windows[group[done], 1]
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            for other in range(first + 1, len(windows)):
                if free[other] and max(abs(windows[other, 0] - x), abs(windows[other, 1] - y)) <= 1:
                    free[other], group[members] = False, other
                    members += 1
            done += 1
        boxes[count, 0], boxes[count, 1] = left, top
        boxes[count, 2], boxes[count, 3] = right + 2, bottom + 2
        count += 1
    return boxes[:count]


@kernel
def windows_within(areas: Array, sizes: Array, stride: float) -> Array:
    """The x, y and size of windows whose centres lie in some boxes, `stride` x size apart."""
    numbers = []
    for size in sizes:
        step = stride * size
        for area in range(len(areas)):
            x0, y0, x1, y1 = areas[area]
            for row in range(math.ceil(y0 / step), math.ceil(y1 / step)):
                for column in range(math.ceil(x0 / step), math.ceil(x1 / step)):
                    numbers.extend([column * step, row * step, size])
    return np.array(numbers, np.float64).reshape(-1, 3)
