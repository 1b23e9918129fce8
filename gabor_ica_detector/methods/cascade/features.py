"""Stage 1: colour and transform responses, pooled in cells of 4x4 pixels.

A cell has eight colour channels, then the transform's channels padded to a multiple of eight.

The kernels work on eight cells at once. So a patch is not cut row by row, but into one plane for
each place in a cell, in which the cells follow each other.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.filters import KernelBank, correlate_cells
from gabor_ica_detector.kernels.pyramid import Pyramid, octave_for, sample, scale_of
from gabor_ica_detector.kernels.simd import WIDTH, load, maximum, peek, splat, sqrt, store, total
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyTransform

CELL = 4
QUANTUM = 1 / 40  # training keeps features as int8, in steps of this
COLOURS = 8
BAND = 16  # rows of cells that are cut and filtered together, within the cache
# Where in a cell the filters are read: a turned grid, which meets every row and column once.
TAPS_X, TAPS_Y = (1, 3, 0, 2), (0, 1, 2, 3)
DARK = 48  # added to a pixel's sum, so that the noise of shadows has no colour
FLAT = np.float32(0.012)  # the contrast below which responses are no longer amplified
NO_FILTERS = KernelBank(np.zeros((0, 1, 1, 2), np.float32), False, 0.0)


class Cells:
    """Computes cells for one transform."""

    def __init__(self, transform: ReadyTransform) -> None:
        self._runner = TransformRunner(transform)
        self.channels = COLOURS + transform.channels
        self.depth = self.channels + -transform.channels % WIDTH

    def __call__(self, pyramid: Pyramid, warps: Array, rows: int, columns: int, rim: int) -> Array:
        """Return the cells of each 2x3 patch-to-frame warp, inside `rim` empty cells.

        The shape is (warps, rows + 2 rim, columns + 2 rim, depth).
        """
        out = np.zeros((len(warps), rows + 2 * rim, columns + 2 * rim, self.depth), np.float32)
        bank = self._runner.bank  # run by `_fill`, while the patch is still in the cache
        if bank is None:
            inside = out[:, rim : rim + rows, rim : rim + columns, COLOURS : self.channels]
            for warp, responses in zip(warps, inside, strict=True):
                responses[:] = self._runner.pooled(pyramid, warp, rows, columns, CELL)
        _fill(*pyramid, warps, *(bank or NO_FILTERS), self._runner.channels, rim, out)
        return out


@kernel
def _fill(
    pixels: Array,
    octaves: Array,
    warps: Array,
    filters: Array,
    magnitude: bool,
    floor: float,
    channels: int,
    rim: int,
    out: Array,
) -> None:
    rows, columns = out.shape[1] - 2 * rim, out.shape[2] - 2 * rim
    side = filters.shape[1]
    extra = max(1, (side + 1) // CELL)  # cells that the margins add up to
    margin, stride = extra * CELL // 2, columns + extra
    plane = (min(BAND, rows) + extra) * stride + 2 * WIDTH
    corners = np.empty((2, plane), np.float32)
    for at in range(plane):
        corners[0, at] = at % stride * CELL - margin + 0.5
        corners[1, at] = at // stride * CELL - margin + 0.5
    windows = np.empty((side * side, len(TAPS_X)), np.int64)
    for entry in range(side * side):
        for tap in range(len(TAPS_X)):
            x = margin + TAPS_X[tap] + entry % side - side // 2
            y = margin + TAPS_Y[tap] + entry // side - side // 2
            windows[entry, tap] = _place(x, y, CELL, stride, plane)
    around = np.empty((3, 3), np.int64)  # a cell's four quarters, and those right of and below them
    for entry in range(9):
        around[entry // 3, entry % 3] = _place(
            extra + entry % 3, extra + entry // 3, 2, stride, plane
        )
    grey, quarters = np.zeros((16, plane), np.float32), np.zeros((3, 4, plane), np.float32)
    eight = np.zeros((COLOURS + len(filters), WIDTH), np.float32)
    energy = np.empty((rows + 2, columns + 2), np.float32)

    for index in range(len(warps)):
        cells = out[index]
        for top in range(0, rows, BAND):
            count, row, column = min(BAND, rows - top), 0, 0
            area = (count + extra) * stride
            _cut(pixels, octaves, warps[index], CELL * top, corners, area, grey, quarters)
            for at in range(0, count * stride - extra, WIDTH):
                _colours(quarters, around, at, eight)
                correlate_cells(grey, windows, at, filters, magnitude, floor, COLOURS, eight)
                for lane in range(WIDTH):
                    if column < columns and row < count:
                        y, x = np.uintp(rim + top + row), np.uintp(rim + column)
                        for channel in range(np.uintp(len(eight))):
                            cells[y, x, channel] = peek(eight, channel * WIDTH + lane)
                    row, column = (row, column + 1) if column + 1 < stride else (row + 1, 0)
        _normalise(cells, rim, channels, energy)


@inner
def _place(x: int, y: int, side: int, stride: int, plane: int) -> int:
    """Where a point lies among the planes of cells that have `side` by `side` points."""
    return (y % side * side + x % side) * plane + y // side * stride + x // side


@kernel
def _cut(
    pixels: Array,
    octaves: Array,
    warp: Array,
    top: int,
    corners: Array,
    area: int,
    grey: Array,
    quarters: Array,
) -> None:
    """Set each pixel's grey, and the lightness, redness and yellowness of each 2x2 of them."""
    octave, plane = octave_for(octaves, scale_of(warp)), grey.shape[1]
    xx, xy, x0 = np.float32(warp[0, 0]), np.float32(warp[0, 1]), np.float32(warp[0, 2])
    yx, yy, y0 = np.float32(warp[1, 0]), np.float32(warp[1, 1]), np.float32(warp[1, 2])
    for at in range(0, area, WIDTH):
        for quarter in range(4):
            blue = green = red = splat(0)
            for pixel in range(4):
                across, down = quarter % 2 * 2 + pixel % 2, quarter // 2 * 2 + pixel // 2
                u, v = load(corners, at) + across, load(corners, plane + at) + (top + down)
                b, g, r = sample(pixels, octave, u * xx + v * xy + x0, u * yx + v * yy + y0)
                store(grey, (down * CELL + across) * plane + at, (b + g + r) * (1 / 765))
                blue, green, red = blue + b, green + g, red + r
            light, a, b = blue + green + red, red - green, (red + green) * 0.5 - blue
            # Dividing by the colour's own strength too spreads pale colours and packs vivid ones.
            gain = 2 / ((light + 4 * DARK) * 0.2 + sqrt(a * a + b * b))
            store(quarters, quarter * plane + at, light)
            store(quarters, (4 + quarter) * plane + at, a * gain)
            store(quarters, (8 + quarter) * plane + at, b * gain)


