"""Hard-negative mining: compose new scenes, and keep their objects and the false alarms on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.methods.cascade import proposal
from gabor_ica_detector.methods.cascade.classifier import Classifier
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.proposal import Level, Proposer
from gabor_ica_detector.methods.cascade.training.crop_samples import crop_samples
from gabor_ica_detector.methods.cascade.training.samples import Samples
from gabor_ica_detector.methods.cascade.training.window_samples import level_samples, patch_samples
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import USUAL


class SceneSamples(NamedTuple):
    """One scene's samples: the proposer's from each level, and the classifier's."""

    windows: list[Samples]
    crops: Samples


class HardNegativeMiner:
    """Hands out jobs that each compose a scene not used before, and take samples from it."""

    def __init__(self, context: FitContext, cells: Cells, limits: AugmentationLimits) -> None:
        self._composer, self._cells, self._limits = context.composer, cells, limits
        self._seed = context.library.settings.seed
        self._search = Search.between(
            USUAL.smallest, self._composer.longest(USUAL), len(context.library.labels)
        )
        self._used = 0

    def jobs(
        self,
        count: int,
        points: Array,
        scans: bool = True,
        proposer: Proposer | None = None,
        classifier: Classifier | None = None,
    ) -> list[Callable[[], SceneSamples]]:
        """Make `count` jobs. One that `scans` takes whole levels, and each given stage's errors."""
        self._used += count
        return [
            partial(self._mine, number, points, scans, proposer, classifier)
            for number in range(self._used - count, self._used)
        ]

    def _mine(
        self,
        number: int,
        points: Array,
        scans: bool,
        proposer: Proposer | None,
        classifier: Classifier | None,
    ) -> SceneSamples:
        cells, limits = self._cells, self._limits
        scene = self._composer.scene(number, flippable=limits.flippable)
        pyramid, rng = build_pyramid(scene.pixels), np.random.default_rng([self._seed, 11, number])
        windows, proposals = [patch_samples(scene, pyramid, cells, points, limits, rng)], []
        if scans:
            for step in proposal.level_steps(self._search):
                level, scanned = Level(cells, pyramid, step), None
                if proposer:
                    scanned = proposer.scan(level, proposer.votes(level))
                    proposals.append(level.decode(*scanned, proposer.labels))
                offsets = level.offsets(points, cells.channels)
                windows.append(level_samples(scene, level, offsets, scanned, rng))
        found = proposal.select(proposals, self._search).ellipses if proposals else np.zeros((0, 5))
        return SceneSamples(
            windows, crop_samples(scene, pyramid, found, cells, classifier, limits, rng)
        )
