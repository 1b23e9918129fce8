"""Run a transform on a patch of a frame. Every method gets its responses here.

A patch is cut with a margin as wide as the transform's reach, so its responses are those that the
whole frame gives there. Beyond the frame, the frame's edge repeats.
"""

from __future__ import annotations

import functools

import numpy as np
from scipy.sparse import csr_matrix

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.filters import KernelBank, correlate, pack_filters
from gabor_ica_detector.kernels.pyramid import Pyramid, cut
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.contract import SMALLEST_PICTURE
from gabor_ica_detector.plugins.fitted import ReadyTransform


class TransformRunner:
    """Gives a transform's responses on patches. With no transform, the one channel is grey.

    A patch is given by a `warp`: the 2x3 map from its pixels to the frame's.
    """

    def __init__(self, transform: ReadyTransform | None) -> None:
        self._transform = transform
        self.channels = transform.channels if transform else 1
        self.bank: KernelBank | None = None
        """The filters as the compiled kernels take them, if the transform is a filter bank."""
        if transform and (bank := transform.bank):
            self.bank = KernelBank.of(bank.filters, bank.combine)
            self._packed = pack_filters(self.bank)
        self.is_compiled = transform is None or self.bank is not None
        """If false, each call runs the plugin's own code, and few large patches are quickest."""

    def fill(self, pyramid: Pyramid, warp: Array, top: int, columns: int, out: Array) -> None:
        """Set `out[:, :columns]`, float32 (rows, width, channels), to a patch's rows from `top`."""
        if not self.is_compiled:
            out[:, :columns] = self.pooled(pyramid, warp, top + len(out), columns, 1)[top:]
            return
        side = 1 if self.bank is None else self.bank.taps.shape[1]
        shape = len(out) + side - 1, _round_up(columns + side - 1, WIDTH)
        grey = _cut_grey(*pyramid, warp, side // 2, top, *shape)
        if self.bank is None:
            out[:, :columns, 0] = grey[:, :columns]
        else:
            correlate(grey, side, self._packed, self.bank.magnitude, self.bank.floor, columns, out)

    def pooled(
        self, pyramid: Pyramid, warp: Array, rows: int, columns: int, cell: int, whole: bool = False
    ) -> Array:
        """Average the responses in cells of `cell` pixels: float32 (rows, columns, channels).

        The outputs of a strided transform lie on a grid that starts at the patch's corner, and are
        interpolated linearly. If `cell` is the stride, they are returned as they are. A patch that
        is the `whole` frame needs no margin: the transform pads it in its own way.
        """
        if self._transform is None or self.is_compiled:
            dense = np.empty((rows * cell, columns * cell, self.channels), np.float32)
            self.fill(pyramid, warp, 0, columns * cell, dense)
            return np.asarray(dense.reshape(rows, cell, columns, cell, -1).mean(axis=(1, 3)))
        stride, reach = self._transform.stride, 0 if whole else self._transform.reach
        interpolates = stride not in (1, cell)  # and so reads one more output each way
        margin = _round_up(reach, stride) + stride * interpolates
        height, width = (
            _round_up(max(count * cell + 2 * margin, SMALLEST_PICTURE), stride)
            for count in (rows, columns)
        )
        planes = np.empty((3, height, _round_up(width, WIDTH)), np.float32)
        cut(*pyramid, warp, -margin, -margin, planes)
        grid = self._transform.apply(planes[..., :width].transpose(1, 2, 0) / np.float32(255))
        for count in rows, columns:
            weights = _resampling(count, cell, margin, stride, len(grid))
            grid = (weights @ grid.reshape(len(grid), -1)).reshape(count, *grid.shape[1:])
            grid = grid.swapaxes(0, 1)
        return grid


def _round_up(length: int, unit: int) -> int:
    return length + -length % unit


@functools.lru_cache(256)
def _resampling(count: int, cell: int, margin: int, stride: int, outputs: int) -> csr_matrix:
    """The (count, outputs) weights that turn a line of a transform's outputs into cells."""
    pixels = np.arange(count * cell)
    if cell != stride:
        lows, shares = np.divmod((margin + pixels + 0.5) / stride - 0.5, 1)
    else:
        lows, shares = (margin + pixels) // stride, np.zeros(len(pixels))
    sources = np.r_[lows, lows + 1].astype(int).clip(max=outputs - 1)
    weights = (np.r_[1 - shares, shares] / cell).astype(np.float32)
    matrix = csr_matrix((weights, (np.tile(pixels // cell, 2), sources)), (count, outputs))
    matrix.eliminate_zeros()
    return matrix


@kernel
def _cut_grey(
    pixels: Array, octaves: Array, warp: Array, margin: int, top: int, rows: int, width: int
) -> Array:
    """Float32 (rows, width) from 0 to 1, whose corner is at (-margin, top - margin) of a patch."""
    grey, line = np.empty((rows, width), np.float32), np.empty((3, 1, width), np.float32)
    for row in range(rows):
        cut(pixels, octaves, warp, -margin, top - margin + row, line)
        blue, green, red, out = line[0, 0], line[1, 0], line[2, 0], grey[row]
        for column in range(width):
            out[column] = (blue[column] + green[column] + red[column]) * np.float32(1 / 765)
    return grey
