"""Align a flat part that is seen at a slant, which the ordinary passes are too stiff to follow."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify import evidence, point_states
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    PROJECTIVE,
    copy_pose,
    find_correspondences,
    fine_step,
    gauss_newton,
    stretch_of,
)
from gabor_ica_detector.methods.cascade.verify.measuring import measure_pose, template_at
from gabor_ica_detector.model.types import Array

# Of each ICP iteration, as multiples of the fine step. Perspective is damped, and settles slowly.
STEPS = 1.6, 1.6, 1.3, 1.3, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.8
MOST_STRETCH = 0.28  # a tilt of 55 degrees
SQUEEZE = 0.11  # the stretch of a start that is not guessed from the ellipse: a tilt of 37 degrees
MOST_PERSPECTIVE = 0.2  # the change in scale from the centre to the rim
LOOSE, TIGHT = 0.2, 0.9  # a match is tried as a tilted plane if its EXACT is between these
SQUEEZES, SQUEEZED_EXACT = 2, 0.65  # directions that are tried too, while EXACT is below this
TILTED_FIT, TILT_GAIN = 0.66, 0.06  # the fit that a tilted pose must reach, and must add
# The fit that each unit of stretch beyond the mild must add, or a part with one end hidden would
# pass for a whole one at a tilt.
MILD_STRETCH, STEEP_GAIN = 0.07, 1.5
# A cover leaves no background where the part should be. From this share of such points, less does.
CONTRADICTED, CONTRADICTED_STEEP_GAIN = 0.1, 0.7
PLAIN_TILTED_FIT = 0.6  # on a plain background any gain will do, and the sides of a part cost fit


@kernel
def retry_tilted(
    frame: Any,
    points: Any,
    scratch: Any,
    views: Array,
    poses: Array,
    rows: Array,
    shapes: Array,
    ellipses: Array,
    results: Any,
) -> None:
    """Before measured matches count as contradicted, see whether they are only tilted."""
    for row in rows:
        out, upright = results[2][row], poses[row].copy()
        exact, upright_fit, plain = out[evidence.EXACT], out[evidence.FIT], out[evidence.PLAIN]
        if not (LOOSE < exact < TIGHT and (plain or exact < point_states.TIGHT)):
            continue
        least = (
            max(PLAIN_TILTED_FIT, upright_fit)
            if plain
            else max(TILTED_FIT, upright_fit + TILT_GAIN)
        )
        wrong = 0
        for state in results[0][row]:
            wrong += point_states.DISPLACED <= state <= point_states.EXPOSED
        steep_gain = CONTRADICTED_STEEP_GAIN if wrong > CONTRADICTED * EDGES else STEEP_GAIN
        for start in range(2 + SQUEEZES):
            if start == 0:
                tilted = upright.copy()
            elif start == 1:
                tilted = _stretched_pose(upright, shapes[views[row]], ellipses[row])
            elif out[evidence.EXACT] < SQUEEZED_EXACT and out[evidence.PLAIN]:
                tilted = _squeezed_pose(upright, start * math.pi / SQUEEZES)
            else:
                break
            edges, rim_colours, inside, contrasts, detail = template_at(points, views[row])
            edges, inside = edges.copy(), inside.copy()
            fit = _fit_tilted(*frame[:2], edges, inside, detail, tilted, *scratch[:2])
            steepness = max(math.hypot(*stretch_of(tilted)) - MILD_STRETCH, 0.0)
            if fit > max(least, upright_fit + steep_gain * steepness):
                least = fit
                copy_pose(tilted, poses[row])
                template = edges, rim_colours, inside, contrasts, detail
                measure_pose(
                    frame, template, tilted, scratch, (results[0][row], results[1][row], out)
                )
                if out[evidence.EXACT] >= TIGHT:
                    break


@inner
def _fit_tilted(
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


@leaf
def _foreshorten(points: Array, along_u: float, along_v: float) -> None:
    for point in range(points.shape[1]):
        scale = 1 + along_u * points[0, point] + along_v * points[1, point]
        points[0, point] *= scale
        points[1, point] *= scale


@inner
def _squeezed_pose(pose: Array, direction: float) -> Array:
    """A copy of `pose` that is shortened along a direction in the frame, in radians."""
    plus, cross = -SQUEEZE * math.cos(2 * direction), -SQUEEZE * math.sin(2 * direction)
    out = pose.copy()
    for column in range(2):
        x, y = pose[0, column], pose[1, column]
        out[0, column], out[1, column] = (1 + plus) * x + cross * y, cross * x + (1 - plus) * y
    return out


@inner
def _stretched_pose(pose: Array, shape: Array, ellipse: Array) -> Array:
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
