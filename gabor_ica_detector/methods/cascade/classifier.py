"""The classifier: a small convolutional network, whose first layer is the compressor."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.byte_simd import GROUP, MOST_ACTIVATION
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.quantised import QuantisedNetwork
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, SIDE, Crops
from gabor_ica_detector.methods.cascade.features import QUANTUM, Cells
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor

BATCH = 96  # crops whose cells stay in the cache
NEIGHBOURHOOD = Stencil(3)  # the cells that are compressed together
# The head starts with convolutions, which hold up better on real frames than dense layers do.
CONVOLUTIONS = Stencil(3, 2), Stencil(2)
LAST_SIDE = reduce(lambda side, stencil: stencil.places(side), (NEIGHBOURHOOD, *CONVOLUTIONS), SIDE)


def rectified_codes(compressor: ReadyCompressor, stencil: Stencil, maps: Array) -> Array:
    """Convolve (count, rows, columns, channels) maps with a compressor that has no linear map."""
    codes = np.maximum(compressor.apply(stencil.patches(maps)), 0)
    return codes.reshape(len(maps), *map(stencil.places, maps.shape[1:3]), -1)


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
        self._cells, stencils = cells, [*CONVOLUTIONS, Stencil(LAST_SIDE)]
        self._compressor = None if isinstance(local, Perceptron) else local
        if isinstance(local, Perceptron):
            layers = local.parameters + head.parameters, [NEIGHBOURHOOD, *stencils]
            self._network = QuantisedNetwork(*layers, SIDE, cells.channels)
        else:
            components = len(head.parameters[0]) // stencils[0].taps
            side = NEIGHBOURHOOD.places(SIDE)
            self._network = QuantisedNetwork(head.parameters, stencils, side, components)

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

        def run(rows: slice) -> Array:
            maps, units = self._inputs(self._cells(pyramid, crops.warps[rows], SIDE, SIDE, 0))
            starts = np.arange(len(maps)) * math.prod(maps.shape[1:])
            return self._network(maps, starts, units, crops.context[rows])

        outputs = np.concatenate(workers.map(run, workers.split(len(ellipses), BATCH)))
        return Predictions(outputs[:, GEOMETRY:], *crops.decode(outputs))

    def _inputs(self, cells: Array) -> tuple[Array, Array | float]:
        """The network's uint8 maps, and what 1 stands for in each."""
        if self._compressor is None or not len(cells):
            return cells, QUANTUM
        features = cells[..., : self._cells.channels] * np.float32(QUANTUM)
        codes = rectified_codes(self._compressor, NEIGHBOURHOOD, features)
        units = codes.max(axis=(1, 2, 3), initial=1e-6) / MOST_ACTIVATION
        maps = (codes / units[:, None, None, None]).round().astype(np.uint8)
        return np.pad(maps, [(0, 0)] * 3 + [(0, -maps.shape[3] % GROUP)]), units
