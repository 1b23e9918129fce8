"""What the steps of matching share: their arguments, and how they measure a pose.

Kernels pass three tuples. `frame` is a pyramid's pixels and octaves, and whether it is grey.
`template` is one view's edges, rim colours, colour points, contrasts and detail. `scratch` is from
`new_scratch`. A step works on some `rows` of the candidates' `views` and 2x3 `poses`, and `points`
holds the five arrays of all the views.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.evidence import (
    COLOUR_POINTS,
    compare_colours,
    compare_edges,
)
from gabor_ica_detector.methods.cascade.verify.icp import (
    CORRESPONDENCE_ROWS,
    EDGES,
    SPACE_ROWS,
    find_correspondences,
    fine_step,
)
from gabor_ica_detector.methods.cascade.verify.point_states import classify_points
from gabor_ica_detector.model.types import Array

COLOUR_WEIGHT = 0.3  # beside the edges' fit, in choosing among poses


def new_scratch() -> tuple[Array, Array, Array]:
    """One thread's room for correspondences, for an ICP step and for colours."""
    return (
        np.empty((CORRESPONDENCE_ROWS, EDGES), np.float32),
        np.empty((SPACE_ROWS, EDGES), np.float32),
        np.empty((evidence.COLOUR_ROWS, COLOUR_POINTS), np.float32),
    )


@inner
def template_at(points: Any, view: int) -> Any:
    """One view's `template`."""
    edges, rim_colours, colour_points, contrasts, details = points
    return edges[view], rim_colours[view], colour_points[view], contrasts[view], details[view]


@leaf
def colour_merit(frame: Any, template: Any, pose: Array, scratch: Any, out: Array) -> float:
    """What a pose's colours add to its fit. `out` is a row of measures to work in."""
    pixels, octaves, grey = frame
    compare_colours(pixels, octaves, template[2], template[4], pose, grey, scratch[2], out)
    return COLOUR_WEIGHT * (out[evidence.HUE] + (out[evidence.PATTERN] + out[evidence.DETAIL]) / 2)


@inner
def measure_pose(frame: Any, template: Any, pose: Array, scratch: Any, results: Any) -> None:
    """Set `results`: the edge states, colour states and measures of a template at a 2x3 pose."""
    (pixels, octaves, grey), (found, _, colours) = frame, scratch
    edges, rim_colours, points, contrasts, detail = template
    step, out = fine_step(scale_of(pose), detail), results[2]
    find_correspondences(pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(2), found)
    compare_edges(edges, found, pose, 0.9 * step, out)
    compare_colours(pixels, octaves, points, detail, pose, grey, colours, out)
    own = edges, rim_colours, points, contrasts
    classify_points(pixels, octaves, *own, pose, step, found, colours, *results)


@kernel
def measure_poses(
    frame: Any, points: Any, scratch: Any, views: Array, poses: Array, rows: Array, results: Any
) -> None:
    """Set these rows of the three arrays of `results`."""
    for row in rows:
        own = results[0][row], results[1][row], results[2][row]
        measure_pose(frame, template_at(points, views[row]), poses[row], scratch, own)
