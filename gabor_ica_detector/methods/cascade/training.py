"""The schedule that fits stages 2 and 3: compose scenes, mine mistakes, train, and again."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gabor_ica_detector.matching.merit import choose_points
from gabor_ica_detector.matching.perceptron import Perceptron
from gabor_ica_detector.matching.pyramid import build_pyramid
from gabor_ica_detector.methods.cascade import examples, learners
from gabor_ica_detector.methods.cascade.cells import Cells
from gabor_ica_detector.methods.cascade.classify import NEIGHBOURHOOD, Classifier
from gabor_ica_detector.methods.cascade.crops import GEOMETRY
from gabor_ica_detector.methods.cascade.examples import Examples, joined
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.propose import (
    REACH,
    WINDOW,
    Level,
    Proposer,
    level_steps,
    select,
)
from gabor_ica_detector.methods.cascade.screen import Screen
from gabor_ica_detector.methods.protocol import Lesson
from gabor_ica_detector.model.library import nest, section
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor
from gabor_ica_detector.teaching.scenes import Layout
from gabor_ica_detector.tune import T

OPENING_SCENES = 100
ROUNDS = 4
SCENES = T("scenes", 520)  # a round
SCANNED = T("scanned", 3)  # one scene in so many
WINDOW_STEPS, CROP_STEPS = T("steps2", 350), T("steps3", 380)  # a round
EDIT_WORK, EDIT_PACE = 0.25, 0.6  # of the usual, when a library is only edited
STEPS = level_steps(Search.between(Layout().smallest, Layout().largest, 0))


@dataclass(frozen=True, eq=False)
class Networks:
    """The learned parts of stages 2 and 3."""

    points: Array
    gate: Perceptron
    judge: Perceptron
    compressor: ReadyCompressor
    local: Perceptron | ReadyCompressor
    head: Perceptron

    @classmethod
    def from_arrays(cls, arrays: Arrays, compressor: ReadyCompressor) -> Networks:
        """Read them from a library."""
        compressor = replace(compressor, state=section(arrays, "compressor"))
        gate, judge, local, head = (
            Perceptron.from_arrays(arrays, name) for name in ("gate", "judge", "local", "head")
        )
        return cls(
            arrays["points"],
            gate,
            judge,
            compressor,
            local if local.parameters else compressor,
            head,
        )

    def screen(self, cells: Cells) -> Screen:
        """Pack them for detection."""
        proposer = Proposer(cells, self.points, self.gate, self.judge)
        return Screen(proposer, Classifier(cells, self.local, self.head))

    def to_arrays(self) -> Arrays:
        """Name them for a library."""
        arrays = {"points": self.points} | nest("compressor", self.compressor.state)
        for name in ("gate", "judge", "local", "head"):
            if isinstance(network := getattr(self, name), Perceptron):
                arrays |= network.to_arrays(name)
        return arrays


class Training:
    """One run of the schedule."""

    def __init__(
        self, lesson: Lesson, options: CascadeOptions, cells: Cells, reversible: Array
    ) -> None:
        self._reversible = reversible
        self._lesson, self._options, self._cells = lesson, options, cells
        library = lesson.library
        self._rng = np.random.default_rng([library.settings.seed, 10])
        self._work = library.settings.effort * min(max(len(library.labels) / 10, 1.0) ** 0.6, 4)
        self._work *= EDIT_WORK if lesson.previous else 1
        self._next_scene = 0

    def run(self, compressor: ReadyCompressor) -> Networks:
        """Fit the networks, from those of the previous library if there is one."""
        lesson, rng, workers = self._lesson, self._rng, self._lesson.workers
        lesson.progress("choosing sample points", 0.0)
        networks, windows, crops = self._opening(compressor)
        window_steps, crop_steps = (
            math.ceil(self._work * steps) for steps in (WINDOW_STEPS, CROP_STEPS)
        )
        pace = EDIT_PACE if lesson.previous else 1.0
        proposer = learners.ProposerLearner(
            networks.gate, networks.judge, windows, (ROUNDS + 0.5) * window_steps, pace
        )
        mean = self._patches(crops).mean(axis=0)
        classifier = learners.ClassifierLearner(
            networks.local, networks.head, mean, ROUNDS * crop_steps, pace, self._options.adjust
        )
        proposer.train(windows, window_steps // 2, rng, workers)
        for done in range(ROUNDS):
            lesson.progress("mining false alarms", 0.05 + 0.8 * done / ROUNDS)
            miner = (
                Classifier(self._cells, *classifier.result()) if done or lesson.previous else None
            )
            parts = self._mine(
                SCENES,
                networks.points,
                Proposer(self._cells, networks.points, *proposer.result()),
                miner,
            )
            windows, crops = joined([windows, parts[0]]), joined([crops, parts[1]])
            del parts
            lesson.progress("training", 0.05 + 0.8 * (done + 0.4) / ROUNDS)
            proposer.train(windows, window_steps, rng, workers)
            classifier.train(crops, crop_steps, rng, workers)
        if T("verbose", 0):
            print(
                len(windows.labels),
                (windows.labels >= 0).sum(),
                len(crops.labels),
                (crops.labels >= 0).sum(),
                (crops.labels == -2).sum(),
            )
        return Networks(
            networks.points, *proposer.result(), networks.compressor, *classifier.result()
        )

    def _opening(self, compressor: ReadyCompressor) -> tuple[Networks, Examples, Examples]:
        """The networks to start from, and the first examples."""
        lesson, rng, channels = self._lesson, self._rng, self._cells.channels
        labels = lesson.library.labels
        if lesson.previous is not None:
            networks = Networks.from_arrays(lesson.previous.arrays, compressor)
            judge = _relabelled(networks.judge, 6, lesson.previous.labels, labels)
            head = _relabelled(networks.head, GEOMETRY, lesson.previous.labels, labels)
            return replace(networks, judge=judge, head=head), *self._mine(
                OPENING_SCENES, networks.points, None, None
            )

        windows, crops = self._mine(OPENING_SCENES, np.arange(WINDOW**2), None, None)
        samples = windows.features.reshape(len(windows.labels), WINDOW**2, channels)
        points = self._points(samples, windows.labels)
        windows = windows._replace(features=samples[:, points].reshape(len(samples), -1))
        patches = self._patches(crops)
        compressor = compressor.fit(patches, self._options.components, lesson.library.settings.seed)
        codes = compressor.apply(patches)
        local: Perceptron | ReadyCompressor = compressor
        if (affine := compressor.affine) is not None:
            gain = T("icagain", 0.7) / max(codes.std(axis=0).mean(), 1e-6)
            local = Perceptron(
                [
                    np.array(gain * part, np.float32, order="C")
                    for part in (affine.weights, affine.bias)
                ]
            )
        gate, judge = learners.new_proposer(len(points), channels, len(labels), rng)
        head = learners.new_head(codes.shape[1], len(labels), rng)
        return Networks(points, gate, judge, compressor, local, head), windows, crops

    def _points(self, samples: Array, labels: Array) -> Array:
        count = self._options.points
        if self._options.sampling == "grid":
            return _grid(count)
        positives, negatives = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
        common = self._rng.permutation(np.unique(labels[positives]))[:10]
        positives = positives[np.isin(labels[positives], common)]
        rows = np.r_[self._rng.permutation(positives)[:240], self._rng.permutation(negatives)[:160]]
        return choose_points(samples[rows].astype(np.float32), labels[rows], count)

    def _patches(self, crops: Examples) -> Array:
        """Neighbourhoods drawn from the examples."""
        channels = self._cells.channels
        rows = self._rng.integers(0, len(crops.labels), 320)
        zeros = np.zeros(NEIGHBOURHOOD**2 * channels, np.float32)
        return np.asarray(
            examples.restored(crops.features, rows, learners.neighbourhood_runs(channels), zeros)
        )

    def _mine(
        self, scenes: int, points: Array, proposer: Proposer | None, miner: Classifier | None
    ) -> tuple[Examples, Examples]:
        """Compose new scenes, and return the window examples and the crop examples of each."""

        def mine(number: int) -> tuple[list[Examples], Examples]:
            rng = np.random.default_rng([self._lesson.library.settings.seed, 11, number])
            scene = self._lesson.composer.scene(number, reversible=self._reversible)
            pyramid = build_pyramid(scene.pixels)
            windows, hopes = [], []
            # Pasting objects is cheaper than scanning, and stage 3 needs more of them than stage 2.
            for step in STEPS if proposer is None or number % SCANNED == 0 else ():
                level = Level(self._cells, pyramid, step)
                scanned = proposer.scan(level) if proposer else None
                offsets = level.offsets(points, self._cells.channels)
                windows.append(examples.window_examples(scene, level, offsets, scanned, rng))
                hopes += [level.hopes(*scanned)] if scanned else []
            proposals = select(hopes) if hopes else np.zeros((0, 5))
            return windows, examples.crop_examples(
                scene, pyramid, proposals, self._cells, miner, rng
            )

        first = self._next_scene
        self._next_scene += max(8, round(scenes * self._work))
        mined = self._lesson.workers.map(mine, range(first, self._next_scene))
        return joined([part for parts, _ in mined for part in parts]), joined(
            [crops for _, crops in mined]
        )


def _grid(count: int) -> Array:
    """Evenly spread points, each the farthest from those before it."""
    places = np.stack(np.divmod(np.arange(WINDOW**2), WINDOW), axis=1) - REACH
    lattice = np.flatnonzero((places % 2 == 0).all(axis=1))
    order = lattice[np.argsort(np.hypot(*places[lattice].T), kind="stable")]
    return np.r_[order, np.setdiff1d(np.arange(WINDOW**2), order)][:count]


def _relabelled(
    network: Perceptron, first: int, old: tuple[str, ...], new: tuple[str, ...]
) -> Perceptron:
    """Keep the outputs of the labels that stay, and start each new one as the mean of the old."""
    parameters = network.parameters[:-2]
    for array in network.parameters[-2:]:
        before, logits, after = np.split(array, [first, first + len(old)], axis=-1)
        columns = [
            logits[..., old.index(label)] if label in old else logits.mean(axis=-1) for label in new
        ]
        parameters.append(np.concatenate([before, np.stack(columns, -1), after], -1))
    return Perceptron(parameters)
