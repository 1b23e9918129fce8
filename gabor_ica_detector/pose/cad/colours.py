"""Comparing a frame's colours with a mesh's, under unknown light."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.vectors import Vector, dot, minus, triple

DARK = 25.0  # grey levels added before a ratio is taken: darker colours are mostly noise
CHROMA_SPREAD = 0.16  # how far apart two greys may be, in chroma over brightness
SATURATION_SPREAD = 0.35  # and two colours, as a share of their chroma
BRIGHTNESS_SPREAD = 1.1  # in the natural logarithm
HALF_CONTRAST = 0.2  # the difference, over the brightness, at which `contrast` is a half
FAINT = 0.002  # the variance of a pattern that hardly shows
# The expected brightness under light from above and ahead, as weights of a row of `accumulate`.
USUAL_LIGHT = 0.0, 0.0, -0.15, -0.15, 0.0, 1.0
MOMENTS = 8, 6  # the shape of the sums that `compare` takes


@leaf
def pixel(image: Array, x: float, y: float) -> Vector:
    """The nearest pixel of a BGR picture, which goes on beyond its borders."""
    row = int(min(max(y + 0.5, 0.0), image.shape[0] - 1.0))
    return triple(image, row, int(min(max(x + 0.5, 0.0), image.shape[1] - 1.0)), 0)


@leaf
def mean_pixel(image: Array, x: float, y: float, right: float, down: float) -> Vector:
    """The mean of three pixels in a line: at x, y and at this offset either way."""
    a, b, c = (
        pixel(image, x, y),
        pixel(image, x + right, y + down),
        pixel(image, x - right, y - down),
    )
    return (a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3, (a[2] + b[2] + c[2]) / 3


@leaf
def opponent(colour: Vector) -> Vector:
    """Two chromas over the brightness, and the brightness."""
    blue, green, red = colour
    brightness = (blue + green + red) / 3 + DARK
    return (
        0.6 * (red - green) / brightness,
        0.35 * (red + green - 2 * blue) / brightness,
        brightness,
    )


@leaf
def likeness(a: Vector, b: Vector) -> float:
    """From 0 to 1, how well two `opponent` colours could be one surface's."""
    spread = CHROMA_SPREAD**2 + SATURATION_SPREAD**2 * (
        a[0] ** 2 + a[1] ** 2 + b[0] ** 2 + b[1] ** 2
    )
    ratio = 2 * (a[2] - b[2]) / (a[2] + b[2]) / BRIGHTNESS_SPREAD  # near enough the logarithm
    return 1 / (1 + ((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / spread + ratio**2) ** 2


@leaf
def contrast(a: Vector, b: Vector) -> float:
    """From 0 to 1, how clearly two BGR colours differ."""
    gap, level = minus(a, b), (a[0] + a[1] + a[2] + b[0] + b[1] + b[2]) / 6 + 2 * DARK
    return dot(gap, gap) / (dot(gap, gap) + (HALF_CONTRAST * level) ** 2)


@leaf
def accumulate(
    moments: Array, normal: Vector, seen: Vector, expected: Vector, weight: float
) -> None:
    """Add a surface point, with its two `opponent` colours, to the sums for `compare`."""
    row = (1.0, *normal, 0.5 * math.log(seen[2]), 0.5 * math.log(expected[2]))
    for first in range(6):
        for second in range(6):
            moments[first, second] += weight * row[first] * row[second]
    for axis in range(2):
        a, b = seen[axis], expected[axis]
        for column, value in enumerate((a, b, a * a, b * b, a * b)):
            moments[6 + axis, column] += weight * value


@leaf
def compare(moments: Array) -> tuple[float, float, float, float]:
    """Return `pattern`, `patterned`, `shading` and `look`, as `ColourEvidence` describes them.

    What a lamp explains is no part of either pattern: a scan has its own shading baked in.
    `moments` is used up.
    """
    count, unlit = moments[0, 0] + 1e-9, 0.0
    look = 0.0
    for pivot in range(4):  # regress the brightnesses on a constant, then on the normal
        scale = 1 / (moments[pivot, pivot] + (0.01 * count if pivot else 1e-9))
        for row in range(pivot + 1, 6):
            for column in range(pivot + 1, 6):
                moments[row, column] -= moments[row, pivot] * moments[pivot, column] * scale
        if pivot == 0:
            unlit = moments[4, 4] + moments[5, 5] - 2 * moments[4, 5]
            shared = variance = 0.0
            for row in range(1, 6):
                shared += USUAL_LIGHT[row] * moments[row, 4]
                for column in range(1, 6):
                    variance += USUAL_LIGHT[row] * USUAL_LIGHT[column] * moments[row, column]
            look = shared / math.sqrt((moments[4, 4] + 0.1 * FAINT * count) * (variance + 1e-9))
    seen, expected, both = moments[4, 4] / count, moments[5, 5] / count, moments[4, 5] / count
    shading = (unlit / count - (seen + expected - 2 * both)) / (unlit / count + 0.0005)
    for row in (6, 7):
        a, b = moments[row, 0] / count, moments[row, 1] / count
        seen += moments[row, 2] / count - a * a
        expected += moments[row, 3] / count - b * b
        both += moments[row, 4] / count - a * b
    correlation = both / math.sqrt((seen + FAINT) * (expected + FAINT))
    return correlation, expected / (expected + 10 * FAINT), shading, look


@kernel
def likenesses(seen: Array, expected: Array) -> Array:
    """The `likeness` of each of (n, 3) BGR colours to each of (m, 3)."""
    others = np.empty((3, len(expected)), np.float32)
    for at in range(len(expected)):
        colour = opponent(
            (np.float64(expected[at, 0]), np.float64(expected[at, 1]), np.float64(expected[at, 2]))
        )
        others[0, at], others[1, at], others[2, at] = colour
    result = np.empty((len(seen), len(expected)), np.float32)
    for row in range(len(seen)):
        own = opponent(
            (np.float64(seen[row, 0]), np.float64(seen[row, 1]), np.float64(seen[row, 2]))
        )
        for at in range(len(expected)):
            result[row, at] = likeness(own, (others[0, at], others[1, at], others[2, at]))
    return result
