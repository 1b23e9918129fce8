"""For each candidate, find the view and the pose that fit it best.

Retrieval ranks every view of the label at every angle. ICP aligns the best few roughly,
the better of those more closely, and so on until one is left.
"""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale
from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.pyramid import Pyramid, scale_of
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify import evidence, point_states
from gabor_ica_detector.methods.cascade.verify.evidence import (
    COLOUR_POINTS,
    MEASURES,
    compare_colours,
    compare_edges,
)
from gabor_ica_detector.methods.cascade.verify.hypotheses import pose_hypotheses
from gabor_ica_detector.methods.cascade.verify.icp import (
    CORRESPONDENCE_ROWS,
    EDGES,
    FINE_STEP,
    LEAST_STEP,
    SPACE_ROWS,
    find_correspondences,
    fine_step,
    icp_step,
    stretch_of,
)
from gabor_ica_detector.methods.cascade.verify.retrieval import (
    ROW,
    SECTORS,
    correlate,
    describe,
    spectra,
)
from gabor_ica_detector.methods.cascade.verify.slender import SLENDER, rescale, slide_ends
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.methods.cascade.verify.tilt import fit_tilted, squeezed_pose, stretched_pose
from gabor_ica_detector.model.types import Array

# Each pass: the share of the hypotheses that take part, their points, their step (in radii) and
# reach, and the fit that the pass before must have reached for this one to be worth its time.
PASSES = np.array(
    [
        (1.0, 32, 0.075, 3, 0.0),
        (0.5, 48, 0.055, 2, 0.0),
        (0.25, 64, 0.045, 2, 0.25),
        (0.125, EDGES, FINE_STEP, 2, 0.45),
        (0.0, EDGES, FINE_STEP / 2, 2, 0.6),
    ]
)
PRUNING_GAP = 0.25  # a hypothesis that is so far behind the best is dropped
SIMILARITY_WEIGHT, COLOUR_WEIGHT = 0.05, 0.3  # beside the edges' fit, in choosing among hypotheses
# A candidate is tried as a tilted plane if it had many hypotheses, and its EXACT is between these.
TILT_HYPOTHESES, LOOSE, TIGHT = 8, 0.2, 0.9
TILT_STARTS = 3  # of its best hypotheses are also stretched onto its ellipse
SQUEEZES, SQUEEZED_EXACT = 6, 0.65  # directions that are tried too, while EXACT is below this
TILTED_FIT, TILT_GAIN = 0.66, 0.06  # the fit that a tilted pose must reach, and must add
# The fit that each unit of stretch beyond the mild must add, or a part with one end hidden would
# pass for a whole one at a tilt.
MILD_STRETCH, STEEP_GAIN = 0.07, 1.5
PLAIN_TILTED_FIT = 0.6  # on a plain background any gain will do, and the sides of a part cost fit
SLIMMING = 0.35  # the power of the aspect ratio by which the early steps shrink
MANY_VIEWS = 8  # among which retrieval has already tried a slender part both ways round
SLIDING_FIT = 0.3  # the fit from which a slender part's ends are searched for
LENGTH_POWER = 0.5  # of two fits of a slender part, the longer explains more
RESCALING_PENALTY = 0.3  # for each unit of log scale between a pose and its candidate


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
        self, templates: Template, groups: Array, max_angle: float, tilts: bool = False
    ) -> None:
        """With `tilts`, a likely candidate that fits loosely is also tried as a tilted plane."""
        self._templates = templates
        self._firsts = np.searchsorted(groups, np.arange(groups[-1] + 2))
        blocks = [spectra(part) for part in np.split(templates.descriptor, self._firsts[1:-1])]
        self._packed, self._blocks = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        self._limits = max_angle, tilts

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
        points = own.edges, own.rim_colours, own.colour_points, own.contrasts
        fixed = *pyramid, grey, *points, own.detail, own.shape, self._packed, *self._limits
        workers.map(
            lambda rows: _match(
                *fixed, plan[rows], ellipses[rows], *(part[rows] for part in found)
            ),
            workers.split(len(plan), 256 if workers.count == 1 else 5),
        )
        return found


