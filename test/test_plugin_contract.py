"""A plugin that breaks its protocol is named, and the conformance suite finds what is subtler."""

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.plugins import AffineMap, FilterBank, conformance
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform

GREY = np.random.default_rng(0).random((20, 30), np.float32)
FILTERS = np.ones((2, 3, 3))


def plugin_with(**methods):
    return type("Plugin", (), {name: staticmethod(value) for name, value in methods.items()})()


def no_state(*_):
    return {}


def complaint(call):
    with pytest.raises(PluginError, match=r"^the (transform|compressor) 'odd': [^\n]*$") as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize(
    ("bank", "words"),
    [
        (FILTERS, "not a FilterBank"),
        (FilterBank(FILTERS[0]), "shape (3, 3)"),
        (FilterBank(np.ones((2, 3, 5))), "shape (2, 3, 5)"),
        (FilterBank(FILTERS[:0]), "shape (0, 3, 3)"),
        (FilterBank(np.ones((2, 4, 4))), "side 4"),
        (FilterBank(np.ones((65, 3, 3))), "65 channels"),
        (FilterBank(FILTERS * np.nan), "NaN"),
        (FilterBank(FILTERS * 0), "all zero"),
        (FilterBank(FILTERS, "squared"), "'squared'"),
        (FilterBank(FILTERS * 1j, "signed"), "complex"),
    ],
)
def test_a_wrong_bank_is_named(bank, words):
    transform = ReadyTransform("odd", plugin_with(bank=lambda state: bank), {})
    assert words in complaint(lambda: transform.bank)


@pytest.mark.parametrize(
    ("apply", "words"),
    [
        (lambda grey: grey, "not (16, 16, channels)"),
        (lambda grey: grey.T[..., None], "shape (30, 20, 1), not (20, 30, 1)"),
        (lambda grey: np.dstack([grey] * (len(grey) - 15)), "shape (20, 30, 5)"),
        (lambda grey: np.where(grey > 0.9, np.nan, grey)[..., None], "NaN"),
        (lambda grey: grey[..., None].astype(float) * 1e300, "infinity"),
        (lambda grey: grey[..., None] * 1j, "not real numbers"),
        (lambda grey: None, "NoneType"),
        (lambda grey: 1 / 0, "ZeroDivisionError: division by zero (test_plugin_contract.py, line"),
    ],
)
def test_wrong_responses_are_named(apply, words):
    transform = ReadyTransform("odd", plugin_with(apply=lambda state, grey: apply(grey)), {})
    assert words in complaint(lambda: transform.apply(GREY))


@pytest.mark.parametrize(
    ("state", "words"),
    [(None, "not a dict"), ({"model": object()}, "'model'"), ({"mean": [np.inf]}, "infinity")],
)
def test_a_state_that_cannot_be_saved_is_named(state, words):
    plugin = plugin_with(fit=lambda *_: state)
    assert words in complaint(lambda: ReadyTransform("odd", plugin, {}).fit([GREY], 0))
    assert words in complaint(lambda: ReadyCompressor("odd", plugin, {}).fit(GREY, 4, 0))


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"affine": lambda state: AffineMap(np.ones((4, 30)), np.ones(30))}, "not (30, comp"),
        ({"affine": lambda state: AffineMap(np.ones((30, 4)), np.ones(30))}, "a bias of shape"),
        ({"affine": lambda state: AffineMap(np.ones((30, 5)), np.ones(5))}, "not at most 4"),
        ({"affine": lambda state: AffineMap(np.ones((30, 1)), [np.nan])}, "NaN"),
        ({"affine": lambda state: state["missing"]}, "KeyError"),
        ({"apply": lambda state, samples: samples[:1, :4]}, "shape (1, 4)"),
        ({"apply": lambda state, samples: samples[:, : len(samples)]}, "not (20, 2)"),
        ({"apply": lambda state, samples: samples[:, :4] * np.nan}, "NaN"),
    ],
)
def test_a_wrong_compressor_is_named(methods, words):
    compressor = ReadyCompressor("odd", plugin_with(fit=no_state, **methods), {})
    assert words in complaint(lambda: compressor.fit(GREY, 4, 0).apply(GREY))


def test_a_plugin_works_on_a_copy_and_on_one_thread():
    seen = []

    def apply(state, grey):
        seen.extend([cv2.getNumThreads(), *(pool["num_threads"] for pool in blas())])
        grey[:] = 0
        return grey[..., None]

    def blas():
        return [pool for pool in threadpool_info() if pool["user_api"] == "blas"]

    grey = GREY.copy()
    with threadpool_limits(2):
        ReadyTransform("odd", plugin_with(apply=apply), {}).apply(grey)
        assert max(pool["num_threads"] for pool in blas()) == 2
    assert set(seen) == {1}
    assert (grey == GREY).all()


def test_the_conformance_suite_asks_for_an_instance():
    suite = conformance.CompressorConformance()
    suite.plugin = Remembers
    with pytest.raises(PluginError, match=r"write Remembers\(\)"):
        suite.test_a_seed_fixes_the_result()


class Remembers:
    def fit(self, samples, components, seed):
        self.mean = samples.mean(axis=0)
        return {}

    def apply(self, state, samples):
        return (samples - self.mean)[:, :1]


def compressor_with(apply, fit=no_state):
    return plugin_with(fit=fit, apply=lambda state, samples: apply(state, samples[:, :1]))


@pytest.mark.parametrize(
    ("plugin", "check"),
    [
        (Remembers(), "the_saved_state_is_all_that_it_needs"),
        (Remembers(), "is_installed"),
        (
            compressor_with(lambda _, rows: rows - rows.mean()),
            "a_sample_does_not_depend_on_the_others",
        ),
        (compressor_with(lambda _, rows: rows * 0), "different_inputs_give_different_results"),
        (
            compressor_with(
                lambda state, rows: rows * state["a"], lambda *_: {"a": np.random.rand()}
            ),
            "a_seed_fixes_the_result",
        ),
        (plugin_with(apply=lambda _, grey: grey.cumsum(0)[..., None]), "moves_with_the_picture"),
    ],
)
def test_the_conformance_suite_finds_faults(plugin, check):
    learns = hasattr(plugin, "fit")
    suite = conformance.CompressorConformance() if learns else conformance.TransformConformance()
    suite.plugin = plugin
    with pytest.raises(AssertionError):
        getattr(suite, f"test_{check}")()
