"""A plugin together with its fitted state: the form in which the methods use it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.protocols import (
    AffineMap,
    Compressor,
    FilterBank,
    FittedTransform,
    LinearCompressor,
    LinearTransform,
    Transform,
)


@dataclass(frozen=True, eq=False)
class ReadyTransform:
    """A transform with its options and state."""

    name: str
    plugin: Transform
    state: Arrays

    def fit(self, pictures: list[Array], seed: int) -> ReadyTransform:
        """Return this transform fitted to grey pictures, if it learns."""
        if not isinstance(self.plugin, FittedTransform):
            return self
        return ReadyTransform(self.name, self.plugin, self.plugin.fit(pictures, seed))

    @cached_property
    def bank(self) -> FilterBank | None:
        """The filters, or None for a transform that does its own work."""
        return self.plugin.bank(self.state) if isinstance(self.plugin, LinearTransform) else None

    def apply(self, grey: Array) -> Array:
        """Run a transform that has no bank."""
        assert not isinstance(self.plugin, LinearTransform)
        return np.asarray(self.plugin.apply(self.state, grey), np.float32)


@dataclass(frozen=True, eq=False)
class ReadyCompressor:
    """A compressor with its options and state."""

    name: str
    plugin: Compressor
    state: Arrays

    def fit(self, samples: Array, components: int, seed: int) -> ReadyCompressor:
        """Return this compressor fitted to (count, features) samples."""
        return ReadyCompressor(self.name, self.plugin, self.plugin.fit(samples, components, seed))

    @cached_property
    def affine(self) -> AffineMap | None:
        """The fitted map, or None for a compressor that does its own work."""
        return self.plugin.affine(self.state) if isinstance(self.plugin, LinearCompressor) else None

    def apply(self, samples: Array) -> Array:
        """Compress (count, features) samples."""
        if self.affine is not None:
            return np.asarray(samples @ self.affine.weights + self.affine.bias, np.float32)
        assert not isinstance(self.plugin, LinearCompressor)
        return np.asarray(self.plugin.apply(self.state, samples), np.float32)
