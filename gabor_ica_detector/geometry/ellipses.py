"""Where an object lies, as the ellipse with its convex hull's centroid and second moments.

An ellipse is five numbers: x, y, the log of the longer radius, and the log of the aspect ratio
times the cosine and the sine of twice the long axis's angle (y points down). Unlike a box it
turns with the object, and unlike an angle it stays continuous when the object is round.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.model.types import Array

THINNEST = 1 / 7  # the short radius is blended with this share of the long one
SHAPE_WEIGHT = 0.55  # in place of Bhattacharyya's 0.5, so that shape and shift track IoU alike


@kernel
def ellipse_of(polygon: Array) -> Array:
    """Fit an ellipse to a simple polygon, float64 (corners, 2)."""
    area = x = y = xx = xy = yy = 0.0
    for corner in range(len(polygon)):
        x0, y0 = polygon[corner - 1, 0] - polygon[0, 0], polygon[corner - 1, 1] - polygon[0, 1]
        x1, y1 = polygon[corner, 0] - polygon[0, 0], polygon[corner, 1] - polygon[0, 1]
        part = (x0 * y1 - x1 * y0) / 2
        area, x, y = area + part, x + part * (x0 + x1) / 3, y + part * (y0 + y1) / 3
        xx += part * (x0 * x0 + x0 * x1 + x1 * x1) / 6
        yy += part * (y0 * y0 + y0 * y1 + y1 * y1) / 6
        xy += part * (2 * x0 * y0 + x0 * y1 + x1 * y0 + 2 * x1 * y1) / 12
    x, y = x / area, y / area
    xx, xy, yy = xx / area - x * x, xy / area - x * y, yy / area - y * y
    spread = math.hypot((xx - yy) / 2, xy) + 1e-12
    long = (xx + yy) / 2 + spread
    short = (1 - THINNEST**2) * (long - 2 * spread) + THINNEST**2 * long
    aspect = math.log(long / short) / 2
    out = np.empty(5)
    out[0], out[1], out[2] = x + polygon[0, 0], y + polygon[0, 1], math.log(4 * long) / 2
    out[3], out[4] = aspect * (xx - yy) / 2 / spread, aspect * xy / spread
    return out


@inner
def gaussians(ellipses: Array) -> Array:
    """Ellipses as (count, 6): x, y, the covariance's xx, xy and yy, and its root determinant."""
    out = np.empty((len(ellipses), 6))
    for row in range(len(ellipses)):
        aspect = math.hypot(ellipses[row, 3], ellipses[row, 4]) + 1e-9
        long = math.exp(2 * ellipses[row, 2]) / 4
        short = long * max(math.exp(-2 * aspect), 1 / 16)
        mean, lean = (long + short) / 2, (long - short) / 2 / aspect
        out[row, 0], out[row, 1] = ellipses[row, 0], ellipses[row, 1]
        out[row, 2], out[row, 4] = mean + lean * ellipses[row, 3], mean - lean * ellipses[row, 3]
        out[row, 3], out[row, 5] = lean * ellipses[row, 4], math.sqrt(long * short)
    return out


@leaf
def bhattacharyya(these: Array, this: int, those: Array, that: int, enough: float) -> Any:
    """The distance between two rows of `gaussians`, or a lower bound once that exceeds `enough`."""
    x, y = these[this, 0] - those[that, 0], these[this, 1] - those[that, 1]
    xx, xy = these[this, 2] + those[that, 2], these[this, 3] + those[that, 3]
    yy = these[this, 4] + those[that, 4]
    if x * x + y * y > 4 * enough * (xx + yy):  # most pairs, so this branch is well predicted
        return (x * x + y * y) / (4 * (xx + yy))
    determinant = xx * yy - xy * xy
    shift = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant / 4
    if shift > enough:
        return shift
    return shift + SHAPE_WEIGHT * math.log(determinant / (4 * these[this, 5] * those[that, 5]))


@kernel
def ellipse_distances(first: Array, second: Array) -> Array:
    """Bhattacharyya distances, (first, second): 0 if equal, and about 0.14 at an IoU of 0.5."""
    these, those = gaussians(first), gaussians(second)
    out = np.empty((len(first), len(second)))
    for this in range(len(first)):
        for that in range(len(second)):
            out[this, that] = bhattacharyya(these, this, those, that, 2.0)
    return out
