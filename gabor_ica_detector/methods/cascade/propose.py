"""Stage 2: read a few cells round every cell, and propose where some taught object may be."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.matching.affine import Layer
from gabor_ica_detector.matching.ellipses import suppress
from gabor_ica_detector.matching.perceptron import Perceptron
from gabor_ica_detector.matching.pyramid import Pyramid
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.methods.cascade.cells import CELL, Cells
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
USUAL_CELLS = 16_000  # a search of more cells is given more candidates
CANDIDATES = 66
HOPELESS, PROMISING = -4.0, 1.5  # log-odds
STRANGE_SIZE = (0.15, 0.9), (0.0, 3.5)  # log-odds lost by a size so far from its label's own
CROWD = 6  # times as many candidates go on if they are promising
DUPLICATE = 0.15  # a separation


def level_steps(search: Search) -> list[float]:
    """Frame pixels to one pixel of each level. An ellipse is up to 1.6 times as long as its box."""
    finest = search.smallest / (2 * RADIUS) * math.sqrt(LEVEL_STEP)
    span = math.log(max(1.0, 1.35 * search.largest / search.smallest), LEVEL_STEP)
    return [finest * LEVEL_STEP**level for level in range(max(1, math.ceil(span)))]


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
        columns, rows = math.ceil(width / step / CELL), math.ceil(height / step / CELL)
        warp = np.array([[[step, 0, 0], [0, step, 0]]])
        self.step, self.cells = step, cells(pyramid, warp, rows, columns, REACH)[0]
        self._stride, self._depth = columns + 2 * REACH, cells.depth
        self.windows = (
            (np.arange(rows)[:, None] * self._stride + np.arange(columns)) * cells.depth
        ).ravel()

    def offsets(self, points: Array, channels: int) -> Array:
        """Where the leading channels of these points, numbered row by row, lie in a window."""
        cells = points // WINDOW * self._stride + points % WINDOW
        return (cells[:, None] * self._depth + np.arange(channels)).ravel()

    def centres(self, windows: Array) -> Array:
        """The windows' middles in the frame, (count, 2)."""
        rows, columns = np.divmod(windows // self._depth, self._stride)
        return (np.stack([columns, rows], axis=1) + 0.5) * (CELL * self.step)

    def encode(self, windows: Array, ellipses: Array) -> Array:
        """Express ellipses relative to windows, as the perceptron is to give them."""
        shifts = (ellipses[:, :2] - self.centres(windows)) / (CELL * self.step)
        return np.c_[
            shifts, 4 * (ellipses[:, 2] - math.log(RADIUS * self.step)), 1.5 * ellipses[:, 3:]
        ]

    def hopes(self, windows: Array, outputs: Array) -> Hopes:
        """Read the perceptron's outputs where they leave any hope."""
        hopeful = np.flatnonzero(outputs[:, 0] > HOPELESS)
        outputs, cell = outputs[hopeful], CELL * self.step
        ellipses = outputs[:, 1:FIRST_LABEL].clip(-3, 3) * (cell, cell, 1 / 4, 1 / 1.5, 1 / 1.5)
        ellipses[:, :2] += self.centres(windows[hopeful])
        ellipses[:, 2] += math.log(RADIUS * self.step)
        return Hopes(
            len(self.windows), outputs[:, 0], outputs[:, FIRST_LABEL:].argmax(axis=1), ellipses
        )


class Proposer:
    """A small gate at every window, and a larger perceptron at the best of them."""

    def __init__(self, cells: Cells, points: Array, gate: Perceptron, judge: Perceptron) -> None:
        self._cells, self._points = cells, points
        self._gate, self._judge = gate.layers(), judge.layers()
        self._outputs = len(judge.parameters[-1])

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Hopes:
        """Return the candidates, best first."""

        def scan(step: float) -> Hopes:
            level = Level(self._cells, pyramid, step)
            return level.hopes(*self.scan(level))

        return select(workers.map(scan, level_steps(search)), search)

    def scan(self, level: Level) -> tuple[Array, Array]:
        """Return the windows that pass the gate, and the perceptron's outputs for them.

        Those are the log-odds of an object, five numbers for its ellipse, and each label's logit.
        """
        windows, channels = level.windows, self._cells.channels
        offsets = level.offsets(self._points, channels)
        # Coarse levels have few windows but as many objects, so a larger share of them passes.
        passing = int(max(GATE_PASS * len(windows) ** 0.5, GATE_SHARE * len(windows)))
        if passing < len(windows):
            votes = _run(self._gate, level, windows, offsets[: GATE_POINTS * channels])[:, 0]
            windows = windows[votes >= np.partition(votes, -passing)[-passing]][: 2 * passing]
        return windows, _run(self._judge, level, windows, offsets)[:, : self._outputs]


def select(levels: list[Hopes], search: Search) -> Hopes:
    """Keep the best of each cluster of ellipses, as many as a search of this size deserves.

    Each further window of one label counts for less, so that a label with many look-alikes in the
    frame does not crowd out one that is hard to see.
    """
    counts, *columns = zip(*levels, strict=True)
    budget = round(CANDIDATES * max(1.0, sum(counts) / USUAL_CELLS) ** 0.75)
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


def _run(layers: list[Layer], level: Level, windows: Array, offsets: Array) -> Array:
    rows = layers[0].at(level.cells, windows, offsets)
    for layer in layers[1:]:
        rows = layer(rows)
    return rows
