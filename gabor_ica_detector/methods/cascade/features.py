"""Stage 1: colour and transform responses, pooled in cells of 4x4 pixels.

A cell has eight colour channels, then the transform's channels padded to a multiple of eight. Each
is one byte, in steps of QUANTUM, for the integer networks.

The kernels work on eight cells at once. So a patch is not cut row by row, but into one plane for
each place in a cell, in which the cells follow each other.
"""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.byte_simd import MOST_ACTIVATION, new_spots, store_words
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.filters import NO_TAP, TOGETHER, KernelBank, correlate_cells, fold
from gabor_ica_detector.kernels.pyramid import Pyramid, aim, octave_for, read, scale_of
from gabor_ica_detector.kernels.simd import WIDTH, load, maximum, minimum, peek, splat, sqrt, store
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyTransform

CELL = 4
QUANTUM = 1 / 40
COLOURS = 8
BAND = 16  # rows of cells that are cut and filtered together, within the cache
# Where in a cell the filters are read: a turned grid, which meets every row and column once.
TAPS_X, TAPS_Y = (1, 3, 0, 2), (0, 1, 2, 3)
DARK = 48  # added to a pixel's sum, so that the noise of shadows has no colour
FLAT = np.float32(0.012)  # the contrast below which responses are no longer amplified
NO_RESPONSES = np.zeros((0, 0, 0, 0), np.float32)
NO_FILTERS = KernelBank(np.zeros((0, 1, 1, 2), np.float32), False, 0.0)


class Cells:
    """Computes cells for one transform."""

    def __init__(self, transform: ReadyTransform) -> None:
        self._runner = TransformRunner(transform)
        self.channels = COLOURS + transform.channels
        self.depth = self.channels + -transform.channels % WIDTH
        bank = self._runner.bank or NO_FILTERS
        self._signed = bank is NO_FILTERS or not (bank.magnitude or bank.floor >= 0)
        terms, weights = fold(bank)
        self._filters = weights, bank.magnitude, bank.floor
        self._layout = lru_cache(64)(partial(_layout, terms, bank.taps.shape[1]))

    def __call__(self, pyramid: Pyramid, warps: Array, rows: int, columns: int, rim: int) -> Array:
        """Return the cells of each 2x3 patch-to-frame warp, inside `rim` empty cells.

        The result is uint8 (warps, rows + 2 rim, columns + 2 rim, depth).
        """
        out = np.zeros((len(warps), rows + 2 * rim, columns + 2 * rim, self.depth), np.uint8)
        given = NO_RESPONSES  # A filter bank is run by `_fill`, while the patch is in the cache.
        if self._runner.bank is None and len(warps):
            given = np.array(
                [self._runner.pooled(pyramid, warp, rows, columns, CELL) for warp in warps],
                np.float32,
            )
        arguments = given, self._runner.channels, self._signed, rim, out.view(np.uint32)
        _fill(*pyramid, warps, *self._layout(rows, columns), *self._filters, *arguments)
        return out


