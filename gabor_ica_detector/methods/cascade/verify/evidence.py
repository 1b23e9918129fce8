"""Measure how well a frame agrees with a view that has been aligned to it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.byte_simd import new_spots
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.pyramid import aim, octave_for, read, scale_of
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

COLOUR_POINTS = 192  # points inside a view; point i lies close to point i + COLOUR_POINTS / 2
COLOUR_STEP = 1.5  # the detail that they see, as a multiple of the edge points'
X, Y, BLUE, GREEN, RED = range(5)  # rows of a template's colour points
COLOUR_ROWS = 6  # of scratch space
AGREES = 5  # the row of it that says whether each point has its taught colour: 1, 0, or -1 outside

# What is measured of an aligned view: the columns of one row of numbers.
HUE, SHADE = 0, 1  # the share of the colour points whose hue, or lightness, agrees
TINT, EXPOSURE = 2, 3  # how far the colour, or log lightness, of all of them is shifted
PATTERN, DETAIL = 4, 5  # the correlation of their lightness, and of its steps within pairs
ROUGHNESS = 6  # how far the log of those steps' energy differs
VISIBLE, IN_FRAME = 7, 8  # the share of the colour points that are not hidden, or lie in the frame
FIT, OUTLINE, INNER = 9, 10, 11  # the share of edge points that lie on an edge: all, and by kind
CHANCE = 12  # the FIT that any pose nearby would get
HALF = 13  # the FIT of the best five octants in a row, which an occluder leaves alone
STRETCH = 14  # how far the pose is from a similarity
SIMILARITY, ROUGH_FIT = 15, 16  # set by the matcher: retrieval's score, and an early pass's fit
EXACT = 17  # set by `classify_points`: the share of the taught edges that lie exactly on an edge
PLAIN = 18  # 1 if the background round the object is of one colour
CONTRAST = 19  # between the two sides of the outline: a distance in BGR
MEASURES = 20


@leaf
def _appearance(blue: Any, green: Any, red: Any, grey: bool) -> Any:
    """The root of the lightness, from 0 to 1, and two opponent colours."""
    light = blue * 0.114 + green * 0.587 + red * 0.299
    redness, yellowness = red - green, (red + green) * 0.5 - blue
    gain = (0.0 if grey else 1.0) / (
        (blue + green + red) * 0.2 + 10 + sqrt(redness * redness + yellowness * yellowness)
    )
    return sqrt((light + 6) * (1 / 261)), redness * gain, yellowness * gain


@leaf
def _correlation(sums: Any, count: float, floor: float) -> float:
    """From the sums of a, b, aa, bb and ab. It fades out as a variance falls below `floor`."""
    a, b, aa, bb, ab = sums
    mean_a, mean_b = total(a) / count, total(b) / count
    spread = (total(aa) / count - mean_a**2 + floor) * (total(bb) / count - mean_b**2 + floor)
    return (total(ab) / count - mean_a * mean_b) / math.sqrt(spread)


@leaf
def _summed(sums: Any, a: Any, b: Any) -> Any:
    return sums[0] + a, sums[1] + b, sums[2] + a * a, sums[3] + b * b, sums[4] + a * b


@kernel
def compare_colours(
    pixels: Array,
    octaves: Array,
    colour_points: Array,
    fineness: float,
    pose: Array,
    grey: bool,
    space: Array,
    out: Array,
) -> None:
    """Set the measures HUE to IN_FRAME, for a template whose `Template.detail` is `fineness`.

    `space` is float32 (COLOUR_ROWS, COLOUR_POINTS).
    """
    octave = octave_for(octaves, COLOUR_STEP * fineness * scale_of(pose))
    zero, spots = splat(0), new_spots()
    seen = taught = weights = shift_a = shift_b = in_frame = zero
    for at in range(0, COLOUR_POINTS, WIDTH):
        u, v = (
            load(colour_points, X * COLOUR_POINTS + at),
            load(colour_points, Y * COLOUR_POINTS + at),
        )
        x = u * pose[0, 0] + v * pose[0, 1] + pose[0, 2]
        y = u * pose[1, 0] + v * pose[1, 1] + pose[1, 2]
        inside = where(minimum(minimum(x, octaves[0, 1] - x), minimum(y, octaves[0, 2] - y)), 1, 0)
        store(space, 4 * COLOUR_POINTS + at, inside)
        aim(spots, at // WIDTH, octave, x, y)
    for at in range(0, COLOUR_POINTS, WIDTH):
        inside = load(space, 4 * COLOUR_POINTS + at)
        blue, green, red = read(pixels, octave, spots, at // WIDTH)
        light, a, b = _appearance(blue, green, red, grey)
        blue, green = (
            load(colour_points, BLUE * COLOUR_POINTS + at),
            load(colour_points, GREEN * COLOUR_POINTS + at),
        )
        own_light, own_a, own_b = _appearance(
            blue, green, load(colour_points, RED * COLOUR_POINTS + at), grey
        )
        a, b = a - own_a, b - own_b
        weight = inside / ((a * a + b * b) * 16 + 1)
        seen, taught, weights = seen + light * weight, taught + own_light * weight, weights + weight
        shift_a, shift_b, in_frame = shift_a + a * weight, shift_b + b * weight, in_frame + inside
        for row, value in enumerate((light, own_light, a, b)):
            store(space, row * COLOUR_POINTS + at, value)
    weight = total(weights) + 1e-6
    gain = (total(taught) + 1e-6) / (total(seen) + 1e-6)
    tint_a, tint_b = total(shift_a) / weight, total(shift_b) / weight
    tint = math.hypot(tint_a, tint_b)
    forgiven = min(1.0, 0.15 / (tint + 1e-6))  # a lamp's colour may shift all the points alike

    hue = shade = visible = zero
    pattern = detail = (zero, zero, zero, zero, zero)
    for at in range(0, COLOUR_POINTS, WIDTH):
        light, own_light = load(space, at) * gain, load(space, COLOUR_POINTS + at)
        a = load(space, 2 * COLOUR_POINTS + at) - tint_a * forgiven
        b = load(space, 3 * COLOUR_POINTS + at) - tint_b * forgiven
        inside = load(space, 4 * COLOUR_POINTS + at)
        same_hue = inside / ((a * a + b * b) * 50 + 1)
        same_shade = inside / ((light - own_light) * (light - own_light) * 150 + 1)
        hue, shade = hue + same_hue, shade + same_shade
        agrees = where(minimum(same_hue - 0.25, same_shade - 0.2), 1, 0)
        store(space, AGREES * COLOUR_POINTS + at, agrees + inside - 1)
        visible += agrees
        pattern = _summed(pattern, light, own_light)
        if at < COLOUR_POINTS // 2:
            light -= load(space, at + COLOUR_POINTS // 2) * gain
            own_light -= load(space, COLOUR_POINTS + at + COLOUR_POINTS // 2)
            light = light / (maximum(light, 0 - light) + 0.08)
            detail = _summed(detail, light, own_light / (maximum(own_light, 0 - own_light) + 0.08))
    out[HUE], out[SHADE] = (
        (0.7 if grey else total(hue) / COLOUR_POINTS),
        total(shade) / COLOUR_POINTS,
    )
    out[TINT], out[EXPOSURE] = tint, min(abs(math.log(gain)), 1.0)
    out[PATTERN] = _correlation(pattern, COLOUR_POINTS, 0.0006)
    out[DETAIL] = _correlation(detail, COLOUR_POINTS / 2, 0.012)
    out[ROUGHNESS] = abs(math.log((total(detail[2]) + 2) / (total(detail[3]) + 2)))
    out[VISIBLE], out[IN_FRAME] = total(visible) / COLOUR_POINTS, total(in_frame) / COLOUR_POINTS


@kernel
def compare_edges(edges: Array, found: Array, pose: Array, tolerance: float, out: Array) -> None:
    """Set the measures FIT to STRETCH from the correspondences of all the edge points."""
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
