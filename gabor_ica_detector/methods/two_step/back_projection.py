"""Subtract the backdrop by histogram back-projection (Swain and Ballard, 1991).

The paper takes a plain blue backdrop out of its models' pictures. In a frame the backdrop is
unknown, so a pixel is weighted by how much commoner its colour is in the object than in the frame.
"""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid, cut
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

BIN_WIDTH = 8  # values of blue, green or red in one bin of a palette
BINS_A_SIDE = 256 // BIN_WIDTH
PALETTE_BINS = BINS_A_SIDE**3
PALETTE_PIXELS = 20_000  # of an object's views that are counted
PALETTE_BLUR = 0.4  # a Gaussian's sigma, in bins
LIGHT_GAINS = np.exp([-0.4, -0.2, -0.1, 0, 0, 0.1, 0.2, 0.35])  # that a palette allows for
BACKGROUND_ODDS = 2.0  # how much commoner in the object a colour is at a weight of 0.5
FRAME_SAMPLES = 160  # pixels along a frame that its colours are counted at


def palette_of(views: Iterable[View]) -> Array:
    """An object's joint colour histogram, (PALETTE_BINS,), over several lights and in grey."""
    from scipy.ndimage import gaussian_filter  # slow to import, and detection does not need it

    own = [view.image[view.mask > 0] for view in views]
    pixels = np.concatenate([part[:: 1 + len(part) * len(own) // PALETTE_PIXELS] for part in own])
    lit = [pixels * gain for gain in LIGHT_GAINS] + [pixels.mean(axis=1)[:, None].repeat(3, 1)]
    shares = _shares(np.concatenate(lit).clip(0, 255).astype(np.uint8)[None])
    return np.asarray(gaussian_filter(shares.reshape((BINS_A_SIDE,) * 3), PALETTE_BLUR)).ravel()


class BackProjection:
    """How likely each pixel of a frame's levels is to be each label's."""

    def __init__(self, palettes: Array, pyramid: Pyramid, levels: Levels) -> None:
        _, width, height = pyramid.octaves[0].tolist()
        frame = pyramid.pixels[: 3 * width * height].reshape(height, width, 3)
        skip = 1 + max(height, width) // FRAME_SAMPLES
        self._background = BACKGROUND_ODDS * _shares(frame[::skip, ::skip]) + np.float32(
            1 / PALETTE_BINS
        )
        self._palettes, self._bins = palettes, np.zeros(levels.responses.shape[:2], np.intp)
        for index, (rows, columns) in enumerate(levels.shapes):
            bins = _bins(*pyramid, levels.steps[index], levels.rim, rows, columns)
            self._bins[levels.tops[index] : levels.tops[index + 1], :columns] = bins

    def weights(self, label: int) -> Array:
        """Float32 from 0 to 1, of the rows and columns of the levels' responses."""
        palette = self._palettes[label]
        return np.asarray((palette / (palette + self._background)).take(self._bins), np.float32)


def _shares(picture: Array) -> Array:
    picture = np.ascontiguousarray(picture)
    counts = cv2.calcHist([picture], [0, 1, 2], None, [BINS_A_SIDE] * 3, [0, 256] * 3)
    return np.asarray(counts.ravel() / counts.sum())


@kernel
def _bins(pixels: Array, octaves: Array, step: float, rim: int, rows: int, columns: int) -> Array:
    """Each pixel's bin of a palette, (rows, columns), in a pyramid read every `step` pixels."""
    warp = np.zeros((2, 3))
    warp[0, 0] = warp[1, 1] = step
    out = np.empty((rows, columns), np.int32)
    line = np.empty((3, 1, columns + -columns % WIDTH), np.float32)
    for row in range(rows):
        cut(pixels, octaves, warp, -rim, row - rim, line)
        for column in range(columns):
            index = 0
            for colour in range(3):
                index = index * BINS_A_SIDE + int(line[colour, 0, column] + 0.5) // BIN_WIDTH
            out[row, column] = index
    return out
