"""The classifier: compress a crop's neighbourhoods, and predict its label, ellipse and hull."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade.crops import CONTEXT, GEOMETRY, SIDE, Crops
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor

BATCH = 96  # crops whose cells stay in the cache
NEIGHBOURHOOD = 3  # cells
_CORNERS = np.arange(0, SIDE - NEIGHBOURHOOD + 1, 2)
PLACES = len(_CORNERS) ** 2


def neighbourhoods(depth: int, channels: int) -> tuple[Array, Array]:
    """Where each neighbourhood starts in a crop's cells, and where its numbers lie from there."""
    span = np.arange(NEIGHBOURHOOD)
    starts = (_CORNERS[:, None] * SIDE + _CORNERS).ravel() * depth
    offsets = (span[:, None] * SIDE + span).reshape(-1, 1) * depth + np.arange(channels)
    return starts, offsets.ravel()


def head_inputs(codes: Array, context: Array, places: int) -> Array:
    """One row a crop: the codes of its `places`, then its context as if that were one more."""
    count, components = len(context), codes.shape[1]
    rows = np.zeros((count, places + 1, components), np.float32)
    rows[:, :-1] = codes.reshape(count, places, components)
    rows[:, -1, :CONTEXT] = context[:, :components]
    return rows.reshape(count, (places + 1) * components)


class Predictions(NamedTuple):
    """The classifier's logits, (count, 5) ellipses and (count, 4) boxes."""

    logits: Array
    """Of each label, and last of background."""
    ellipses: Array
    boxes: Array

    def objectness(self) -> Array:
        """How likely each is to be any object."""
        return np.asarray(1 - softmax(self.logits)[:, -1])

    def take(self, rows: Array) -> Predictions:
        """A copy of these rows."""
        return Predictions(*(part[rows] for part in self))

    def blend(
        self, rows: Array | slice, later: Predictions, logit_weight: float, place_weight: float
    ) -> None:
        """Average a later look into these rows, with one weight for logits and one for geometry."""
        for own, other, share in zip(
            self, later, (logit_weight, place_weight, place_weight), strict=True
        ):
            own[rows] += share * (other - own[rows])


class Classifier:
    """`local` is the compressor's map as training left it, or a compressor that has no map."""

    def __init__(self, cells: Cells, local: Perceptron | ReadyCompressor, head: Perceptron) -> None:
        self._cells, self._head = cells, head.layers()
        self._starts, self._offsets = neighbourhoods(cells.depth, cells.channels)
        self._local = (
            Layer(pack(*local.parameters), 0.0) if isinstance(local, Perceptron) else local
        )
        self._outputs = len(head.parameters[-1])
        self._components = len(head.parameters[0]) // (PLACES + 1)

    def __call__(
        self,
        pyramid: Pyramid,
        ellipses: Array,
        rotation: float = 0.0,
        flips: Array | float = 1.0,
        workers: Workers = SERIAL,
    ) -> Predictions:
        """Classify (count, 5) ellipses, cut out as `Crops` does."""
        crops = Crops(ellipses, rotation, flips)
        warps, context = crops.warps, crops.context
        parts = workers.map(
            lambda rows: self.run(self._cells(pyramid, warps[rows], SIDE, SIDE, 0), context[rows]),
            workers.split(len(warps), BATCH),
        )
        outputs = np.concatenate(parts)
        boxes = bounds(crops.hulls(outputs))
        return Predictions(outputs[:, GEOMETRY:], crops.corrected(outputs), boxes)

    def run(self, cells: Array, context: Array) -> Array:
        """From (count, SIDE, SIDE, depth) cells, give each crop's GEOMETRY, then its logits."""
        count = len(cells)
        starts = (np.arange(count)[:, None] * (SIDE * SIDE * cells.shape[3]) + self._starts).ravel()
        if isinstance(self._local, Layer):
            codes = self._local.at(cells, starts, self._offsets)[:, : self._components]
        elif count:
            codes = np.maximum(self._local.apply(cells.ravel()[starts[:, None] + self._offsets]), 0)
        else:
            codes = np.zeros((0, self._components))
        rows = head_inputs(codes, context, PLACES)
        for layer in self._head:
            rows = layer(rows)
        return rows[:, : self._outputs]
