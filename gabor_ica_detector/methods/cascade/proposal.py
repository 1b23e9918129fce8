"""Region proposals: a sliding window that reads a few cells, at every level of a pyramid."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import ellipse_nms, far_from
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.quantised import QuantisedNetwork
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade import proposal_kernels
from gabor_ica_detector.methods.cascade.features import CELL, QUANTUM, Cells
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

REACH = 4  # cells from a window's middle to its side
WINDOW = 2 * REACH + 1
RADIUS = 12.5  # of the object that a window is made for, in its level's pixels
LEVEL_STEP = math.sqrt(2)
GATE_POINTS = 9  # the first of the sample points, read at every cell
GATE_SHARE = 0.03  # of a level's windows pass the gate
GATE_PASS = 6.0  # or this many times the root of their number, if that is more
FIRST_LABEL = 6  # among the head's outputs, after the log-odds and the ellipse
ELLIPSE_UNITS = 1 / 4, 1 / 1.5, 1 / 1.5  # of the head's outputs for the radius and the aspect
LONGEST_ELLIPSE = 1.35  # of the largest box that is searched for

# Choosing among the windows. Scores and their changes are log-odds.
CANDIDATES = 68  # in a search of up to USUAL_CELLS; a larger one gets more in proportion
USUAL_CELLS = 15_000
LEAST_LOG_ODDS = -3.0
SIZE_PENALTY = (0.1, 0.7), (0.0, 3.5)  # `Search.size_deviation`, and what it costs
COARSE_BONUS, COARSE_LEVELS = 0.2, 4  # a level, for the first few: they have fewer false alarms
RANK_OFFSET = 5  # a label's n-th window loses log(n + RANK_OFFSET)
NMS_DISTANCE = 0.06
FOUND_DISTANCE = 0.2  # from an object that is found, within which later waves propose nothing
NMS_POOL = 10  # windows enter NMS for each candidate that is wanted


def level_steps(search: Search) -> list[float]:
    """Frame pixels to one pixel of each level. An ellipse is up to 1.6 times as long as its box."""
    finest = search.smallest / (2 * RADIUS) * math.sqrt(LEVEL_STEP)
    span = math.log(max(1.0, LONGEST_ELLIPSE * search.largest / search.smallest), LEVEL_STEP)
    return [finest * LEVEL_STEP**level for level in range(max(1, math.ceil(span)))]


def candidate_budget(windows: int) -> int:
    """How many candidates one wave of a search of so many windows deserves."""
    return round(CANDIDATES * max(1.0, windows / USUAL_CELLS))


class Proposals(NamedTuple):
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
        self._scales = np.array([CELL * step, CELL * step, *ELLIPSE_UNITS])

    def windows(self) -> Array:
        """All its windows."""
        return _windows(self._rows, self._columns, self._depth)

    def offsets(self, points: Array, channels: int) -> Array:
        """Where the leading channels of these points, numbered row by row, lie in a window."""
        return window_stencil(points).offsets(self._stride, self._depth, channels)

    def centres(self, windows: Array) -> Array:
        """The windows' middles in the frame, (count, 2)."""
        return np.asarray(
            proposal_kernels.centres(windows, self._stride, self._depth, CELL * self.step)
        )

    def decode(self, windows: Array, outputs: Array, labels: int) -> Proposals:
        """Turn the head's outputs, (windows, FIRST_LABEL + labels), into proposals."""
        geometry = self.centres(windows), self._scales, RADIUS * self.step
        return Proposals(
            self.count, *proposal_kernels.decode(outputs, *geometry, labels, LEAST_LOG_ODDS)
        )


@lru_cache(64)
def _windows(rows: int, columns: int, depth: int) -> Array:
    return Stencil(WINDOW).starts(rows + 2 * REACH, columns + 2 * REACH) * depth


def window_targets(ellipses: Array, centres: Array, across: Array, flips: Array | int) -> Array:
    """Express (count, 5) ellipses relative to windows, as regression targets for the head.

    `across` is one pixel along a window's rows, as a complex number in the frame. Where `flips` is
    -1, the window is mirrored about that direction.
    """
    shifts = (ellipses[:, :2] - centres) @ (1, 1j) / (CELL * across)
    aspects = ellipses[:, 3:] @ (1, 1j) * (abs(across) / across) ** 2
    sizes = ellipses[:, 2] - np.log(RADIUS * abs(across))
    targets = np.c_[shifts.real, flips * shifts.imag, sizes, aspects.real, flips * aspects.imag]
    return np.asarray(targets / (1, 1, *ELLIPSE_UNITS))


