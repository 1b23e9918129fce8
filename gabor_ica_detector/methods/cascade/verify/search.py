"""For each candidate, find the view and the pose that fit it best.

Polar descriptions rank every view of the label at every angle. The best few are aligned roughly,
the better of those more closely, and so on until one is left.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.matching.affine import BLOCK, UNBOUNDED, affine, pack
from gabor_ica_detector.matching.compiled import inner, kernel
from gabor_ica_detector.matching.pyramid import Pyramid
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.align import (
    EDGES,
    PROBE_ROWS,
    improve,
    probe,
    scale_of,
)
from gabor_ica_detector.methods.cascade.verify.evidence import (
    DOTS,
    MEASURES,
    compare_dots,
    compare_edges,
)
from gabor_ica_detector.methods.cascade.verify.polar import ROW, SECTORS, describe
from gabor_ica_detector.methods.cascade.verify.templates import FINE_STEP, Template
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.tune import T

# Each pass: the share of the guesses that take part, their points, step (in radii) and reach.
PASSES = np.array(
    [
        (1.0, 32, 0.075, 3),
        (0.5, 48, 0.05, 2),
        (0.25, 64, 0.04, 2),
        (0.125, EDGES, FINE_STEP, 2),
        (0.0, EDGES, FINE_STEP, 1),
    ]
)
SHAPE_PENALTY = T("shapepen", 1.0)
UPRIGHT_BONUS = T("upbonus", 0.15)
COLOURW = T("colw", 0.3)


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
        packed = [
            pack(templates.descriptor[a:b].T)
            for a, b in zip(self._firsts, self._firsts[1:], strict=False)
        ]
        self._packed, self._blocks = np.concatenate(packed), np.cumsum([0, *map(len, packed)])
        self._max_angle = max_angle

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
            workers.split(count, 256 if workers.count == 1 else 4),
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
    description = np.empty(2 * SECTORS * ROW, np.float32)
    starts, offsets = np.arange(SECTORS) * ROW, np.arange(SECTORS * ROW)
    found, space = (
        np.empty((PROBE_ROWS, EDGES), np.float32),
        np.empty((PROBE_ROWS, EDGES), np.float32),
    )
    colours = np.empty((evidence.COLOUR_ROWS, DOTS), np.float32)
    for index in range(len(plan)):
        first, end, block, count, banned = plan[index]
        ellipse, out = ellipses[index], measures[index]
        describe(pixels, octaves, ellipse[0], ellipse[1], math.exp(ellipse[2]), description)
        blocks = (end - first + BLOCK - 1) // BLOCK
        likeness = np.empty((SECTORS, blocks * BLOCK), np.float32)
        affine(description, starts, offsets, packed[block : block + blocks], UNBOUNDED, likeness)
        views, tried = np.empty(count, np.int64), np.empty((count, 2, 3))
        count = _guess(
            likeness, shapes[first:end], ellipse, banned - first, max_angle, views, tried
        )
        merits, alive = np.zeros(count), np.ones(count, np.bool_)
        remaining, best = count, 0
        slimness = math.exp(-0.35 * math.hypot(ellipse[3], ellipse[4]))
        for share, points, detail, reach in PASSES:
            while remaining > max(1, math.ceil(share * len(views))):
                alive[_extreme(merits, alive, -1.0)] = False
                remaining -= 1
            for guess in range(count):
                if alive[guess]:
                    view, pose = first + views[guess], tried[guess]
                    step = max(1.0, max(detail * slimness, FINE_STEP) * scale_of(pose))
                    probe(pixels, octaves, edges[view], int(points), pose, step, int(reach), found)
                    merits[guess] = improve(
                        edges[view], found, int(points), pose, 0.6 * step, space
                    )
                    if remaining > 1 and points > 32:
                        compare_dots(pixels, octaves, dots[view], pose, grey, colours, out)
                        merits[guess] += COLOURW * (
                            out[evidence.HUE]
                            + 0.5 * out[evidence.PATTERN]
                            + 0.5 * out[evidence.DETAIL]
                        )
                    merits[guess] -= 0.3 * abs(math.log(scale_of(pose)) - ellipse[2])
            best = _extreme(merits, alive, 1.0)
        view, pose = first + views[best], tried[best]
        step = max(1.0, FINE_STEP * scale_of(pose))
        probe(pixels, octaves, edges[view], EDGES, pose, step, 2, found)
        compare_edges(edges[view], found, pose, 0.9 * step, out)
        compare_dots(pixels, octaves, dots[view], pose, grey, colours, out)
        templates[index] = view
        for entry in range(6):
            poses[index, entry // 3, entry % 3] = pose[entry // 3, entry % 3]


@inner
def _extreme(values: Array, alive: Array, sign: float) -> int:
    best = -1
    for index in range(len(values)):
        if alive[index] and (best < 0 or sign * values[index] > sign * values[best]):
            best = index
    return best


@kernel
def _guess(
    likeness: Array,
    shapes: Array,
    ellipse: Array,
    banned: int,
    max_angle: float,
    views: Array,
    poses: Array,
) -> int:
    """Fill in the views and poses of the highest peaks of likeness, and return how many."""
    sector = 2 * math.pi / SECTORS
    for turn in range(SECTORS):
        angle = sector * min(turn, SECTORS - turn)
        cos, sin = math.cos(2 * sector * turn), math.sin(2 * sector * turn)
        bonus = UPRIGHT_BONUS * math.exp(-2 * angle * angle) - 1000.0 * (
            angle > max_angle + sector / 2
        )
        for view in range(len(shapes)):
            plus = shapes[view, 0] * cos - shapes[view, 1] * sin - ellipse[3]
            cross = shapes[view, 0] * sin + shapes[view, 1] * cos - ellipse[4]
            likeness[turn, view] += bonus - SHAPE_PENALTY * math.sqrt(
                plus * plus + cross * cross + 0.04
            )
    heights, angles, count = np.empty(len(views)), np.empty(len(views)), 0
    for view in range(len(shapes)):
        for turn in range(SECTORS if view != banned or len(shapes) == 1 else 0):
            before, here, after = (
                likeness[turn - 1, view],
                likeness[turn, view],
                likeness[(turn + 1) % SECTORS, view],
            )
            if here < max(before, after, -500) or (count == len(views) and here <= heights[-1]):
                continue
            slot = min(count, len(views) - 1)
            while slot and heights[slot - 1] < here:
                heights[slot], angles[slot], views[slot] = (
                    heights[slot - 1],
                    angles[slot - 1],
                    views[slot - 1],
                )
                slot -= 1
            heights[slot], views[slot] = here, view
            angles[slot] = sector * (
                turn + 0.5 * (after - before) / (2 * here - before - after + 1e-6)
            )
            count = min(count + 1, len(views))
    for slot in range(count):
        cos, sin = (
            math.exp(ellipse[2]) * math.cos(angles[slot]),
            math.exp(ellipse[2]) * math.sin(angles[slot]),
        )
        poses[slot, 0, 0], poses[slot, 0, 1], poses[slot, 0, 2] = cos, -sin, ellipse[0]
        poses[slot, 1, 0], poses[slot, 1, 1], poses[slot, 1, 2] = sin, cos, ellipse[1]
    return count
