"""Masks from polygons and from COCO's run lengths."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.formats.annotations.records import LabelledShape
from gabor_ica_detector.model.types import Array, Box


def draw_mask(shape: LabelledShape, height: int, width: int) -> Array | None:
    """Return a uint8 (height, width) mask, 255 on the object; None for a box or no pixels."""
    if shape.runs is not None:
        values = (np.arange(len(shape.runs)) % 2 * 255).astype(np.uint8)
        mask = np.ascontiguousarray(np.repeat(values, shape.runs).reshape(width, height).T)
        return mask if mask.any() else None
    if not shape.polygons:
        return None
    mask = np.zeros((height, width), np.uint8)
    return mask if sum(_fill(mask, polygon) for polygon in shape.polygons) else None


def decode_runs(counts: str | list[int]) -> Array:
    """Read COCO's run-length encoding (RLE), as a list or as compressed text.

    A character holds five bits of a number, lowest first, and a sixth that says that more follow.
    From the fourth on, a number is the difference from the run two before.
    """
    if not isinstance(counts, str):
        return np.array(counts, np.int64).reshape(-1)
    runs: list[int] = []
    value = bits = 0
    for character in counts:
        code = ord(character) - ord("0")
        if not 0 <= code < 64 or bits > 35:
            raise ValueError("a mask's run lengths cannot be decoded")
        value, bits = value + ((code % 32) << bits), bits + 5
        if code < 32:  # the last of a number, which holds its sign
            value -= (1 << bits) if code >= 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return np.array(runs, np.int64)


def encode_runs(mask: Array) -> Array:
    """Return the run lengths of a (height, width) mask: down its columns, background first."""
    values = np.concatenate([[False], mask.T.ravel() > 0])
    return np.diff(np.flatnonzero(values[1:] != values[:-1]), prepend=0, append=mask.size)


def runs_bounds(runs: Array, height: int) -> Box:
    """Return the box round a mask that is given as run lengths."""
    ends = np.cumsum(runs)[1::2][runs[1::2] > 0]
    if not len(ends):
        raise ValueError("a mask is empty")
    left, top = np.divmod(ends - runs[1::2][runs[1::2] > 0], height)
    right, bottom = np.divmod(ends - 1, height)
    y0, y1 = (0, height) if (left < right).any() else (top.min(), bottom.max() + 1)
    return float(left[0]), float(y0), float(right[-1] + 1), float(y1)


def _fill(mask: Array, polygon: Array) -> bool:
    """Set the pixels whose centres are inside, and tell whether there were any.

    This is an even-odd scanline fill of a polygon, (points, 2), in pixels.
    `cv2.fillPoly` also sets those that the edge touches, which grows and shifts an outline.
    """
    height, width = mask.shape
    (x0, y0), (x1, y1) = polygon.T, np.roll(polygon, -1, axis=0).T
    first = np.ceil(np.minimum(y0, y1) - 0.5).clip(0, height).astype(int)
    counts = np.ceil(np.maximum(y0, y1) - 0.5).clip(0, height).astype(int) - first
    edge = np.repeat(np.arange(len(polygon)), counts)
    if not len(edge):
        return False
    rows = np.arange(len(edge)) + (first - np.cumsum(counts) + counts)[edge]
    crossings = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.ceil(crossings - 0.5).clip(0, width).astype(int)
    top, left = rows.min(), columns.min()
    window = mask[top : rows.max() + 1, left : columns.max()]
    flips = np.zeros((window.shape[0], window.shape[1] + 1), np.uint8)
    np.bitwise_xor.at(flips, (rows - top, columns - left), 255)
    window |= np.bitwise_xor.accumulate(flips, axis=1)[:, :-1]
    return bool(window.any())
