"""Find the two ends of a slender part.

Nearly all its edge points lie on its long sides, where they fit as well when slid along them. So
ICP leaves the ends about where the classifier put them, and they are searched for here.
"""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    find_correspondences,
    fine_step,
    icp_step,
)
from gabor_ica_detector.model.types import Array

SLENDER = 1.4  # the log of the ellipse's aspect ratio, from which a part counts as slender
MOVES = 0.08, 0.04, 0.02, 0.01  # of one end, as shares of the length
MOST_MOVES = 3  # of each size
BREAK_EVEN = 0.4  # the fit at which a further stretch of the part neither helps nor harms


@kernel
def slide_ends(
    pixels: Array,
    octaves: Array,
    edges: Array,
    shape: Array,
    detail: float,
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
    best = _support(pixels, octaves, edges, pose, step, found)
    for move in MOVES:
        for fixed_end in (low, high):
            for factor in (1 + move, 1 / (1 + move)):
                moved = False
                for _ in range(MOST_MOVES):
                    rescale(pose, factor, fixed_end * cos, fixed_end * sin, tried)
                    support = _support(pixels, octaves, edges, tried, step, found)
                    if support <= best:
                        break
                    best, moved = support, True
                    rescale(tried, 1.0, 0.0, 0.0, pose)
                if moved:
                    break
    fit = 0.0
    for _ in range(2):
        find_correspondences(
            pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(2), found
        )
        fit = icp_step(edges, found, np.int64(EDGES), pose, 0.6 * step, space)
    return fit


@inner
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
    support = 0.0
    for point in range(EDGES):
        fit = found[icp.AGREEMENT, point] / (1 + (found[icp.OFFSET, point] / (2 * step)) ** 2)
        support += edges[icp.WEIGHT, point] * found[icp.INSIDE, point] * (fit - BREAK_EVEN)
    return support * scale_of(pose)
