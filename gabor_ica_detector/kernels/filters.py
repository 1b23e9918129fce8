"""A filter bank at every pixel, on the affine kernel."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK, affine, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, sqrt, store
from gabor_ica_detector.model.types import Array


def with_common_gain(filters: Array) -> Array:
    """Scale a bank so that its responses are as large as any other bank's."""
    return np.asarray(filters / np.abs(filters).sum(axis=(1, 2)).mean())


def pack_filters(filters: Array) -> Array:
    """Give each block eight real parts and eight imaginary ones."""
    taps = np.pad(with_common_gain(filters), ((0, -len(filters) % WIDTH), (0, 0), (0, 0)))
    groups = taps.reshape(-1, WIDTH, taps.shape[1] ** 2)
    return pack(np.concatenate([groups.real, groups.imag], axis=1).reshape(2 * len(taps), -1).T)


@kernel
def correlate(
    grey: Array, side: int, packed: Array, magnitude: bool, least: float, columns: int, out: Array
) -> None:
    """Fill the first `columns` of float32 (rows, width, channels) from the windows of `grey`."""
    width, channels = out.shape[1], out.shape[2]
    offsets = np.empty(side * side, np.int64)
    for tap in range(side * side):
        offsets[tap] = tap // side * grey.shape[1] + tap % side
    starts = np.arange(columns)
    sums = np.empty((columns, len(packed) * BLOCK), np.float32)
    line = np.empty(columns * channels + WIDTH, np.float32)
    source, target = grey.reshape(-1), out.reshape(-1)
    for row in range(len(out)):
        affine(source[row * grey.shape[1] :], starts, offsets, packed, least, sums)
        for column in range(columns):
            for block in range(len(packed)):
                at = (column * len(packed) + block) * BLOCK
                real, imaginary = load(sums, at), load(sums, at + WIDTH)
                if magnitude:
                    real = sqrt(real * real + imaginary * imaginary)
                store(line, column * channels + block * WIDTH, real)  # the next covers its excess
        result = target[row * width * channels :]
        for at in range(columns * channels):
            result[at] = line[at]
