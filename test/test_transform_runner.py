"""Colour, reach and stride: a transform gives the same responses wherever a method runs it."""

import cv2
import numpy as np
import pytest

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods.cascade.features import CELL, COLOURS, Cells
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.plugins import FeatureExtractor, FilterBank, conformance
from gabor_ica_detector.plugins.fitted import GLOBAL_REACH, ReadyTransform

FRAME = np.random.default_rng(0).integers(0, 256, (128, 160, 3), np.uint8)
PYRAMID = build_pyramid(FRAME)
REACH = 20


def blurred(picture):
    return cv2.blur(picture, (2 * REACH + 1,) * 2, borderType=cv2.BORDER_REPLICATE)


class WideBank:
    def bank(self, state):
        return FilterBank(np.random.default_rng(1).standard_normal((3, *[2 * REACH + 1] * 2)))


class WideApply:
    """Declares nothing, and has members whose names a declaration might have taken."""

    reach, stride, colour, extractor = 1, 5, True, "its own"

    def apply(self, state, grey):
        return np.dstack([blurred(grey), grey])


class Network:
    wants_colour = True

    def __init__(self, stride=8, reach=REACH):
        self._stride, self._reach, self.builds = stride, reach, 0

    def fit(self, pictures, seed):
        return {"mean": pictures[0].mean(axis=(0, 1))}

    def extractor(self, state):
        self.builds += 1
        shrink = {"fx": 1 / self._stride, "fy": 1 / self._stride, "interpolation": cv2.INTER_AREA}
        return FeatureExtractor(
            lambda bgr: cv2.resize(blurred(bgr), None, **shrink), self._reach, self._stride
        )


def ready(plugin):
    return ReadyTransform("tested", plugin, {})


def at(x, y):
    return np.array([[1.0, 0, x], [0, 1, y]])


@pytest.mark.parametrize("plugin", [WideBank(), WideApply(), Network(1), Network(2), Network(16)])
def test_a_wide_filter_gives_the_same_on_a_crop_as_on_the_frame(plugin):
    runner, crop = TransformRunner(ready(plugin)), np.s_[48:71, 32:53]
    whole = Levels(runner, PYRAMID, np.ones(1), 0, SERIAL).level(0)
    part = np.empty_like(whole[crop])
    runner.fill(PYRAMID, at(32, 48), 0, 21, part)
    np.testing.assert_allclose(part, whole[crop], atol=1e-5)

    cells = Cells(ready(plugin))
    whole = cells(PYRAMID, at(0, 0)[None], 32, 40, 0)[0]
    part = cells(PYRAMID, at(32, 48)[None], 11, 11, 0)[0]
    # The outermost cells are normalised by fewer neighbours.
    np.testing.assert_allclose(part[1:-1, 1:-1], whole[13:22, 9:18], atol=1e-4)


@pytest.mark.parametrize("stride", [1, 2, 8, 16])
def test_strided_colour_outputs_are_put_where_they_belong_in_every_method(stride):
    plugin = Network(stride)
    transform = ready(plugin)
    runner, grid = TransformRunner(transform), transform.apply(FRAME / 255)
    np.testing.assert_allclose(
        runner.pooled(PYRAMID, at(0, 0), *grid.shape[:2], stride), grid, 1e-4
    )
    dense = Levels(runner, PYRAMID, np.ones(1), 0, SERIAL).level(0)
    np.testing.assert_allclose(dense[8:-8, 8:-8], cv2.resize(grid, (160, 128))[8:-8, 8:-8], 1e-4)

    cells = Cells(transform)(PYRAMID, at(0, 0)[None], 32, 40, 0)[0, ..., COLOURS : COLOURS + 3]
    pooled = dense.reshape(32, CELL, 40, CELL, 3).mean(axis=(1, 3))
    # A cell holds them times a gain of its own, rounded, from the middle of a byte's range.
    steps = cells - 63.5
    gains = (steps * pooled).sum(axis=2, keepdims=True) / (pooled**2).sum(axis=2, keepdims=True)
    assert steps.mean() > 15
    np.testing.assert_allclose(steps, gains * pooled, atol=0.75)
    assert plugin.builds == 1


def test_a_transform_that_wants_colour_is_fitted_to_colour():
    state = ready(Network()).fit([np.tile([0.1, 0.2, 0.9], (4, 4, 1))], 0).state
    np.testing.assert_allclose(state["mean"], [0.1, 0.2, 0.9], 1e-5)


@pytest.mark.parametrize(
    ("function", "reach"),
    [
        (lambda grey: grey, 0),
        (blurred, REACH),
        (lambda grey: np.roll(grey, -7, axis=1), 7),
        (lambda grey: cv2.dilate(grey, np.ones((25, 3))), 12),
        (lambda grey: grey / (grey.std() + 1e-6), GLOBAL_REACH),
    ],
)
def test_an_undeclared_reach_is_measured(function, reach):
    plugin = type("Plugin", (), {"apply": lambda _, state, grey: function(grey)[..., None]})()
    assert ready(plugin).reach == reach


@pytest.mark.parametrize(
    ("extractor", "words"),
    [
        (blurred, "not a FeatureExtractor"),
        (FeatureExtractor(blurred, -1), "reach=-1"),
        (FeatureExtractor(blurred, 4, 2.0), "stride=2.0"),
        (FeatureExtractor(np.atleast_3d, 0, 8), r"run returned .* not \(2, 2, channels\)"),
        (FeatureExtractor(lambda grey: np.dstack([grey] * 513), 0), "513 channels"),
    ],
)
def test_a_wrong_extractor_is_named(extractor, words):
    with pytest.raises(PluginError, match=f"'tested': .*{words}"):
        TransformRunner(ready(type("Plugin", (), {"extractor": lambda *_: extractor})()))


def test_the_conformance_suite_holds_an_extractor_to_its_reach():
    suite = conformance.TransformConformance()
    suite.plugin = Network()
    suite.test_takes_any_size_and_flat_pictures()
    suite.test_moves_with_the_picture()
    suite.test_looks_no_further_than_it_declares()
    suite.plugin = Network(reach=0)
    with pytest.raises(AssertionError, match="further than reach=0"):
        suite.test_looks_no_further_than_it_declares()
