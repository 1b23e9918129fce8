"""Stage 1: colour and transform responses, pooled in cells of 4x4 pixels.

A cell has eight colour channels, then the transform's channels padded to a multiple of eight.
"""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.matching.affine import BLOCK, UNBOUNDED, affine
from gabor_ica_detector.matching.compiled import kernel
from gabor_ica_detector.matching.filters import pack_filters
from gabor_ica_detector.matching.lanes import WIDTH, load, maximum, peek, splat, sqrt, store, total
from gabor_ica_detector.matching.pyramid import Pyramid, cut
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyTransform

CELL = 4
COLOURS = 8
BAND = 12  # rows of cells that are cut and filtered together, within the cache
CUSTOM_MARGIN = 4
# Where in a cell the filters are read: a turned grid, which meets every row and column once.
TAPS_X, TAPS_Y = (1, 3, 0, 2), (0, 1, 2, 3)
DARK = np.float32(48)  # added to a pixel's sum, so that the noise of shadows has no colour
FLAT = np.float32(0.012)  # the contrast below which responses are no longer amplified


class Cells:
    """Computes cells for one transform."""

    def __init__(self, transform: ReadyTransform) -> None:
        self._transform = transform
        bank, channels = transform.bank, transform.channels
        if bank is None:
            self._margin, self._packed = CUSTOM_MARGIN, np.zeros((0, 0, BLOCK), np.float32)
            self._magnitude, self._least = False, UNBOUNDED
        else:
            self._margin = max(2, bank.filters.shape[1] // 2)  # the colour edges need two pixels
            grow = self._margin - bank.filters.shape[1] // 2
            self._packed = pack_filters(np.pad(bank.filters, ((0, 0), (grow, grow), (grow, grow))))
            self._magnitude = bank.combine == "magnitude"
            self._least = 0.0 if bank.combine == "rectified" else UNBOUNDED
        self._responses = channels
        self.channels = COLOURS + channels
        self.depth = self.channels + -channels % WIDTH

    def __call__(self, pyramid: Pyramid, warps: Array, rows: int, columns: int, rim: int) -> Array:
        """Return the cells of each 2x3 patch-to-frame warp, inside `rim` empty cells.

        The shape is (warps, rows + 2 rim, columns + 2 rim, depth).
        """
        out = np.zeros((len(warps), rows + 2 * rim, columns + 2 * rim, self.depth), np.float32)
        options = self._margin, self._packed, self._magnitude, self._least
        if self._transform.bank is None:
            for warp, cells in zip(warps, out, strict=True):
                self._pool_custom(pyramid, warp, cells[rim : rim + rows, rim : rim + columns])
        _fill(*pyramid, warps, *options, self._responses, rim, out)
        return out

    def _pool_custom(self, pyramid: Pyramid, warp: Array, cells: Array) -> None:
        rows, columns = cells.shape[:2]
        margin = self._margin
        width = CELL * columns + 2 * margin
        patch = np.empty((3, CELL * rows + 2 * margin, width + -width % WIDTH), np.float32)
        cut(*pyramid, warp, -margin, -margin, patch)
        responses = self._transform.apply(patch.mean(axis=0) / 255)
        inside = responses[margin : margin + CELL * rows, margin : margin + CELL * columns]
        pooled = inside.reshape(rows, CELL, columns, CELL, -1).mean(axis=(1, 3))
        cells[..., COLOURS : self.channels] = pooled


@kernel
def _fill(
    pixels: Array,
    octaves: Array,
    warps: Array,
    margin: int,
    packed: Array,
    magnitude: bool,
    least: float,
    channels: int,
    rim: int,
    out: Array,
) -> None:
    rows, columns, depth = out.shape[1] - 2 * rim, out.shape[2] - 2 * rim, out.shape[3]
    width = CELL * columns + 2 * margin
    width += -width % WIDTH
    side, most = 2 * margin + 1, CELL * min(BAND, rows) + 2 * margin
    space = np.empty(3 * most * width, np.float32)
    grey = np.empty(most * width, np.float32)
    offsets = np.empty(side * side, np.int64)
    for tap in range(side * side):
        offsets[tap] = tap // side * width + tap % side
    starts = np.empty(4 * columns, np.int64)
    for tap in range(4 * columns):
        starts[tap] = TAPS_Y[tap % 4] * width + tap // 4 * CELL + TAPS_X[tap % 4]
    responses = np.empty((4 * columns, len(packed) * BLOCK), np.float32)
    quarters = np.empty((3, 2 * BAND + 1, 2 * columns + 1), np.float32)
    energy = np.empty((rows + 2, columns + 2), np.float32)

    for index in range(len(warps)):
        cells = out[index]
        for top in range(0, rows, BAND):
            count = min(BAND, rows - top)
            area = (CELL * count + 2 * margin) * width
            patch = space[: 3 * area].reshape(3, area // width, width)
            cut(pixels, octaves, warps[index], -margin, CELL * top - margin, patch)
            for at in range(0, area, WIDTH):
                three = load(space, at) + load(space, area + at) + load(space, 2 * area + at)
                store(grey, at, three * (1 / 765))
            _colours(patch, margin, count, columns, quarters, cells, rim + top, rim)
            for row in range(count if len(packed) else 0):
                affine(grey[CELL * row * width :], starts, offsets, packed, least, responses)
                first = ((rim + top + row) * cells.shape[1] + rim) * depth + COLOURS
                for column in range(columns):
                    for block in range(len(packed)):
                        pooled = splat(0)
                        for tap in range(4 * column, 4 * column + 4):
                            at = (tap * len(packed) + block) * BLOCK
                            real, imaginary = load(responses, at), load(responses, at + WIDTH)
                            if magnitude:
                                real = sqrt(real * real + imaginary * imaginary)
                            pooled += real
                        store(cells, first + column * depth + block * WIDTH, pooled * 0.25)
        _normalise(cells, rim, channels, energy)


@kernel
def _colours(
    patch: Array,
    margin: int,
    rows: int,
    columns: int,
    quarters: Array,
    cells: Array,
    top: int,
    left: int,
) -> None:
    """Set lightness, four rectified opponent colours and two colour edges, from 2x2 means."""
    half, zero = np.float32(0.5), np.float32(0)
    for row in range(2 * rows + 1):
        y = margin + 2 * row
        blue0, green0, red0 = patch[0, y, margin:], patch[1, y, margin:], patch[2, y, margin:]
        y += 1
        blue1, green1, red1 = patch[0, y, margin:], patch[1, y, margin:], patch[2, y, margin:]
        light, redness, yellowness = quarters[0, row], quarters[1, row], quarters[2, row]
        for x in range(2 * columns + 1):
            blue = blue0[2 * x] + blue0[2 * x + 1] + blue1[2 * x] + blue1[2 * x + 1]
            green = green0[2 * x] + green0[2 * x + 1] + green1[2 * x] + green1[2 * x + 1]
            red = red0[2 * x] + red0[2 * x + 1] + red1[2 * x] + red1[2 * x + 1]
            light[x] = blue + green + red
            a, b = red - green, half * (red + green) - blue
            # Dividing by the colour's own strength too spreads pale colours and packs vivid ones.
            gain = np.float32(2) / (
                np.float32(0.2) * (light[x] + 4 * DARK) + np.sqrt(a * a + b * b)
            )
            redness[x], yellowness[x] = a * gain, b * gain
    for row in range(rows):
        for column in range(columns):
            bright = a = b = across = down = zero
            for y in range(2 * row, 2 * row + 2):
                for x in range(2 * column, 2 * column + 2):
                    at = y * quarters.shape[2] + x
                    plane = quarters.shape[1] * quarters.shape[2]
                    here_a, here_b = peek(quarters, plane + at), peek(quarters, 2 * plane + at)
                    bright, a, b = bright + peek(quarters, at), a + here_a, b + here_b
                    across += abs(peek(quarters, plane + at + 1) - here_a)
                    across += abs(peek(quarters, 2 * plane + at + 1) - here_b)
                    at += quarters.shape[2]
                    down += abs(peek(quarters, plane + at) - here_a)
                    down += abs(peek(quarters, 2 * plane + at) - here_b)
            a, b = a * np.float32(0.25), b * np.float32(0.25)
            i, j = np.uintp(top + row), np.uintp(left + column)
            cells[i, j, 0] = np.sqrt(bright * np.float32(9 / (16 * 765))) - np.float32(2)
            cells[i, j, 1], cells[i, j, 2] = max(a, zero), max(-a, zero)
            cells[i, j, 3], cells[i, j, 4] = max(b, zero), max(-b, zero)
            cells[i, j, 5] = np.float32(2) * across / (across + np.float32(2))
            cells[i, j, 6] = np.float32(2) * down / (down + np.float32(2))


@kernel
def _normalise(cells: Array, rim: int, channels: int, energy: Array) -> None:
    """Divide the responses by the contrast round them, and keep that as the last colour channel."""
    rows, columns, depth = energy.shape[0] - 2, energy.shape[1] - 2, cells.shape[2]
    for row in range(rows):
        for column in range(columns):
            at = ((rim + row) * cells.shape[1] + rim + column) * depth
            strength = splat(0)
            for channel in range(COLOURS, depth, WIDTH):
                value = load(cells, at + channel)
                strength += maximum(value, 0 - value)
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
