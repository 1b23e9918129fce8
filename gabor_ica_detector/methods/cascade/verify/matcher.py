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
from gabor_ica_detector.methods.cascade.verify.icp import EDGES, copy_pose
from gabor_ica_detector.methods.cascade.verify.measuring import (
    measure_poses,
    new_scratch,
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
SLIDING_FIT = 0.3  # the fit in the middle pass from which a slender part's ends are searched for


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

    def radii(self, templates: Template) -> tuple[Array, Array]:
        """Each match's radius in pixels, and the one at which its view was taught."""
        return abs(rotation_and_scale(self.poses)), np.exp(templates.shape[self.templates, 2])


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
        self._max_angle, self._flat = max_angle, np.broadcast_to(flat, groups[-1] + 1)[groups]
        self._slender = np.hypot(*templates.shape[:, :2].T) > SLENDER
        self._reversible = (max_angle > math.pi / 2) & (np.bincount(groups)[groups] < MANY_VIEWS)
        # The steps that no template needs are never called, and so never compiled.
        self._slides, self._tilts = self._slender.any(), self._flat.any()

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
        templates, poses, measures, *states = found
        results, middle_fits = (*states, measures), np.empty(len(plan))
        # The likeliest come first and take longest, so each thread takes every n-th.
        threads = min(workers.count, len(plan))

        def work(start: int) -> None:
            rows = np.arange(start, len(plan), threads)
            shared = (*pyramid, grey), own.points, new_scratch(), templates, poses
            search = own.shape, self._packed, self._max_angle, plan, ellipses
            _align(*shared, rows, *search, measures, middle_fits)
            if self._slides:
                slender = rows[self._slender[templates[rows]] & (middle_fits[rows] > SLIDING_FIT)]
                # A copy has its seed's size, and most cameras keep the taught distance.
                taught, seeded = own.shape[templates[slender], 2], plan[slender, 3] == 0
                sizes = np.where(seeded, ellipses[slender, 2], taught)
                fit_ends(*shared, slender, own.shape, self._reversible, np.exp(sizes))
            measure_poses(*shared, rows, results)
            if self._tilts:
                likely = rows[self._flat[templates[rows]] & (plan[rows, 3] >= TILT_HYPOTHESES)]
                retry_tilted(*shared, likely, own.shape, ellipses, results)

        workers.map(work, range(threads))
        return found


@kernel
def _align(
    frame: Any,
    points: Any,
    scratch: Any,
    templates: Array,
    poses: Array,
    rows: Array,
    shapes: Array,
    packed: Array,
    max_angle: float,
    plan: Array,
    ellipses: Array,
    measures: Array,
    middle_fits: Array,
) -> None:
    """A row of `plan` that wants no hypotheses has one already: its first template, in `poses`."""
    description = np.empty(SECTORS * ROW, np.float32)
    for index in rows:
        first, end, block, wanted, excluded = plan[index]
        ellipse, out = ellipses[index], measures[index]
        if wanted:
            describe(*frame[:2], ellipse[0], ellipse[1], math.exp(ellipse[2]), description)
            blocks = packed[block : block + (end - first + WIDTH - 1) // WIDTH]
            own = correlate(description, blocks), shapes[first:end], ellipse, excluded - first
            views, heights, tried = pose_hypotheses(*own, max_angle, wanted)
        else:
            views, heights, tried = np.zeros(1, np.int64), np.zeros(1), poses[index : index + 1]
        for at in range(len(views)):
            views[at] += first
        best, fits = run_passes(
            frame, points, (views, heights, tried), wanted, ellipse, scratch, out
        )
        out[evidence.SIMILARITY], out[evidence.ROUGH_FIT] = heights[best], fits[1, best]
        templates[index], middle_fits[index] = views[best], fits[2, best]
        copy_pose(tried[best], poses[index])
