"""Correlate a grey picture with a filter bank: at every pixel, or at four pixels of each cell."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK, UNBOUNDED, affine, pack
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.simd import WIDTH, load, maximum, peek, splat, sqrt, store
from gabor_ica_detector.model.types import Array

TOGETHER = 6  # filters whose sums fit in the registers
NO_TAP = -1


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


def fold(bank: KernelBank) -> tuple[Array, Array]:
    """Lay a bank out for `correlate_cells`: (terms, 2) taps of its window, and their weights.

    Where the real parts are even and the imaginary parts odd, as in Gabor filters, a term is two
    opposite taps, which halves the work. Otherwise it is one tap, and NO_TAP. The weights are
    (blocks, terms, real and imaginary, TOGETHER).
    """
    channels, side = bank.taps.shape[:2]
    taps = bank.taps.reshape(channels, side**2, 2)
    terms = np.c_[np.arange(side**2), np.full(side**2, NO_TAP)]
    if np.allclose(taps, taps[:, ::-1] * (1, -1), rtol=0, atol=1e-7):
        terms = terms[: side**2 // 2 + 1]
        terms[:-1, 1] = side**2 - 1 - terms[:-1, 0]
    weights = np.pad(taps[:, : len(terms)], ((0, -channels % TOGETHER), (0, 0), (0, 0)))
    return terms, weights.reshape(-1, TOGETHER, len(terms), 2).transpose(0, 2, 3, 1).copy()


@leaf
def correlate_cells(
    grey: Array,
    windows: Array,
    at: int,
    weights: Array,
    magnitude: bool,
    floor: float,
    out: Array,
    to: int,
) -> None:
    """Write eight cells' responses, each the mean over some pixels, from `to` in `out`'s rows.

    `windows` is (pixels, terms, 2): where in `grey`, from `at`, the taps that `fold` gave lie for
    the first cell. The next seven numbers are those of the next seven cells.
    """
    (pixels, terms, _), zero = windows.shape, splat(0)
    for block in range(len(weights)):
        for pixel in range(pixels):
            real = imaginary = (zero, zero, zero, zero, zero, zero)
            for term in range(terms):
                near = load(grey, at + peek(windows, 2 * (pixel * terms + term)))
                far = load(grey, at + peek(windows, 2 * (pixel * terms + term) + 1))
                first = 2 * TOGETHER * (block * terms + term)
                real = _added(real, near + far, weights, first)
                imaginary = _added(imaginary, near - far, weights, first + TOGETHER)
            for channel in range(TOGETHER):
                place = to + (TOGETHER * block + channel) * out.shape[1]
                response = _combined(real[channel], imaginary[channel], magnitude, floor)
                store(out, place, response * (1 / pixels) + (load(out, place) if pixel else zero))


@leaf
def _added(sums: Any, value: Any, weights: Array, first: int) -> Any:
    return (
        sums[0] + value * peek(weights, first),
        sums[1] + value * peek(weights, first + 1),
        sums[2] + value * peek(weights, first + 2),
        sums[3] + value * peek(weights, first + 3),
        sums[4] + value * peek(weights, first + 4),
        sums[5] + value * peek(weights, first + 5),
    )


@leaf
def _combined(real: Any, imaginary: Any, magnitude: bool, floor: float) -> Any:
    return sqrt(real * real + imaginary * imaginary) if magnitude else maximum(real, floor)
