"""What a transform and a compressor must provide.

A plugin is a class whose dataclass fields are its options. It keeps no state: `fit` returns a
dict of arrays, which is saved in the library and handed back to the other methods.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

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
class FeatureExtractor:
    """A function of a picture, with how far it looks and how coarse its output is."""

    run: Callable[[Array], Array]
    """Maps a picture to (height / stride, width / stride, channels). Threads share it.

    The picture is as for `CustomTransform.apply`, and its sides are multiples of `stride`.
    """
    reach: int
    """Pixels beyond its own block of the picture, on each side, that an output depends on."""
    stride: int = 1
    """An output stands for a block of this many pixels each way."""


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
    """A transform that does its own work at every pixel. Its reach is measured."""

    def apply(self, state: Arrays, grey: Array) -> Array:
        """Map float32 (height, width), from 0 to 1, to (height, width, channels).

        If the class sets `wants_colour = True`, the picture is BGR: (height, width, 3).
        """


@runtime_checkable
class ExtractorTransform(Protocol):
    """A transform that is costly to set up, looks far, or has a stride, such as a network."""

    def extractor(self, state: Arrays) -> FeatureExtractor:
        """Build the function. This is called once for each time that a library is loaded."""


@runtime_checkable
class FittedTransform(Protocol):
    """What a transform of any kind adds if it learns. Without it, its state is empty."""

    def fit(self, pictures: list[Array], seed: int) -> Arrays:
        """Learn from the taught views, each a picture as `CustomTransform.apply` takes it."""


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


@runtime_checkable
class MethodOutline(Protocol):
    """What the registry checks of a method. `methods.protocol.Method` gives the whole of it."""

    def fit(self, context: Any) -> Arrays: ...

    def load(self, library: Any, plugins: Any) -> Any: ...

    def describe(self, library: Any, plugins: Any) -> dict[str, Array]: ...


Transform = LinearTransform | CustomTransform | ExtractorTransform
Compressor = LinearCompressor | CustomCompressor
