"""The coarse step: compressed colour histograms of small windows."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.simd import WIDTH, load, peek, splat, store
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.model.types import Array

BINS = 3 * 256
SAMPLES = 8  # a cell's pixels are skipped, evenly, while this many are left across it
_CHANNELS = np.arange(3) * 256


def histogram(pixels: Array) -> Array:
    """The share of some BGR pixels that has each value of blue, then of green and of red."""
    values = (pixels.reshape(-1, 3) + _CHANNELS).ravel()
    return (np.bincount(values, minlength=BINS) * (3 / len(values))).astype(np.float32)


def smoothed(histograms: Array, sigma: float) -> Array:
    """Blur each colour's bins along the last axis. The map is its own transpose."""
    if not sigma:
        return histograms
    taps = cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma).T
    parts = np.ascontiguousarray(histograms).reshape(-1, 256)
    return np.asarray(cv2.filter2D(parts, -1, taps, borderType=cv2.BORDER_REFLECT)).reshape(
        histograms.shape
    )


class ColourWindows(NamedTuple):
    """Windows of 2x2 cells, one cell apart."""

    cell: int
    """In pixels."""
    codes: Array
    """(rows, columns, components)."""

    def distances(self, models: Array) -> Array:
        """Squared, from each model to each window: (models, rows, columns)."""
        return np.asarray(_distances(self.codes, models))


class ColourScan:
    """Compresses the histogram of every window of a frame."""

    def __init__(self, coder: Coder, smoothing: float) -> None:
        self._coder, self._smoothing, self._table = coder, smoothing, None
        if affine := coder.compressor.affine:
            # A histogram is a sum over pixels, so a linear map of it is a sum of look-ups.
            table = smoothed(affine.weights.T, smoothing).T + affine.bias / 3
            table = np.pad(table, ((0, 0), (0, -coder.width % WIDTH)))
            self._table = np.ascontiguousarray(table, np.float32)

    def compress(self, histograms: Array) -> Array:
        """Compress (count, BINS) histograms."""
        return self._coder.compressor.apply(smoothed(histograms, self._smoothing))

    def __call__(self, pyramid: Pyramid, side: float, octaves: int) -> list[ColourWindows]:
        """Scan with windows of about `side` pixels, then twice that and so on."""
        _, width, height = pyramid.octaves[0].tolist()
        cell = max(1, round(side / 2))
        skip, shape = max(1, cell // SAMPLES), (math.ceil(height / cell), math.ceil(width / cell))
        cells = np.zeros(
            (*shape, BINS if self._table is None else self._table.shape[1]), np.float32
        )
        if self._table is None:
            _count(pyramid.pixels, width, height, cell, skip, cells)
        else:
            _look_up(pyramid.pixels, width, height, cell, skip, self._table, cells)
        scans = []
        for octave in range(octaves):
            codes = _windows(cells)
            cells = np.ascontiguousarray(codes[::2, ::2])
            if self._table is None:
                codes = self.compress(codes.reshape(-1, BINS)).reshape(*codes.shape[:2], -1)
            scans.append(
                ColourWindows(cell << octave, np.ascontiguousarray(codes[..., : self._coder.width]))
            )
        return scans


@kernel
def _look_up(
    pixels: Array, width: int, height: int, cell: int, skip: int, table: Array, out: Array
) -> None:
    """Set each cell to the mean over its pixels of the table's rows for their three values."""
    rows, columns, depth = out.shape
    for row in range(rows):
        for column in range(columns):
            ys = range(row * cell, min(row * cell + cell, height), skip)
            xs = range(column * cell, min(column * cell + cell, width), skip)
            for block in range(0, depth, WIDTH):
                blue = green = red = splat(0)
                for y in ys:
                    for x in xs:
                        at = 3 * (y * width + x)
                        blue += load(table, block + depth * np.int64(peek(pixels, at)))
                        green += load(table, block + depth * (256 + np.int64(peek(pixels, at + 1))))
                        red += load(table, block + depth * (512 + np.int64(peek(pixels, at + 2))))
                mean = (blue + green + red) / (len(ys) * len(xs))
                store(out, (row * columns + column) * depth + block, mean)


@kernel
def _count(pixels: Array, width: int, height: int, cell: int, skip: int, out: Array) -> None:
    """Add each cell's histogram to `out`."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            ys = range(row * cell, min(row * cell + cell, height), skip)
            xs = range(column * cell, min(column * cell + cell, width), skip)
            share = np.float32(1 / (len(ys) * len(xs)))
            for y in ys:
                for x in xs:
                    for colour in range(3):
                        value = pixels[3 * (y * width + x) + colour]
                        out[row, column, 256 * colour + value] += share


def _windows(cells: Array) -> Array:
    """The mean of each cell and those right of and below it. The last ones repeat."""
    cells = np.concatenate([cells, cells[-1:]])
    cells = cells[:-1] + cells[1:]
    cells = np.concatenate([cells, cells[:, -1:]], axis=1)
    return np.asarray((cells[:, :-1] + cells[:, 1:]) * np.float32(0.25))


@kernel
def _distances(codes: Array, models: Array) -> Array:
    rows, columns, depth = codes.shape
    planes = codes.reshape(rows * columns, depth).T.copy()
    out = np.zeros((len(models), rows * columns), np.float32)
    for model in range(len(models)):
        for component in range(depth):
            plane, squares, value = planes[component], out[model], models[model, component]
            for at in range(rows * columns):
                squares[at] += (plane[at] - value) ** 2
    return out.reshape(len(models), rows, columns)
