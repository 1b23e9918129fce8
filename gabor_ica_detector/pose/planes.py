"""Planes in a camera's optical frame, and their robust fit to depth readings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.types import Array

_HYPOTHESES = 32
"""Triples that least median of squares tries. With half outliers, 99% of fits draw a clean one."""
_SCORED_POINTS = 64
"""The most readings on which a hypothesis is scored."""
_INLIER_SIGMAS = 3.0
_LEAST_NOISE = 0.0005
"""As a share of the range. Depth in whole millimetres can have a median residual of 0."""
_SLOPE_PRIOR = 1.0
"""Standard deviation of a surface's slope. It decides only where the readings lie on a line."""
_MAD_TO_SIGMA = 1.4826
_TRIPLES = np.random.default_rng(0).random((_HYPOTHESES, 3))


class Plane(NamedTuple):
    """The points p with `normal @ p == distance`, and how well they are known."""

    normal: Array
    """(3,), of length 1, pointing away from the camera."""
    distance: float
    """From the camera, in metres."""
    noise: float = 0.0
    """Standard deviation of one depth reading, as a share of its range."""
    tilt_error: float = 0.0
    """Standard error of the normal, in radians."""

    @classmethod
    def from_equation(cls, equation: Sequence[float] | Array) -> Plane:
        """Take a, b, c, d of ax + by + cz + d = 0, in metres."""
        *normal, offset = equation
        scale = math.copysign(math.hypot(*normal), -offset)
        return cls(np.array(normal) / scale, -offset / scale)

    def depths(self, rays: Array) -> Array:
        """Return z where each of (..., 3) rays with z = 1 meets the plane, or NaN if none does."""
        with np.errstate(all="ignore"):
            depths = self.distance / (rays @ self.normal)
        return np.where((depths > 0) & (depths < math.inf), depths, math.nan)


def fit_plane(rays: Array, depths: Array, seeds: int) -> Plane:
    """Fit the plane on which most of the first `seeds` readings lie.

    `rays` is (n, 3) with z = 1, and `depths` (n,) in metres, n >= 1. Least median of squares on the
    seeds gives a start, and least squares then takes in the other inliers, in their order.
    A plane's inverse depth is linear in the ray, so that is what is fitted.
    """
    centre, scale = rays[0, :2], float(depths[0])
    a, b, c, noise, tilt_error = _fit(
        rays[:, :2] - centre, scale / depths.astype(float), min(seeds, len(depths)), _TRIPLES
    )
    equation = a, b, c - a * centre[0] - b * centre[1], -scale
    return Plane.from_equation(equation)._replace(noise=noise / c, tilt_error=tilt_error)


@kernel
def _fit(points: Array, values: Array, seeds: int, triples: Array) -> tuple[float, ...]:
    """Return a, b, c of `values = a x + b y + c`, the inliers' noise, and the slope's error."""
    residuals = np.empty(min(seeds, _SCORED_POINTS))
    best, spread, error = (0.0, 0.0, values[0]), math.inf, _SLOPE_PRIOR
    for triple in triples:
        i, j, k = int(triple[0] * seeds), int(triple[1] * seeds), int(triple[2] * seeds)
        x1, y1, v1 = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], values[j] - values[i]
        x2, y2, v2 = points[k, 0] - points[i, 0], points[k, 1] - points[i, 1], values[k] - values[i]
        area = x1 * y2 - x2 * y1
        area = area if area else math.inf  # Points on a line give a level plane.
        a, b = (v1 * y2 - v2 * y1) / area, (x1 * v2 - x2 * v1) / area
        plane = a, b, values[i] - a * points[i, 0] - b * points[i, 1]
        noise = _noise(points, values, seeds, plane, residuals)
        if noise < spread:
            best, spread = plane, noise
    count = seeds
    while True:
        for _ in range(2):
            a, b, c, error = _least_squares(points, values, count, best, spread)
            best = a, b, c
            if count == seeds:
                spread = _noise(points, values, seeds, best, residuals)
        if count == len(values):
            return best[0], best[1], best[2], spread, error
        count = min(2 * count, len(values))


@inner
def _noise(
    points: Array, values: Array, count: int, plane: tuple[float, ...], residuals: Array
) -> float:
    """The standard deviation about a plane, from the median residual of the first `count`."""
    a, b, c = plane
    for slot in range(len(residuals)):
        at = slot * count // len(residuals)
        residual = abs(a * points[at, 0] + b * points[at, 1] + c - values[at])
        while slot and residuals[slot - 1] > residual:  # An insertion sort compiles quickly.
            residuals[slot] = residuals[slot - 1]
            slot -= 1
        residuals[slot] = residual
    return max(_MAD_TO_SIGMA * residuals[len(residuals) // 2], _LEAST_NOISE * abs(c))


@inner
def _least_squares(
    points: Array, values: Array, count: int, plane: tuple[float, ...], noise: float
) -> tuple[float, float, float, float]:
    """Refit a, b, c to the inliers among the first `count`, and add the slope's error."""
    a, b, c = plane
    n = sx = sy = sv = xx = xy = yy = xv = yv = 0.0
    for at in range(count):
        x, y, v = points[at, 0], points[at, 1], values[at]
        if abs(a * x + b * y + c - v) <= _INLIER_SIGMAS * noise:
            n, sx, sy, sv = n + 1, sx + x, sy + y, sv + v
            xx, xy, yy, xv, yv = xx + x * x, xy + x * y, yy + y * y, xv + x * v, yv + y * v
    if not n:
        return a, b, c, _SLOPE_PRIOR
    ridge = (noise / c / _SLOPE_PRIOR) ** 2
    xx, xy, yy = xx - sx * sx / n + ridge, xy - sx * sy / n, yy - sy * sy / n + ridge
    xv, yv, determinant = xv - sx * sv / n, yv - sy * sv / n, xx * yy - xy * xy
    a, b = (xv * yy - yv * xy) / determinant, (yv * xx - xv * xy) / determinant
    error = noise / abs(c) * math.sqrt((xx + yy) / determinant / 2)
    return a, b, (sv - a * sx - b * sy) / n, error
