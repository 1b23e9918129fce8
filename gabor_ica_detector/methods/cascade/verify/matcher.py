"""For each candidate, find the view and the pose that fit it best.

Retrieval ranks every view of the label at every angle. ICP aligns the best few roughly,
the better of those more closely, and so on until one is left.
"""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS, MEASURES
from gabor_ica_detector.methods.cascade.verify.hypotheses import pose_hypotheses
from gabor_ica_detector.methods.cascade.verify.icp import EDGES
from gabor_ica_detector.methods.cascade.verify.measuring import (
    measure_pose,
    new_scratch,
    template_at,
)
from gabor_ica_detector.methods.cascade.verify.passes import run_passes
from gabor_ica_detector.methods.cascade.verify.retrieval import (
    ROW,
    SECTORS,
    correlate,
    describe,
    spectra,
)
from gabor_ica_detector.methods.cascade.verify.slender import SLENDER, fit_ends
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.methods.cascade.verify.tilt import retry_tilted
from gabor_ica_detector.model.types import Array

TILT_HYPOTHESES = 8  # a candidate that had fewer is not worth trying as a tilted plane
MANY_VIEWS = 8  # among which retrieval has already tried a slender part both ways round
SLIDING_FIT = 0.3  # the fit from which a slender part's ends are searched for


class Matches(NamedTuple):
    """Each candidate's best template, its 2x3 pose, its `evidence` and its `point_states`."""

    templates: Array
    poses: Array
    measures: Array
    edge_states: Array
    colour_states: Array

    @classmethod
    def empty(cls, count: int) -> Matches:
        """Room for so many."""
        return cls(
            np.empty(count, np.int64),
            np.empty((count, 2, 3)),
            np.empty((count, MEASURES)),
            np.empty((count, EDGES), np.uint8),
            np.empty((count, COLOUR_POINTS), np.uint8),
        )


class Matcher:
    """Searches templates that are sorted by group, where a group is usually a label."""

    def __init__(
        self, templates: Template, groups: Array, max_angle: float, flat: Array | bool = False
    ) -> None:
        """In a `flat` group, a likely candidate that fits loosely is tried as a tilted plane."""
        self._templates = templates
        self._firsts = np.searchsorted(groups, np.arange(groups[-1] + 2))
        blocks = [spectra(part) for part in np.split(templates.descriptor, self._firsts[1:-1])]
        self._packed, self._blocks = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        self._limits = max_angle, np.broadcast_to(flat, groups[-1] + 1)[groups]

    def among_first(self, count: int) -> Matcher:
        """A matcher of only the first templates of the first group."""
        other = copy.copy(self)
        other._firsts = np.array([0, count])
        return other

    def __call__(
        self,
        pyramid: Pyramid,
        grey: bool,
        groups: Array,
        ellipses: Array,
        hypotheses: Array,
        excluded: Array,
        workers: Workers,
    ) -> Matches:
        """Try so many `hypotheses` for each candidate, and never its `excluded` template."""
        ranges = self._firsts[groups], self._firsts[groups + 1], self._blocks[groups]
        plan = np.stack([*ranges, hypotheses, excluded], axis=1)
        return self._run(pyramid, grey, plan, ellipses, Matches.empty(len(groups)), workers)

    def refine(
        self, pyramid: Pyramid, grey: bool, templates: Array, poses: Array, workers: Workers
    ) -> Matches:
        """Align given templates from (count, 2, 3) poses that are right to within a few steps."""
        found, plan = Matches.empty(len(templates)), np.zeros((len(templates), 5), np.int64)
        found.poses[:], plan[:, 0] = poses, templates
        radii, shapes = abs(rotation_and_scale(poses)), self._templates.shape[templates]
        ellipses = np.column_stack([poses[:, :, 2], np.log(radii), shapes[:, :2]])
        return self._run(pyramid, grey, plan, ellipses, found, workers)

    def _run(
        self,
        pyramid: Pyramid,
        grey: bool,
        plan: Array,
        ellipses: Array,
        found: Matches,
        workers: Workers,
    ) -> Matches:
        own = self._templates
        points = own.edges, own.rim_colours, own.colour_points, own.contrasts, own.detail
        fixed = (*pyramid, grey), points, own.shape, self._packed, *self._limits, plan, ellipses
        # The likeliest come first and take longest, so each thread takes every n-th.
        threads = min(workers.count, len(plan))
        workers.map(
            lambda start: _match(*fixed, start, threads, new_scratch(), *found), range(threads)
        )
        return found


@kernel
def _match(
    frame: Any,
    points: Any,
    shapes: Array,
    packed: Array,
    max_angle: float,
    flat: Array,
    plan: Array,
    ellipses: Array,
    start: int,
    step: int,
    scratch: Any,
    templates: Array,
    poses: Array,
    measures: Array,
    edge_states: Array,
    colour_states: Array,
) -> None:
    """A row of `plan` that wants no hypotheses has one already: its first template, in `poses`."""
    description = np.empty(SECTORS * ROW, np.float32)
    for index in range(start, len(plan), step):
        first, end, block, wanted, excluded = plan[index]
        ellipse, out = ellipses[index], measures[index]
        if wanted:
            describe(*frame[:2], ellipse[0], ellipse[1], math.exp(ellipse[2]), description)
            similarities = correlate(
                description, packed[block : block + (end - first + WIDTH - 1) // WIDTH]
            )
            tried = pose_hypotheses(
                similarities, shapes[first:end], ellipse, excluded - first, max_angle, wanted
            )
        else:
            tried = np.zeros(1, np.int64), np.zeros(1), poses[index : index + 1]
        for at in range(len(tried[0])):
            tried[0][at] += first
        order, fits = run_passes(frame, points, tried, wanted, ellipse, scratch, out)
        best = order[0]
        out[evidence.SIMILARITY], out[evidence.ROUGH_FIT] = tried[1][best], fits[1, best]
        view, pose = tried[0][best], tried[2][best]
        template, results = (
            template_at(points, view),
            (edge_states[index], colour_states[index], out),
        )
        if math.hypot(shapes[view, 0], shapes[view, 1]) > SLENDER and fits[2, best] > SLIDING_FIT:
            both_ways = max_angle > math.pi / 2 and end - first < MANY_VIEWS
            fit_ends(frame, template, shapes[view], pose, both_ways, scratch, out)
        measure_pose(frame, template, pose, scratch, results)
        if flat[view] and wanted >= TILT_HYPOTHESES:
            view, pose = retry_tilted(
                frame, points, shapes, tried, order, ellipse, scratch, results
            )
        templates[index] = view
        for entry in range(6):
            poses[index, entry // 3, entry % 3] = pose[entry // 3, entry % 3]
