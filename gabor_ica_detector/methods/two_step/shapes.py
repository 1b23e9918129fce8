"""The refinement's classifiers, which tell one object's lateral histograms from all others."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.learning.neighbours import Queries, Table
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.model.types import Array


class Neighbours:
    """Compares the distance to an object's examples with that to examples of all else."""

    def __init__(self, own: Array, others: Array, count: int) -> None:
        self._own, self._others, self._count = Table(own), Table(others), count
        self._floor = np.float32(1e-3 * own.var(axis=0).sum() + 1e-12)

    def quick(self, queries: Queries) -> tuple[Array, Array]:
        """How much each window is like the object, by one neighbour, and which example that is."""
        examples, squares = self._own.nearest(queries)
        return self._odds(squares, self._others.nearest(queries)[1]), examples

    def careful(self, queries: Queries) -> Array:
        """The same likeness, by the mean over the k nearest of each kind."""
        own, others = (
            np.sort(table.squares(queries))[:, : self._count].mean(axis=1)
            for table in (self._own, self._others)
        )
        return self._odds(own, others)

    def _odds(self, own: Array, others: Array) -> Array:
        return np.asarray(np.log((others + self._floor) / (own + self._floor)))


class Network:
    """Reads one output of a perceptron. The nearest example still gives the outline."""

    def __init__(self, own: Array, perceptron: Perceptron, output: int) -> None:
        *hidden, weights, bias = perceptron.parameters
        if len(hidden[0]) != own.shape[1]:
            raise ValueError("its perceptron does not take its components")
        self._own = Table(own)
        self._layers = Perceptron([*hidden, weights[:, [output]], bias[[output]]]).layers()

    def quick(self, queries: Queries) -> tuple[Array, Array]:
        """See `Neighbours`."""
        return self.careful(queries), self._own.nearest(queries)[0]

    def careful(self, queries: Queries) -> Array:
        """How much each window is like the object, on about the scale of `Neighbours`."""
        rows = queries.source
        for layer in self._layers:
            rows = layer(rows)
        return np.asarray(rows[:, 0] / 5)
