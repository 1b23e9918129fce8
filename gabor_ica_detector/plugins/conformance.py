"""Tests that every transform and compressor should pass. Subclass one in your own pytest suite:

class TestMine(TransformConformance):
    plugin = Mine()
"""

from __future__ import annotations

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform
from gabor_ica_detector.plugins.protocols import CustomTransform, LinearTransform
from gabor_ica_detector.plugins.registry import Plugin, discover, flaw_of

__all__ = ["CompressorConformance", "TransformConformance"]


class PluginConformance:
    """The tests for a plugin of any kind."""

    plugin: Any
    """An instance, with the options to test."""
    _kind: str

    def test_has_the_methods_and_defaults(self) -> None:
        if flaw := flaw_of(Plugin(self._kind, "plugin", "", type(self.plugin))):
            raise PluginError(f"{self._name} {flaw}")

    def test_is_installed(self) -> None:
        self._installed_name()

    def _installed_name(self) -> str:
        registry = discover()
        names = [one.name for one in registry.plugins if one.factory is type(self.plugin)]
        assert names, f"no entry point offers {self._name}; problems: {registry.problems}"
        return registry.get(self._kind, names[0]).name

    @property
    def _name(self) -> str:
        if isinstance(self.plugin, type):
            raise PluginError(f"`plugin` must be an instance: write {self.plugin.__name__}()")
        return type(self.plugin).__name__


class _Conformance(PluginConformance):
    """The tests that transforms and compressors share."""

    def test_a_seed_fixes_the_result(self) -> None:
        first, second = self._result(self._fitted()), self._result(self._fitted())
        np.testing.assert_array_equal(first, second, "two fits with one seed differ")

    def test_the_saved_state_is_all_that_it_needs(self) -> None:
        fitted = self._fitted()
        before = self._result(fitted)
        self._fitted(seed=1)
        loaded = type(fitted)(self._name, self.plugin, copy.deepcopy(fitted.state))
        np.testing.assert_array_equal(self._result(loaded), before, "it keeps state of its own")

    def test_threads_can_share_it(self) -> None:
        fitted = self._fitted()
        alone = [self._result(fitted, seed) for seed in range(8)]
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda seed: self._result(fitted, seed), range(8)))
        np.testing.assert_array_equal(together, alone, "a result depends on earlier calls")

    def test_different_inputs_give_different_results(self) -> None:
        fitted = self._fitted()
        assert (self._result(fitted, 1) != self._result(fitted, 2)).any(), "it ignores its input"

    def _fitted(self, seed: int = 0) -> Any:
        raise NotImplementedError

    def _result(self, fitted: Any, seed: int = 0) -> Array:
        raise NotImplementedError


class TransformConformance(_Conformance):
    """Set `plugin` to an instance of a transform."""

    _kind = "transform"

    def test_takes_any_size_and_flat_pictures(self) -> None:
        fitted = self._fitted()
        for rows, columns in (16, 16), (17, 131), (97, 16):
            shape = rows * fitted.stride, columns * fitted.stride
            for picture in _picture(0, shape), np.zeros((*shape, 3)), np.ones((*shape, 3)):
                assert _responses(fitted, picture).shape == (rows, columns, fitted.channels)

    def test_moves_with_the_picture(self) -> None:
        fitted = self._fitted()
        stride = fitted.stride
        rim = max(40, fitted.reach) // stride + 6  # outputs, which the roll's seam does not reach
        picture = _picture(0, ((2 * rim + 8) * stride,) * 2)
        moved = _responses(fitted, np.roll(picture, (3 * stride, 5 * stride), (0, 1)))
        still = _responses(fitted, picture)[rim:-rim, rim:-rim]
        np.testing.assert_allclose(
            moved[rim + 3 : 3 - rim, rim + 5 : 5 - rim],
            still,
            atol=1e-3 * abs(still).max(),
            err_msg="it depends on the position",
        )

    def test_looks_no_further_than_it_declares(self) -> None:
        if isinstance(self.plugin, LinearTransform | CustomTransform):
            return  # Their reach is measured.
        fitted = self._fitted()
        stride = fitted.stride
        rim = -(-fitted.reach // stride)
        picture = _picture(0, ((2 * rim + 32) * stride,) * 2)
        crop = picture[8 * stride : -8 * stride, 8 * stride : -8 * stride]
        whole = fitted.apply(picture)[rim + 8 : rim + 24, rim + 8 : rim + 24]
        np.testing.assert_allclose(
            fitted.apply(crop)[rim : rim + 16, rim : rim + 16],
            whole,
            atol=1e-2 * abs(whole).max(),
            err_msg=f"it looks further than reach={fitted.reach}",
        )

    def _fitted(self, seed: int = 0) -> ReadyTransform:
        pictures = [_picture(10 * seed + index, (40 + index, 64)) for index in range(4)]
        return ReadyTransform(self._name, self.plugin, {}).fit(pictures, seed)

    def _result(self, fitted: ReadyTransform, seed: int = 0) -> Array:
        return _responses(fitted, _picture(seed, (48 * fitted.stride, 64 * fitted.stride)))


class CompressorConformance(_Conformance):
    """Set `plugin` to an instance of a compressor."""

    _kind = "compressor"

    def test_takes_any_number_of_components(self) -> None:
        for components in 1, 5, 100:
            fitted = self._fit(_samples(0), components)
            assert 1 <= self._result(fitted).shape[1] <= components

    def test_takes_few_and_degenerate_samples(self) -> None:
        samples = _samples(0)
        for awkward in samples[:3], samples * (np.arange(24) % 2), np.ones_like(samples):
            assert len(self._result(self._fit(awkward, 8))) == len(samples)

    def test_a_sample_does_not_depend_on_the_others(self) -> None:
        fitted, samples = self._fitted(), _samples(1)
        codes = fitted.apply(samples)
        np.testing.assert_allclose(
            fitted.apply(samples[7:8]),
            codes[7:8],
            atol=1e-4 * abs(codes).max(),
            err_msg="a sample's result depends on the rest of its batch",
        )

    def _fit(self, samples: Array, components: int, seed: int = 0) -> ReadyCompressor:
        return ReadyCompressor(self._name, self.plugin, {}).fit(samples, components, seed)

    def _fitted(self, seed: int = 0) -> ReadyCompressor:
        return self._fit(_samples(seed), 8, seed)

    def _result(self, fitted: ReadyCompressor, seed: int = 0) -> Array:
        return fitted.apply(_samples(seed))


def _picture(seed: int, shape: tuple[int, int]) -> Array:
    return cv2.blur(np.random.default_rng(seed).random((*shape, 3), np.float32), (2, 2))


def _samples(seed: int) -> Array:
    mixing = np.random.default_rng(99).standard_normal((24, 24))
    return (np.random.default_rng(seed).laplace(size=(300, 24)) @ mixing).astype(np.float32)


def _responses(transform: ReadyTransform, picture: Array) -> Array:
    if transform.bank is None:
        return transform.apply(picture)
    # How a bank's responses combine is the product's work, so their linear part is enough here.
    parts = transform.bank.filters.real + transform.bank.filters.imag
    return np.dstack([cv2.filter2D(picture.mean(axis=2), -1, part) for part in parts])
