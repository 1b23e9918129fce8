"""Point-to-line ICP: align a template's edge points with a frame's edges.

A pose is the 2x3 map from the view's unit coordinates (origin at its centre, its radius 1) to the
frame. Each point looks along its normal for an edge that runs the same way; a Gauss-Newton step
then moves the pose, which may stretch a little, as a solid object does when it turns.
"""

from __future__ import annotations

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
from gabor_ica_detector.model.types import Array

EDGES = 96  # points of a view; any leading multiple of eight is a fair sample of them
X, Y, NORMAL_X, NORMAL_Y, WEIGHT, POLARITY, OUTLINE = range(7)  # rows of a view's edges
# Rows of correspondences, after X to NORMAL_Y in the frame.
OFFSET, AGREEMENT, CHANCE, INSIDE, STRENGTH = range(4, 9)
CORRESPONDENCE_ROWS = 9
AFFINE, PROJECTIVE = 6, 8  # terms of a step: shift, scale, turn, stretch, and then perspective
SPACE_ROWS = PROJECTIVE + 2  # of the scratch space that a step needs
NOISE, FLOOR = 0.016, 7.0  # a slope under this share of the brightness, plus this, is faint
GRAIN = 0.2  # of the mean strength of the edges found on an outline
FINE_STEP = 0.04  # the detail that edge points see, in radii, unless the object is thin
LEAST_STEP = 1.6  # pixels: a camera's edges are never sharper
# Of the pose against stretching, as a share of the points' pull: for AFFINE and PROJECTIVE steps.
STIFFNESS, TILTED_STIFFNESS = 0.06, 0.002
PERSPECTIVE_DAMPING = 0.08  # perspective can mimic the shift of a round part, and must not


@kernel
def fine_step(radius: float, detail: float) -> float:
    """The step in pixels at which edges are chosen and compared. `detail` is the template's."""
    return max(LEAST_STEP, detail * radius)


