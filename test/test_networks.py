"""The convolutions and the integer networks, against plain NumPy."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from gabor_ica_detector.kernels.byte_simd import MOST_WEIGHT, shifted_sums
from gabor_ica_detector.kernels.pyramid import build_pyramid, cut
from gabor_ica_detector.kernels.quantised import QuantisedNetwork
from gabor_ica_detector.kernels.simd import store
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.learning.convolution import (
    convolve,
    input_gradient,
    parameter_gradients,
    random_convolutions,
)

STENCILS = [Stencil(1), Stencil(3), Stencil(3, 2), Stencil(5, 1, (12, 0, 24, 7))]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def plainly(maps, stencil, weights, bias):
    """A layer before its rectifier."""
    windows = np.lib.stride_tricks.sliding_window_view(maps, (stencil.side,) * 2, axis=(1, 2))
    windows = windows[:, :: stencil.stride, :: stencil.stride]
    cells = windows.reshape(*windows.shape[:4], -1)[..., list(stencil.points) or slice(None)]
    return cells.swapaxes(3, 4).reshape(*cells.shape[:3], -1) @ weights + bias


@pytest.mark.parametrize("width", [5, 32])
@pytest.mark.parametrize("stencil", STENCILS)
def test_a_convolution_and_its_gradients(random, stencil, width):
    before = random.standard_normal((9, 9, 12, 3))
    maps = before.clip(0).astype(np.float32)
    weights, bias = random_convolutions([stencil], [3, width], random)
    bias += 0.1
    expected = plainly(maps, stencil, weights, bias)
    np.testing.assert_allclose(
        convolve(maps, stencil, (weights, bias)), expected.clip(0), atol=1e-5
    )

    gradient = random.standard_normal(expected.shape, np.float32)
    slopes = (
        input_gradient(maps, stencil, weights, gradient),
        *parameter_gradients(maps, stencil, gradient),
    )

    def loss(before, weights, bias):
        return (plainly(before.clip(0), stencil, weights, bias) * gradient).sum()

    for index, slope in enumerate(slopes):
        change, moved = 1e-7 * random.standard_normal(slope.shape), [before, weights, bias]
        moved[index] = moved[index] + change
        gain = loss(*moved) - loss(before, weights, bias)
        assert gain == pytest.approx((slope * change).sum(), rel=1e-3)


def small_network(random):
    stencils = [Stencil(3), Stencil(3, 2), Stencil(2)]
    parameters = random_convolutions([*stencils, Stencil(1)], [14, 20, 24, 40, 7], random)
    parameters[4] = np.r_[parameters[4], np.zeros((24, 40), np.float32)]
    parameters[4][-24:-21] = random.standard_normal((3, 40))  # the context's weights
    for bias in parameters[1::2]:
        bias += random.normal(0, 0.3, len(bias))
    return parameters, stencils


@pytest.mark.parametrize("count", [0, 1, 6])
def test_an_integer_network_is_close_to_the_float_one(random, count):
    (parameters, stencils), context = (
        small_network(random),
        2 * random.random((count, 3), np.float32),
    )
    level = random.integers(0, 128, (12, 15, 16), np.uint8)
    corners = random.integers(0, (6, 9), (count, 2))
    network = QuantisedNetwork(parameters, stencils, 7, 14)
    result = network(level, corners @ (15 * 16, 16), 1 / 40, context)
    assert result.shape == (count, 7)
    for row, (y, x) in enumerate(corners):
        maps = level[None, y : y + 7, x : x + 7, :14] / 40
        for layer in range(2):
            maps = plainly(maps, stencils[layer], *parameters[2 * layer : 2 * layer + 2]).clip(0)
        hidden = np.r_[maps.ravel(), context[row], np.zeros(21)] @ parameters[4] + parameters[5]
        expected = hidden.clip(0) @ parameters[6] + parameters[7]
        np.testing.assert_allclose(result[row], expected, atol=0.06 * abs(expected).max())
        alone = network(level, np.array([(y * 15 + x) * 16]), 1 / 40, context[row : row + 1])
        assert (alone[0] == result[row]).all()


def test_the_largest_products_do_not_overflow():
    weights = np.tile(np.float32([1, -1]), (64, 1))
    network = QuantisedNetwork([weights, np.zeros(2, np.float32)], [Stencil(2)], 2, 16)
    result = network(np.full((2, 2, 16), 127, np.uint8), np.zeros(1, np.int64), 1.0)
    assert result[0] == pytest.approx([64 * 127, -64 * 127], rel=1e-6)


def integer_results():
    random = np.random.default_rng(0)
    level = random.integers(0, 128, (9, 9, 16), np.uint8)
    weights = random.integers(-63, 64, (9 * 16, 20)).astype(np.float32)
    weights[0] = 63  # so that the scales are 1
    network = QuantisedNetwork([weights, np.zeros(20, np.float32)], [Stencil(3)], 3, 16)
    patch, frame = np.empty((3, 8, 8), np.float32), random.integers(0, 256, (16, 16, 3), np.uint8)
    cut(*build_pyramid(frame), np.array([[59, -23, 300], [23, 59, 10]]) / 64, 0, 0, patch)
    return np.r_[network(level, 16 * np.arange(5), 1.0).ravel(), patch.ravel()].tolist()


def test_the_plain_instructions_give_the_same_as_this_processors_own(tmp_path):
    settings = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    code = f"import runpy; print(runpy.run_path({__file__!r})['integer_results']())"
    plain = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | settings, text=True, timeout=600
    )
    assert plain.strip() == str(integer_results())


def test_shifted_sums(random):
    source = random.integers(MOST_WEIGHT - 20, MOST_WEIGHT + 1, 500).astype(np.uint8)
    offsets, sums = random.integers(0, 400, 40), np.empty(24, np.float32)

    @numba.njit
    def add(source, offsets, out):
        for at, part in enumerate(shifted_sums(source, 7, offsets)):
            store(out, 8 * at, part)

    add(source, offsets, sums)
    assert (sums == source[7 + offsets[:, None] + np.arange(24)].sum(axis=0)).all()
