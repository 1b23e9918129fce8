"""How far away a detected object is, by a depth image that is aligned with its frame."""

from __future__ import annotations

import itertools
import math

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.stream.placing import anchor_of, box_of

_GRID = 40
"""Depth is read at this many points a side, over the box and its surroundings."""
_MARGIN = 0.2
"""The width of those surroundings, in box sides."""
_GAP = 0.015
"""A jump in depth of this share of the range parts two surfaces."""
_LEAST_SHARE = 0.1
"""Of the outline, that a surface must cover to be taken for the object."""
_LEAST_LEAD = -0.5
"""A surface that fills the surroundings but little of the outline is the background, seen past an
object that the sensor cannot read."""
_NEIGHBOURS = 13
"""Readings round the anchor, whose median is the range."""

_STEPS = np.indices((2 * _GRID - 1,) * 2).reshape(2, -1).T - (_GRID - 1)
_OUTWARDS = _STEPS[np.argsort((_STEPS**2).sum(axis=1), kind="stable")]
"""Every step in rows and columns from one point of the grid to another, the shortest first."""


def anchor_range(found: Detection, depth: Array, size: tuple[int, int]) -> float | None:
    """Return the object's depth at its anchor, in the units of `depth`, or None if unread.

    `depth` covers a frame of `size` (width, height), at any resolution.
    """
    columns, left, across = _span(found.box[0], found.box[2], size[0], depth.shape[1])
    rows, top, down = _span(found.box[1], found.box[3], size[1], depth.shape[0])
    region = depth[rows, columns]
    if not region.size:
        return None
    samples = cv2.resize(region, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    inside = np.zeros((_GRID, _GRID), np.uint8)
    cv2.fillPoly(inside, [_on_grid(_outline(found), left, top, across, down)], 1)
    x, y = anchor_of(found)
    row, column = int((y - top) / down), int((x - left) / across)
    return _range(samples.astype(np.float32), inside, row, column, _OUTWARDS) or None


def compile_ranging() -> None:
    """Compile or load the kernels now, so that the first frame need not wait for them."""
    anchor_range(Detection("", 1, (0, 0, 1, 1)), np.ones((1, 1), np.float32), (1, 1))


def _span(start: float, end: float, frame_side: int, depth_side: int) -> tuple[slice, float, float]:
    """Along one axis: the depth pixels to read, and the grid's start and pitch in the frame."""
    margin, scale = _MARGIN * (end - start), depth_side / frame_side
    first = max(math.floor((start - margin) * scale), 0)
    last = max(min(math.ceil((end + margin) * scale), depth_side), first)
    return slice(first, last), first / scale, (last - first) / scale / _GRID


def _outline(found: Detection) -> Array:
    if found.outline:
        # This is quicker than `np.array`.
        return np.fromiter(itertools.chain(*found.outline), float).reshape(-1, 2)
    x, y, width, height, angle = box_of(found, True)
    return cv2.boxPoints(((x, y), (width, height), -math.degrees(angle))).astype(float)


@kernel
def _on_grid(points: Array, left: float, top: float, across: float, down: float) -> Array:
    """The column and row of the grid in which each point of the frame lies."""
    cells = np.empty((len(points), 2), np.int32)
    for index, (x, y) in enumerate(points):
        cells[index, 0], cells[index, 1] = (x - left) // across, (y - top) // down
    return cells


@kernel
def _range(samples: Array, inside: Array, row: int, column: int, outwards: Array) -> float:
    """The median of the object's own readings that are nearest to a point, or 0 if it has none."""
    low, high = _own_surface(samples.ravel(), inside.ravel())
    row, column = min(max(row, 0), _GRID - 1), min(max(column, 0), _GRID - 1)
    nearest, count = np.empty(_NEIGHBOURS, np.float32), 0
    for down, across in outwards:
        y, x = row + down, column + across
        if 0 <= y < _GRID and 0 <= x < _GRID and inside[y, x] and low <= samples[y, x] <= high:
            nearest[count] = samples[y, x]
            count += 1
            if count == _NEIGHBOURS:
                break
    nearest[:count].sort()
    return nearest[count // 2] if count else 0.0


@inner
def _own_surface(samples: Array, inside: Array) -> tuple[float, float]:
    """The least and greatest depth of the surface that is most inside and least around an outline.

    That sets the object apart from the background, and from anything in front of it.
    """
    readings, count = np.empty(len(samples), np.float32), 0
    for index, sample in enumerate(samples):
        if inside[index] and 0 < sample < math.inf:
            readings[count] = sample
            count += 1
    readings[:count].sort()
    # Taking one reading in several keeps stray pixels on an edge from joining two surfaces.
    coarse = readings[: count : max(count // 50, 1)]
    best, best_lead, first = (math.nan, math.nan), _LEAST_LEAD, 0
    for last in range(len(coarse)):
        if last + 1 == len(coarse) or coarse[last + 1] > coarse[last] * (1 + _GAP):
            low, high = coarse[first] * (1 - _GAP / 2), coarse[last] * (1 + _GAP / 2)
            within, around = _shares(samples, inside, low, high)
            if within >= _LEAST_SHARE and within - around > best_lead:
                best, best_lead = (low, high), within - around
            first = last + 1
    return best


@inner
def _shares(samples: Array, inside: Array, low: float, high: float) -> tuple[float, float]:
    """The shares of the outline, and of its surroundings, whose depth is from `low` to `high`."""
    area = within = everywhere = 0
    for index in range(len(samples)):
        hit = (low <= samples[index]) & (samples[index] <= high)
        area += inside[index]
        within += hit * inside[index]
        everywhere += hit
    return within / area, (everywhere - within) / max(len(samples) - area, 1)