def _layout(terms: Array, side: int, rows: int, columns: int) -> tuple[int, Array, Array, Array]:
    """Where things lie among the planes of a band, for filters that are `side` pixels wide.

    That is: the cells in a row with its margins; each cell's corner in the patch; the `windows` of
    `correlate_cells`; and a cell's four quarters with those right of and below them.
    """
    extra = max(1, (side + 1) // CELL)  # cells that the margins add up to
    margin, stride = extra * CELL // 2, columns + extra
    plane = (min(BAND, rows) + extra) * stride + 2 * WIDTH

    def place(points: Array, side: int) -> Array:
        """Of (2, ...) rows and columns, in cells that have `side` by `side` points."""
        y, x = points
        return np.asarray((y % side * side + x % side) * plane + y // side * stride + x // side)

    corners = np.array(np.divmod(np.arange(plane), stride)[::-1], np.float32) * CELL - margin + 0.5
    taps = np.array(np.divmod(terms, side))[:, None] - side // 2
    windows = place(margin + taps + np.array([TAPS_Y, TAPS_X])[..., None, None], CELL)
    windows[:, terms == NO_TAP] = CELL * CELL * plane  # a further plane, of zeros
    return stride, corners, windows, place(extra + np.indices((3, 3)), 2)


@kernel
def _fill(
    pixels: Array,
    octaves: Array,
    warps: Array,
    stride: int,
    corners: Array,
    windows: Array,
    around: Array,
    filters: Array,
    magnitude: bool,
    floor: float,
    given: Array,
    channels: int,
    signed: bool,
    rim: int,
    out: Array,
) -> None:
    """`given` holds the responses of a transform that has no `filters`."""
    rows, columns = out.shape[1] - 2 * rim, out.shape[2] - 2 * rim
    extra, plane = stride - columns, corners.shape[1]
    grey = np.zeros((CELL * CELL + 1, plane), np.float32)
    quarters = np.zeros((3 * 4, plane), np.float32)
    planes = np.zeros((4 * out.shape[3] + TOGETHER, rows * stride + 2 * WIDTH), np.float32)
    energy = np.zeros((rows + 2, columns + 2 + WIDTH), np.float32)
    words = np.empty(WIDTH, np.uint32)

    for index in range(len(warps)):
        for top in range(0, rows, BAND):
            count = min(BAND, rows - top)
            area = (count + extra) * stride
            _cut(pixels, octaves, warps[index], CELL * top, corners, area, grey, quarters)
            for at in range(0, count * stride - extra, WIDTH):
                to = top * stride + at
                _colours(quarters, around, at, planes, to)
                to += COLOURS * planes.shape[1]
                correlate_cells(grey, windows, at, filters, magnitude, floor, planes, to)
        for row in range(given.shape[1]):
            for column in range(columns):
                for channel in range(channels):
                    response = given[index, row, column, channel]
                    planes[COLOURS + channel, row * stride + column] = response
        _measure_contrast(planes, stride, channels, energy)
        _normalise(planes, stride, channels, signed, energy, words, rim, out[index])


@leaf
def _place(x: int, y: int, side: int, stride: int, plane: int) -> int:
    """Where a point lies among the planes of cells that have `side` by `side` points."""
    return (y % side * side + x % side) * plane + y // side * stride + x // side


@leaf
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
    spots = new_spots()
    for at in range(0, area, WIDTH):
        u, v = load(corners, at), load(corners, plane + at) + top
        x, y = u * xx + v * xy + x0, u * yx + v * yy + y0
        for place in range(CELL * CELL):
            right, below = np.float32(place % CELL), np.float32(place // CELL)
            aim(spots, place, octave, x + (right * xx + below * xy), y + (right * yx + below * yy))
        for quarter in range(4):
            blue = green = red = splat(0)
            for pixel in range(4):
                place = (quarter // 2 * 2 + pixel // 2) * CELL + quarter % 2 * 2 + pixel % 2
                b, g, r = read(pixels, octave, spots, place)
                store(grey, place * plane + at, (b + g + r) * (1 / 765))
                blue, green, red = blue + b, green + g, red + r
            light, a, b = blue + green + red, red - green, (red + green) * 0.5 - blue
            # Dividing by the colour's own strength too spreads pale colours and packs vivid ones.
            gain = 2 / ((light + 4 * DARK) * 0.2 + sqrt(a * a + b * b))
            store(quarters, quarter * plane + at, light)
            store(quarters, (4 + quarter) * plane + at, a * gain)
            store(quarters, (8 + quarter) * plane + at, b * gain)


@leaf
def _colours(quarters: Array, around: Array, at: int, out: Array, to: int) -> None:
    """Set eight cells' lightness, four rectified opponent colours and two colour edges."""
    size, plane = 4 * quarters.shape[1], out.shape[1]
    light = across = down = splat(0)
    for colour in range(1, 3):
        mean, start = splat(0), colour * size + at
        for y in range(2):
            for x in range(2):
                here = load(quarters, start + peek(around, 3 * y + x))
                across += _size(load(quarters, start + peek(around, 3 * y + x + 1)) - here)
                down += _size(load(quarters, start + peek(around, 3 * y + x + 3)) - here)
                mean += here * 0.25
        store(out, to + (2 * colour - 1) * plane, maximum(mean, 0))
        store(out, to + 2 * colour * plane, maximum(0 - mean, 0))
    for quarter in range(4):
        light += load(quarters, at + around[quarter // 2, quarter % 2])
    store(out, to, sqrt(light * (9 / (16 * 765))))
    store(out, to + 5 * plane, across * 2 / (across + 2))
    store(out, to + 6 * plane, down * 2 / (down + 2))


@leaf
def _size(value: Any) -> Any:
    return maximum(value, 0 - value)


@leaf
def _measure_contrast(planes: Array, stride: int, channels: int, energy: Array) -> None:
    """Set each cell's mean absolute response, inside a rim that repeats the outermost."""
    rows, pitch = len(energy) - 2, energy.shape[1]
    columns = pitch - 2 - WIDTH
    for row in range(rows):
        for column in range(0, columns, WIDTH):
            strength = splat(0)
            for channel in range(COLOURS, COLOURS + channels):
                strength += _size(load(planes, channel * planes.shape[1] + row * stride + column))
            store(energy, (row + 1) * pitch + column + 1, strength * (1 / channels))
        energy[row + 1, 0], energy[row + 1, columns + 1] = (
            energy[row + 1, 1],
            energy[row + 1, columns],
        )
    for column in range(1, columns + 1, WIDTH):
        store(energy, column, load(energy, pitch + column))
        store(energy, (rows + 1) * pitch + column, load(energy, rows * pitch + column))


@leaf
def _normalise(
    planes: Array,
    stride: int,
    channels: int,
    signed: bool,
    energy: Array,
    words: Array,
    rim: int,
    cells: Array,
) -> None:
    """Write the cells' bytes, four to a uint32, with the responses divided by the contrast round.

    That contrast becomes the last colour channel. Signed responses are halved, and centred.
    """
    rows, pitch, plane = len(energy) - 2, energy.shape[1], planes.shape[1]
    columns = pitch - 2 - WIDTH
    for row in range(rows):
        for column in range(0, columns, WIDTH):
            at, here = row * stride + column, (row + 1) * pitch + column + 1
            own, light = load(energy, here), (load(planes, at) + 0.5) * 0.4
            around = load(energy, here - pitch) + load(energy, here + pitch)
            around += load(energy, here - 1) + load(energy, here + 1)
            store(planes, (COLOURS - 1) * plane + at, own * 2 / (own + light * 0.04))
            gain, centre = splat(1 / QUANTUM), splat(0)
            for word in range((COLOURS + channels + 3) // 4):
                if 4 * word == COLOURS:
                    gain = gain * (1 - signed / 2) / (own * 0.5 + around * 0.125 + light * FLAT)
                    centre = splat(signed * MOST_ACTIVATION / 2)
                four = (
                    _byte(load(planes, at) * gain + centre),
                    _byte(load(planes, at + plane) * gain + centre),
                    _byte(load(planes, at + 2 * plane) * gain + centre),
                    _byte(load(planes, at + 3 * plane) * gain + centre),
                )
                store_words(words, 0, four)
                at, y = at + 4 * plane, np.uintp(rim + row)
                for lane in range(min(WIDTH, columns - column)):
                    cells[y, np.uintp(rim + column + lane), np.uintp(word)] = peek(words, lane)


@leaf
def _byte(steps: Any) -> Any:
    return minimum(maximum(steps, 0), MOST_ACTIVATION)