@inner
def _colour_merit(
    pixels: Array,
    octaves: Array,
    points: Array,
    detail: float,
    pose: Array,
    grey: bool,
    space: Array,
    out: Array,
) -> float:
    compare_colours(pixels, octaves, points, detail, pose, grey, space, out)
    return COLOUR_WEIGHT * (out[evidence.HUE] + (out[evidence.PATTERN] + out[evidence.DETAIL]) / 2)


@kernel
def measure_pose(
    pixels: Array,
    octaves: Array,
    grey: bool,
    edges: Array,
    rim_colours: Array,
    points: Array,
    contrasts: Array,
    detail: float,
    pose: Array,
    found: Array,
    colours: Array,
    edge_states: Array,
    colour_states: Array,
    out: Array,
) -> None:
    """Set the evidence and the point states of one template at its final pose."""
    step = fine_step(scale_of(pose), detail)
    find_correspondences(pixels, octaves, edges, np.int64(EDGES), pose, step, np.int64(2), found)
    compare_edges(edges, found, pose, 0.9 * step, out)
    compare_colours(pixels, octaves, points, detail, pose, grey, colours, out)
    own, states = (edges, rim_colours, points, contrasts), (edge_states, colour_states)
    point_states.classify_points(pixels, octaves, *own, pose, step, found, colours, *states, out)


