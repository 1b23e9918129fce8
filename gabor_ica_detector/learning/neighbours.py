"""Nearest neighbours by Euclidean distance, on the affine kernel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.affine import BATCH, BLOCK, UNBOUNDED, Layer, affine, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, minimum, peek, splat, store
from gabor_ica_detector.model.types import Array

FAR = np.float32(1e30)


class Queries(NamedTuple):
    """Vectors at `starts[:, None] + offsets` of a float32 array, and their squared norms."""

    source: Array
    starts: Array
    offsets: Array
    norms: Array

    @classmethod
    def of(cls, rows: Array, width: int) -> Queries:
        """The first `width` columns of each row. Any further columns are zero."""
        rows, starts = np.ascontiguousarray(rows, np.float32), np.arange(len(rows)) * rows.shape[1]
        return cls(rows, starts, np.arange(width), np.einsum("ij,ij->i", rows, rows))


class Table:
    """Vectors to compare queries with. Each one's squared distances count in its own `units`."""

    def __init__(self, vectors: Array, units: Array | float = 1.0) -> None:
        self.count, self.width = vectors.shape
        padding = 0, -self.count % BLOCK
        lengths = np.pad((vectors**2).sum(axis=1), padding, constant_values=FAR)
        self._layer = Layer(pack(np.pad(-2 * vectors.T, ((0, 0), padding)), lengths))
        self._scales = np.ones(len(lengths), np.float32)
        self._scales[: self.count] /= units

    def squares(self, queries: Queries) -> Array:
        """The squared distance of each query from each vector."""
        sums = self._layer.at(*queries[:3])[:, : self.count] + queries.norms[:, None]
        return np.maximum(sums, 0) * self._scales[: self.count]

    def nearest(self, queries: Queries, barred: Array | None = None) -> tuple[Array, Array]:
        """Each query's nearest vector, and its squared distance. `barred` masks some, not all."""
        source, *rest = queries
        packed = self._layer.packed
        if barred is not None:
            packed, (blocks, columns) = packed.copy(), np.divmod(np.flatnonzero(barred), BLOCK)
            packed[blocks, -1, columns] = FAR
        indices, squares = _nearest(source.reshape(-1), *rest, packed, self._scales)
        return indices, squares


def clustered(vectors: Array, count: int, rng: np.random.Generator, rounds: int = 10) -> Array:
    """At most `count` k-means centres. scikit-learn's would start threads of its own."""
    centres, queries = rng.permutation(vectors)[:count], Queries.of(vectors, vectors.shape[1])
    for _ in range(rounds if len(vectors) > count else 0):
        nearest = Table(centres).nearest(queries)[0]
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.stack([np.bincount(nearest, column, count) for column in vectors.T], axis=1)
        centres = np.where(sizes, sums / np.maximum(sizes, 1), centres).astype(np.float32)
    return centres


@kernel
def _nearest(
    source: Array, starts: Array, offsets: Array, norms: Array, packed: Array, scales: Array
) -> tuple[Array, Array]:
    indices, squares = np.empty(len(starts), np.int64), np.empty(len(starts), np.float32)
    width = len(scales)
    sums, lanes = np.empty((BATCH, width), np.float32), np.empty(WIDTH, np.float32)
    for first in range(0, len(starts), BATCH):
        batch = starts[first : first + BATCH]
        affine(source, batch, offsets, packed, UNBOUNDED, sums)
        for row in range(len(batch)):
            lows = splat(np.inf)
            for column in range(0, width, WIDTH):
                at = row * width + column
                scaled = (load(sums, at) + norms[first + row]) * load(scales, column)
                store(sums, at, scaled)
                lows = minimum(lows, scaled)
            store(lanes, 0, lows)
            least, index = peek(lanes, 0), 0
            for lane in range(1, WIDTH):
                index = lane if peek(lanes, lane) < least else index
                least = min(least, peek(lanes, lane))
            while index + WIDTH < width and peek(sums, row * width + index) != least:
                index += WIDTH
            indices[first + row], squares[first + row] = index, max(least, 0)
    return indices, squares
