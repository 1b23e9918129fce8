"""The stable poses of a part on a plane, and how much likelier they make a pose."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.rendering import view_directions

DIRECTIONS = 2000  # that are tried as the vertical: under 5 degrees apart
MOST_RESTS = 48
HEIGHT_ERROR = 0.07  # radii by which a resting part's middle may be too high or too low
FREE_HEIGHTS = 1.5  # radii over which the middles of parts that do not rest are spread


class Slack(NamedTuple):
    """Standard deviations of a resting part's measured pose."""

    tilt: float
    """Radians."""
    range: float
    """As a share of the range."""


def rests_of(extremes: Array, middle: Array) -> Array:
    """(k, 5): for each stable pose, the upward direction in the mesh's frame, the height of its
    origin in metres, and a probability. The likeliest is first.

    A part with these (n, 3) outermost points topples until its `middle` is as low as it gets.
    """
    ups, neighbours = _grid()
    heights = -(ups @ extremes.T).min(axis=1)
    ends = neighbours[np.arange(len(ups)), (heights + ups @ middle)[neighbours].argmin(axis=1)]
    for _ in range(8):
        ends = ends[ends]
    # Each end on the grid goes to the nearest face of the hull that has the middle over it.
    hull = ConvexHull(extremes, qhull_options="QJ")  # joggled, so that a sheet has one
    corners, normals = extremes[hull.simplices] - middle, hull.equations[:, :3]
    turns = np.einsum("fij,fj->fi", np.cross(corners, np.roll(corners, 1, axis=1)), normals)
    inside = (turns >= -1e-12).all(axis=1) | (turns <= 1e-12).all(axis=1)
    faces = (
        np.unique(-normals[inside].round(3) + 0.0, axis=0) if inside.any() else ups[np.unique(ends)]
    )
    faces = faces / np.linalg.norm(faces, axis=1, keepdims=True)
    # The root, because people also stand things on faces on which few would land.
    shares = np.sqrt(np.bincount((ups[ends] @ faces.T).argmax(axis=1), minlength=len(faces)))
    rows = np.argsort(-shares, kind="stable")[: min(MOST_RESTS, np.count_nonzero(shares))]
    faces, shares = faces[rows], shares[rows]
    return np.column_stack([faces, -(faces @ extremes.T).min(axis=1), shares / shares.sum()])


@functools.cache
def _grid() -> tuple[Array, Array]:
    """Directions over the sphere, and the rows of each with its nearest."""
    ups = view_directions(DIRECTIONS)
    return ups, KDTree(ups).query(ups, 9)[1]


def upright_odds(rests: Array, ups: Array, tilt: float) -> Array:
    """As the odds of `resting`, from (n, 3) upward directions in the mesh's frame alone."""
    fits = (ups.astype(np.float32) @ rests[:, :3].T.astype(np.float32) - 1) / np.float32(tilt**2)
    return np.asarray(
        np.exp(np.maximum(fits, -20)) @ rests[:, 4].astype(np.float32) * (2 / tilt**2)
    )


@kernel
def resting(rests: Array, radius: float, poses: Array, planes: Array, slack: Slack) -> Array:
    """(poses, planes, 3): how much likelier a pose is if the part rests on a plane than if it lies
    anyhow; the row of `rests` that fits best; and the metres by which it is higher than that.

    A plane is a unit normal n that points up, and the d of n . x = d.
    """
    result = np.zeros((len(poses), len(planes), 3))
    for row in range(len(poses)):
        for column in range(len(planes)):
            x = y = z = along = 0.0
            for axis in range(3):
                normal = planes[column, axis]
                x, y = x + normal * poses[row, axis, 0], y + normal * poses[row, axis, 1]
                z, along = z + normal * poses[row, axis, 2], along + normal * poses[row, axis, 3]
            spread = math.sqrt((HEIGHT_ERROR * radius) ** 2 + (slack.range * along) ** 2)
            # The peaks of a von Mises-Fisher density and of a normal one, over those of chance.
            peak, nearest = 2 / slack.tilt**2 * max(1.0, FREE_HEIGHTS * radius / spread), -math.inf
            for rest in range(len(rests)):
                cosine = x * rests[rest, 0] + y * rests[rest, 1] + z * rests[rest, 2]
                gap = along - planes[column, 3] - rests[rest, 3]
                fit = (cosine - 1) / slack.tilt**2 - (gap / spread) ** 2 / 2
                if fit > -10:
                    result[row, column, 0] += peak * rests[rest, 4] * math.exp(fit)
                if fit > nearest:
                    nearest, result[row, column, 1], result[row, column, 2] = fit, rest, gap
    return result
