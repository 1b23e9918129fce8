"""A dense head on a transform that looks too far to be run on crops, such as a pretrained network.

The transform runs once on the whole frame, at a few scales. Its cells are compressed, and a few
convolutions then predict a label and an outline at each, as the classifier does for a crop.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gabor_ica_detector.kernels.affine import UNBOUNDED
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.convolution import convolve
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade.classifier import Predictions, rectified_codes
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, SIDE, Crops
from gabor_ica_detector.methods.cascade.features import CELL, Cells
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.library import nest, section
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform

# Lengths are in pixels of a level.
DENSE_CELL = 16
WINDOW = 7  # cells, among which the head's sample points lie
SMALLEST, LARGEST = 42, 170  # of the objects that one level finds
RADIUS = 42.0  # of the circle at each cell, which the head's geometry corrects
LEVEL_STEP = 2.5  # so that levels overlap: an object near LARGEST is found only in pieces
LEAST_OBJECTNESS = 0.004
MOST_DEVIATION = 3.15  # of a standardised feature, so that training can store it in a byte
CELLWISE = Stencil(1)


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


def head_stencils(points: Array) -> list[Stencil]:
    """What each layer of the head reads."""
    return [Stencil(3), Stencil(WINDOW, 1, tuple(points.tolist())), CELLWISE, CELLWISE]


def padded(maps: Array, stencil: Stencil) -> Array:
    """Put zeros round (count, rows, columns, channels), so that a stencil fits at every cell."""
    rim = (stencil.side // 2,) * 2
    return np.pad(maps, ((0, 0), rim, rim, (0, 0))) if stencil.side > 1 else maps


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
            outputs = self.activity(level[None])[-1].reshape(-1, len(self.head.parameters[-1]))
            circles = cell_circles(len(level), level.shape[1], step)
            rows = (
                Predictions(outputs[:, GEOMETRY:], circles, circles).objectness() > LEAST_OBJECTNESS
            )
            return Predictions(
                outputs[rows, GEOMETRY:], *Crops(circles[rows]).decode(outputs[rows])
            )

        return Predictions(*map(np.concatenate, zip(*workers.map(predict, steps), strict=True)))

    def activity(self, levels: Array) -> list[Array]:
        """The padded input of each layer of the head, and last each cell's GEOMETRY and logits.

        `levels` are standardised, and float32 (count, rows, columns, channels).
        """
        if isinstance(self.local, Perceptron):
            maps = [convolve(levels, CELLWISE, self.local.parameters)]
        else:
            maps = [rectified_codes(self.local, CELLWISE, levels)]
        stencils, parameters = head_stencils(self.points), self.head.parameters
        for layer, stencil in enumerate(stencils):
            maps[-1], least = (
                padded(maps[-1], stencil),
                0.0 if layer + 1 < len(stencils) else UNBOUNDED,
            )
            maps.append(convolve(maps[-1], stencil, parameters[2 * layer : 2 * layer + 2], least))
        return maps


def standardised(level: Array, standardisation: Array) -> Array:
    """Apply `DenseHead.standardisation`."""
    mean, gain = standardisation
    return np.asarray(((level - mean) * gain).clip(-MOST_DEVIATION, MOST_DEVIATION))