@kernel
def find_correspondences(
    pixels: Array,
    octaves: Array,
    edges: Array,
    count: int,
    pose: Array,
    step: float,
    reach: int,
    out: Array,
) -> None:
    """Find the best edge within `reach` steps (at most 6) of each of the first `count` points.

    `edges` is a template's float32 (7, EDGES), `step` is in pixels, and `out` is float32
    (CORRESPONDENCE_ROWS, EDGES). OFFSET is the way to the edge along the normal in pixels,
    AGREEMENT how well it fits (0 to 1), CHANCE how well any place nearby does, and STRENGTH its
    contrast.
    """
    octave = octave_for(octaves, step)
    xx, xy, x0 = np.float32(pose[0, 0]), np.float32(pose[0, 1]), np.float32(pose[0, 2])
    yx, yy, y0 = np.float32(pose[1, 0]), np.float32(pose[1, 1]), np.float32(pose[1, 2])
    zero, spots = splat(0), new_spots()
    for at in range(0, count, WIDTH):
        u, v = load(edges, X * EDGES + at), load(edges, Y * EDGES + at)
        x, y = u * xx + v * xy + x0, u * yx + v * yy + y0
        u, v = load(edges, NORMAL_X * EDGES + at), load(edges, NORMAL_Y * EDGES + at)
        normal_x, normal_y = u * yy - v * yx, v * xx - u * xy
        length = 1 / sqrt(normal_x * normal_x + normal_y * normal_y + 1e-12)
        normal_x, normal_y = normal_x * length, normal_y * length
        polarity = load(edges, POLARITY * EDGES + at)
        side_x, side_y = normal_y * (0.5 * step), normal_x * (-0.5 * step)
        last_b = last_g = last_r = skew_b = skew_g = skew_r = zero
        earlier = previous = fit = best = offset = agreement = chance = found = zero
        for index in range(2 * reach + 4):
            along = np.float32((index - reach - 1.5) * step)
            here_x, here_y = x + normal_x * along, y + normal_y * along
            aim(spots, 2 * index, octave, here_x + side_x, here_y + side_y)
            aim(spots, 2 * index + 1, octave, here_x - side_x, here_y - side_y)
        for index in range(2 * reach + 4):
            b0, g0, r0 = read(pixels, octave, spots, 2 * index)
            b1, g1, r1 = read(pixels, octave, spots, 2 * index + 1)
            b, g, r = b0 + b1 - last_b, g0 + g1 - last_g, r0 + r1 - last_r
            across_b, across_g, across_r = b0 - b1 + skew_b, g0 - g1 + skew_g, r0 - r1 + skew_r
            last_b, last_g, last_r = b0 + b1, g0 + g1, r0 + r1
            skew_b, skew_g, skew_r = b0 - b1, g0 - g1, r0 - r1
            power = b * b + g * g + r * r
            strength = sqrt(power)
            if index >= 3:  # `previous` now has a neighbour on each side
                shift = (strength - earlier) * 0.5 / (previous * 2 - earlier - strength + 1e-3)
                shift += index - reach - 3
                worth = fit * sqrt(previous) / (shift * shift * (2 / (reach + 0.5) ** 2) + 1)
                worth = where(previous - maximum(earlier, strength) + 1e-3, worth, 0)
                offset = where(worth - best, shift, offset)
                agreement = where(worth - best, fit, agreement)
                found = where(worth - best, previous, found)
                best, chance = maximum(best, worth), chance + fit
            askew = across_b * across_b + across_g * across_g + across_r * across_r
            noise = (last_b + last_g + last_r) * NOISE + FLOOR
            fit = maximum(power - askew * 2, 0) / (power + askew + noise * noise)
            fit *= minimum(maximum(polarity * (b + g + r) / (strength + 1e-3) + 1, 0), 1)
            earlier, previous = previous, strength
        margin = minimum(minimum(x, octaves[0, 1] - x), minimum(y, octaves[0, 2] - y))
        inside = where(margin - 1, 1, 0)
        store(out, X * EDGES + at, x)
        store(out, Y * EDGES + at, y)
        store(out, NORMAL_X * EDGES + at, normal_x)
        store(out, NORMAL_Y * EDGES + at, normal_y)
        store(out, OFFSET * EDGES + at, offset * step)
        store(out, AGREEMENT * EDGES + at, agreement * inside)
        store(out, CHANCE * EDGES + at, chance * inside * (1 / (2 * reach + 1)))
        store(out, INSIDE * EDGES + at, inside)
        store(out, STRENGTH * EDGES + at, found)


@leaf
def faintest_outline(edges: Array, found: Array) -> float:
    """The STRENGTH below which an edge on the outline is more likely the background's grain."""
    strength, count = 0.0, 1e-6
    for point in range(EDGES):
        weight = edges[OUTLINE, point] * found[AGREEMENT, point]
        strength, count = strength + weight * found[STRENGTH, point], count + weight
    return GRAIN * strength / count


