"""The schedule that fits stages 2 and 3: compose scenes, mine mistakes, train, and again."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from gabor_ica_detector.matching.merit import choose_points
from gabor_ica_detector.matching.perceptron import Perceptron
from gabor_ica_detector.matching.pyramid import Pyramid, build_pyramid
from gabor_ica_detector.methods.cascade import examples, learners, propose
from gabor_ica_detector.methods.cascade.cells import Cells
from gabor_ica_detector.methods.cascade.classify import NEIGHBOURHOOD, Classifier
from gabor_ica_detector.methods.cascade.examples import Examples, joined
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.propose import REACH, WINDOW, Level, Proposer
from gabor_ica_detector.methods.protocol import Lesson
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor
from gabor_ica_detector.teaching.scenes import USUAL, Scene

OPENING_SCENES = 100
ROUNDS = 4
# A round. Pasting is cheaper than scanning, and stage 3 needs more objects than stage 2.
SCANNED_SCENES, PASTED_SCENES, WINDOW_STEPS, CROP_STEPS = 165, 300, 350, 380
EDIT_WORK, EDIT_PACE = 0.2, 0.6  # of the usual, when a library is only edited


class Training:
    """One run of the schedule. `reversible` says which labels may be learned in mirror image."""

    def __init__(
        self, lesson: Lesson, options: CascadeOptions, cells: Cells, reversible: Array
    ) -> None:
        self._lesson, self._options, self._cells = lesson, options, cells
        settings, labels = lesson.library.settings, len(lesson.library.labels)
        self._freedom = examples.Freedom(settings.max_angle == 180, reversible)
        self._rng = np.random.default_rng([settings.seed, 10])
        self._work = settings.effort * min(max(labels / 12, 1.0) ** 0.65, 4)
        self._work *= EDIT_WORK if lesson.previous else 1
        self._search = Search.between(USUAL.smallest, USUAL.largest, labels)
        self._next_scene = 0

    def run(self, compressor: ReadyCompressor) -> Networks:
        """Fit the networks, from those of the previous library if there is one."""
        lesson, rng, workers = self._lesson, self._rng, self._lesson.workers
        lesson.progress("choosing sample points", 0.03)
        with self._pasting(True) as pasted:
            networks, windows, crops = self._opening(compressor)
        points, pace = networks.points, EDIT_PACE if lesson.previous else 1.0
        window_steps = math.ceil(self._work * WINDOW_STEPS)
        crop_steps = math.ceil(self._work * CROP_STEPS)
        all_steps = ROUNDS * window_steps + window_steps // 2
        proposer = learners.ProposerLearner(networks, windows, all_steps, pace)
        mean, adjust = self._patches(crops).mean(axis=0), self._options.adjust
        classifier = learners.ClassifierLearner(networks, mean, ROUNDS * crop_steps, pace, adjust)

        proposer.train(windows, window_steps // 2, rng, workers)
        for done in range(ROUNDS):
            lesson.progress("mining false alarms", 0.1 + 0.82 * done / ROUNDS)
            scanner = Proposer(self._cells, points, *proposer.result())
            trained = done or lesson.previous
            miner = Classifier(self._cells, *classifier.result()) if trained else None
            more_windows, more_crops = self._mine(SCANNED_SCENES, points, scanner, miner)
            windows, crops = joined([windows, *more_windows]), joined([crops, *pasted, *more_crops])
            del more_windows, more_crops
            lesson.progress("training", 0.1 + 0.82 * (done + 0.25) / ROUNDS)
            with self._pasting(done + 1 < ROUNDS) as pasted:
                proposer.train(windows, window_steps, rng, workers)
                classifier.train(crops, crop_steps, rng, workers)
        (gate, judge), (local, head) = proposer.result(), classifier.result()
        return replace(networks, gate=gate, judge=judge, local=local, head=head)

    def _opening(self, compressor: ReadyCompressor) -> tuple[Networks, Examples, Examples]:
        """The networks to start from, and the first examples."""
        library, previous = self._lesson.library, self._lesson.previous
        if previous is not None:
            networks = Networks.from_arrays(previous.arrays, compressor)
            windows, crops = map(joined, self._mine(OPENING_SCENES, networks.points, None, None))
            return networks.relabelled(previous.labels, library.labels), windows, crops

        windows, crops = map(joined, self._mine(OPENING_SCENES, np.arange(WINDOW**2), None, None))
        samples = windows.features.reshape(len(windows.labels), WINDOW**2, -1)
        points = self._points(samples, windows.labels)
        windows = windows._replace(features=samples[:, points].reshape(len(samples), -1))
        patches = self._patches(crops)
        compressor = compressor.fit(patches, self._options.components, library.settings.seed)
        codes = compressor.apply(patches)
        local: Perceptron | ReadyCompressor = compressor
        if (affine := compressor.affine) is not None:
            gain = 0.7 / max(codes.std(axis=0).mean(), 1e-6)
            parts = gain * affine.weights, gain * affine.bias
            local = Perceptron([np.array(part, np.float32, order="C") for part in parts])
        labels, channels = len(library.labels), self._cells.channels
        gate, judge = learners.new_proposer(len(points), channels, labels, self._rng)
        head = learners.new_head(codes.shape[1], labels, self._rng)
        return Networks(points, gate, judge, compressor, local, head), windows, crops

    def _points(self, samples: Array, labels: Array) -> Array:
        count, shuffled = self._options.points, self._rng.permutation
        if self._options.sampling == "grid":
            return _grid(count)
        some_labels = shuffled(np.unique(labels[labels >= 0]))[:10]
        positives, negatives = (
            np.flatnonzero(np.isin(labels, some_labels)),
            np.flatnonzero(labels < 0),
        )
        rows = np.r_[shuffled(positives)[:440], shuffled(negatives)[:280]]
        # Points are chosen in opposite pairs, as objects turn; that also quarters the work.
        half, chosen = WINDOW**2 // 2 + 1, samples[rows].astype(np.float32)
        pairs = np.concatenate([chosen[:, :half], chosen[:, ::-1][:, :half]], axis=2)
        firsts = choose_points(pairs, labels[rows], count // 2 + 1).tolist()
        points = [point for first in firsts for point in sorted({first, WINDOW**2 - 1 - first})]
        return np.array(points[:count])

    def _patches(self, crops: Examples) -> Array:
        """Neighbourhoods drawn from the examples."""
        rows = self._rng.integers(0, len(crops.labels), 320)
        runs = learners.neighbourhood_runs(self._cells.channels)
        zeros = np.zeros(NEIGHBOURHOOD**2 * self._cells.channels, np.float32)
        return np.asarray(examples.restored(crops.features, rows, runs, zeros))

    def _pasting(self, wanted: bool) -> AbstractContextManager[list[Examples]]:
        """Crop examples that need no perceptron, made while the caller does other work."""

        def paste(number: int) -> Examples:
            scene, pyramid, rng = self._scene(number)
            nothing = np.zeros((0, 5))
            return examples.crop_examples(
                scene, pyramid, nothing, self._cells, None, self._freedom, rng
            )

        return self._lesson.workers.meanwhile(paste, self._numbers(PASTED_SCENES) if wanted else ())

    def _mine(
        self, scenes: int, points: Array, proposer: Proposer | None, miner: Classifier | None
    ) -> tuple[list[Examples], list[Examples]]:
        """Scan new scenes, and return their window examples and their crop examples."""
        cells, freedom = self._cells, self._freedom

        def mine(number: int) -> tuple[list[Examples], Examples]:
            scene, pyramid, rng = self._scene(number)
            windows, hopes = [], []
            for step in propose.level_steps(self._search):
                level = Level(cells, pyramid, step)
                scanned = proposer.scan(level) if proposer else None
                offsets = level.offsets(points, cells.channels)
                windows.append(examples.window_examples(scene, level, offsets, scanned, rng))
                if proposer and scanned:
                    hopes.append(level.decode(*scanned, proposer.labels))
            found = propose.select(hopes, self._search).ellipses if hopes else np.zeros((0, 5))
            crops = examples.crop_examples(scene, pyramid, found, cells, miner, freedom, rng)
            return windows, crops

        mined = self._lesson.workers.map(mine, self._numbers(scenes))
        return [part for parts, _ in mined for part in parts], [crops for _, crops in mined]

    def _numbers(self, scenes: int) -> range:
        first = self._next_scene
        self._next_scene += max(6, round(scenes * self._work))
        return range(first, self._next_scene)

    def _scene(self, number: int) -> tuple[Scene, Pyramid, np.random.Generator]:
        scene = self._lesson.composer.scene(number, reversible=self._freedom.reversible)
        rng = np.random.default_rng([self._lesson.library.settings.seed, 11, number])
        return scene, build_pyramid(scene.pixels), rng


def _grid(count: int) -> Array:
    """Every second cell of every second row, from the middle outwards, and then the rest."""
    places = np.stack(np.divmod(np.arange(WINDOW**2), WINDOW), axis=1) - REACH
    return np.lexsort((np.hypot(*places.T), (places % 2).any(axis=1)))[:count]
