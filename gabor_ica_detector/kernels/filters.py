"""Correlate a grey picture with a filter bank: at every pixel, or at four pixels of each cell."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK, UNBOUNDED, affine, pack
from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, maximum, peek, splat, sqrt, store
from gabor_ica_detector.model.types import Array


class KernelBank(NamedTuple):
    """A filter bank as the kernels take it."""

    taps: Array
    """Float32 (channels, side, side, 2): real and imaginary parts."""
    magnitude: bool
    """Whether a response is the magnitude. If not, it is the real part, raised to `floor`."""
    floor: float

    @classmethod
    def of(cls, filters: Array, combine: str) -> KernelBank:
        """Scale (channels, side, side) filters to a mean L1 norm of 1, so all banks are as loud."""
        filters = filters / np.abs(filters).sum(axis=(1, 2)).mean()
        taps = np.stack([filters.real, filters.imag], -1).astype(np.float32, order="C")
        return cls(taps, combine == "magnitude", 0.0 if combine == "rectified" else UNBOUNDED)


def pack_filters(bank: KernelBank) -> Array:
    """Pack the taps for `correlate`: each block has eight real parts, then eight imaginary ones."""
    channels, side = bank.taps.shape[:2]
    taps = np.pad(bank.taps, ((0, -channels % WIDTH), (0, 0), (0, 0), (0, 0)))
    return pack(taps.reshape(-1, WIDTH, side**2, 2).transpose(2, 0, 3, 1).reshape(side**2, -1))


@kernel
def correlate(
    grey: Array, side: int, packed: Array, magnitude: bool, floor: float, columns: int, out: Array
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
        affine(source[row * grey.shape[1] :], starts, offsets, packed, floor, sums)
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


@inner
def correlate_cells(
    grey: Array,
    windows: Array,
    at: int,
    taps: Array,
    magnitude: bool,
    floor: float,
    first: int,
    out: Array,
) -> None:
    """Set `out[first + channel]` to eight cells' responses, each the mean over four pixels.

    `windows` is (side * side, 4): where in `grey`, from `at`, each tap of each of the four pixels
    lies for the first cell. The next seven numbers are those of the next seven cells.
    """
    entries = len(windows)
    for channel in range(len(taps)):
        real0 = real1 = real2 = real3 = splat(0)
        imaginary0 = imaginary1 = imaginary2 = imaginary3 = splat(0)
        for entry in range(entries):
            real = peek(taps, 2 * (channel * entries + entry))
            imaginary = peek(taps, 2 * (channel * entries + entry) + 1)
            value = load(grey, at + peek(windows, 4 * entry))
            real0, imaginary0 = real0 + value * real, imaginary0 + value * imaginary
            value = load(grey, at + peek(windows, 4 * entry + 1))
            real1, imaginary1 = real1 + value * real, imaginary1 + value * imaginary
            value = load(grey, at + peek(windows, 4 * entry + 2))
            real2, imaginary2 = real2 + value * real, imaginary2 + value * imaginary
            value = load(grey, at + peek(windows, 4 * entry + 3))
            real3, imaginary3 = real3 + value * real, imaginary3 + value * imaginary
        pooled = (
            _combined(real0, imaginary0, magnitude, floor)
            + _combined(real1, imaginary1, magnitude, floor)
            + _combined(real2, imaginary2, magnitude, floor)
            + _combined(real3, imaginary3, magnitude, floor)
        )
        store(out, (first + channel) * WIDTH, pooled * 0.25)


@inner
def _combined(real: Any, imaginary: Any, magnitude: bool, floor: float) -> Any:
    return sqrt(real * real + imaginary * imaginary) if magnitude else maximum(real, floor)
