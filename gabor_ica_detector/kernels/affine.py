"""A float32 matrix product, for filter banks, compressors, perceptrons and convolutions.

It reads its inputs where they lie, at `starts[row] + offsets[feature]`, so a window, a set of
sample points or a neighbourhood needs no copy. A row's result does not depend on the other rows,
which is why any number of threads gives the same detections.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import load, maximum, peek, store
from gabor_ica_detector.model.types import Array

BLOCK = 16  # outputs that are computed together
BATCH = 32  # rows that stay in the cache while the blocks pass
UNBOUNDED = -1e30


def pack(weights: Array, bias: Array | float = 0.0) -> Array:
    """Lay (features, outputs) weights out as (blocks, features + 1, BLOCK), the bias last."""
    features, outputs = weights.shape
    table = np.zeros((features + 1, outputs + -outputs % BLOCK), np.float32)
    table[:-1, :outputs], table[-1, :outputs] = weights, bias
    return np.ascontiguousarray(table.reshape(features + 1, -1, BLOCK).transpose(1, 0, 2))


@dataclass(frozen=True, eq=False)
class Layer:
    """An affine map, rectified or not. Its output is padded with zeros to whole blocks."""

    packed: Array
    least: float = UNBOUNDED

    def at(self, source: Array, starts: Array, offsets: Array) -> Array:
        """Apply it to the features at `starts[:, None] + offsets` of a flattened float32 array."""
        out = np.empty((len(starts), len(self.packed) * BLOCK), np.float32)
        affine(source.reshape(-1), starts, offsets, self.packed, self.least, out)
        return out

    def __call__(self, rows: Array) -> Array:
        """Apply it to the leading columns of each float32 row."""
        starts = np.arange(len(rows)) * rows.shape[1]
        return self.at(rows, starts, np.arange(self.packed.shape[1] - 1))


@kernel
def affine(
    source: Array, starts: Array, offsets: Array, packed: Array, least: float, out: Array
) -> None:
    """Set `out[row] = max(source[starts[row] + offsets] @ weights + bias, least)`."""
    last, features, width = len(starts) - 1, len(offsets), out.shape[1]
    for batch in range(0, last + 1, BATCH):
        for block in range(len(packed)):
            base = block * (features + 1) * BLOCK
            for row0 in range(batch, min(batch + BATCH, last + 1), 4):
                row1, row2, row3 = min(row0 + 1, last), min(row0 + 2, last), min(row0 + 3, last)
                at0, at1, at2, at3 = starts[row0], starts[row1], starts[row2], starts[row3]
                low0 = low1 = low2 = low3 = load(packed, base + features * BLOCK)
                high0 = high1 = high2 = high3 = load(packed, base + features * BLOCK + 8)
                for feature in range(features):
                    offset = peek(offsets, feature)
                    low = load(packed, base + feature * BLOCK)
                    high = load(packed, base + feature * BLOCK + 8)
                    value = peek(source, at0 + offset)
                    low0, high0 = low0 + low * value, high0 + high * value
                    value = peek(source, at1 + offset)
                    low1, high1 = low1 + low * value, high1 + high * value
                    value = peek(source, at2 + offset)
                    low2, high2 = low2 + low * value, high2 + high * value
                    value = peek(source, at3 + offset)
                    low3, high3 = low3 + low * value, high3 + high * value
                column = block * BLOCK
                store(out, row0 * width + column, maximum(low0, least))
                store(out, row0 * width + column + 8, maximum(high0, least))
                store(out, row1 * width + column, maximum(low1, least))
                store(out, row1 * width + column + 8, maximum(high1, least))
                store(out, row2 * width + column, maximum(low2, least))
                store(out, row2 * width + column + 8, maximum(high2, least))
                store(out, row3 * width + column, maximum(low3, least))
                store(out, row3 * width + column + 8, maximum(high3, least))
