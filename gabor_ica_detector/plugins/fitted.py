"""A plugin together with its fitted state: the form in which the methods use it.

Every call into a plugin is made here. It gets a copy of its input, its result is checked, and
BLAS and OpenCV stay on the calling thread meanwhile.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.thread_limits import single_threaded
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import contract
from gabor_ica_detector.plugins.protocols import (
    AffineMap,
    Compressor,
    CustomTransform,
    FeatureExtractor,
    FilterBank,
    FittedTransform,
    LinearCompressor,
    LinearTransform,
    Transform,
)

MEASURED_REACH = 64  # pixels: the longest reach that is measured, where none is declared
GLOBAL_REACH = 8  # pixels: the margin for a transform that looks at the picture as a whole
NEGLIGIBLE = 1e-5  # a change of this share of the largest response is rounding


@dataclass(frozen=True, eq=False)
class ReadyTransform:
    """A transform with its options and state."""

    name: str
    plugin: Transform
    state: Arrays

    def fit(self, pictures: Iterable[Array], seed: int) -> ReadyTransform:
        """Return this transform fitted to pictures as `apply` takes them, if it learns."""
        if not isinstance(self.plugin, FittedTransform):
            return self
        copies = [self._input(picture) for picture in pictures]
        with single_threaded(), contract.blaming("transform", self.name, "fit"):
            state = contract.checked_state(self.plugin.fit(copies, seed))
        return ReadyTransform(self.name, self.plugin, state)

    @cached_property
    def bank(self) -> FilterBank | None:
        """The filters, or None for a transform that does its own work."""
        if not isinstance(self.plugin, LinearTransform):
            return None
        with contract.blaming("transform", self.name, "bank"):
            return contract.checked_bank(self.plugin.bank(self.state))

    @cached_property
    def channels(self) -> int:
        """How many numbers it gives at each place."""
        if self.bank is not None:
            return len(self.bank.filters)
        side = contract.SMALLEST_PICTURE + -contract.SMALLEST_PICTURE % self.stride
        side += 2 * (self.reach + -self.reach % self.stride) if self._extractor else 0
        return self._apply(np.zeros((side, side)), "channels").shape[2]

    @property
    def stride(self) -> int:
        """Pixels between its outputs."""
        return self._extractor.stride if self._extractor else 1

    @cached_property
    def reach(self) -> int:
        """Pixels on each side of an output's own that it depends on."""
        if self.bank is not None:
            return self.bank.filters.shape[1] // 2
        return self._extractor.reach if self._extractor else self._measured_reach()

    def apply(self, picture: Array) -> Array:
        """Run a transform that has no bank: float32 (height / stride, width / stride, channels).

        The picture is from 0 to 1, and grey (height, width) or BGR (height, width, 3).
        """
        return self._apply(picture, self.channels)

    @cached_property
    def _extractor(self) -> FeatureExtractor | None:
        if isinstance(self.plugin, LinearTransform | CustomTransform):
            return None
        with single_threaded(), contract.blaming("transform", self.name, "extractor"):
            return contract.checked_extractor(self.plugin.extractor(self.state))

    def _apply(self, picture: Array, channels: int | str) -> Array:
        extractor, picture = self._extractor, self._input(picture)
        shape = picture.shape[0] // self.stride, picture.shape[1] // self.stride, channels
        plugin: Any = self.plugin
        run = extractor.run if extractor else partial(plugin.apply, self.state)
        step = "run" if extractor else "apply"
        with single_threaded(), contract.blaming("transform", self.name, step):
            responses = contract.checked_array(run(picture), shape)
            contract.check_count(responses.shape[2], contract.MOST_CHANNELS, "channels")
        return responses

    def _input(self, picture: Array) -> Array:
        """A copy of a grey or BGR picture, in the form that the plugin wants."""
        if getattr(self.plugin, "wants_colour", False):
            return _copy(picture if picture.ndim == 3 else np.dstack([picture] * 3))
        return _copy(picture.mean(axis=2) if picture.ndim == 3 else picture)

    def _measured_reach(self) -> int:
        """Change the middle of a picture of noise, and see how far off the responses change."""
        rim, block = MEASURED_REACH + 1, contract.SMALLEST_PICTURE
        rng, side = np.random.default_rng(0), 2 * rim + block
        picture = rng.uniform(0.25, 0.75, (side, side, 3))
        before = self.apply(picture)
        # Black and white squares, so that a minimum or a maximum filter notices too.
        picture[rim:-rim, rim:-rim] = (np.indices((block, block, 1)) // 2).sum(axis=0) % 2
        changed = abs(self.apply(picture) - before).max(axis=2) > NEGLIGIBLE * abs(before).max()
        places = np.argwhere(changed)
        reach = int(np.maximum(rim - places, places - (rim + block - 1)).max(initial=0))
        return reach if reach <= MEASURED_REACH else GLOBAL_REACH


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
