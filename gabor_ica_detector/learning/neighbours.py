"""Nearest neighbours by Euclidean distance, on the affine kernel."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.affine import BATCH, BLOCK, UNBOUNDED, Layer, affine, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, minimum, peek, splat, store
from gabor_ica_detector.model.types import Array

FAR = np.float32(1e30)  # the squared distance of a vector that is not to be found


class NeighbourTable:
    """Vectors, (count, width), to compare queries with: contiguous float32 (queries, width)."""

    def __init__(self, vectors: Array) -> None:
        self.count, self.width = vectors.shape
        padding = 0, -self.count % BLOCK
        lengths = np.pad((vectors**2).sum(axis=1), padding, constant_values=FAR)
        self._layer = Layer(pack(np.pad(-2 * vectors.T, ((0, 0), padding)), lengths))

    def squares(self, queries: Array) -> Array:
        """The squared distance of each query from each vector: (queries, count)."""
        sums = self._layer(queries)[:, : self.count]
        return np.maximum(sums + np.einsum("ij,ij->i", queries, queries)[:, None], 0)

    def nearest(self, queries: Array, barred: Array | None = None) -> tuple[Array, Array]:
        """Each query's nearest vector, and its squared distance. `barred` masks some, not all."""
        packed = self._layer.packed
        if barred is not None:
            packed, (blocks, columns) = packed.copy(), np.divmod(np.flatnonzero(barred), BLOCK)
            packed[blocks, -1, columns] = FAR
        indices, sums = _nearest(queries, packed)
        return indices, np.maximum(sums + np.einsum("ij,ij->i", queries, queries), 0)


def clustered(vectors: Array, count: int, rng: np.random.Generator, rounds: int = 10) -> Array:
    """At most `count` k-means centres. scikit-learn's would start threads of its own."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    centres = rng.permutation(vectors)[:count]
    for _ in range(rounds if len(vectors) > count else 0):
        nearest = NeighbourTable(centres).nearest(vectors)[0]
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.stack([np.bincount(nearest, column, count) for column in vectors.T], axis=1)
        centres = np.where(sizes, sums / np.maximum(sizes, 1), centres).astype(np.float32)
    return centres


@kernel
def _nearest(queries: Array, packed: Array) -> tuple[Array, Array]:
    """The index and the value of each query's least output of a packed affine map."""
    count, features = queries.shape
    indices, values = np.empty(count, np.int64), np.empty(count, np.float32)
    source, offsets, width = queries.reshape(-1), np.arange(features), len(packed) * BLOCK
    starts = np.arange(count) * features
    sums, lanes = np.empty((BATCH, width), np.float32), np.empty(WIDTH, np.float32)
    for first in range(0, count, BATCH):
        batch = starts[first : first + BATCH]
        affine(source, batch, offsets, packed, UNBOUNDED, sums)
        for row in range(len(batch)):
            lows = splat(np.inf)
            for column in range(0, width, WIDTH):
                lows = minimum(lows, load(sums, row * width + column))
            store(lanes, 0, lows)
            least, index = peek(lanes, 0), 0
            for lane in range(1, WIDTH):
                index = lane if peek(lanes, lane) < least else index
                least = min(least, peek(lanes, lane))
            while index + WIDTH < width and peek(sums, row * width + index) != least:
                index += WIDTH
            indices[first + row], values[first + row] = index, least
    return indices, values
