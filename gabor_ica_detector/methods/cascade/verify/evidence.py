"""Measure how well a frame agrees with a view that has been aligned to it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.pyramid import octave_for, sample, scale_of
from gabor_ica_detector.kernels.simd import (
    WIDTH,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where,
)
from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.icp import EDGES, stretch_of
from gabor_ica_detector.model.types import Array

DOTS = 192  # points inside a view; dot i lies close to dot i + DOTS / 2
DOT_STEP = 0.06  # the detail that dots see, in radii
X, Y, BLUE, GREEN, RED = range(5)  # rows of a view's dots
COLOUR_ROWS = 5
# What `compare_dots` and `compare_edges` measure, in order.
(HUE, SHADE, TINT, EXPOSURE, PATTERN, DETAIL, ROUGHNESS, SHOWN, FRAMED) = range(9)
(FIT, OUTLINE, INNER, CHANCE, HALF, STRETCH) = range(9, 15)
LIKENESS, ROUGH_FIT = 15, 16  # set by the search
MEASURES = 17


@inner
def _appearance(blue: Any, green: Any, red: Any, grey: bool) -> Any:
    """The root of the lightness, from 0 to 1, and two opponent colours."""
    light = blue * 0.114 + green * 0.587 + red * 0.299
    redness, yellowness = red - green, (red + green) * 0.5 - blue
    gain = (0.0 if grey else 1.0) / (
        (blue + green + red) * 0.2 + 10 + sqrt(redness * redness + yellowness * yellowness)
    )
    return sqrt((light + 6) * (1 / 261)), redness * gain, yellowness * gain


@inner
def _correlation(sums: Any, count: float, floor: float) -> float:
    """From the sums of a, b, aa, bb and ab. It fades out as a variance falls below `floor`."""
    a, b, aa, bb, ab = sums
    mean_a, mean_b = total(a) / count, total(b) / count
    spread = (total(aa) / count - mean_a**2 + floor) * (total(bb) / count - mean_b**2 + floor)
    return (total(ab) / count - mean_a * mean_b) / math.sqrt(spread)


@inner
def _summed(sums: Any, a: Any, b: Any) -> Any:
    return sums[0] + a, sums[1] + b, sums[2] + a * a, sums[3] + b * b, sums[4] + a * b


@kernel
def compare_dots(
    pixels: Array, octaves: Array, dots: Array, pose: Array, grey: bool, space: Array, out: Array
) -> None:
    """Set the measures HUE to FRAMED. `space` is float32 (COLOUR_ROWS, DOTS) to work in."""
    octave = octave_for(octaves, DOT_STEP * scale_of(pose))
    zero = splat(0)
    seen = taught = weights = shift_a = shift_b = framed = zero
    for at in range(0, DOTS, WIDTH):
        u, v = load(dots, X * DOTS + at), load(dots, Y * DOTS + at)
        x = u * pose[0, 0] + v * pose[0, 1] + pose[0, 2]
        y = u * pose[1, 0] + v * pose[1, 1] + pose[1, 2]
        inside = where(minimum(minimum(x, octaves[0, 1] - x), minimum(y, octaves[0, 2] - y)), 1, 0)
        blue, green, red = sample(pixels, octave, x, y)
        light, a, b = _appearance(blue, green, red, grey)
        blue, green = load(dots, BLUE * DOTS + at), load(dots, GREEN * DOTS + at)
        own_light, own_a, own_b = _appearance(blue, green, load(dots, RED * DOTS + at), grey)
        a, b = a - own_a, b - own_b
        weight = inside / ((a * a + b * b) * 16 + 1)
        seen, taught, weights = seen + light * weight, taught + own_light * weight, weights + weight
        shift_a, shift_b, framed = shift_a + a * weight, shift_b + b * weight, framed + inside
        for row, value in enumerate((light, own_light, a, b, inside)):
            store(space, row * DOTS + at, value)
    weight = total(weights) + 1e-6
    gain = (total(taught) + 1e-6) / (total(seen) + 1e-6)
    tint_a, tint_b = total(shift_a) / weight, total(shift_b) / weight
    tint = math.hypot(tint_a, tint_b)
    forgiven = min(1.0, 0.15 / (tint + 1e-6))  # a lamp's colour may shift all the dots alike

    hue = shade = shown = zero
    pattern = detail = (zero, zero, zero, zero, zero)
    for at in range(0, DOTS, WIDTH):
        light, own_light = load(space, at) * gain, load(space, DOTS + at)
        a = load(space, 2 * DOTS + at) - tint_a * forgiven
        b = load(space, 3 * DOTS + at) - tint_b * forgiven
        inside = load(space, 4 * DOTS + at)
        same_hue = inside / ((a * a + b * b) * 50 + 1)
        same_shade = inside / ((light - own_light) * (light - own_light) * 150 + 1)
        hue, shade = hue + same_hue, shade + same_shade
        shown += where(minimum(same_hue - 0.25, same_shade - 0.2), 1, 0)
        pattern = _summed(pattern, light, own_light)
        if at < DOTS // 2:
            light -= load(space, at + DOTS // 2) * gain
            own_light -= load(space, DOTS + at + DOTS // 2)
            light = light / (maximum(light, 0 - light) + 0.08)
            detail = _summed(detail, light, own_light / (maximum(own_light, 0 - own_light) + 0.08))
    out[HUE], out[SHADE] = (0.7 if grey else total(hue) / DOTS), total(shade) / DOTS
    out[TINT], out[EXPOSURE] = tint, min(abs(math.log(gain)), 1.0)
    out[PATTERN] = _correlation(pattern, DOTS, 0.0006)
    out[DETAIL] = _correlation(detail, DOTS / 2, 0.012)
    out[ROUGHNESS] = abs(math.log((total(detail[2]) + 2) / (total(detail[3]) + 2)))
    out[SHOWN], out[FRAMED] = total(shown) / DOTS, total(framed) / DOTS


@kernel
def compare_edges(edges: Array, found: Array, pose: Array, tolerance: float, out: Array) -> None:
    """Set the measures FIT to STRETCH from a probe of all the points."""
    sums, sectors = np.zeros((2, 2)), np.zeros((2, 8))
    chance = 0.0
    for point in range(EDGES):
        weight = edges[icp.WEIGHT, point] * (0.3 + 0.7 * found[icp.INSIDE, point])
        fit = (
            weight * found[icp.AGREEMENT, point] / (1 + (found[icp.OFFSET, point] / tolerance) ** 2)
        )
        kind, x, y = int(edges[icp.OUTLINE, point]), edges[icp.X, point], edges[icp.Y, point]
        sums[0, kind], sums[1, kind] = sums[0, kind] + fit, sums[1, kind] + weight
        octant = 2 * ((y < 0) * 2 + (x * y < 0)) + ((abs(y) > abs(x)) != (x * y < 0))
        sectors[0, octant] += fit
        sectors[1, octant] += weight
        chance += weight * found[icp.CHANCE, point]
    weight = sums[1, 0] + sums[1, 1] + 1e-6
    out[FIT], out[CHANCE] = (sums[0, 0] + sums[0, 1]) / weight, chance / weight
    out[INNER] = (sums[0, 0] + 4 * 0.3) / (sums[1, 0] + 4)
    out[OUTLINE] = (sums[0, 1] + 4 * 0.3) / (sums[1, 1] + 4)
    out[HALF] = 0
    for first in range(8):
        fit = part = 0.0
        for octant in range(first, first + 5):
            fit, part = fit + sectors[0, octant % 8], part + sectors[1, octant % 8]
        out[HALF] = max(out[HALF], fit / max(part, 0.55 * weight))
    plus, cross = stretch_of(pose)
    out[STRETCH] = math.hypot(plus, cross)
