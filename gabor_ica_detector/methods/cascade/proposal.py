"""Stage 2: read a few cells round every cell, and propose where some taught object may be."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.ellipses import suppress
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade import proposal_kernels
from gabor_ica_detector.methods.cascade.features import CELL, Cells
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

REACH = 4  # cells from a window's middle to its side
WINDOW = 2 * REACH + 1
RADIUS = 12.5  # of the object that a window is made for, in its level's pixels
LEVEL_STEP = math.sqrt(2)
GATE_POINTS = 9  # the first of the sample points, read at every cell
GATE_SHARE = 0.03  # of a level's windows pass the gate
GATE_PASS = 6.0  # or this many times the root of their number, if that is more
FIRST_LABEL = 6  # among the judge's outputs, after the log-odds and the ellipse
USUAL_CELLS = 15_000  # a search of more cells is given more candidates
CANDIDATES = 68
HOPELESS, PROMISING = -4.0, -0.6  # log-odds
STRANGE_SIZE = (0.1, 0.7), (0.0, 3.5)  # log-odds lost by a size so far from its label's own
CROWD = 6  # times as many candidates go on if they are promising
DUPLICATE = 0.06  # a separation


def level_steps(search: Search) -> list[float]:
    """Frame pixels to one pixel of each level. An ellipse is up to 1.6 times as long as its box."""
    finest = search.smallest / (2 * RADIUS) * math.sqrt(LEVEL_STEP)
    span = math.log(max(1.0, 1.35 * search.largest / search.smallest), LEVEL_STEP)
    return [finest * LEVEL_STEP**level for level in range(max(1, math.ceil(span)))]


def candidate_budget(windows: int) -> int:
    """How many candidates a search of so many windows deserves, unless the frame is crowded."""
    return round(CANDIDATES * max(1.0, windows / USUAL_CELLS))


class Hopes(NamedTuple):
    """How many windows were searched, and the log-odds, label and ellipse of the likeliest."""

    windows: int
    scores: Array
    labels: Array
    ellipses: Array


class Level:
    """The cells of a frame at one scale. A window is known by where its first number lies."""

    def __init__(self, cells: Cells, pyramid: Pyramid, step: float) -> None:
        _, width, height = pyramid.octaves[0].tolist()
        self._columns, self._rows = math.ceil(width / step / CELL), math.ceil(height / step / CELL)
        warp = np.array([[[step, 0, 0], [0, step, 0]]])
        self.step, self.cells = step, cells(pyramid, warp, self._rows, self._columns, REACH)[0]
        self.count = self._rows * self._columns
        self._stride, self._depth = self._columns + 2 * REACH, cells.depth
        self._scales = np.array([CELL * step, CELL * step, 1 / 4, 1 / 1.5, 1 / 1.5])

    def windows(self) -> Array:
        """All its windows."""
        cells = np.arange(self._rows)[:, None] * self._stride + np.arange(self._columns)
        return cells.ravel() * self._depth

    def offsets(self, points: Array, channels: int) -> Array:
        """Where the leading channels of these points, numbered row by row, lie in a window."""
        return _offsets(tuple(points.tolist()), channels, self._stride, self._depth)

    def centres(self, windows: Array) -> Array:
        """The windows' middles in the frame, (count, 2)."""
        return np.asarray(
            proposal_kernels.centres(windows, self._stride, self._depth, CELL * self.step)
        )

    def encode(self, windows: Array, ellipses: Array) -> Array:
        """Express ellipses relative to windows, as the perceptron is to give them."""
        change = ellipses - (0, 0, math.log(RADIUS * self.step), 0, 0)
        change[:, :2] -= self.centres(windows)
        return np.asarray(change / self._scales)

    def decode(self, windows: Array, outputs: Array, labels: int) -> Hopes:
        """Read the perceptron's outputs where they leave any hope."""
        geometry = self.centres(windows), self._scales, RADIUS * self.step
        return Hopes(self.count, *proposal_kernels.decode(outputs, *geometry, labels, HOPELESS))


@lru_cache(256)
def _offsets(points: tuple[int, ...], channels: int, stride: int, depth: int) -> Array:
    rows, columns = np.divmod(points, WINDOW)
    return np.asarray((rows * stride + columns)[:, None] * depth + np.arange(channels)).ravel()


class Proposer:
    """A small gate at every window, and a larger perceptron at the best of them."""

    def __init__(self, cells: Cells, points: Array, gate: Perceptron, judge: Perceptron) -> None:
        self._cells, self._points = cells, points
        self._gate = gate.layers()[0].packed, gate.parameters[2].ravel()
        self._judge = [layer.packed for layer in judge.layers()]
        self.labels = len(judge.parameters[-1]) - FIRST_LABEL

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Hopes:
        """Return the candidates, best first."""

        def hopes(step: float) -> Hopes:
            level = Level(self._cells, pyramid, step)
            return level.decode(*self.scan(level), self.labels)

        return select(workers.map(hopes, level_steps(search)), search)

    def scan(self, level: Level) -> tuple[Array, Array]:
        """Return the windows that pass the gate, and the perceptron's outputs for them.

        Those are the log-odds of an object, five numbers for its ellipse, and each label's logit.
        """
        offsets = level.offsets(self._points, self._cells.channels)
        first = offsets[: GATE_POINTS * self._cells.channels]
        # Coarse levels have few windows but as many objects, so a larger share of them passes.
        passing = int(max(GATE_PASS * level.count**0.5, GATE_SHARE * level.count))
        windows = proposal_kernels.gate(level.cells, REACH, first, *self._gate, passing)
        return windows, proposal_kernels.judge(level.cells, windows, offsets, *self._judge)


def select(levels: list[Hopes], search: Search) -> Hopes:
    """Keep the best of each cluster of ellipses, as many as a search of this size deserves.

    Each further window of one label counts for less, so that a label with many look-alikes in the
    frame does not crowd out one that is hard to see.
    """
    counts, *columns = zip(*levels, strict=True)
    budget = candidate_budget(sum(counts))
    scores, labels, ellipses = map(np.concatenate, columns)
    coarseness = np.repeat(np.arange(len(levels)), [len(level.scores) for level in levels])
    scores = scores - np.interp(
        search.strangeness(1.9 * np.exp(ellipses[:, 2]), labels), *STRANGE_SIZE
    )
    order = np.lexsort((-scores, labels))
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    worth = scores + 0.2 * np.minimum(coarseness, 4)
    worth[order] -= np.log(ranks + 5)
    promising = scores > PROMISING
    most = min(max(budget, int(promising.sum()) // 2), CROWD * budget)
    order = np.argsort(-worth, kind="stable")[: 10 * most]
    kept = order[suppress(ellipses[order], np.zeros(len(order), np.int64), DUPLICATE, most)]
    kept = kept[: max(budget, 2 * int(promising[kept].sum()))]
    return Hopes(sum(counts), scores[kept], labels[kept], ellipses[kept])