@leaf
def copy_pose(pose: Array, out: Array) -> None:
    """As `out[:] = pose`, which takes numba far longer to compile."""
    for entry in range(6):
        out[entry // 3, entry % 3] = pose[entry // 3, entry % 3]


@leaf
def stretch_of(pose: Array) -> tuple[float, float]:
    """How far a pose is from a similarity, along and across the frame's diagonals."""
    cos, sin = (pose[0, 0] + pose[1, 1]) / 2, (pose[1, 0] - pose[0, 1]) / 2
    plus, cross = (pose[0, 0] - pose[1, 1]) / 2, (pose[1, 0] + pose[0, 1]) / 2
    size = cos * cos + sin * sin + 1e-9
    return (plus * cos - cross * sin) / size, (plus * sin + cross * cos) / size


@kernel
def icp_step(
    edges: Array, found: Array, count: int, pose: Array, tolerance: float, space: Array
) -> float:
    """Move `pose` onto the edges that were found, and return how well they then fit, 0 to 1.

    A point counts for less the further it stays from its edge, in units of `tolerance` pixels.
    `space` is float32 (SPACE_ROWS, EDGES) to work in.
    """
    return gauss_newton(edges, found, count, pose, tolerance, space, np.zeros(AFFINE))


@kernel
def gauss_newton(
    edges: Array, found: Array, count: int, pose: Array, tolerance: float, space: Array, move: Array
) -> float:
    """As `icp_step`, solving for `move`: AFFINE or PROJECTIVE zeros, which become pixels.

    The perspective terms cannot go into `pose`. They move a point that lies (x, y) radii from the
    centre outwards by (x, y) times `move[6] * x + move[7] * y`.
    """
    radius, terms = scale_of(pose), len(move)
    stiffness = STIFFNESS if terms == AFFINE else TILTED_STIFFNESS
    for at in range(0, count, WIDTH):
        x = (load(found, X * EDGES + at) - pose[0, 2]) * (1 / radius)
        y = (load(found, Y * EDGES + at) - pose[1, 2]) * (1 / radius)
        normal_x, normal_y = load(found, NORMAL_X * EDGES + at), load(found, NORMAL_Y * EDGES + at)
        store(space, at, normal_x)
        store(space, EDGES + at, normal_y)
        store(space, 2 * EDGES + at, normal_x * x + normal_y * y)
        store(space, 3 * EDGES + at, normal_y * x - normal_x * y)
        store(space, 4 * EDGES + at, normal_x * x - normal_y * y)
        store(space, 5 * EDGES + at, normal_x * y + normal_y * x)
        store(space, 6 * EDGES + at, (normal_x * x + normal_y * y) * x)
        store(space, 7 * EDGES + at, (normal_x * x + normal_y * y) * y)
        store(space, terms * EDGES + at, load(found, OFFSET * EDGES + at))
    plus, cross = stretch_of(pose)
    system = np.empty((terms, terms + 1))
    fit = 0.0
    for attempt in range(3):
        pull = splat(0)
        looseness = 1 / (tolerance * (2.5 if attempt == 0 else 1.0))
        for at in range(0, count, WIDTH):
            miss = load(space, terms * EDGES + at)
            for term in range(terms):
                miss -= load(space, term * EDGES + at) * move[term]
            miss *= looseness
            weight = (
                load(edges, WEIGHT * EDGES + at)
                * load(found, AGREEMENT * EDGES + at)
                / (miss * miss + 1)
            )
            store(space, (terms + 1) * EDGES + at, weight)
            pull += weight
        fit = total(pull)
        if attempt == 2:
            break
        for row in range(terms):
            for column in range(row, terms + 1):
                product = splat(0)
                for at in range(0, count, WIDTH):
                    product += (
                        load(space, row * EDGES + at)
                        * load(space, column * EDGES + at)
                        * load(space, (terms + 1) * EDGES + at)
                    )
                system[row, column] = total(product)
            system[row, row] += 0.01 * fit + 0.1
        for term in range(AFFINE, terms):
            system[term, term] += PERSPECTIVE_DAMPING * fit
        for term, stretch in ((4, plus), (5, cross)):
            system[term, term] += stiffness * (fit + 1)
            system[term, terms] -= stiffness * (fit + 1) * stretch * radius
        _solve(system, move)
    xx, xy = 1 + (move[2] + move[4]) / radius, (move[5] - move[3]) / radius
    yx, yy = (move[5] + move[3]) / radius, 1 + (move[2] - move[4]) / radius
    for column in range(2):
        top, bottom = pose[0, column], pose[1, column]
        pose[0, column], pose[1, column] = xx * top + xy * bottom, yx * top + yy * bottom
        pose[column, 2] += move[column]
    most = 1e-6
    for point in range(count):
        most += edges[WEIGHT, point]
    return fit / most


@leaf
def _solve(system: Array, out: Array) -> None:
    """Solve a positive definite system of which the upper triangle and the right side are given."""
    size = len(out)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, size + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size - 1, -1, -1):
        value = system[row, size]
        for column in range(row + 1, size):
            value -= system[row, column] * out[column]
        out[row] = value / system[row, row]
