"""Find the two ends of a slender part.

Nearly all its edge points lie on its long sides, where they fit as well when slid along them. So
ICP leaves the ends about where the classifier put them, and they are searched for here.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.evidence import MEASURES
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    copy_pose,
    find_correspondences,
    fine_step,
    icp_step,
)
from gabor_ica_detector.methods.cascade.verify.measuring import colour_merit, template_at
from gabor_ica_detector.model.types import Array

SLENDER = 1.4  # the log of the ellipse's aspect ratio, from which a part counts as slender
COARSE_MOVES, FINE_MOVES = (0.1, 0.04), (0.012, 0.006)  # of one end, as shares of the length
OVERSHOOTS = 1.25, 1.06  # of the length
EDGE_STRENGTH = 1.5  # times the faintest that counts on the outline
KEPT_SUPPORT = 0.75  # a part whose width varies loses more by being cut back, and is left as it was
LEAST_GROWTH, MOST_GROWTH = 1.04, 1.6  # of a fit that is shorter than its likeliest length
GROWN_SUPPORT = 0.9  # the share of its support that it must keep at that length
MOST_MOVES = 3  # of each size
BREAK_EVEN = 0.4  # the fit at which a further stretch of the part neither helps nor harms
LENGTH_POWER = 0.5  # of two fits of a slender part, the longer explains more


@kernel
def fit_ends(
    frame: Any,
    points: Any,
    scratch: Any,
    views: Array,
    poses: Array,
    rows: Array,
    shapes: Array,
    reversible: Array,
    radii: Array,
) -> None:
    """Slide the ends of poses into place. Only then does it show which end is which.

    `radii` are the likeliest for each of the `rows`, in pixels.
    """
    tried, measures = np.empty((2, 3)), np.empty(MEASURES)
    for at, row in enumerate(rows):
        view, start, best = views[row], poses[row].copy(), -math.inf
        template = template_at(points, view)
        for way in range(1 + reversible[view]):
            rescale(start, 1.0 - 2 * way, 0.0, 0.0, tried)
            own = template[0], shapes[view], template[4], radii[at]
            merit = _slide_ends(*frame[:2], *own, tried, *scratch[:2])
            merit += colour_merit(frame, template, tried, scratch, measures)
            merit *= scale_of(tried) ** LENGTH_POWER
            if merit > best:
                best = merit
                copy_pose(tried, poses[row])


@inner
def _slide_ends(
    pixels: Array,
    octaves: Array,
    edges: Array,
    shape: Array,
    detail: float,
    radius: float,
    pose: Array,
    found: Array,
    space: Array,
) -> float:
    """Move each end of the 2x3 `pose` to where the most edge is explained, and return the fit.

    `shape` and `detail` are the template's; `found` and `space` are scratch, as for `icp_step`.
    """
    angle, low, high = math.atan2(shape[1], shape[0]) / 2, 0.0, 0.0
    cos, sin = math.cos(angle), math.sin(angle)
    for point in range(EDGES):
        along = edges[icp.X, point] * cos + edges[icp.Y, point] * sin
        low, high = min(low, along), max(high, along)
    step, tried = fine_step(scale_of(pose), detail), np.empty((2, 3))
    ends = low * cos, low * sin, high * cos, high * sin
    best = _climb(pixels, octaves, edges, pose, step, ends, COARSE_MOVES, found)

    # On a thread or a knurl that climb is noisy. Overshoot, and cut back to where the edges end.
    copy_pose(pose, tried)
    for overshoot in OVERSHOOTS:
        rescale(tried, overshoot, (low + high) / 2 * cos, (low + high) / 2 * sin, tried)
        _support(pixels, octaves, edges, tried, step, found)
        first, last = _best_interval(edges, found, cos, sin)
        if last > first:
            rescale(tried, (high - first) / (high - low), high * cos, high * sin, tried)
            rescale(tried, (last - first) / (high - first), low * cos, low * sin, tried)
    if _support(pixels, octaves, edges, tried, step, found) > KEPT_SUPPORT * best:
        copy_pose(tried, pose)
    _climb(pixels, octaves, edges, pose, step, ends, FINE_MOVES, found)
    _grow(pixels, octaves, edges, pose, step, ends, radius / scale_of(pose), found, space)
    _iterate(pixels, octaves, edges, pose, step, found, space)
    return _iterate(pixels, octaves, edges, pose, step, found, space)


@inner
def _grow(
    pixels: Array,
    octaves: Array,
    edges: Array,
    pose: Array,
    step: float,
    ends: tuple[float, float, float, float],
    growth: float,
    found: Array,
    space: Array,
) -> None:
    """A faint or crowded stretch passes for an end. Try `growth` times the length, from each."""
    if not LEAST_GROWTH < growth < MOST_GROWTH:
        return
    short, tried = pose.copy(), np.empty((2, 3))
    best = GROWN_SUPPORT * _support(pixels, octaves, edges, pose, step, found)
    for fixed in (0, 2):
        rescale(short, growth, ends[fixed], ends[fixed + 1], tried)
        _iterate(pixels, octaves, edges, tried, step, found, space)
        support = _support(pixels, octaves, edges, tried, step, found)
        if support > best:
            best = support
            copy_pose(tried, pose)


@inner
def _iterate(
    pixels: Array,
    octaves: Array,
    edges: Array,
    pose: Array,
    step: float,
    found: Array,
    space: Array,
) -> float:
    """One iteration of ICP with all the points. Return the fit."""
    find_correspondences(pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(2), found)
    return icp_step(edges, found, np.int64(EDGES), pose, 0.6 * step, space)


@kernel
def _climb(
    pixels: Array,
    octaves: Array,
    edges: Array,
    pose: Array,
    step: float,
    ends: tuple[float, float, float, float],
    moves: tuple[float, float],
    found: Array,
) -> float:
    """Move each of the two (u, v) `ends` for as long as the support grows, and return that."""
    best, tried = _support(pixels, octaves, edges, pose, step, found), np.empty((2, 3))
    for move in moves:
        for fixed in (0, 2):
            for factor in (1 + move, 1 / (1 + move)):
                moved = False
                for _ in range(MOST_MOVES):
                    rescale(pose, factor, ends[fixed], ends[fixed + 1], tried)
                    support = _support(pixels, octaves, edges, tried, step, found)
                    if support <= best:
                        break
                    best, moved = support, True
                    copy_pose(tried, pose)
                if moved:
                    break
    return best


@inner
def _best_interval(edges: Array, found: Array, cos: float, sin: float) -> tuple[float, float]:
    """The stretch of the axis, in radii, whose points have edges the most in excess of none."""
    along, gains = np.empty(EDGES), np.empty(EDGES)
    faintest = icp.faintest_outline(edges, found)
    for point in range(EDGES):
        along[point] = edges[icp.X, point] * cos + edges[icp.Y, point] * sin
        gains[point] = (found[icp.STRENGTH, point] > EDGE_STRENGTH * faintest) - BREAK_EVEN
    first = last = 0.0
    middle = along[np.argmin(np.abs(along))]
    for side in (-1, 1):
        best, end = 0.0, middle
        for point in range(EDGES):
            gain = 0.0
            for other in range(EDGES):
                gain += gains[other] * (side * middle < side * along[other] <= side * along[point])
            if gain > best:
                best, end = gain, along[point]
        first, last = (end, last) if side < 0 else (first, end)
    return first, last


@leaf
def rescale(pose: Array, factor: float, u: float, v: float, out: Array) -> None:
    """Set `out` to a pose scaled about the template's point (u, v). -1 turns it end for end."""
    for row in range(2):
        out[row, 2] = pose[row, 2] + (1 - factor) * (pose[row, 0] * u + pose[row, 1] * v)
        out[row, 0], out[row, 1] = factor * pose[row, 0], factor * pose[row, 1]


@kernel
def _support(
    pixels: Array, octaves: Array, edges: Array, pose: Array, step: float, found: Array
) -> float:
    """The length of edge that is found, less a penalty for the length that is not."""
    find_correspondences(pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(1), found)
    support, faintest = 0.0, icp.faintest_outline(edges, found)
    for point in range(EDGES):
        fit = found[icp.AGREEMENT, point] / (1 + (found[icp.OFFSET, point] / (2 * step)) ** 2)
        fit *= found[icp.STRENGTH, point] >= faintest * edges[icp.OUTLINE, point]
        support += edges[icp.WEIGHT, point] * found[icp.INSIDE, point] * (fit - BREAK_EVEN)
    return support * scale_of(pose)
