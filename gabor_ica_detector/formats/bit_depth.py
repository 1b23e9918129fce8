"""Scaling 16-bit pixels to 8 bits. Cameras often fill only the low 10, 12 or 14 of the 16."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array

_DEPTHS = (8, 10, 12, 14, 16)
_BIN = 16  # grey levels to a bin of the histogram

# What may be clipped. The cap, in pixels, is below the area of the smallest object.
_HOT_SHARE, _MOST_HOT_PIXELS = 0.001, 250
# Pixels this close to a sensor's full scale are saturated, and clipping them loses no detail.
_SATURATED = 63 / 64
_MOST_GLINT_SHARE = 0.05  # of the frame; a larger saturated area is taken for the scene itself

# Frames running that must ask for another depth before a stream takes it. Too few bits lose
# detail and too many only dim the picture, so it is quicker to rise than to fall.
_FRAMES_TO_RISE, _FRAMES_TO_FALL = 30, 90
_WASHED_OUT_SHARE = 0.25  # of a frame; if more is clipped, the depth rises at once


def eight_bits(pixels: Array, bit_depth: int = 0) -> Array:
    """Return 16-bit pixels, (height, width[, channels]), as uint8.

    `bit_depth` is the number of low bits in use, or 0 to estimate it. Higher values are clipped.
    """
    pixels = np.ascontiguousarray(pixels, np.uint16)  # OpenCV misreads rows of an odd byte count.
    step = 2 ** max((bit_depth or estimate_bit_depth(pixels)) - 8, 0)
    # A saturating right shift. The offset turns OpenCV's rounding into truncation.
    return cv2.convertScaleAbs(pixels, alpha=1 / step, beta=0.5 / step - 0.5)


def estimate_bit_depth(pixels: Array) -> int:
    """Return the fewest bits that hold 16-bit pixels, hot pixels and glints aside."""
    samples = np.ascontiguousarray(pixels, np.uint16).reshape(len(pixels), -1)
    counts = cv2.calcHist([samples], [0], None, [2**16 // _BIN], [0, 2**16]).ravel()
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    for depth in _DEPTHS[1:]:
        saturated = counts[int(_SATURATED * 2**depth) // _BIN : 2**depth // _BIN]
        if saturated.sum() <= _MOST_GLINT_SHARE * pixels.size:
            saturated[:] = 0
    hot = min(_HOT_SHARE * pixels.size, _MOST_HOT_PIXELS * channels)
    return next(depth for depth in _DEPTHS if counts[2**depth // _BIN :].sum() <= hot)


class SteadyBitDepth:
    """The bit depth of one stream, which a passing glint or shadow does not change."""

    def __init__(self) -> None:
        self.depth = 0
        """In bits; 0 until a 16-bit frame has come."""
        self._dissent = 0
        """Frames running that asked for more bits or, if negative, for fewer."""

    def update(self, pixels: Array) -> int:
        """Take the next 16-bit frame, and return the depth to scale it by."""
        wanted = estimate_bit_depth(pixels)
        if wanted > self.depth:
            self._dissent = max(self._dissent, 0) + 1
            washed_out = not self.depth or np.mean(pixels >= 2**self.depth) > _WASHED_OUT_SHARE
            change = washed_out or self._dissent >= _FRAMES_TO_RISE
        else:
            self._dissent = min(self._dissent, 0) - 1 if wanted < self.depth else 0
            change = -self._dissent >= _FRAMES_TO_FALL
        if change:
            self.depth, self._dissent = wanted, 0
        return self.depth
