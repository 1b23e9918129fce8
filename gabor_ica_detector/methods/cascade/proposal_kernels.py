"""The kernels that run the proposal stage over one level, with little Python between them."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK, UNBOUNDED, affine
from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, total
from gabor_ica_detector.model.types import Array

BINS, BIN_WIDTH = 1024, 1 / 32  # of the gate's log-odds, round zero


@kernel
def gate(
    cells: Array, rim: int, offsets: Array, hidden: Array, output: Array, passing: int
) -> Array:
    """List the starts of the `passing` best windows, by one block of hidden units."""
    rows, columns, depth = cells.shape[0] - 2 * rim, cells.shape[1] - 2 * rim, cells.shape[2]
    stride, source = cells.shape[1] * depth, cells.reshape(-1)
    starts, activity = np.arange(columns) * depth, np.empty((columns, BLOCK), np.float32)
    bins, counts = np.empty((rows, columns), np.int16), np.zeros(BINS, np.int64)
    low, high = load(output, 0), load(output, WIDTH)
    for row in range(rows):
        affine(source[row * stride :], starts, offsets, hidden, 0.0, activity)
        for column in range(columns):
            at = column * BLOCK
            vote = total(load(activity, at) * low + load(activity, at + WIDTH) * high)
            bins[row, column] = min(max(int(vote / BIN_WIDTH) + BINS // 2, 0), BINS - 1)
            counts[bins[row, column]] += 1

    windows = np.empty(min(passing, rows * columns), np.int64)
    last, spare = BINS - 1, len(windows)  # the lowest bin that passes, and how many from it may
    while spare > counts[last]:
        last, spare = last - 1, spare - counts[last]
    count = 0
    for row in range(rows):
        for column in range(columns):
            if bins[row, column] > last or (bins[row, column] == last and spare):
                spare -= bins[row, column] == last
                windows[count] = row * stride + column * depth
                count += 1
    return windows


@inner
def _dense(rows: Array, packed: Array, least: float) -> Array:
    out = np.empty((len(rows), len(packed) * BLOCK), np.float32)
    starts, offsets = np.arange(len(rows)) * rows.shape[1], np.arange(packed.shape[1] - 1)
    affine(rows.reshape(-1), starts, offsets, packed, least, out)
    return out


@kernel
def proposal_head(
    cells: Array, windows: Array, offsets: Array, first: Array, second: Array, last: Array
) -> Array:
    """Run three packed layers on the windows."""
    rows = np.empty((len(windows), len(first) * BLOCK), np.float32)
    affine(cells.reshape(-1), windows, offsets, first, 0.0, rows)
    return _dense(_dense(rows, second, 0.0), last, UNBOUNDED)


@kernel
def decode(
    outputs: Array, centres: Array, scales: Array, radius: float, labels: int, least: float
) -> tuple[Array, Array, Array]:
    """The log-odds, likeliest label and ellipse of the windows whose log-odds exceed `least`."""
    scores, best = np.empty(len(outputs), np.float32), np.zeros(len(outputs), np.int64)
    ellipses, count, first = np.empty((len(outputs), len(scales))), 0, 1 + len(scales)
    for row in range(len(outputs)):
        if outputs[row, 0] > least:
            scores[count] = outputs[row, 0]
            for label in range(labels):
                if outputs[row, first + label] > outputs[row, first + best[count]]:
                    best[count] = label
            for term in range(len(scales)):
                ellipses[count, term] = min(max(outputs[row, 1 + term], -3), 3) * scales[term]
            ellipses[count, 0] += centres[row, 0]
            ellipses[count, 1] += centres[row, 1]
            ellipses[count, 2] += math.log(radius)
            count += 1
    return scores[:count], best[:count], ellipses[:count]


@kernel
def centres(windows: Array, stride: int, depth: int, cell: float) -> Array:
    """The windows' middles in the frame, (count, 2), for cells that are `cell` pixels wide."""
    out = np.empty((len(windows), 2))
    for index in range(len(windows)):
        row, column = divmod(windows[index] // depth, stride)
        out[index, 0], out[index, 1] = (column + 0.5) * cell, (row + 0.5) * cell
    return out
