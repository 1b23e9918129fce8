"""The proposal stage's kernels, which choose among windows and decode the head's outputs."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array

BINS, BIN_WIDTH = 1024, 1 / 32  # of the gate's log-odds, round zero


@kernel
def best_windows(votes: Array, windows: Array, passing: int) -> Array:
    """The `passing` windows with the highest (count, 1) votes, in their order, by a histogram."""
    bins, counts = np.empty(len(windows), np.int64), np.zeros(BINS, np.int64)
    for at in range(len(windows)):
        bins[at] = min(max(int(votes[at, 0] / BIN_WIDTH) + BINS // 2, 0), BINS - 1)
        counts[bins[at]] += 1
    best = np.empty(min(passing, len(windows)), np.int64)
    last, spare = BINS - 1, len(best)  # the lowest bin that passes, and how many from it may
    while spare > counts[last]:
        last, spare = last - 1, spare - counts[last]
    count = 0
    for at in range(len(windows)):
        if bins[at] > last or (bins[at] == last and spare):
            spare -= bins[at] == last
            best[count], count = windows[at], count + 1
    return best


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


@kernel
def discount_repeats(order: Array, labels: Array, offset: int, priority: Array) -> None:
    """Lower the priority of each label's n-th row in `order`, from 0, by log(n + offset)."""
    most = 0
    for label in labels:
        most = max(most, label)
    counts = np.zeros(most + 1, np.int64)
    for row in order:
        priority[row] -= math.log(counts[labels[row]] + offset)
        counts[labels[row]] += 1
