"""A frame at halving resolutions, and patches cut from it at any scale and angle."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.kernels.byte_simd import MOST_SPOTS, bilinear, new_spots, set_spot
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.simd import WIDTH, maximum, minimum, ramp, store
from gabor_ica_detector.model.types import Array

SHARPNESS = 1.15  # an octave is read in steps of 1/1.15 to 2/1.15 of its pixels


class Pyramid(NamedTuple):
    """BGR pictures, each half the size of the one before, end to end in one array."""

    pixels: Array
    octaves: Array
    """Start, width and height of each."""


def build_pyramid(frame: Array) -> Pyramid:
    """Copy a BGR or grey uint8 frame, and halve it until little is left."""
    height, width = frame.shape[:2]
    octaves, end = [], 0
    for octave in range(max(1, min(height, width).bit_length() - 2)):
        octaves.append((end, width >> octave, height >> octave))
        end += 3 * (width >> octave) * (height >> octave)
    pixels = np.empty(end + 3 * width + 8, np.uint8)
    pixels[end:] = 0  # read, with no weight, beyond the last pixel
    finest = pixels[: 3 * width * height].reshape(height, width, 3)
    if frame.shape[2:] == (3,):
        finest[:] = frame
    else:
        for channel in range(3):  # many times as quick as broadcasting
            finest[..., channel] = frame.reshape(height, width)
    pyramid = Pyramid(pixels, np.array(octaves))
    _halve(*pyramid)
    return pyramid


def is_grey(frame: Array) -> bool:
    """Whether a frame has no colour, judged from a lattice of its pixels."""
    some = frame[:: 1 + len(frame) // 24, :: 1 + frame.shape[1] // 24]
    return frame.ndim == 2 or bool((some == some[..., :1]).all())


@kernel
def _halve(pixels: Array, octaves: Array) -> None:
    sums = np.empty(3 * octaves[0, 1], np.uint16)
    for octave in range(1, len(octaves)):
        source, stride = octaves[octave - 1, 0], 3 * octaves[octave - 1, 1]
        start, width = octaves[octave, 0], octaves[octave, 1]
        for y in range(octaves[octave, 2]):
            upper = pixels[source + 2 * y * stride :]
            lower = pixels[source + (2 * y + 1) * stride :]
            out = pixels[start + 3 * y * width :]
            for x in range(6 * width):
                sums[x] = upper[x] + lower[x] + 1
            for x in range(width):
                out[3 * x] = (sums[6 * x] + sums[6 * x + 3]) >> 2
                out[3 * x + 1] = (sums[6 * x + 1] + sums[6 * x + 4]) >> 2
                out[3 * x + 2] = (sums[6 * x + 2] + sums[6 * x + 5]) >> 2


@leaf
def scale_of(warp: Array) -> float:
    """How much a 2x3 map enlarges."""
    return math.sqrt(abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])) + 1e-9


@leaf
def octave_for(octaves: Array, step: float) -> Any:
    """The start, width, height and scale of the octave to read in steps of `step` frame pixels."""
    octave = max(0, min(int(np.log2(max(step * SHARPNESS, 1.0))), len(octaves) - 1))
    scale = np.float32(1 / (1 << octave))
    return octaves[octave, 0], octaves[octave, 1], octaves[octave, 2], scale


@leaf
def aim(spots: Any, slot: int, octave: Any, x: Any, y: Any) -> None:
    """Note eight points of the frame in a slot of `new_spots`. Its rim goes on outside it.

    Aim at many in one loop, and `read` them in another: that is quicker than `sample`, in
    which each read waits for its address.
    """
    _, width, height, scale = octave
    x = minimum(maximum(x * scale - 0.5, 0), width - 1)
    y = minimum(maximum(y * scale - 0.5, 0), height - 1)
    set_spot(spots, slot, 3 * width, x, y)


@leaf
def read(pixels: Array, octave: Any, spots: Any, slot: int) -> Any:
    """Interpolate blue, green and red at the points of a slot."""
    return bilinear(pixels, octave[0], 3 * octave[1], spots, slot)


@leaf
def sample(pixels: Array, octave: Any, x: Any, y: Any) -> Any:
    """`aim` and `read` at once."""
    spots, slot = new_spots(), np.int64(0)
    aim(spots, slot, octave, x, y)
    return read(pixels, octave, spots, slot)


@kernel
def cut(pixels: Array, octaves: Array, warp: Array, left: int, top: int, out: Array) -> None:
    """Fill float32 (3, rows, columns) with a patch whose corner is at (left, top) of a warp.

    `warp` is the 2x3 map from patch to frame. The columns are a multiple of eight.
    """
    _, rows, columns = out.shape
    octave, spots = octave_for(octaves, scale_of(warp)), new_spots()
    x_step, y_step = np.float32(warp[0, 0]), np.float32(warp[1, 0])
    for row in range(rows):
        x = np.float32(warp[0, 1] * (top + row + 0.5) + warp[0, 2] + x_step * (left + 0.5))
        y = np.float32(warp[1, 1] * (top + row + 0.5) + warp[1, 2] + y_step * (left + 0.5))
        for first in range(0, columns, MOST_SPOTS * WIDTH):
            slots = min(MOST_SPOTS, (columns - first) // WIDTH)
            for slot in range(slots):
                along = ramp() + (first + slot * WIDTH)
                aim(spots, slot, octave, along * x_step + x, along * y_step + y)
            for slot in range(slots):
                blue, green, red = read(pixels, octave, spots, slot)
                at = row * columns + first + slot * WIDTH
                store(out, at, blue)
                store(out, rows * columns + at, green)
                store(out, 2 * rows * columns + at, red)
