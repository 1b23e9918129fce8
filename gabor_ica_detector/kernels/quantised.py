"""Run a trained network in 8-bit integers, which is about three times as quick as in floats.

Weights are rounded with one scale for each output, and activations with one for each sample and
layer. So nothing has to be calibrated, and a sample's result does not depend on the others.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.kernels.byte_simd import (
    GROUP,
    MOST_ACTIVATION,
    MOST_WEIGHT,
    OUTPUTS,
    ROWS,
    dot_products,
    store_bytes,
)
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, highest, load, maximum, peek, splat, store
from gabor_ica_detector.kernels.stencil import Stencil
from gabor_ica_detector.model.types import Array

_NO_CONTEXT = np.zeros((0, 0), np.float32)


class QuantisedNetwork:
    """Convolutions with a rectifier between each two, on a window of a uint8 map.

    `parameters` holds weights and biases in turn, and `stencils` what each layer reads; layers
    beyond those read one cell. A stencil that covers its whole input makes a dense layer. The last
    one may have weights for a further cell, which stands for the sample's context.
    """

    def __init__(
        self, parameters: Sequence[Array], stencils: Sequence[Stencil], side: int, channels: int
    ) -> None:
        """The window is `side` cells wide, and its cells have so many `channels`."""
        self._channels, self._side, self._outputs = channels, side, len(parameters[-1])
        self._stencils = [*stencils, *[Stencil(1)] * (len(parameters) // 2 - len(stencils))]
        weights, scales, self._sizes = [], [], []
        for own, bias, stencil in zip(
            parameters[::2], parameters[1::2], self._stencils, strict=True
        ):
            cells = own.reshape(-1, channels, len(bias))
            cells = np.pad(cells, ((0, 0), (0, -channels % GROUP), (0, -len(bias) % OUTPUTS)))
            rows = cells.reshape(-1, cells.shape[2])[: stencil.taps * cells.shape[1] + GROUP]
            scale = np.maximum(abs(rows).max(axis=0), 1e-12) / MOST_WEIGHT
            words = (rows / scale).round().reshape(len(rows) // 4, 4, -1, OUTPUTS)
            weights.append(words.transpose(2, 0, 3, 1).astype(np.int8).ravel())
            scales += [scale, np.pad(bias, (0, len(scale) - len(bias)))]
            self._sizes.append((channels, len(rows) // GROUP, len(scale)))
            channels = len(bias)
        self._numbers = np.concatenate(weights), np.concatenate(scales, dtype=np.float32)
        self._plans: dict[tuple[int, ...], tuple[Array, Array]] = {}

    def __call__(
        self, maps: Array, starts: Array, units: Array | float, context: Array = _NO_CONTEXT
    ) -> Array:
        """Return float32 (windows, outputs) for the windows that begin at `starts` of the maps.

        `maps` is uint8 (..., columns, depth), up to MOST_ACTIVATION, and its depth a multiple of
        GROUP. `units` is what 1 stands for in them: one number, or one for each window.
        `context` is float32 (windows, up to GROUP), and not negative.
        """
        shape = maps.shape[-2:]
        if shape not in self._plans:
            self._plans[shape] = self._plan(*shape)
        out = np.empty((len(starts), self._outputs), np.float32)
        units = np.array(units, np.float32, ndmin=1)
        _run(maps.reshape(-1), starts, units, context, *self._plans[shape], *self._numbers, out)
        return out

    def _plan(self, columns: int, depth: int) -> tuple[Array, Array]:
        """Each layer's places, groups and width; and all their starts and offsets, end to end."""
        table, indices, side = [], [], self._side
        for stencil, (channels, groups, width) in zip(self._stencils, self._sizes, strict=True):
            down, across = np.divmod(stencil.starts(side, side), side)
            offsets = np.r_[stencil.offsets(columns, depth, channels, GROUP), side * side * depth]
            indices += [(down * columns + across) * depth, offsets[:groups]]
            table.append((len(down), groups, width))
            side = columns = stencil.places(side)
            depth = width
        return np.array(table), np.concatenate(indices)


@kernel
def _run(
    source: Array,
    starts: Array,
    units: Array,
    context: Array,
    table: Array,
    indices: Array,
    weights: Array,
    scales: Array,
    out: Array,
) -> None:
    size = 0
    for layer in range(len(table)):
        size = max(size, table[layer, 0] * table[layer, 2] + GROUP)
    values, hidden = np.empty((ROWS, size), np.float32), np.empty(ROWS * size, np.uint8)
    rows, unit = np.empty(ROWS, np.int64), np.empty(ROWS, np.float32)
    for first in range(0, len(starts), ROWS):
        count = min(ROWS, len(starts) - first)
        for row in range(ROWS):
            sample = first + min(row, count - 1)
            rows[row], unit[row] = starts[sample], units[min(sample, len(units) - 1)]
        index = weight = scale = 0
        for layer in range(len(table)):
            places, groups, width = table[layer, 0], table[layer, 1], table[layer, 2]
            for column in range(0, width, OUTPUTS):
                for place in range(places):
                    start = peek(indices, index + place)
                    if layer:
                        sums = dot_products(
                            hidden, start, rows, indices, index + places, groups, weights, weight
                        )
                    else:
                        sums = dot_products(
                            source, start, rows, indices, index + places, groups, weights, weight
                        )
                    for part in range(2 * ROWS):
                        at = column + part % 2 * WIDTH
                        gain = load(scales, scale + at) * peek(unit, part // 2)
                        value = sums[part] * gain + load(scales, scale + width + at)
                        store(values, part // 2 * size + place * width + at, value)
                weight += groups * GROUP * OUTPUTS
            index, scale, end = index + places + groups, scale + 2 * width, places * width
            if layer + 1 == len(table):
                break
            # The context joins where the places are gathered into one.
            extra = GROUP * (len(context) > 0 and table[layer + 1, 0] == 1 and places > 1)
            for row in range(ROWS):
                if extra:
                    store(values, row * size + end, splat(0))
                    for term in range(context.shape[1]):
                        values[row, end + term] = context[first + min(row, count - 1), term]
                peak = splat(1e-6)
                for at in range(row * size, row * size + end + extra, WIDTH):
                    peak = maximum(peak, load(values, at))
                rows[row], unit[row] = row * size, highest(peak) * np.float32(1 / MOST_ACTIVATION)
                steps = splat(1) / peek(unit, row)
                for at in range(row * size, row * size + end + extra, WIDTH):
                    store_bytes(hidden, at, maximum(load(values, at) * steps, 0))
        for row in range(count):
            for column in range(out.shape[1]):
                out[first + row, column] = peek(values, row * size + column)
