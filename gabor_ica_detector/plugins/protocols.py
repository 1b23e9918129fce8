"""What a transform and a compressor must provide.

A plugin is a class whose dataclass fields are its options. It keeps no state: `fit` returns a
dict of arrays, which is saved in the library and handed back to the other methods.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from gabor_ica_detector.model.types import Array, Arrays

INTERFACE_VERSION = 1
"""A plugin's module states, under this same name, the version that it is written for."""


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Filters that are correlated with a grey picture, each giving one channel."""

    filters: Array
    """(channels, side, side) with an odd side. Complex filters are pairs, and need `magnitude`."""
    combine: Literal["magnitude", "signed", "rectified"] = "magnitude"
    """What is kept of a response r: abs(r), r itself, or max(r, 0)."""


@dataclass(frozen=True, eq=False)
class AffineMap:
    """The map `samples @ weights + bias`."""

    weights: Array
    """(features, components)."""
    bias: Array
    """(components,)."""


@runtime_checkable
class LinearTransform(Protocol):
    """A transform that describes its filters, and so runs on the compiled kernels."""

    def bank(self, state: Arrays) -> FilterBank:
        """Return the filters."""


@runtime_checkable
class CustomTransform(Protocol):
    """A transform that does its own work."""

    def apply(self, state: Arrays, grey: Array) -> Array:
        """Map float32 (height, width), from 0 to 1, to (height, width, channels)."""


@runtime_checkable
class FittedTransform(Protocol):
    """What a transform of either kind adds if it learns. Without it, its state is empty."""

    def fit(self, pictures: list[Array], seed: int) -> Arrays:
        """Learn from the taught views, each float32 (height, width), from 0 to 1."""


class _Fitted(Protocol):
    def fit(self, samples: Array, components: int, seed: int) -> Arrays:
        """Learn to map float32 (count, features) to at most `components` numbers a sample."""


@runtime_checkable
class LinearCompressor(_Fitted, Protocol):
    """A compressor that describes its map, and so runs on the compiled kernels."""

    def affine(self, state: Arrays) -> AffineMap:
        """Return the fitted map."""


@runtime_checkable
class CustomCompressor(_Fitted, Protocol):
    """A compressor that does its own work."""

    def apply(self, state: Arrays, samples: Array) -> Array:
        """Map float32 (count, features) to (count, components)."""


Transform = LinearTransform | CustomTransform
Compressor = LinearCompressor | CustomCompressor
