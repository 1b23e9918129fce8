"""How well an object's colours fill a match's outline, and stop at it.

Grey row and column sums take in the background, so alone they often prefer clutter. This is the
evidence that the score adds to them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.simd import peek
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

SHIFT = 4  # low bits of each colour that a palette ignores
SHADES = 256 >> SHIFT
RING = 16  # points round an outline
INSIDE = RING + RING // 2
PROBES = INSIDE + RING
BEYOND = 0.12  # how far outside the outline its ring lies, as a share of its size
RARITY = 2  # how much commoner in the object than in the frame a colour is at a likeness of 0.5
_GAINS = np.exp([-0.4, -0.2, -0.1, 0, 0, 0.1, 0.2, 0.35])


def palette_of(views: Iterable[View]) -> Array:
    """The joint histogram of an object's colours, in brighter and dimmer light and in grey."""
    own = [view.image[view.mask > 0] for view in views]
    pixels = np.concatenate([part[:: 1 + len(part) * len(own) // 20_000] for part in own])
    lit = [pixels * gain for gain in _GAINS] + [pixels.mean(axis=1, keepdims=True).repeat(3, 1)]
    counts = _shares(np.concatenate(lit).clip(0, 255).astype(np.uint8)[None])
    return np.asarray(gaussian_filter(counts.reshape((SHADES,) * 3), 0.4)).ravel()


def probes_of(hull: Array) -> Array:
    """Points inside a convex outline, then points just outside it."""
    closed = np.r_[hull, hull[:1]]
    along = np.r_[0, np.hypot(*np.diff(closed, axis=0).T).cumsum()]
    spots = np.linspace(0, along[-1], RING, endpoint=False)
    ring = np.stack([np.interp(spots, along, axis) for axis in closed.T], axis=1)
    middle = ring.mean(axis=0)
    spokes = ring - middle
    outward = spokes / (np.hypot(*spokes.T)[:, None] + 1e-9) * BEYOND * np.ptp(hull, axis=0).max()
    return np.concatenate([0.35 * spokes[::2], 0.75 * spokes, spokes + outward]) + middle


class Filling:
    """Says how much more common each pixel's colour is in an object than in this frame."""

    def __init__(self, pyramid: Pyramid, palettes: Array) -> None:
        _, self._width, self._height = pyramid.octaves[0].tolist()
        self._pixels, self._palettes = pyramid.pixels, palettes
        frame = self._pixels[: 3 * self._width * self._height].reshape(self._height, -1, 3)
        skip = 1 + max(frame.shape) // 160
        self._usual = RARITY * _shares(frame[::skip, ::skip]) + np.float32(1 / SHADES**3)

    def __call__(
        self, label: int, centres: Array, steps: Array, probes: Array, examples: Array
    ) -> Array:
        """The mean likeness inside and outside the example's outline at each centre: (count, 2)."""
        likeness = self._palettes[label] / (self._palettes[label] + self._usual)
        frame = self._pixels, self._width, self._height
        return np.asarray(_read(*frame, likeness, centres, steps, probes, examples))


def _shares(picture: Array) -> Array:
    counts = cv2.calcHist(
        [np.ascontiguousarray(picture)], [0, 1, 2], None, [SHADES] * 3, [0, 256] * 3
    )
    return np.asarray(counts.ravel() / counts.sum())


@kernel
def _read(
    pixels: Array,
    width: int,
    height: int,
    likeness: Array,
    centres: Array,
    steps: Array,
    probes: Array,
    examples: Array,
) -> Any:
    out = np.empty((len(centres), 2), np.float32)
    for index in range(len(centres)):
        inside = outside = np.float32(0)
        across, down, step = centres[index, 0], centres[index, 1], steps[index]
        for probe in range(PROBES):
            at = 2 * (examples[index] * PROBES + probe)
            x = min(max(int(across + step * peek(probes, at)), 0), width - 1)
            y = min(max(int(down + step * peek(probes, at + 1)), 0), height - 1)
            at, shade = 3 * (y * width + x), np.int64(0)
            for colour in range(3):
                shade = shade * SHADES + (np.int64(peek(pixels, at + colour)) >> SHIFT)
            if probe < INSIDE:
                inside += peek(likeness, shade)
            else:
                outside += peek(likeness, shade)
        out[index, 0], out[index, 1] = inside / INSIDE, outside / RING
    return out
