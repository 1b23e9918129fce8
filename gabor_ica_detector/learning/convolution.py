"""Convolutions on maps of cells, and their gradients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK, UNBOUNDED, affine, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, splat, store
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.model.types import Array

CHUNK = 256  # places whose gradients are summed together, within the cache


def random_convolutions(
    stencils: Sequence[Stencil], widths: Sequence[int], rng: np.random.Generator
) -> list[Array]:
    """Weights and biases in turn. `widths` are the channels of the input and of each layer."""
    parameters = []
    for stencil, channels, width in zip(stencils, widths[:-1], widths[1:], strict=True):
        weights = rng.standard_normal((stencil.taps * channels, width), np.float32)
        parameters += [weights * np.float32(2 / len(weights)) ** 0.5, np.zeros(width, np.float32)]
    return parameters


def convolve(maps: Array, stencil: Stencil, layer: Sequence[Array], least: float = 0.0) -> Array:
    """Apply weights and a bias to float32 (count, rows, columns, channels), and rectify."""
    weights, bias = layer
    starts, offsets = _reads(maps, stencil)
    packed = pack(weights, bias)
    out = np.empty((len(starts), len(packed) * BLOCK), np.float32)
    affine(maps.reshape(-1), starts, offsets, packed, least, out)
    shape = len(maps), *map(stencil.places, maps.shape[1:3]), len(bias)
    return np.ascontiguousarray(out[:, : len(bias)]).reshape(shape)


def parameter_gradients(maps: Array, stencil: Stencil, gradient: Array) -> list[Array]:
    """Those of a layer's weights and bias, from its input and the gradient before its rectifier."""
    width = gradient.shape[3]
    rows = gradient.reshape(-1, width)
    rows = np.pad(rows, ((0, 0), (0, -width % BLOCK))) if width % BLOCK else rows
    sums = _weight_gradient(maps.reshape(-1), *_reads(maps, stencil), rows)[:, :width]
    return [np.ascontiguousarray(sums[:-1]), sums[-1].copy()]


def input_gradient(maps: Array, stencil: Stencil, weights: Array, gradient: Array) -> Array:
    """Turn the gradient before a layer's rectifier into that before the rectifier of `maps`."""
    rows = gradient.reshape(len(maps), -1, gradient.shape[3])
    starts, taps = stencil.starts(*maps.shape[1:3]), stencil.offsets(maps.shape[2], 1, 1)
    cells = maps.reshape(len(maps), -1, maps.shape[3])
    return np.asarray(_input_gradient(cells, starts, taps, weights, rows)).reshape(maps.shape)


def _reads(maps: Array, stencil: Stencil) -> tuple[Array, Array]:
    count, rows, columns, depth = maps.shape
    starts = np.arange(count)[:, None] * (rows * columns) + stencil.starts(rows, columns)
    return starts.ravel() * depth, stencil.offsets(columns, depth, depth)


@kernel
def _weight_gradient(source: Array, starts: Array, offsets: Array, gradient: Array) -> Array:
    """(features + 1, width), the bias last: `affine` with places and features exchanged."""
    width = gradient.shape[1]
    out = np.zeros((len(offsets) + 1, width), np.float32)
    part = np.empty((len(offsets), width), np.float32)
    for first in range(0, len(starts), CHUNK):
        count = min(CHUNK, len(starts) - first)
        packed = np.empty((width // BLOCK, count + 1, BLOCK), np.float32)
        for column in range(0, width, WIDTH):
            at, bias = column // BLOCK * (count + 1) * BLOCK + column % BLOCK, splat(0)
            for row in range(count):
                value = load(gradient, (first + row) * width + column)
                store(packed, at + row * BLOCK, value)
                bias += value
            store(packed, at + count * BLOCK, splat(0))
            store(out, part.size + column, load(out, part.size + column) + bias)
        affine(source, offsets, starts[first : first + count], packed, UNBOUNDED, part)
        for at in range(0, part.size, WIDTH):
            store(out, at, load(out, at) + load(part, at))
    return out


@kernel
def _input_gradient(
    maps: Array, starts: Array, taps: Array, weights: Array, gradient: Array
) -> Array:
    count, places, width = gradient.shape
    depth, out = maps.shape[2], np.zeros_like(maps)
    together = max(1, CHUNK // places)
    for first in range(0, count, together):
        some = gradient[first : first + together]
        patches = np.dot(some.reshape(len(some) * places, width), weights.T)
        for row in range(len(patches)):
            sample, start = first + row // places, starts[row % places]
            for tap in range(len(taps)):
                cell, at = np.uintp(start + taps[tap]), np.uintp(tap * depth)
                for channel in range(np.uintp(depth)):
                    active = maps[sample, cell, channel] > 0
                    out[sample, cell, channel] += patches[row, at + channel] * np.float32(active)
    return out
