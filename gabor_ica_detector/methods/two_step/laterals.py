"""Lateral histograms: the row sums and the column sums of square windows.

A window is a row of x, y and size in frame pixels: its centre, and the longer side of the box of
an object that it would hold.
"""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.simd import peek
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.model.types import Array

SHORTEST = 24  # pixels of its level that the smallest object of an octave spans
CONTEXT = 1.4  # side of a window over its object's, where the backdrop is subtracted
RIM = 16  # pixels round a level in which its edge repeats, lest the edge pass for an outline


class Laterals:
    """Reads windows from the integral images of a frame's levels, one for each octave of sizes.

    `weights`, of the levels' rows and columns, subtracts the backdrop. None keeps it.
    """

    def __init__(self, levels: Levels, weights: Array | None, side: int) -> None:
        self._side, self._context = side, 1.0 if weights is None else CONTEXT
        weights = np.zeros((0, 0), np.float32) if weights is None else weights
        integrals = _integrate(levels.responses, levels.tops, levels.shapes, weights)
        self._where = integrals, levels.tops, levels.shapes, levels.steps, levels.rim

    def vectors(self, windows: Array) -> Array:
        """The means of each window's rows, then of its columns: (windows, 2 x side x channels).

        Where the backdrop is subtracted, the responses are weighted, and a last channel is the
        weight itself. Beyond the levels all is zero.
        """
        return np.asarray(_sums(*self._where, _rows(windows), self._side, self._context))

    def grids(self, windows: Array, side: int) -> Array:
        """The mean weight in each cell of a grid over each window: (windows, side x side)."""
        return np.asarray(_grids(*self._where, _rows(windows), side, self._context))


def _rows(windows: Array) -> Array:
    return np.ascontiguousarray(windows.reshape(-1, 3), float)


@kernel
def _integrate(responses: Array, tops: Array, shapes: Array, weights: Array) -> Array:
    """Each level's integral image, with a first row and column of zeros, one below another."""
    channels, weighted = responses.shape[2], len(weights) > 0
    depth = channels + weighted
    out = np.empty((len(responses) + len(shapes), responses.shape[1] + 1, depth))
    for level in range(len(shapes)):
        out[tops[level] + level] = 0
        for row in range(tops[level], tops[level + 1]):
            above, here = out[row + level], out[row + level + 1]
            for channel in range(depth):
                total = here[0, channel] = 0.0
                for column in range(shapes[level, 1]):
                    value = responses[row, column, channel] if channel < channels else 1.0
                    total += value * weights[row, column] if weighted else value
                    here[column + 1, channel] = above[column + 1, channel] + total
    return out


@inner
def _level_of(size: float, steps: Array) -> int:
    level = 0
    while level + 1 < len(steps) and size >= SHORTEST * steps[level + 1]:
        level += 1
    return level


@inner
def _split(position: float, limit: int) -> tuple[int, float]:
    """The pixel that a position lies in, kept within `limit` pixels, and how far into it."""
    position = min(max(position, 0.0), limit)
    whole = min(int(position), limit - 1)
    return whole, position - whole


@kernel
def _sums(
    integrals: Array,
    tops: Array,
    shapes: Array,
    steps: Array,
    rim: int,
    windows: Array,
    side: int,
    context: float,
) -> Array:
    _, width, depth = integrals.shape
    out = np.empty((len(windows), 2, side, depth), np.float32)
    for index in range(len(windows)):
        level = _level_of(windows[index, 2], steps)
        length = context * windows[index, 2] / steps[level]
        origin, share = (tops[level] + level) * width * depth, side / length**2
        for axis in range(2):  # Row sums are strips along x, one below another; columns likewise.
            start = windows[index, 1 - axis] / steps[level] + rim - length / 2
            near = windows[index, axis] / steps[level] + rim - length / 2
            limit, breadth = shapes[level, axis], shapes[level, 1 - axis]
            along, across = (depth, width * depth) if axis else (width * depth, depth)
            first = origin + across * min(max(int(near + 0.5), 0), breadth)
            last = origin + across * min(max(int(near + length + 0.5), 0), breadth)
            for channel in range(depth):
                before = 0.0
                for edge in range(side + 1):
                    whole, part = _split(start + edge * length / side, limit)
                    at = whole * along + channel
                    low = peek(integrals, last + at) - peek(integrals, first + at)
                    high = peek(integrals, last + at + along) - peek(integrals, first + at + along)
                    total = low + (high - low) * part
                    if edge:
                        out[index, axis, edge - 1, channel] = (total - before) * share
                    before = total
    return out.reshape(len(windows), 2 * side * depth)


@kernel
def _grids(
    integrals: Array,
    tops: Array,
    shapes: Array,
    steps: Array,
    rim: int,
    windows: Array,
    side: int,
    context: float,
) -> Array:
    _, width, depth = integrals.shape
    out, corners = np.empty((len(windows), side, side), np.float32), np.empty((side + 1, side + 1))
    columns, parts = np.empty(side + 1, np.int64), np.empty(side + 1)
    for index in range(len(windows)):
        level = _level_of(windows[index, 2], steps)
        cell = context * windows[index, 2] / steps[level] / side
        x, y = windows[index, 0] / steps[level] + rim, windows[index, 1] / steps[level] + rim
        for edge in range(side + 1):
            columns[edge], parts[edge] = _split(x + (edge - side / 2) * cell, shapes[level, 1])
        for line in range(side + 1):
            row, down = _split(y + (line - side / 2) * cell, shapes[level, 0])
            for edge in range(side + 1):
                at = ((tops[level] + level + row) * width + columns[edge]) * depth + depth - 1
                under, right = at + width * depth, parts[edge]
                upper = peek(integrals, at) * (1 - right) + peek(integrals, at + depth) * right
                lower = (
                    peek(integrals, under) * (1 - right) + peek(integrals, under + depth) * right
                )
                corners[line, edge] = upper + (lower - upper) * down
        share = 1 / cell**2
        for line in range(side):
            for edge in range(side):
                total = corners[line + 1, edge + 1] - corners[line + 1, edge]
                out[index, line, edge] = (
                    total - corners[line, edge + 1] + corners[line, edge]
                ) * share
    return out.reshape(len(windows), side * side)