def window_stencil(points: Array) -> Stencil:
    """What a window reads, given its sample points."""
    return Stencil(WINDOW, 1, tuple(points.tolist()))


class Proposer:
    """A small perceptron, the gate, at every window, and the proposal head at the best of them."""

    def __init__(
        self, cells: Cells, points: Array, gate: Perceptron, proposal_head: Perceptron
    ) -> None:
        self.cells = cells
        self._gate, self._head = (
            QuantisedNetwork(network.parameters, [window_stencil(read)], WINDOW, cells.channels)
            for network, read in ((gate, points[:GATE_POINTS]), (proposal_head, points))
        )
        self.labels = len(proposal_head.parameters[-1]) - FIRST_LABEL

    def votes(self, level: Level) -> Array:
        """The gate's log-odds for each window."""
        return self._gate(level.cells, level.windows(), QUANTUM)

    def scan(self, level: Level, votes: Array, widening: int = 1) -> tuple[Array, Array]:
        """Return the windows that pass the gate, and the head's outputs for them.

        Those are the log-odds of an object, five numbers for its ellipse, and each label's logit.
        `widening` times the usual number pass.
        """
        # Coarse levels have few windows but as many objects, so a larger share of them passes.
        passing = widening * int(max(GATE_PASS * level.count**0.5, GATE_SHARE * level.count))
        windows = proposal_kernels.best_windows(votes, level.windows(), passing)
        return windows, self._head(level.cells, windows, QUANTUM)


class ProposalWaves:
    """A frame's proposals: the usual number `first`, and more for as long as they are asked for."""

    def __init__(
        self, proposer: Proposer, pyramid: Pyramid, search: Search, workers: Workers
    ) -> None:
        self._proposer, self._search, self._workers = proposer, search, workers

        def start(step: float) -> tuple[tuple[Level, Array], Proposals]:
            level = Level(proposer.cells, pyramid, step)
            gated = level, proposer.votes(level)
            return gated, self._propose(gated, 1)

        self._gated, proposals = zip(*workers.map(start, level_steps(search)), strict=True)
        self._scanned = list(proposals)
        self.first = select(self._scanned, search)
        self._tried, self._waves = self.first.ellipses, 1

    def more(self, found: Array) -> Proposals:
        """The next best, away from those given before and from the ellipses that were `found`."""
        if self._waves > 1:  # The first scan passes enough windows for two waves.
            rescan = partial(self._propose, widening=self._waves)
            self._scanned = self._workers.map(rescan, self._gated)
        self._waves += 1
        proposals = select(
            self._scanned, self._search, ((found, FOUND_DISTANCE), (self._tried, NMS_DISTANCE))
        )
        self._tried = np.r_[self._tried, proposals.ellipses]
        return proposals

    def _propose(self, gated: tuple[Level, Array], widening: int) -> Proposals:
        return gated[0].decode(*self._proposer.scan(*gated, widening), self._proposer.labels)


def select(
    levels: list[Proposals], search: Search, avoided: Iterable[tuple[Array, float]] = ()
) -> Proposals:
    """Run NMS on all the levels' proposals, and keep as many as a search of this size deserves.

    Each further window of one label counts for less, so that a label with many look-alikes in the
    frame does not crowd out one that is hard to see. None lies near one of the `avoided` ellipses,
    each set of which comes with its distance.
    """
    counts, *columns = zip(*levels, strict=True)
    budget = candidate_budget(sum(counts))
    scores, labels, ellipses = map(np.concatenate, columns)
    coarseness = np.repeat(np.arange(len(levels)), [len(level.scores) for level in levels])
    for others, distance in avoided:
        new = far_from(ellipses, others, distance)
        scores, labels, ellipses, coarseness = (
            part[new] for part in (scores, labels, ellipses, coarseness)
        )
    scores = scores - np.interp(
        search.size_deviation(1.9 * np.exp(ellipses[:, 2]), labels), *SIZE_PENALTY
    )
    priority = scores + COARSE_BONUS * np.minimum(coarseness, COARSE_LEVELS)
    proposal_kernels.discount_repeats(np.argsort(-scores), labels, RANK_OFFSET, priority)
    order = np.argsort(-priority)[: NMS_POOL * budget]
    kept = order[ellipse_nms(ellipses[order], np.zeros(len(order), np.int64), NMS_DISTANCE, budget)]
    return Proposals(sum(counts), scores[kept], labels[kept], ellipses[kept])
