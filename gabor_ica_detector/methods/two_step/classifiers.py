"""The refinement's classifiers, which tell one object's compressed histograms from all others."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.learning.neighbours import NeighbourTable
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.model.types import Array

LOGIT_SCALE = 0.2  # brings a perceptron's output to about the range of the neighbours' log ratio
LEAST_SQUARE = 1e-3  # added to squared distances, as a share of the examples' variance


class NeighbourClassifier:
    """Compares the distance to an object's examples with that to examples of all else, if any."""

    def __init__(self, positives: Array, negatives: Array, count: int) -> None:
        self._positives, self._count = NeighbourTable(positives), count
        self._negatives = NeighbourTable(negatives) if len(negatives) else None
        self._floor = np.float32(LEAST_SQUARE * positives.var(axis=0).sum() + 1e-12)

    def __call__(self, codes: Array, quick: bool = False) -> Array:
        """How like the object each of (count, components) is.

        It is the log of the ratio of the mean squared distances to the k nearest of each kind, or
        if `quick` to the nearest one.
        """

        def log_square(table: NeighbourTable) -> Array:
            if quick:
                return np.asarray(np.log(table.nearest(codes)[1] + self._floor))
            nearest = np.sort(table.squares(codes))[:, : self._count]
            return np.asarray(np.log(nearest.mean(axis=1) + self._floor))

        return (log_square(self._negatives) if self._negatives else 0) - log_square(self._positives)


class PerceptronClassifier:
    """Reads one output of a perceptron."""

    def __init__(self, perceptron: Perceptron, output: int, width: int) -> None:
        *hidden, weights, bias = perceptron.parameters
        if len(hidden[0]) != width:
            raise ValueError("its perceptron does not take its components")
        self._layers = Perceptron([*hidden, weights[:, [output]], bias[[output]]]).layers()

    def __call__(self, codes: Array, quick: bool = False) -> Array:
        """How like the object each of (count, components) is."""
        for layer in self._layers:
            codes = layer(codes)
        return LOGIT_SCALE * codes[:, 0]
