"""Comparing a frame's colours with a mesh's, under unknown light."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.vectors import Vector, dot, minus, triple

DARK = 25.0  # grey levels added before a ratio is taken: darker colours are mostly noise
CHROMA_SPREAD = 0.16  # how far apart two greys may be, in chroma over brightness
SATURATION_SPREAD = 0.35  # and two colours, as a share of their chroma
BRIGHTNESS_SPREAD = 1.1  # in the natural logarithm
MOMENTS = 12  # the length of the sums that `correlation` takes


@inner
def pixel(image: Array, x: float, y: float) -> Vector:
    """The nearest pixel of a BGR picture, which goes on beyond its borders."""
    row = int(min(max(y + 0.5, 0.0), image.shape[0] - 1.0))
    return triple(image, row, int(min(max(x + 0.5, 0.0), image.shape[1] - 1.0)), 0)


@inner
def mean_pixel(image: Array, x: float, y: float, right: float, down: float) -> Vector:
    """The mean of three pixels in a line: at x, y and at this offset either way."""
    a, b, c = (
        pixel(image, x, y),
        pixel(image, x + right, y + down),
        pixel(image, x - right, y - down),
    )
    return (a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3, (a[2] + b[2] + c[2]) / 3


@inner
def opponent(colour: Vector) -> Vector:
    """Two chromas over the brightness, and the brightness."""
    blue, green, red = colour
    brightness = (blue + green + red) / 3 + DARK
    return (
        0.6 * (red - green) / brightness,
        0.35 * (red + green - 2 * blue) / brightness,
        brightness,
    )


@inner
def likeness(a: Vector, b: Vector) -> float:
    """From 0 to 1, how well two `opponent` colours could be one surface's."""
    spread = CHROMA_SPREAD**2 + SATURATION_SPREAD**2 * (
        a[0] ** 2 + a[1] ** 2 + b[0] ** 2 + b[1] ** 2
    )
    ratio = 2 * (a[2] - b[2]) / (a[2] + b[2]) / BRIGHTNESS_SPREAD  # near enough the logarithm
    return 1 / (1 + ((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / spread + ratio**2) ** 2


@inner
def contrast(a: Vector, b: Vector) -> float:
    """From 0 to 1, how clearly two BGR colours differ: a half at a fifth of their brightness."""
    gap, level = minus(a, b), (a[0] + a[1] + a[2] + b[0] + b[1] + b[2]) / 6 + 2 * DARK
    return dot(gap, gap) / (dot(gap, gap) + (0.2 * level) ** 2)


@inner
def accumulate(moments: Array, seen: Vector, expected: Vector, weight: float) -> None:
    """Add a pair of `opponent` colours to the sums for `correlation`."""
    a = seen[0], seen[1], 0.5 * math.log(seen[2])
    b = expected[0], expected[1], 0.5 * math.log(expected[2])
    for axis in range(3):
        moments[axis] += weight * a[axis]
        moments[3 + axis] += weight * b[axis]
    moments[6] += weight * dot(a, a)
    moments[7] += weight * dot(b, b)
    moments[8] += weight * dot(a, b)
    moments[9] += weight


@inner
def correlation(moments: Array) -> tuple[float, float]:
    """How the seen and the expected pattern correlate, and from 0 to 1 how much is expected."""
    count = moments[9] + 1e-9
    a, b = (moments[0], moments[1], moments[2]), (moments[3], moments[4], moments[5])
    seen = (moments[6] - dot(a, a) / count) / count
    expected = (moments[7] - dot(b, b) / count) / count
    both = (moments[8] - dot(a, b) / count) / count
    return both / math.sqrt((seen + 0.002) * (expected + 0.002)), expected / (expected + 0.02)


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