@kernel
def _match(
    pixels: Array,
    octaves: Array,
    grey: bool,
    edges: Array,
    rim_colours: Array,
    colour_points: Array,
    contrasts: Array,
    details: Array,
    shapes: Array,
    packed: Array,
    max_angle: float,
    tilts: bool,
    plan: Array,
    ellipses: Array,
    templates: Array,
    poses: Array,
    measures: Array,
    edge_states: Array,
    colour_states: Array,
) -> None:
    """A row of `plan` that wants no hypotheses has one already: its first template, in `poses`."""
    description = np.empty(SECTORS * ROW, np.float32)
    found = np.empty((CORRESPONDENCE_ROWS, EDGES), np.float32)
    space = np.empty((SPACE_ROWS, EDGES), np.float32)
    colours = np.empty((evidence.COLOUR_ROWS, COLOUR_POINTS), np.float32)
    reverse = np.empty((2, 3))
    for index in range(len(plan)):
        first, end, block, wanted, excluded = plan[index]
        ellipse, out = ellipses[index], measures[index]
        if wanted:
            describe(pixels, octaves, ellipse[0], ellipse[1], math.exp(ellipse[2]), description)
            blocks = packed[block : block + (end - first + WIDTH - 1) // WIDTH]
            views, heights, tried = pose_hypotheses(
                correlate(description, blocks),
                shapes[first:end],
                ellipse,
                excluded - first,
                max_angle,
                wanted,
            )
        else:
            views, heights, tried = np.zeros(1, np.int64), np.zeros(1), poses[index : index + 1]
        merits, fits = np.zeros(len(views)), np.zeros((len(PASSES), len(views)))
        order, remaining = np.arange(len(views)), len(views)
        slimness = math.exp(-SLIMMING * math.hypot(ellipse[3], ellipse[4]))
        for turn in range(0 if wanted else 1, len(PASSES)):
            share, points, detail, reach, least = PASSES[turn]
            if fits[turn - 1, order[0]] < least:
                break
            remaining = min(remaining, max(1, math.ceil(share * wanted)))
            while merits[order[remaining - 1]] < merits[order[0]] - PRUNING_GAP:
                remaining -= 1
            least_step = LEAST_STEP if detail >= FINE_STEP else 1.0
            for rank in range(remaining):
                hypothesis = order[rank]
                view, pose = first + views[hypothesis], tried[hypothesis]
                # Early passes must reach as far as the candidate is off, however thin the object.
                thinness = (details[view] / FINE_STEP) ** min(turn / 3, 1)
                radii = max(detail * slimness, min(detail, FINE_STEP)) * thinness
                step = max(least_step, radii * scale_of(pose))
                find_correspondences(
                    pixels, octaves, edges[view], int(points), pose, step, int(reach), found
                )
                fits[turn, hypothesis] = icp_step(
                    edges[view], found, int(points), pose, 0.6 * step, space
                )
                merit = (
                    fits[turn, hypothesis]
                    - RESCALING_PENALTY * abs(math.log(scale_of(pose)) - ellipse[2])
                    + SIMILARITY_WEIGHT * heights[hypothesis]
                )
                if remaining > 1 and turn:
                    look = colour_points[view], details[view], pose, grey, colours, out
                    merit += _colour_merit(pixels, octaves, *look)
                merits[hypothesis] = merit
                for slot in range(rank, 0, -1):
                    if merit > merits[order[slot - 1]]:
                        order[slot - 1], order[slot] = hypothesis, order[slot - 1]
        best = order[0]
        out[evidence.SIMILARITY], out[evidence.ROUGH_FIT] = heights[best], fits[1, best]
        view, pose = first + views[best], tried[best]
        if math.hypot(shapes[view, 0], shapes[view, 1]) > SLENDER and fits[2, best] > SLIDING_FIT:
            # Which end is which shows only once both are in place.
            rescale(pose, -1.0, 0.0, 0.0, reverse)
            merits = np.full(2, -np.inf)
            for way in range(1 + (max_angle > math.pi / 2 and end - first < MANY_VIEWS)):
                slid = reverse if way else pose
                merits[way] = slide_ends(
                    pixels, octaves, edges[view], shapes[view], details[view], slid, found, space
                )
                look = colour_points[view], details[view], slid, grey, colours, out
                merits[way] += _colour_merit(pixels, octaves, *look)
                merits[way] *= scale_of(slid) ** LENGTH_POWER
            pose = reverse if merits[1] > merits[0] else pose
        own = edges[view], rim_colours[view], colour_points[view], contrasts[view], details[view]
        results = edge_states[index], colour_states[index], out
        measure_pose(pixels, octaves, grey, *own, pose, found, colours, *results)

        # Before a likely candidate counts as contradicted, see whether it is only tilted.
        exact, upright, upright_fit = out[evidence.EXACT], pose, out[evidence.FIT]
        if (
            tilts
            and wanted >= TILT_HYPOTHESES
            and LOOSE < exact < TIGHT
            and (out[evidence.PLAIN] or exact < point_states.TIGHT)
        ):
            least = max(TILTED_FIT, out[evidence.FIT] + TILT_GAIN)
            if out[evidence.PLAIN]:
                least = max(PLAIN_TILTED_FIT, out[evidence.FIT])
            guessed = min(len(views), TILT_STARTS)
            for start in range(1 + guessed + SQUEEZES):
                hypothesis = order[start - 1 if 0 < start <= guessed else 0]
                other = first + views[hypothesis]
                if start > guessed:
                    if out[evidence.EXACT] >= SQUEEZED_EXACT or not out[evidence.PLAIN]:
                        break
                    tilted = squeezed_pose(upright, (start - guessed) * math.pi / SQUEEZES)
                elif start:
                    tilted = stretched_pose(tried[hypothesis], shapes[other], ellipse)
                else:
                    tilted = upright.copy()
                rim, inside = edges[other].copy(), colour_points[other].copy()
                fit = fit_tilted(pixels, octaves, rim, inside, details[other], tilted, found, space)
                steepness = max(math.hypot(*stretch_of(tilted)) - MILD_STRETCH, 0.0)
                if fit > max(least, upright_fit + STEEP_GAIN * steepness):
                    view, pose, least = other, tilted, fit
                    own = rim, rim_colours[view], inside, contrasts[view], details[view]
                    measure_pose(pixels, octaves, grey, *own, pose, found, colours, *results)
                    if out[evidence.EXACT] >= TIGHT:
                        break
        templates[index] = view
        for entry in range(6):
            poses[index, entry // 3, entry % 3] = pose[entry // 3, entry % 3]
