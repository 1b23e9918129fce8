"""A fitted compressor that reads its inputs where they lie."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.learning.neighbours import Queries
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor


class Coder:
    """Compresses vectors of `features` numbers, on the affine kernel if the compressor is a map."""

    def __init__(self, compressor: ReadyCompressor, state: Arrays, features: int) -> None:
        self.compressor = replace(compressor, state=state)
        self.width = self.compressor.apply(np.zeros((1, features), np.float32)).shape[1]
        affine = self.compressor.affine
        self._layer = affine and Layer(pack(affine.weights, affine.bias))

    def queries(self, source: Array, starts: Array, offsets: Array) -> Queries:
        """Compress the vectors at `starts[:, None] + offsets` of a float32 array."""
        if self._layer:
            codes = self._layer.at(source, starts, offsets)
        elif len(starts):
            codes = self.compressor.apply(source.reshape(-1)[starts[:, None] + offsets])
        else:
            codes = np.zeros((0, self.width), np.float32)
        return Queries.of(codes, self.width)
