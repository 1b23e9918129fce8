"""A plugin together with its fitted state: the form in which the methods use it.

Every call into a plugin is made here. It gets a copy of its input, its result is checked, and
BLAS and OpenCV stay on the calling thread meanwhile.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gabor_ica_detector.kernels.thread_limits import single_threaded
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import contract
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
        with single_threaded(), contract.blaming("transform", self.name, "fit"):
            state = self.plugin.fit([_copy(picture) for picture in pictures], seed)
            return ReadyTransform(self.name, self.plugin, contract.checked_state(state))

    @cached_property
    def bank(self) -> FilterBank | None:
        """The filters, or None for a transform that does its own work."""
        if not isinstance(self.plugin, LinearTransform):
            return None
        with contract.blaming("transform", self.name, "bank"):
            return contract.checked_bank(self.plugin.bank(self.state))

    @cached_property
    def channels(self) -> int:
        """How many numbers it gives a pixel."""
        if self.bank is not None:
            return len(self.bank.filters)
        return self._apply(np.zeros((16, 16)), "channels").shape[2]

    def apply(self, grey: Array) -> Array:
        """Run a transform that has no bank."""
        return self._apply(grey, self.channels)

    def _apply(self, grey: Array, channels: int | str) -> Array:
        with single_threaded(), contract.blaming("transform", self.name, "apply"):
            result = self.plugin.apply(self.state, _copy(grey))  # type: ignore[union-attr]
            responses = contract.checked_array(result, (*grey.shape, channels))
            contract.check_count(responses.shape[2], contract.MOST_CHANNELS, "channels")
        return responses


@dataclass(frozen=True, eq=False)
class ReadyCompressor:
    """A compressor with its options and state."""

    name: str
    plugin: Compressor
    state: Arrays
    _first: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    """The width of the first result of `apply`, which all later ones must have."""

    def fit(self, samples: Array, components: int, seed: int) -> ReadyCompressor:
        """Return this compressor fitted to (count, features) samples."""
        with single_threaded(), contract.blaming("compressor", self.name, "fit"):
            state = contract.checked_state(self.plugin.fit(_copy(samples), components, seed))
        fitted = ReadyCompressor(self.name, self.plugin, state)
        width = fitted.apply(samples[:2]).shape[1]
        with contract.blaming("compressor", self.name, "fit"):
            contract.check_count(width, components, "components")
        return fitted

    @cached_property
    def affine(self) -> AffineMap | None:
        """The fitted map, or None for a compressor that does its own work."""
        if not isinstance(self.plugin, LinearCompressor):
            return None
        with contract.blaming("compressor", self.name, "affine"):
            return contract.checked_map(self.plugin.affine(self.state), "features")

    def apply(self, samples: Array) -> Array:
        """Compress (count, features) samples, of which there is at least one."""
        if self.affine is not None:
            with contract.blaming("compressor", self.name, "affine"):
                affine = contract.checked_map(self.affine, samples.shape[1])
            return np.asarray(samples @ affine.weights + affine.bias, np.float32)
        with single_threaded(), contract.blaming("compressor", self.name, "apply"):
            result = self.plugin.apply(self.state, _copy(samples))  # type: ignore[union-attr]
            codes = contract.checked_array(
                result, (len(samples), self._first.get("width", "components"))
            )
        self._first["width"] = codes.shape[1]
        return codes


def _copy(array: Array) -> Array:
    return np.array(array, np.float32, order="C")
