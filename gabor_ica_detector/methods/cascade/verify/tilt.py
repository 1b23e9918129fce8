"""Align a flat part that is seen at a slant, which the ordinary passes are too stiff to follow."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    PROJECTIVE,
    find_correspondences,
    fine_step,
    gauss_newton,
    stretch_of,
)
from gabor_ica_detector.model.types import Array

STEPS = 1.6, 1.3, 1.0, 1.0, 1.0, 0.8  # of each ICP iteration, as multiples of the fine step
MOST_STRETCH = 0.28  # a tilt of 55 degrees
SQUEEZE = 0.11  # the stretch of a start that is not guessed from the ellipse: a tilt of 37 degrees
MOST_PERSPECTIVE = 0.2  # the change in scale from the centre to the rim


@kernel
def fit_tilted(
    pixels: Array,
    octaves: Array,
    edges: Array,
    colour_points: Array,
    detail: float,
    pose: Array,
    found: Array,
    space: Array,
) -> float:
    """Fit a homography, and return the fit, or 0 for a view that no camera would have.

    Its affine part goes into `pose`. Its perspective is applied to the points, so pass copies.
    """
    fit = total_u = total_v = 0.0
    for coarseness in STEPS:
        radius = scale_of(pose)
        step, move = coarseness * fine_step(radius, detail), np.zeros(PROJECTIVE)
        find_correspondences(
            pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(3), found
        )
        fit = gauss_newton(edges, found, np.int64(EDGES), pose, 0.7 * step, space, move)
        along_u = (move[6] * pose[0, 0] + move[7] * pose[1, 0]) / radius**2
        along_v = (move[6] * pose[0, 1] + move[7] * pose[1, 1]) / radius**2
        total_u, total_v = total_u + along_u, total_v + along_v
        _foreshorten(edges, along_u, along_v)
        _foreshorten(colour_points, along_u, along_v)
    plus, cross = stretch_of(pose)
    possible = (
        math.hypot(plus, cross) < MOST_STRETCH and math.hypot(total_u, total_v) < MOST_PERSPECTIVE
    )
    return fit if possible else 0.0


@inner
def _foreshorten(points: Array, along_u: float, along_v: float) -> None:
    for point in range(points.shape[1]):
        scale = 1 + along_u * points[0, point] + along_v * points[1, point]
        points[0, point] *= scale
        points[1, point] *= scale


@inner
def squeezed_pose(pose: Array, direction: float) -> Array:
    """A copy of `pose` that is shortened along a direction in the frame, in radians."""
    plus, cross = -SQUEEZE * math.cos(2 * direction), -SQUEEZE * math.sin(2 * direction)
    out = pose.copy()
    for column in range(2):
        x, y = pose[0, column], pose[1, column]
        out[0, column], out[1, column] = (1 + plus) * x + cross * y, cross * x + (1 - plus) * y
    return out


@inner
def stretched_pose(pose: Array, shape: Array, ellipse: Array) -> Array:
    """The pose, turned as `pose` is, that lays a template of this `shape` on an ellipse."""
    angle = math.atan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1])
    cos, sin = math.cos(2 * angle), math.sin(2 * angle)
    plus = (ellipse[3] - shape[0] * cos + shape[1] * sin) / 2
    cross = (ellipse[4] - shape[0] * sin - shape[1] * cos) / 2
    narrowing = math.hypot(ellipse[3], ellipse[4]) - math.hypot(shape[0], shape[1])
    scale = math.exp(ellipse[2] - narrowing / 2)
    cos, sin, out = scale * math.cos(angle), scale * math.sin(angle), np.empty((2, 3))
    out[0, 0], out[0, 1] = (1 + plus) * cos + cross * sin, cross * cos - (1 + plus) * sin
    out[1, 0], out[1, 1] = cross * cos + (1 - plus) * sin, (1 - plus) * cos - cross * sin
    out[0, 2], out[1, 2] = ellipse[0], ellipse[1]
    return out
