"""Train the dense head. The transform is dear, so each scene's features are computed once."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.learning.convolution import (
    input_gradient,
    parameter_gradients,
    random_convolutions,
)
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.learning.shampoo import Shampoo
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, AugmentationLimits, Crops
from gabor_ica_detector.methods.cascade.dense_head import (
    CELLWISE,
    DENSE_CELL,
    LARGEST,
    MOST_DEVIATION,
    SMALLEST,
    WINDOW,
    DenseFeatures,
    DenseHead,
    cell_circles,
    head_stencils,
    padded,
    standardised,
)
from gabor_ica_detector.methods.cascade.features import QUANTUM
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.training import trainers
from gabor_ica_detector.methods.cascade.training.crop_samples import resampled_hulls
from gabor_ica_detector.methods.cascade.training.sample_points import sample_points
from gabor_ica_detector.methods.cascade.training.samples import (
    BACKGROUND,
    UNDECIDED,
    Samples,
    dequantised,
)
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor
from gabor_ica_detector.teaching.scenes import IGNORED, Layout, Scene

LAYOUT = Layout(384, SMALLEST, LARGEST)
SIDE = LAYOUT.side // DENSE_CELL
FIRST_SCENE = 250_000  # far from those that the other networks learn from
SCENES, STEPS = 900, 1000  # at the usual effort
MOST_WORK = 2.5  # times as many scenes, whose features take 0.3 MB each
BATCH = 4  # scenes
RATE, DECAY = 2.8e-3, 5.0  # with less decay, or more steps, it fits composed scenes too closely
WIDTHS = 64, 96, 96  # of the head's hidden layers
SPREAD = 0.5  # of a standardised feature
LEAST_SPREAD = 0.3  # of the median: a channel that varies less is not amplified further
STANDARDISING = 8  # scenes that set the spread
STARTING, COMPRESSED = 24, 8000  # the scenes, and cells of them, that the compressor is fitted to
# A cell's label, by its distance from an object's centre in radii: the object's, then UNDECIDED.
ON_OBJECT, NEAR_OBJECT = 0.36, 0.62
UNDECIDED_WEIGHT = 0.15  # of those cells, which teach only the geometry
LEAST_RADIUS = 34.0  # pixels; smaller objects count as this large there, so that each has a cell
SIZE_SLACK = 1.35  # objects of a teaching frame may lie outside the layout's sizes by this factor
BACKGROUND_LOGIT = 5.0  # at the start, since nearly all cells are background


class DenseTraining:
    """One run. Every cell of a scene is a sample, so no negatives have to be mined."""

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
        self._rng = np.random.default_rng([settings.seed, 12])
        first = np.array(
            context.workers.map(lambda number: self._level(number)[1], range(STANDARDISING))
        )
        cells = first.reshape(-1, first.shape[3])
        spreads = cells.std(axis=0)
        gains = SPREAD / np.maximum(spreads, LEAST_SPREAD * np.median(spreads) + 1e-6)
        self._standardisation = np.array([cells.mean(axis=0), gains], np.float32)
        self._scenes = max(STARTING, math.ceil(min(self._work, MOST_WORK) * SCENES))
        count = self._scenes * SIDE**2
        self._pool = Samples(
            np.empty((count, cells.shape[1]), np.uint8),
            np.empty(count, np.int64),
            np.empty((count, GEOMETRY), np.float32),
            np.empty((count, 0), np.float32),
            np.empty((count, labels), bool),
        )
        self._weights = np.empty((count, 1), np.float32)

    def run(self, compressor: ReadyCompressor) -> DenseHead:
        """Compose the scenes, and fit the head to them."""
        context, steps = self._context, max(3, math.ceil(self._work * STEPS))
        for part, numbers in enumerate(np.array_split(np.arange(self._scenes), 10)):
            context.progress("running the transform", part / 20)
            context.workers.map(self._store, numbers.tolist())
        dense = self._start(compressor)
        places = [stencil.taps for stencil in head_stencils(dense.points)]
        optimiser = Shampoo(
            dense.head.parameters + self._adjusted(dense), steps, RATE, DECAY, places
        )
        for step, scenes in enumerate(
            trainers.batches(np.ones(self._scenes), steps, BATCH, self._rng)
        ):
            context.progress("training the dense head", 0.5 + step / steps / 2)
            parts = context.workers.map(partial(self._gradients, dense), scenes.tolist())
            optimiser.step([np.sum(own, axis=0) for own in zip(*parts, strict=True)])
        return dense

    def _adjusted(self, dense: DenseHead) -> list[Array]:
        """The compressor's parameters, if training is to change them."""
        local = dense.local
        return local.parameters if self._options.adjust and isinstance(local, Perceptron) else []

    def _start(self, compressor: ReadyCompressor) -> DenseHead:
        """Fit the compressor, choose the sample points, and make an untrained head."""
        options, rng, library = self._options, self._rng, self._context.library
        cells, labels = self._read(0, STARTING), self._pool.labels[: STARTING * SIDE**2]
        cells = cells.reshape(len(labels), -1)
        chances = np.where(labels == BACKGROUND, 1, 5)  # so that objects fill half the samples
        some = rng.choice(cells, COMPRESSED, p=chances / chances.sum())
        compressor = compressor.fit(some, 2 * options.components, library.settings.seed)
        local, width = trainers.initial_map(compressor, some)
        codes, window = (
            compressor.apply(cells).reshape(STARTING, SIDE, SIDE, width),
            Stencil(WINDOW),
        )
        windows = window.patches(padded(codes, window)).reshape(len(labels), window.taps, width)
        points = sample_points(windows, labels, (options.points + 1) // 2, options.sampling, rng)
        widths = width, *WIDTHS, GEOMETRY + len(library.labels) + 1
        head = Perceptron(random_convolutions(head_stencils(points), widths, rng))
        head.parameters[-2] *= 0.1
        head.parameters[-1][-1] = BACKGROUND_LOGIT
        return DenseHead(self._features, self._standardisation, points, compressor, local, head)

    def _gradients(self, dense: DenseHead, scene: int) -> list[Array]:
        """Those of the head's parameters, and then of the compressor's if they are adjusted."""
        pool, rows, level = self._pool, scene * SIDE**2 + np.arange(SIDE**2), self._read(scene, 1)
        *maps, outputs = dense.activity(level)
        errors = trainers.crop_gradients(
            outputs.reshape(len(rows), -1), rows, pool.labels, pool.targets, pool.unmarked
        )
        gradient = (errors * self._weights[rows]).reshape(outputs.shape)
        gradients: list[Array] = []
        for layer, stencil in reversed(list(enumerate(head_stencils(dense.points)))):
            gradients[:0] = parameter_gradients(maps[layer], stencil, gradient)
            gradient = input_gradient(
                maps[layer], stencil, dense.head.parameters[2 * layer], gradient
            )
            inside = np.s_[stencil.side // 2 : stencil.side // 2 + SIDE]
            gradient = gradient[:, inside, inside].copy()
        if self._adjusted(dense):
            gradients += parameter_gradients(level, CELLWISE, gradient)
        return gradients

    def _read(self, first: int, count: int) -> Array:
        """The standardised features of some scenes, (count, SIDE, SIDE, channels)."""
        features, rows = self._pool.features, np.arange(first * SIDE**2, (first + count) * SIDE**2)
        shift = np.full(features.shape[1], MOST_DEVIATION, np.float32)
        return np.asarray(dequantised(features, rows, shift)).reshape(count, SIDE, SIDE, -1)

    def _level(self, number: int) -> tuple[Scene, Array]:
        composer = self._context.composer
        scene = composer.scene(FIRST_SCENE + number, LAYOUT, flippable=self._limits.flippable)
        return scene, self._features(build_pyramid(scene.pixels), 1.0)

    def _store(self, number: int) -> None:
        """Compose a scene, and set its rows of the pool."""
        (scene, level), pool = self._level(number), self._pool
        rows, circles = (
            np.s_[number * SIDE**2 : (number + 1) * SIDE**2],
            cell_circles(SIDE, SIDE, 1.0),
        )
        level = standardised(level, self._standardisation).reshape(SIDE**2, -1)
        pool.features[rows] = (level + MOST_DEVIATION) / QUANTUM + 0.5

        truths = np.r_[scene.ellipses, [[-1e4, -1e4, 0, 0, 0]]]
        radii = np.exp(truths[:, 2])
        distances = np.linalg.norm(circles[:, None, :2] - truths[:, :2], axis=2)
        distances /= np.maximum(radii, LEAST_RADIUS)
        nearest, gaps = distances.argmin(axis=1), distances.min(axis=1)
        sized = (2 * radii > SMALLEST / SIZE_SLACK) & (2 * radii < LARGEST * SIZE_SLACK)
        labels = np.where(sized, np.r_[scene.labels, IGNORED], IGNORED)[nearest]
        zones = [gaps >= NEAR_OBJECT, labels == IGNORED, gaps >= ON_OBJECT]
        pool.labels[rows] = np.select(zones, [BACKGROUND, UNDECIDED, UNDECIDED], labels)
        self._weights[rows, 0] = np.select(zones, [1, 0, UNDECIDED_WEIGHT], 1)
        pool.targets[rows] = Crops(circles).encode(truths[nearest], resampled_hulls(scene)[nearest])
        pool.unmarked[rows] = scene.unmarked
