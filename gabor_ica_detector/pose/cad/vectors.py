"""What the kernels share: points under a pose, and Gauss-Newton steps on a pose.

A pose is a (4, 4) array from the mesh's centred frame to the optical frame. A `lens` is fx, fy,
cx, cy of a pinhole camera, in OpenCV's pixel convention.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array

Vector = tuple[float, float, float]
Lens = tuple[float, float, float, float]
NEAR_VIEW = math.cos(math.radians(15))


class Fits(NamedTuple):
    """Refined poses of one part, the best first."""

    poses: Array
    evidence: Array
    """A row of `DepthEvidence` or of `ColourEvidence` for each."""
    terms: Array
    """What `scoring` weighs."""
    logits: Array
    """The log odds that each is right."""

    def rows(self, kept: Array) -> Fits:
        """Those with these indices."""
        return Fits(*(column[kept] for column in self))


@leaf
def dot(a: Vector, b: Vector) -> float:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@leaf
def cross(a: Vector, b: Vector) -> Vector:
    """The vector product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@leaf
def minus(a: Vector, b: Vector) -> Vector:
    """The difference."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@leaf
def plus(a: Vector, b: Vector, times: float) -> Vector:
    """`a + times * b`."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@leaf
def unit(a: Vector) -> Vector:
    """The vector scaled to length 1; 0 stays 0."""
    scale = 1 / math.sqrt(dot(a, a) + 1e-30)
    return a[0] * scale, a[1] * scale, a[2] * scale


@leaf
def triple(rows: Array, first: Any, second: Any, column: int) -> Vector:
    """`rows[first, second, column : column + 3]`, for indices that are not negative."""
    first, second = np.uint64(first), np.uint64(second)
    return (
        np.float64(rows[first, second, column]),
        np.float64(rows[first, second, column + 1]),
        np.float64(rows[first, second, column + 2]),
    )


@leaf
def turned(pose: Array, a: Vector) -> Vector:
    """A direction in the optical frame."""
    return (
        pose[0, 0] * a[0] + pose[0, 1] * a[1] + pose[0, 2] * a[2],
        pose[1, 0] * a[0] + pose[1, 1] * a[1] + pose[1, 2] * a[2],
        pose[2, 0] * a[0] + pose[2, 1] * a[1] + pose[2, 2] * a[2],
    )


@leaf
def moved(pose: Array, a: Vector) -> Vector:
    """A point in the optical frame, kept in front of the camera."""
    x, y, z = turned(pose, a)
    return x + pose[0, 3], y + pose[1, 3], max(z + pose[2, 3], 1e-3)


@leaf
def projected(lens: Lens, point: Vector) -> tuple[float, float]:
    """A point's pixel."""
    near = 1 / point[2]
    return lens[0] * point[0] * near + lens[2], lens[1] * point[1] * near + lens[3]


def pixels_of(lens: Lens, points: Array) -> Array:
    """The (..., 2) pixels of (..., 3) points, outside a kernel."""
    return np.asarray(points[..., :2] / points[..., 2:].clip(1e-3) * lens[:2] + lens[2:])


@leaf
def edge_at(rows: Array, view: int, at: int, pose: Array) -> tuple[Vector, float, float, Vector]:
    """A viewpoint's edge point, its unit normal in the picture, and the motion along that."""
    point, normal = moved(pose, triple(rows, view, at, 0)), turned(pose, triple(rows, view, at, 3))
    x, y = point[0] / point[2], point[1] / point[2]
    right, down, _ = unit((normal[0] - x * normal[2], normal[1] - y * normal[2], 0.0))
    return point, right, down, (right, down, -(right * x + down * y))


@kernel
def view_of(directions: Array, pose: Array) -> int:
    """The `nearest_view`, outside a kernel."""
    return int(nearest_view(directions, pose)[0])


@leaf
def nearest_view(directions: Array, pose: Array, under: float = 2.0) -> tuple[int, float]:
    """The viewpoint from which a pose is seen, and the cosine of the angle that is left.

    With `under`, the nearest whose cosine is less.
    """
    away = unit((pose[0, 3], pose[1, 3], pose[2, 3]))
    x = -dot(away, (pose[0, 0], pose[1, 0], pose[2, 0]))
    y = -dot(away, (pose[0, 1], pose[1, 1], pose[2, 1]))
    z = -dot(away, (pose[0, 2], pose[1, 2], pose[2, 2]))
    best, most = 0, -2.0
    for view in range(len(directions)):
        cosine = directions[view, 0] * x + directions[view, 1] * y + directions[view, 2] * z
        if most < cosine < under:
            best, most = view, cosine
    return best, most


@leaf
def allowed_view(directions: Array, pose: Array, radius: float) -> int:
    """The nearest viewpoint; -1 if none was taught near it, or if the part reaches the camera."""
    view, cosine = nearest_view(directions, pose)
    return view if cosine > NEAR_VIEW and pose[2, 3] > radius else -1


@leaf
def constrain(
    system: Array, pose: Array, point: Vector, normal: Vector, gap: float, weight: float
) -> None:
    """Ask that `point` move by `gap` along `normal`. `system` is the (7, 6) normal equations."""
    row = cross(minus(point, (pose[0, 3], pose[1, 3], pose[2, 3])), normal) + normal
    for first in range(6):
        weighted = weight * row[first]
        system[6, first] += weighted * gap
        for second in range(6):
            system[first, second] += weighted * row[second]


@leaf
def step(system: Array, pose: Array, radius: float, damping: float) -> None:
    """Solve the system, turn the pose about its own origin and shift it, and clear the system.

    `damping` is the weight of a constraint that holds still a point `radius` from the origin.
    """
    for axis in range(3):
        system[axis, axis] += damping * radius**2
        system[3 + axis, 3 + axis] += damping
    for pivot in range(6):  # Gauss-Jordan on the columns, which needs no pivoting when damped
        scale = 1 / system[pivot, pivot]
        for row in range(7):
            system[row, pivot] *= scale
        for column in range(6):
            if column != pivot:
                factor = system[pivot, column]
                for row in range(7):
                    system[row, column] -= factor * system[row, pivot]
    half = (system[6, 0] / 2, system[6, 1] / 2, system[6, 2] / 2)
    scale = 2 / (1 + dot(half, half))  # Cayley's formula
    for column in range(3):
        once = cross(half, (pose[0, column], pose[1, column], pose[2, column]))
        twice = cross(half, once)
        for row in range(3):
            pose[row, column] += scale * (once[row] + twice[row])
        pose[column, 3] += system[6, 3 + column]
    system[:] = 0.0


@leaf
def biweight(ratio: float) -> float:
    """Tukey's weight: 1 at 0, falling smoothly to 0 at 1."""
    return max(0.0, 1 - ratio * ratio) ** 2


@kernel
def distinct(
    poses: Array, order: Array, reach: float, radius: float, most: int, range_weight: float
) -> Array:
    """The first `most` rows in `order` that move a point at `radius` by `reach` from all before.

    A shift along z counts by `range_weight`.
    """
    kept, count = order.copy(), 0
    for at in order:
        if count == most:
            break
        new = True
        for other in kept[:count]:
            shift = turn = 0.0
            for row in range(3):
                gap = poses[at, row, 3] - poses[other, row, 3]
                shift += (gap * range_weight if row == 2 else gap) ** 2
                for column in range(3):
                    turn += (poses[at, row, column] - poses[other, row, column]) ** 2
            if shift + turn * radius**2 / 2 < reach**2:
                new = False
                break
        if new:
            kept[count] = at
            count += 1
    return kept[:count]
