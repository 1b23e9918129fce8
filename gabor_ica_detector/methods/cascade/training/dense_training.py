"""Train the dense head. The transform is dear, so each scene's features are computed once."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.methods.cascade.crops import CONTEXT, GEOMETRY, AugmentationLimits, Crops
from gabor_ica_detector.methods.cascade.dense_head import (
    DENSE_CELL,
    LARGEST,
    SMALLEST,
    DenseFeatures,
    DenseHead,
    cell_circles,
    standardised,
    window_cells,
)
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.training import trainers
from gabor_ica_detector.methods.cascade.training.crop_samples import resampled_hulls
from gabor_ica_detector.methods.cascade.training.sample_points import sample_points
from gabor_ica_detector.methods.cascade.training.samples import (
    BACKGROUND,
    UNDECIDED,
    Samples,
    dequantised,
    extend,
    joined,
    quantised,
)
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor
from gabor_ica_detector.teaching.scenes import IGNORED, Layout, Scene

LAYOUT = Layout(384, SMALLEST, LARGEST)
SIDE = LAYOUT.side // DENSE_CELL
FIRST_SCENE = 250_000  # far from those that the other networks learn from
SCENES, STEPS, ROUNDS = 900, 1200, 6  # in all, at the usual effort
MOST_WORK = 2.5  # times as many scenes, whose features take 0.23 MB each
SPREAD = 0.5  # of a standardised feature
LEAST_SPREAD = 0.3  # of the median: a channel that varies less is not amplified further
COMPARED = 1500  # windows that the sample points are chosen on
STANDARDISING, COMPRESSED = 8, 8000  # the scenes that set the spread; the compressor's samples
# A cell's label, by its distance from an object's centre in radii: the object's, then UNDECIDED.
ON_OBJECT, NEAR_OBJECT = 0.36, 0.62
UNDECIDED_SHARE = 0.15  # of those cells are kept, to learn the geometry from
LEAST_RADIUS = 34.0  # pixels; smaller objects count as this large there, so that each has a cell
SIZE_SLACK = 1.35  # objects of a teaching frame may lie outside the layout's sizes by this factor
RANDOM_NEGATIVES, HARD_NEGATIVES = 14, 22  # of a scene
_WHOLE = np.zeros((1, 1), np.int64)


class DenseTraining:
    """One run. A sample's `features` are the indices of its window's cells in the store."""

    def __init__(
        self,
        context: FitContext,
        options: CascadeOptions,
        features: DenseFeatures,
        limits: AugmentationLimits,
    ) -> None:
        self._context, self._options = context, options
        self._features, self._limits = features, limits
        settings, labels = context.library.settings, len(context.library.labels)
        self._work = settings.effort * max(labels / 12, 1.0) ** 0.65
        self._count = max(6, math.ceil(min(self._work, MOST_WORK) * SCENES / ROUNDS))
        self._rng = np.random.default_rng([settings.seed, 12])
        first = np.array(
            context.workers.map(lambda number: self._level(number)[1], range(STANDARDISING))
        )
        cells = first.reshape(-1, first.shape[3])
        spreads = cells.std(axis=0)
        gains = SPREAD / np.maximum(spreads, LEAST_SPREAD * np.median(spreads) + 1e-6)
        self._standardisation = np.array([cells.mean(axis=0), gains], np.float32)
        self._store = np.zeros((ROUNDS * self._count * SIDE**2, cells.shape[1]), np.int8)

    def run(self, compressor: ReadyCompressor) -> DenseHead:
        """Fit the head, in rounds that each add new scenes and the false alarms on them."""
        context, steps = self._context, max(3, math.ceil(self._work * STEPS / ROUNDS))
        pool = joined(context.workers.run(self._mining(0, None)))
        dense, mean = self._start(pool, compressor)

        def read(windows: Array, rows: Array, less: Array) -> Array:
            return self._read(windows[rows][:, dense.points].ravel(), less)

        trainer = trainers.ClassifierTrainer(
            dense.local,
            dense.head,
            read,
            mean,
            len(dense.points),
            ROUNDS * steps,
            1.0,
            self._options.adjust,
        )
        train = partial(trainer.train, pool, steps, self._rng.spawn(1)[0])
        for done in range(ROUNDS):
            context.progress("training the dense head", done / ROUNDS)
            local, head = trainer.result()
            scanner = replace(dense, local=local, head=head)
            scanner.outputs(np.zeros((1, 1, len(mean)), np.float32))  # packs a copy of the weights
            mining = self._mining(done + 1, scanner if done else None) if done + 1 < ROUNDS else []
            extend(pool, context.workers.run([train, *mining])[1:])
        local, head = trainer.result()
        return replace(dense, local=local, head=head)

    def _start(self, pool: Samples, compressor: ReadyCompressor) -> tuple[DenseHead, Array]:
        """The untrained head, and the mean of the cells that it will read."""
        options, rng, library = self._options, self._rng, self._context.library
        cells = self._read(rng.choice(pool.features[:, pool.features.shape[1] // 2], COMPRESSED))
        compressor = compressor.fit(cells, 2 * options.components, library.settings.seed)
        local, width = trainers.initial_map(compressor, cells)
        rows = rng.permutation(len(pool.labels))[:COMPARED]
        codes = compressor.apply(self._read(pool.features[rows].ravel()))
        windows, count = codes.reshape(len(rows), -1, width), (options.points + 1) // 2
        points = sample_points(windows, pool.labels[rows], count, options.sampling, rng)
        head = trainers.new_head(len(points), width, len(library.labels), rng)
        fitted = self._standardisation, points, compressor, local, head
        return DenseHead(self._features, *fitted), cells.mean(axis=0)

    def _read(self, cells: Array, less: Array | None = None) -> Array:
        less = np.zeros(self._store.shape[1], np.float32) if less is None else less
        return np.asarray(dequantised(self._store, cells.astype(np.int64), _WHOLE, less))

    def _level(self, number: int) -> tuple[Scene, Array]:
        composer = self._context.composer
        scene = composer.scene(FIRST_SCENE + number, LAYOUT, flippable=self._limits.flippable)
        return scene, self._features(build_pyramid(scene.pixels), 1.0)

    def _mining(self, round_: int, scanner: DenseHead | None) -> list[partial[Any]]:
        numbers = range(round_ * self._count, (round_ + 1) * self._count)
        return [partial(self._mine, number, scanner) for number in numbers]

    def _mine(self, number: int, scanner: DenseHead | None) -> Samples:
        scene, level = self._level(number)
        level, start = standardised(level, self._standardisation), number * SIDE**2
        self._store[start : start + SIDE**2] = quantised(level).reshape(SIDE**2, -1)
        circles, rng = cell_circles(SIDE, SIDE, 1.0), np.random.default_rng([number, 13])
        truths = np.r_[scene.ellipses, [[-1e4, -1e4, 0, 0, 0]]]
        radii = np.exp(truths[:, 2])
        distances = np.linalg.norm(circles[:, None, :2] - truths[:, :2], axis=2)
        distances /= np.maximum(radii, LEAST_RADIUS)
        nearest, gaps = distances.argmin(axis=1), distances.min(axis=1)
        sized = (2 * radii > SMALLEST / SIZE_SLACK) & (2 * radii < LARGEST * SIZE_SLACK)
        labels = np.where(sized, np.r_[scene.labels, IGNORED], IGNORED)[nearest]
        near = (gaps < ON_OBJECT) | (
            (gaps < NEAR_OBJECT) & (rng.random(len(gaps)) < UNDECIDED_SHARE)
        )
        others = np.flatnonzero(gaps >= NEAR_OBJECT)
        # With no head yet, the cells on look-alikes stand for the hard negatives.
        look_alikes = np.r_[scene.look_alikes, truths[-1:]][:, :2]
        hardness = -np.linalg.norm(circles[others, None, :2] - look_alikes, axis=2).min(axis=1)
        if scanner is not None:
            hardness = -softmax(scanner.outputs(level)[others, GEOMETRY:])[:, -1]
        hard, random = others[np.argsort(-hardness)], rng.permutation(others)
        rows = np.r_[
            np.flatnonzero(near & (labels != IGNORED)),
            hard[:HARD_NEGATIVES],
            random[:RANDOM_NEGATIVES],
        ]
        labels = np.select([gaps < ON_OBJECT, gaps < NEAR_OBJECT], [labels, UNDECIDED], BACKGROUND)
        targets = Crops(circles[rows]).encode(
            truths[nearest[rows]], resampled_hulls(scene)[nearest[rows]]
        )
        return Samples(
            (start + window_cells(SIDE, SIDE)[rows]).astype(np.int32),
            labels[rows],
            targets.astype(np.float32),
            np.zeros((len(rows), CONTEXT), np.float32),
            np.tile(scene.unmarked, (len(rows), 1)),
        )
