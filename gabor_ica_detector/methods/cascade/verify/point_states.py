"""Say of each point of an aligned template whether the frame confirms it or contradicts it.

An edge that is merely absent proves nothing: something may lie on it, or the background may have
the object's colour. So an outline is only contradicted by a plain background that shows in the
wrong place.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.kernels.pyramid import octave_for, sample
from gabor_ica_detector.kernels.simd import WIDTH, load, maximum, sqrt, store, where
from gabor_ica_detector.methods.cascade.verify import evidence, icp
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS
from gabor_ica_detector.methods.cascade.verify.icp import EDGES
from gabor_ica_detector.model.types import Array

# States of an edge point.
FOUND = 0  # an edge lies exactly there
NEAR = 1  # an edge lies close by
ABSENT = 2
CONTINUED = 3  # the object's colour goes on beyond its outline
DISPLACED = 4  # the background begins, but at some distance from the outline
EXPOSED = 5  # the background shows where the object should be, and on both sides
OUTSIDE = 6  # of the frame; a colour point's state too
UNTAUGHT = 7  # the view itself has no edge there
# States of a colour point.
SAME, RECOLOURED = 0, 1
MARKED = 2  # added to either: a strong edge lies where the view is plain

LEAST_WEIGHT, LEAST_AGREEMENT = 0.5, 0.3  # of an edge in the view, and in the frame
TOLERANCE = 0.65  # steps, for FOUND
MOST_GROWTH = 0.4  # steps by which blur, exposure or the cut-out may move a whole outline outwards
TIGHT = 0.3  # the share of FOUND points below which nothing further is looked at
INSIDE_STEPS, OUTSIDE_STEPS = 1.0, 1.4  # from an edge to where its two sides are read
# Colour distances, as shares of the contrast across the outline.
ALIKE, UNLIKE, STRONG = 0.3, 0.6, 0.3
LEAST_STRONG = 36.0  # a distance in BGR, above a camera's noise
MARK_FACTOR = 2.0  # times the view's own contrast there, on top of STRONG
PLAIN_SHARE, LEAST_OUTLINE = 0.65, 12  # of the FOUND outline points, and their least number
_IN, _OUT, _FOUND, _BEYOND = 0, 3, 6, 9  # rows of the colours beside the edge points


@kernel
def classify_points(
    pixels: Array,
    octaves: Array,
    edges: Array,
    rim_colours: Array,
    colour_points: Array,
    contrasts: Array,
    pose: Array,
    step: float,
    found: Array,
    colours: Array,
    edge_states: Array,
    colour_states: Array,
    out: Array,
) -> None:
    """Set the uint8 states of one template's points, and the measures EXACT to CONTRAST.

    `found` holds the correspondences of all its edge points at `step` pixels, and `colours` what
    `compare_colours` left in its scratch space.
    """
    growth, count = 0.0, 1
    for point in range(EDGES):
        offset, seen = found[icp.OFFSET, point], found[icp.AGREEMENT, point] >= LEAST_AGREEMENT
        if edges[icp.OUTLINE, point] and seen and abs(offset) < step:
            growth, count = growth + offset, count + 1
    growth = min(max(growth / count, -MOST_GROWTH * step), MOST_GROWTH * step)
    exact, taught, faintest = 0, 0, icp.faintest_outline(edges, found)
    for point in range(EDGES):
        if edges[icp.WEIGHT, point] < LEAST_WEIGHT:
            state = UNTAUGHT
        elif not found[icp.INSIDE, point]:
            state = OUTSIDE
        elif (
            found[icp.AGREEMENT, point] < LEAST_AGREEMENT
            or found[icp.STRENGTH, point] < faintest * edges[icp.OUTLINE, point]
        ):
            state = ABSENT
        else:
            miss = found[icp.OFFSET, point] - growth * edges[icp.OUTLINE, point]
            state = FOUND if abs(miss) < TOLERANCE * step else NEAR
        edge_states[point] = state
        exact, taught = exact + (state == FOUND), taught + (state != UNTAUGHT)
    for point in range(COLOUR_POINTS):
        agrees = colours[evidence.AGREES, point]
        colour_states[point] = OUTSIDE if agrees < 0 else SAME if agrees else RECOLOURED
    out[evidence.EXACT] = exact / max(taught, EDGES // 3)
    out[evidence.PLAIN] = out[evidence.CONTRAST] = 0
    if out[evidence.EXACT] >= TIGHT:
        octave = octave_for(octaves, step)
        sides = _read_sides(pixels, octave, found, step)
        gain = _test_outline(edges, rim_colours, sides, edge_states, out)
        least = max(STRONG * out[evidence.CONTRAST], LEAST_STRONG)
        limits = contrasts * np.float32(MARK_FACTOR * gain) + np.float32(least)
        _find_marks(pixels, octave, colour_points, pose, step, limits, colour_states)


@inner
def _read_sides(pixels: Array, octave: Any, found: Array, step: float) -> Array:
    """The BGR inside and outside each edge point, and the same for the edge that was found."""
    sides = np.empty((12, EDGES), np.float32)
    for at in range(0, EDGES, WIDTH):
        x, y = load(found, icp.X * EDGES + at), load(found, icp.Y * EDGES + at)
        across = load(found, icp.NORMAL_X * EDGES + at)
        down = load(found, icp.NORMAL_Y * EDGES + at)
        for row in range(0, 12, 3):
            along = load(found, icp.OFFSET * EDGES + at) * (row >= _FOUND)
            along += step * (-INSIDE_STEPS if row in (_IN, _FOUND) else OUTSIDE_STEPS)
            blue, green, red = sample(pixels, octave, x + across * along, y + down * along)
            store(sides, row * EDGES + at, blue)
            store(sides, (row + 1) * EDGES + at, green)
            store(sides, (row + 2) * EDGES + at, red)
    return sides


@leaf
def _distance(rows: Array, first: int, point: int, gain: float, colour: Any) -> float:
    blue, green, red = rows[first, point], rows[first + 1, point], rows[first + 2, point]
    return math.sqrt(
        (gain * blue - colour[0]) ** 2
        + (gain * green - colour[1]) ** 2
        + (gain * red - colour[2]) ** 2
    )


@leaf
def _colour(rows: Array, first: int, point: int) -> Any:
    return rows[first, point], rows[first + 1, point], rows[first + 2, point]


@inner
def _test_outline(
    edges: Array, rim_colours: Array, sides: Array, states: Array, out: Array
) -> float:
    """Set PLAIN, CONTRAST and the outline's states. Return the frame's gain over the view."""
    found, count, seen, taught, contrast = np.empty(EDGES, np.int64), 0, 1.0, 1.0, 0.0
    for point in range(EDGES):
        if states[point] == FOUND and edges[icp.OUTLINE, point]:
            found[count], count = point, count + 1
            contrast += _distance(sides, _IN, point, 1.0, _colour(sides, _OUT, point))
            for channel in range(3):
                seen, taught = seen + sides[channel, point], taught + rim_colours[channel, point]
    gain, contrast = seen / taught, contrast / max(count, 1)
    out[evidence.CONTRAST] = contrast
    if count < LEAST_OUTLINE:
        return gain

    # The background's colour is the outside colour that most others are alike to.
    alike, votes, background = ALIKE * contrast, 0, _colour(sides, _OUT, 0)
    for slot in range(0, count, count // 6):
        colour, own = _colour(sides, _OUT, found[slot]), 0
        for other in range(count):
            own += _distance(sides, _OUT, found[other], 1.0, colour) < alike
        if own > votes:
            votes, background = own, colour
    if votes < PLAIN_SHARE * count:
        return gain
    out[evidence.PLAIN] = 1
    for point in range(EDGES):
        state = states[point]
        if not edges[icp.OUTLINE, point] or state > ABSENT:
            continue
        if _distance(rim_colours, 0, point, gain, background) < UNLIKE * contrast:
            continue
        exposed = _distance(sides, _IN, point, 1.0, background) < alike
        bare = exposed and _distance(sides, _OUT, point, 1.0, background) < alike
        if bare and (state != FOUND or _distance(sides, _FOUND, point, 1.0, background) < alike):
            states[point] = EXPOSED  # an edge found there is only the background's grain
        elif state == FOUND:
            continue
        elif exposed or (
            state == NEAR and _distance(sides, _BEYOND, point, 1.0, background) < alike
        ):
            states[point] = DISPLACED
        elif (
            _distance(rim_colours, 0, point, gain, _colour(sides, _OUT, point)) < UNLIKE * contrast
        ):
            states[point] = CONTINUED if state == ABSENT else NEAR
    return gain


@inner
def _find_marks(
    pixels: Array,
    octave: Any,
    points: Array,
    pose: Array,
    step: float,
    limits: Array,
    states: Array,
) -> None:
    """Add MARKED where the frame's contrast over two steps exceeds the point's limit."""
    marks = np.empty(COLOUR_POINTS, np.float32)
    for at in range(0, COLOUR_POINTS, WIDTH):
        u, v = load(points, at), load(points, COLOUR_POINTS + at)
        x = u * pose[0, 0] + v * pose[0, 1] + pose[0, 2]
        y = u * pose[1, 0] + v * pose[1, 1] + pose[1, 2]
        strongest = x * 0
        for axis in range(2):
            across, down = step * (1 - axis), step * axis
            b0, g0, r0 = sample(pixels, octave, x - across, y - down)
            b1, g1, r1 = sample(pixels, octave, x + across, y + down)
            b, g, r = b1 - b0, g1 - g0, r1 - r0
            strongest = maximum(strongest, b * b + g * g + r * r)
        store(marks, at, where(sqrt(strongest) - load(limits, at), 1, 0))
    for point in range(COLOUR_POINTS):
        if marks[point] and states[point] != OUTSIDE:
            states[point] += MARKED
