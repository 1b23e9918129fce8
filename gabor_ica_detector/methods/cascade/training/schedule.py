"""The training schedule: rounds of scene synthesis, hard-negative mining and gradient steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gabor_ica_detector.methods.cascade.classifier import NEIGHBOURHOOD, Classifier
from gabor_ica_detector.methods.cascade.crops import SIDE, AugmentationLimits
from gabor_ica_detector.methods.cascade.features import QUANTUM, Cells
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.proposal import WINDOW, Proposer
from gabor_ica_detector.methods.cascade.training import trainers
from gabor_ica_detector.methods.cascade.training.hard_negative_mining import (
    HardNegativeMiner,
    SceneSamples,
)
from gabor_ica_detector.methods.cascade.training.sample_points import sample_points
from gabor_ica_detector.methods.cascade.training.samples import Samples, extend, joined
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor

# In all, at the usual effort. Pasting is cheaper than scanning, and the classifier needs more.
OPENING_SCENES, SCANNED_SCENES, PASTED_SCENES = 90, 480, 1170
WINDOW_STEPS, CROP_STEPS = 1800, 1400
ROUNDS, FEWEST_ROUNDS = 9, 5
PATCHED_CROPS = 240  # whose neighbourhoods the compressor is fitted to
EDIT_WORK, EDIT_RATE = 0.3, 0.3  # of the usual, when a library is only edited
NEW_LABEL_TURNS = 3.0  # times as often as the others, an edit pastes a label that it adds
# So short a training wears down the other labels. Averaging the weights with those that it started
# from restores them (Wortsman et al., 2022). This is the old weights' share if no label is new.
OLD_WEIGHTS = 0.5


class Training:
    """One run of the schedule.

    In each round, one thread trains while the others mine with the networks of the round before.
    No result depends on which of them is first.
    """

    def __init__(
        self, context: FitContext, options: CascadeOptions, cells: Cells, limits: AugmentationLimits
    ) -> None:
        self._context, self._options, self._cells = context, options, cells
        settings, labels = context.library.settings, len(context.library.labels)
        known = context.previous.labels if context.previous else ()
        self._new = set(context.library.labels).difference(known)
        if context.previous:
            composer = context.composer.favouring(self._new, NEW_LABEL_TURNS)
            context = replace(context, composer=composer)
        self._miner = HardNegativeMiner(context, cells, limits)
        self._rng = np.random.default_rng([settings.seed, 10])
        self._work = settings.effort * min(max(labels / 12, 1.0) ** 0.65, 4)
        self._work *= EDIT_WORK if context.previous else 1
        self._rounds = max(FEWEST_ROUNDS, round(ROUNDS * self._work))

    def run(self, compressor: ReadyCompressor) -> Networks:
        """Fit the networks, from those of the previous library if there is one."""
        context, rounds, cells = self._context, self._rounds, self._cells
        context.progress("choosing sample points", 0.03)
        networks, windows, crops = self._opening(compressor)
        points, rate_factor = networks.points, EDIT_RATE if context.previous else 1.0
        window_steps = self._share(WINDOW_STEPS, rounds)
        crop_steps = self._share(CROP_STEPS, rounds)
        proposer = trainers.ProposerTrainer(networks, windows, rounds * window_steps, rate_factor)
        classifier = trainers.ClassifierTrainer(
            networks, crops, rounds * crop_steps, rate_factor, self._options.adjust
        )
        train_proposer = partial(proposer.train, windows, window_steps, self._rng.spawn(1)[0])
        train_classifier = partial(classifier.train, crops, crop_steps, self._rng.spawn(1)[0])

        train_proposer()  # its first round, since mining needs it
        for done in range(rounds):
            context.progress("training", 0.1 + 0.82 * done / rounds)
            training = [train_classifier, train_proposer] if done else [train_classifier]
            mining = []
            if done + 1 < rounds:
                scanner = Proposer(cells, points, *proposer.result())
                miner = (
                    Classifier(cells, *classifier.result()) if done or context.previous else None
                )
                scanned = self._share(SCANNED_SCENES, rounds - 1)
                mining = self._miner.jobs(scanned, points, True, scanner, miner) + self._pasting(
                    points
                )
            batches = self._while_mining(training, mining)[1]
            extend(windows, [part for mined in batches for part in mined.windows])
            extend(crops, [mined.crops for mined in batches])
        (gate, proposal_head), (local, head) = proposer.result(), classifier.result()
        trained = replace(networks, gate=gate, proposal_head=proposal_head, local=local, head=head)
        labels, previous = context.library.labels, context.previous
        if not previous or labels == previous.labels:
            return trained
        new = [at for at, label in enumerate(labels) if label in self._new]
        return trained.averaged(networks, OLD_WEIGHTS * (1 - len(new) / len(labels)), new)

    def _share(self, total: int, parts: int) -> int:
        return max(3, math.ceil(self._work * total / parts))

    def _pasting(self, points: Array) -> list[Callable[[], SceneSamples]]:
        return self._miner.jobs(self._share(PASTED_SCENES, self._rounds), points, scans=False)

    def _while_mining(
        self, jobs: list[partial[Any]], mining: list[Callable[[], SceneSamples]]
    ) -> tuple[list[Any], list[SceneSamples]]:
        everything: list[Callable[[], Any]] = [*jobs, *mining]
        results = self._context.workers.run(everything)
        return results[: len(jobs)], results[len(jobs) :]

    def _opening(self, compressor: ReadyCompressor) -> tuple[Networks, Samples, Samples]:
        """The networks to start from, and the first samples."""
        library, previous = self._context.library, self._context.previous
        networks = Networks.from_arrays(previous.arrays, compressor) if previous else None
        points = networks.points if networks else np.arange(WINDOW**2)
        opening = self._miner.jobs(2 * self._share(OPENING_SCENES, 2), points)
        batches = self._context.workers.run(opening)
        windows = joined([part for mined in batches for part in mined.windows])
        crops = joined([mined.crops for mined in batches])
        if networks and previous:
            return networks.relabelled(previous.labels, library.labels), windows, crops

        patches, components = self._patches(crops), self._options.components
        fitting = partial(compressor.fit, patches, components, library.settings.seed)
        choosing = partial(
            sample_points,
            _by_cell(windows),
            windows.labels,
            self._options.points,
            self._options.sampling,
            self._rng,
        )
        (compressor, points), batches = self._while_mining(
            [fitting, choosing], self._pasting(points)
        )
        extend(crops, [mined.crops for mined in batches])
        extend(windows, [part for mined in batches for part in mined.windows])
        windows = windows._replace(
            features=_by_cell(windows)[:, points].reshape(len(windows.labels), -1).copy()
        )
        local, width = trainers.initial_map(compressor, patches)
        labels, channels = len(library.labels), self._cells.channels
        gate, proposal_head = trainers.new_proposer(len(points), channels, labels, self._rng)
        head = trainers.new_head(width, labels, self._rng)
        return Networks(points, gate, proposal_head, compressor, local, head), windows, crops

    def _patches(self, crops: Samples) -> Array:
        """Neighbourhoods drawn from the samples."""
        cells = self._rng.choice(crops.features, PATCHED_CROPS).reshape(
            PATCHED_CROPS, SIDE, SIDE, -1
        )
        return NEIGHBOURHOOD._replace(stride=2).patches(cells) * np.float32(QUANTUM)


def _by_cell(windows: Samples) -> Array:
    """The features of windows that were read at every cell: (windows, cells, channels)."""
    return windows.features.reshape(len(windows.labels), WINDOW**2, -1)
