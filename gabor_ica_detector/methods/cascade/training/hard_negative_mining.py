"""Jobs that each compose a new scene, and take training examples from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.methods.cascade import proposal
from gabor_ica_detector.methods.cascade.classifier import Classifier
from gabor_ica_detector.methods.cascade.crops import Freedom
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.proposal import Level, Proposer
from gabor_ica_detector.methods.cascade.training.samples import (
    Examples,
    crop_examples,
    window_examples,
)
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import USUAL


class Haul(NamedTuple):
    """One scene's examples: for stage 2 from each level, and for stage 3."""

    windows: list[Examples]
    crops: Examples


class Mine:
    """Never uses a scene twice."""

    def __init__(self, context: FitContext, cells: Cells, freedom: Freedom) -> None:
        self._composer, self._cells, self._freedom = context.composer, cells, freedom
        self._seed = context.library.settings.seed
        self._search = Search.between(USUAL.smallest, USUAL.largest, len(context.library.labels))
        self._used = 0

    def jobs(
        self,
        count: int,
        points: Array | None = None,
        proposer: Proposer | None = None,
        classifier: Classifier | None = None,
    ) -> list[Callable[[], Haul]]:
        """Windows are taken if there are sample points, and the mistakes of the stages given."""
        self._used += count
        return [
            partial(self._haul, number, points, proposer, classifier)
            for number in range(self._used - count, self._used)
        ]

    def _haul(
        self,
        number: int,
        points: Array | None,
        proposer: Proposer | None,
        classifier: Classifier | None,
    ) -> Haul:
        cells, freedom = self._cells, self._freedom
        scene = self._composer.scene(number, reversible=freedom.reversible)
        pyramid, rng = build_pyramid(scene.pixels), np.random.default_rng([self._seed, 11, number])
        windows, hopes = [], []
        if points is not None:
            for step in proposal.level_steps(self._search):
                level, scanned = Level(cells, pyramid, step), None
                if proposer:
                    scanned = proposer.scan(level)
                    hopes.append(level.decode(*scanned, proposer.labels))
                offsets = level.offsets(points, cells.channels)
                windows.append(window_examples(scene, level, offsets, scanned, rng))
        found = proposal.select(hopes, self._search).ellipses if hopes else np.zeros((0, 5))
        return Haul(windows, crop_examples(scene, pyramid, found, cells, classifier, freedom, rng))
