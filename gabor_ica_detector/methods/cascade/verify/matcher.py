"""For each candidate, find the view and the pose that fit it best.

Polar descriptions rank every view of the label at every angle. The best few are aligned roughly,
the better of those more closely, and so on until one is left.
"""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid, scale_of
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.evidence import (
    DOTS,
    MEASURES,
    compare_dots,
    compare_edges,
)
from gabor_ica_detector.methods.cascade.verify.hypotheses import guess_poses
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    FINE_STEP,
    LEAST_STEP,
    PROBE_ROWS,
    fine_step,
    improve,
    probe,
)
from gabor_ica_detector.methods.cascade.verify.retrieval import (
    ROW,
    SECTORS,
    correlate,
    describe,
    spectra,
)
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.model.types import Array

# Each pass: the share of the guesses that take part, their points, their step (in radii) and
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
HOPELESS_GAP = 0.25  # a guess that is so far behind the best is dropped
LIKENESS_WEIGHT, COLOUR_WEIGHT = 0.05, 0.3  # beside the edges' fit, in choosing among guesses


class Matches(NamedTuple):
    """Each candidate's best template, its 2x3 pose, and the measures of `evidence`."""

    templates: Array
    poses: Array
    measures: Array


class Matcher:
    """Searches templates that are sorted by group, where a group is usually a label."""

    def __init__(self, templates: Template, groups: Array, max_angle: float) -> None:
        self._templates = templates
        self._firsts = np.searchsorted(groups, np.arange(groups[-1] + 2))
        blocks = [spectra(part) for part in np.split(templates.descriptor, self._firsts[1:-1])]
        self._packed, self._blocks = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        self._max_angle = max_angle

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
        guesses: Array,
        banned: Array,
        workers: Workers,
    ) -> Matches:
        """Try so many `guesses` for each candidate, and never its `banned` template."""
        count, own = len(groups), self._templates
        found = Matches(
            np.empty(count, np.int64), np.empty((count, 2, 3)), np.empty((count, MEASURES))
        )
        plan = np.stack(
            [self._firsts[groups], self._firsts[groups + 1], self._blocks[groups], guesses, banned],
            axis=1,
        )
        fixed = *pyramid, grey, own.edges, own.dots, own.shape, self._packed, self._max_angle
        workers.map(
            lambda rows: _match(
                *fixed, plan[rows], ellipses[rows], *(part[rows] for part in found)
            ),
            workers.split(count, 256 if workers.count == 1 else 5),
        )
        return found


@kernel
def _match(
    pixels: Array,
    octaves: Array,
    grey: bool,
    edges: Array,
    dots: Array,
    shapes: Array,
    packed: Array,
    max_angle: float,
    plan: Array,
    ellipses: Array,
    templates: Array,
    poses: Array,
    measures: Array,
) -> None:
    description = np.empty(SECTORS * ROW, np.float32)
    found = np.empty((PROBE_ROWS, EDGES), np.float32)
    space = np.empty((PROBE_ROWS, EDGES), np.float32)
    colours = np.empty((evidence.COLOUR_ROWS, DOTS), np.float32)
    for index in range(len(plan)):
        first, end, block, wanted, banned = plan[index]
        ellipse, out = ellipses[index], measures[index]
        describe(pixels, octaves, ellipse[0], ellipse[1], math.exp(ellipse[2]), description)
        likeness = correlate(
            description, packed[block : block + (end - first + WIDTH - 1) // WIDTH]
        )
        views, heights, tried = guess_poses(
            likeness, shapes[first:end], ellipse, banned - first, max_angle, wanted
        )
        merits, fits = np.zeros(len(views)), np.zeros((len(PASSES), len(views)))
        order, remaining = np.arange(len(views)), len(views)
        slimness = math.exp(-0.35 * math.hypot(ellipse[3], ellipse[4]))
        for stage in range(len(PASSES)):
            share, points, detail, reach, least = PASSES[stage]
            if fits[stage - 1, order[0]] < least:
                break
            remaining = min(remaining, max(1, math.ceil(share * wanted)))
            while merits[order[remaining - 1]] < merits[order[0]] - HOPELESS_GAP:
                remaining -= 1
            least_step = LEAST_STEP if detail >= FINE_STEP else 1.0
            for rank in range(remaining):
                guess = order[rank]
                view, pose = first + views[guess], tried[guess]
                step = max(
                    least_step, max(detail * slimness, min(detail, FINE_STEP)) * scale_of(pose)
                )
                probe(pixels, octaves, edges[view], int(points), pose, step, int(reach), found)
                fits[stage, guess] = improve(
                    edges[view], found, int(points), pose, 0.6 * step, space
                )
                merit = (
                    fits[stage, guess]
                    - 0.3 * abs(math.log(scale_of(pose)) - ellipse[2])
                    + LIKENESS_WEIGHT * heights[guess]
                )
                if remaining > 1 and stage:
                    compare_dots(pixels, octaves, dots[view], pose, grey, colours, out)
                    merit += COLOUR_WEIGHT * (
                        out[evidence.HUE] + (out[evidence.PATTERN] + out[evidence.DETAIL]) / 2
                    )
                merits[guess] = merit
                for slot in range(rank, 0, -1):
                    if merit > merits[order[slot - 1]]:
                        order[slot - 1], order[slot] = guess, order[slot - 1]
        best = order[0]
        out[evidence.LIKENESS], out[evidence.ROUGH_FIT] = heights[best], fits[1, best]
        view, pose = first + views[best], tried[best]
        step = fine_step(scale_of(pose))
        probe(pixels, octaves, edges[view], np.int64(EDGES), pose, step, np.int64(2), found)
        compare_edges(edges[view], found, pose, 0.9 * step, out)
        compare_dots(pixels, octaves, dots[view], pose, grey, colours, out)
        templates[index] = view
        for entry in range(6):
            poses[index, entry // 3, entry % 3] = pose[entry // 3, entry % 3]
