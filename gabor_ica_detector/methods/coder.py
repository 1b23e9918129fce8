"""A fitted compressor whose result for a vector does not depend on the rest of its batch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor


class Coder:
    """Compresses vectors of `features` numbers, on the affine kernel if the compressor is a map."""

    def __init__(self, compressor: ReadyCompressor, state: Arrays, features: int) -> None:
        self.compressor = replace(compressor, state=state)
        self.width = self.compressor.apply(np.zeros((1, features), np.float32)).shape[1]
        affine = self.compressor.affine
        self._layer = affine and Layer(pack(affine.weights, affine.bias))

    def __call__(self, vectors: Array) -> Array:
        """Compress contiguous float32 (count, features) to (count, width)."""
        if self._layer:
            return np.ascontiguousarray(self._layer(vectors)[:, : self.width])
        if not len(vectors):
            return np.zeros((0, self.width), np.float32)
        return self.compressor.apply(vectors)