@inner
def _colours(quarters: Array, around: Array, at: int, out: Array) -> None:
    """Set eight cells' lightness, four rectified opponent colours and two colour edges."""
    size = quarters[0].size
    light = across = down = splat(0)
    for colour in range(1, 3):
        mean, start = splat(0), colour * size + at
        for y in range(2):
            for x in range(2):
                here = load(quarters, start + around[y, x])
                across += _size(load(quarters, start + around[y, x + 1]) - here)
                down += _size(load(quarters, start + around[y + 1, x]) - here)
                mean += here * 0.25
        store(out, (2 * colour - 1) * WIDTH, maximum(mean, 0))
        store(out, 2 * colour * WIDTH, maximum(0 - mean, 0))
    for quarter in range(4):
        light += load(quarters, at + around[quarter // 2, quarter % 2])
    store(out, 0, sqrt(light * (9 / (16 * 765))) - 2)
    store(out, 5 * WIDTH, across * 2 / (across + 2))
    store(out, 6 * WIDTH, down * 2 / (down + 2))


@inner
def _size(value: Any) -> Any:
    return maximum(value, 0 - value)


@kernel
def _normalise(cells: Array, rim: int, channels: int, energy: Array) -> None:
    """Divide the responses by the contrast round them, and keep that as the last colour channel."""
    rows, columns, depth = energy.shape[0] - 2, energy.shape[1] - 2, cells.shape[2]
    for row in range(rows):
        for column in range(columns):
            at = ((rim + row) * cells.shape[1] + rim + column) * depth
            strength = splat(0)
            for channel in range(COLOURS, depth, WIDTH):
                strength += _size(load(cells, at + channel))
            energy[row + 1, column + 1] = total(strength) * np.float32(1 / channels)
        energy[row + 1, 0], energy[row + 1, -1] = energy[row + 1, 1], energy[row + 1, -2]
    for column in range(columns + 2):
        energy[0, column], energy[-1, column] = energy[1, column], energy[-2, column]
    for row in range(rows):
        above, level, below = energy[row], energy[row + 1], energy[row + 2]
        for column in range(columns):
            own = level[column + 1]
            around = above[column + 1] + below[column + 1] + level[column] + level[column + 2]
            y, x = np.uintp(rim + row), np.uintp(rim + column)
            light = (cells[y, x, 0] + np.float32(2.5)) * np.float32(0.4)
            gain = np.float32(1) / (
                np.float32(0.5) * own + np.float32(0.125) * around + FLAT * light
            )
            at = ((rim + row) * cells.shape[1] + rim + column) * depth
            for channel in range(COLOURS, depth, WIDTH):
                store(cells, at + channel, load(cells, at + channel) * gain)
            cells[y, x, COLOURS - 1] = np.float32(2) * own / (own + np.float32(0.04) * light)
