"""A dense head on a transform that looks too far to be run on crops, such as a pretrained network.

The transform runs once on the whole frame, at a few scales. At each of its cells, the head reads
some cells around, compressed, and predicts a label and an outline as the classifier does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade.classifier import Predictions, head_inputs
from gabor_ica_detector.methods.cascade.crops import CONTEXT, GEOMETRY, SIDE, Crops
from gabor_ica_detector.methods.cascade.features import CELL, QUANTUM, Cells
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.library import nest, section
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform

# Lengths are in pixels of a level.
DENSE_CELL = 16
WINDOW = 7  # cells
SMALLEST, LARGEST = 38, 130  # of the objects that one level finds
RADIUS = 38.0  # of the circle at each cell, which the head's geometry corrects
LEVEL_STEP = 2.0  # so that levels overlap: an object near LARGEST is found only in pieces
LEAST_OBJECTNESS = 0.004
MOST_DEVIATION = 127 * QUANTUM  # of a standardised feature, as in the stored samples


def is_wide(transform: ReadyTransform) -> bool:
    """Whether a transform looks further than a whole crop of the classifier."""
    return transform.reach > SIDE * CELL


class DenseFeatures:
    """A wide transform's responses on a level, beside the cascade's colours and edges."""

    def __init__(self, transform: ReadyTransform, cells: Cells) -> None:
        self._runner, self._cells = TransformRunner(transform), cells

    def __call__(self, pyramid: Pyramid, step: float) -> Array:
        """Float32 (rows, columns, channels), where a level's pixel is `step` of the frame's."""
        _, width, height = pyramid.octaves[0].tolist()
        rows, columns = (math.ceil(side / step / DENSE_CELL) for side in (height, width))
        warp = np.eye(2, 3) * step
        wide = self._runner.pooled(pyramid, warp, rows, columns, DENSE_CELL, whole=True)
        cells = self._cells(pyramid, warp[None] * DENSE_CELL / CELL, rows, columns, 0)[0]
        return np.concatenate([wide, cells[..., : self._cells.channels]], axis=2)


@lru_cache(32)
def window_cells(rows: int, columns: int) -> Array:
    """For each cell of a level, the (WINDOW x WINDOW) cells round it. The rim repeats."""
    span = np.arange(WINDOW) - WINDOW // 2
    down, across = (
        (np.arange(count)[:, None] + span).clip(0, count - 1) for count in (rows, columns)
    )
    return (down[:, None, :, None] * columns + across[:, None]).reshape(rows * columns, -1)


def cell_circles(rows: int, columns: int, step: float) -> Array:
    """The ellipse in the frame that each cell's prediction starts from."""
    y, x = (np.indices((rows, columns)).reshape(2, -1) + 0.5) * DENSE_CELL * step
    return np.column_stack([x, y, np.full(len(x), math.log(RADIUS * step)), 0 * x, 0 * x])


@dataclass(frozen=True, eq=False)
class DenseHead:
    """The learned parts: how features are standardised, which cells are read, and the layers."""

    features: DenseFeatures
    standardisation: Array
    """(2, channels): the mean to subtract, and the gain."""
    points: Array
    compressor: ReadyCompressor
    local: Perceptron | ReadyCompressor
    head: Perceptron

    @classmethod
    def from_arrays(
        cls, arrays: Arrays, features: DenseFeatures, compressor: ReadyCompressor
    ) -> DenseHead:
        """Read it from a library."""
        own = section(arrays, "dense")
        compressor = replace(compressor, state=section(own, "compressor"))
        local, head = Perceptron.from_arrays(own, "local"), Perceptron.from_arrays(own, "head")
        fitted = own["standardisation"], own["points"], compressor
        return cls(features, *fitted, local if local.parameters else compressor, head)

    def to_arrays(self) -> Arrays:
        """Name its arrays for a library."""
        own = {"standardisation": self.standardisation, "points": self.points}
        own |= nest("compressor", self.compressor.state) | self.head.to_arrays("head")
        if isinstance(self.local, Perceptron):
            own |= self.local.to_arrays("local")
        return nest("dense", own)

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Predictions:
        """The predictions of all the cells that may lie on an object."""
        steps = [search.smallest / SMALLEST]
        while steps[-1] * LARGEST < search.largest:
            steps.append(steps[-1] * LEVEL_STEP)

        def predict(step: float) -> Predictions:
            level = standardised(self.features(pyramid, step), self.standardisation)
            outputs, circles = self.outputs(level), cell_circles(len(level), level.shape[1], step)
            rows = (
                Predictions(outputs[:, GEOMETRY:], circles, circles).objectness() > LEAST_OBJECTNESS
            )
            outputs, crops = outputs[rows], Crops(circles[rows])
            boxes = bounds(crops.hulls(outputs))
            return Predictions(outputs[:, GEOMETRY:], crops.corrected(outputs), boxes)

        return Predictions(*map(np.concatenate, zip(*workers.map(predict, steps), strict=True)))

    def outputs(self, level: Array) -> Array:
        """From a standardised level, each cell's GEOMETRY and then its logits."""
        rows, (local, layers) = level.reshape(-1, level.shape[2]), self._layers
        width = len(self.head.parameters[0]) // (len(self.points) + 1)
        codes = (
            local(rows)[:, :width] if isinstance(local, Layer) else np.maximum(local.apply(rows), 0)
        )
        read = window_cells(*level.shape[:2])[:, self.points].ravel()
        rows = head_inputs(codes[read], np.zeros((len(rows), CONTEXT)), len(self.points))
        for layer in layers:
            rows = layer(rows)
        return rows[:, : len(self.head.parameters[-1])]

    @cached_property
    def _layers(self) -> tuple[Layer | ReadyCompressor, list[Layer]]:
        local = self.local
        packed = Layer(pack(*local.parameters), 0.0) if isinstance(local, Perceptron) else local
        return packed, self.head.layers()


def standardised(level: Array, standardisation: Array) -> Array:
    """Apply `DenseHead.standardisation`."""
    mean, gain = standardisation
    return np.asarray(((level - mean) * gain).clip(-MOST_DEVIATION, MOST_DEVIATION))
