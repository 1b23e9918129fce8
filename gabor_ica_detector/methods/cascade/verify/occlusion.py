"""Reason about all of a frame's matches together: which are exact, and what lies on what.

Matches that fit exactly are accepted one by one, the best supported first. Each explains the edges
on and round it, so a later one must be exact on edges of its own. That tells a part under another
from a second guess at the same part, even where both are of one grey.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import pair_iou
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.kernels.simd import WIDTH, load, store
from gabor_ica_detector.methods.cascade.verify import evidence, icp
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS
from gabor_ica_detector.methods.cascade.verify.icp import EDGES
from gabor_ica_detector.methods.cascade.verify.masks import any_on_map, depth_at, point_in_frame
from gabor_ica_detector.methods.cascade.verify.matcher import Matches
from gabor_ica_detector.methods.cascade.verify.point_states import (
    CONTINUED,
    DISPLACED,
    EXPOSED,
    FOUND,
    MARKED,
    NEAR,
    OUTSIDE,
    TIGHT,
    UNTAUGHT,
)
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.model.types import Array

TOUCHING = 1.5  # pixels outside a mask, within which an edge may be that mask's
# The contradiction is a share of a template's points.
NEGLIGIBLE = 0.06
DISPLACED_WEIGHT, EXPOSED_WEIGHT = 0.8, 1.5
SAME_PLACE = 0.5  # an IoU
CONTINUED_WEIGHT, MOST_CONTINUED = 0.2, 0.12  # a part that touches or covers it looks the same
MARK_WEIGHT = 0.8
COVER_RATIO = 2.5  # something on top hides at most this share of the area for a share of the edges
GREY_COVER = 0.06  # the share of the edges, CONTINUED on the outer outline, that shows a cover

# A seed is a match that shows how large, and in what light, further copies will be.
SEED_FOUND = 0.55  # the share of its edges that must be FOUND
RIGID = 0.2  # the tolerance of a label above which a seed must be exact by itself
SEED_LOGIT, PLAIN_SEED_LOGIT = 0.0, -2.5  # its least score; on a plain background less will do
# The classifier doubts thin parts in a heap. So a match on a plain background that has the taught
# size, to within this log of a ratio, is judged here as if it had so many log-odds more.
SAME_SCALE, AS_TAUGHT_BONUS = 0.05, 2.5
COPY_SCALE, COPY_EXPOSURE, COPY_TINT = 0.13, 0.2, 0.1  # how far a copy's measures may differ
# An exact match is a seed or a copy with, among the points that no earlier one explains:
LEAST_OWN = 0.35  # this share of all its edges FOUND
EXACT_FOUND, PLAIN_EXACT_FOUND = 0.85, 0.7  # this share of those in the frame FOUND
MOST_RECOLOURED = 0.2
LEAST_AREA = 0.2  # of an exact match lies on no earlier one
NEGLECTED = -5.0  # the log-odds below which a match is measured without its neighbours
LOGIT_WEIGHT = 0.01  # of the score in the order of acceptance, which parts of one shape need

# Columns of a tally.
_OWN, _OPEN_FOUND, _OPEN_AREA, _RECOLOURED, _CONTRADICTION, _MATCH, _VISIBLE = range(7)


class Explanation(NamedTuple):
    """One value a match."""

    seeds: Array
    exact: Array
    contradiction: Array
    """Beyond the label's tolerance."""
    match: Array
    visible: Array


def explain(
    matches: Matches,
    labels: Array,
    logits: Array,
    boxes: Array,
    placed: Array,
    templates: Template,
    tolerances: Array,
) -> Explanation:
    """Explain matches with these log-odds, boxes and `place_masks`. Minus infinity bars one."""
    found, (radii, taught) = matches.measures[:, evidence.EXACT], matches.radii(templates)
    as_taught = abs(np.log(radii / taught + 1e-9)) < SAME_SCALE
    logits = logits + AS_TAUGHT_BONUS * as_taught * matches.measures[:, evidence.PLAIN]
    lengths = templates.perimeter[matches.templates] * placed[:, 6]
    support = lengths * found**2 * (1 + LOGIT_WEIGHT * logits.clip(-5, 5))
    order = np.argsort(-support, kind="stable")
    order = order[(found[order] >= TIGHT) & np.isfinite(logits[order])]
    own = (
        templates.edges,
        templates.colour_points,
        templates.nearest,
        templates.outer,
        templates.depths,
    )
    seeds, exact, tallies = _explain(
        order, labels, logits, boxes, placed, tolerances, *matches, *own
    )
    excess = _spread(
        tallies[:, _CONTRADICTION] - tolerances[labels], found.copy(), labels, boxes, exact
    )
    return Explanation(seeds, exact, excess, tallies[:, _MATCH], tallies[:, _VISIBLE])


@kernel
def _explain(
    order: Array,
    labels: Array,
    logits: Array,
    boxes: Array,
    placed: Array,
    tolerances: Array,
    templates: Array,
    poses: Array,
    measures: Array,
    edge_states: Array,
    colour_states: Array,
    edges: Array,
    colour_points: Array,
    nearest: Array,
    outer: Array,
    depths: Array,
) -> tuple[Array, Array, Array]:
    count = len(labels)
    seeds, exact, tallies = (
        np.zeros(count, np.bool_),
        np.zeros(count, np.bool_),
        np.zeros((count, _VISIBLE + 1)),
    )
    seed_rows, accepted = np.empty(count, np.int64), np.empty(count, np.int64)
    seed_count = accepted_count = 0
    alone = np.zeros(count, np.bool_)  # whether a match's last tally had no neighbour in it
    # For each edge point and then each colour point: where it is in the frame; and 1 if it lies on
    # an accepted neighbour, 2 if that is on top.
    covers = np.empty(EDGES + COLOUR_POINTS, np.uint8)
    points = np.empty((2, len(covers)), np.float32)

    # Round 0 finds the seeds, round 1 accepts exact matches, and round 2 measures every match.
    # Round 1 runs twice, as a part may be exact only once the one on top of it is accepted.
    for round_ in (0, 1, 1, 2):
        for slot in range(count if round_ == 2 else len(order)):
            this = slot if round_ == 2 else order[slot]
            template, plain = templates[this], measures[this, evidence.PLAIN] > 0
            if round_ == 1 and (
                exact[this] or not _is_copy(this, seed_rows[:seed_count], labels, poses, measures)
            ):
                continue
            covers[:], located, touched = 0, False, False
            heeded = round_ == 1 or logits[this] > NEGLECTED or exact[this]
            for that in accepted[: accepted_count * heeded]:
                if that == this or pair_iou(boxes, this, that) <= 0:
                    continue
                if not located:
                    _locate(edges[template], poses[this], points, 0)
                    _locate(colour_points[template], poses[this], points, EDGES)
                located, neighbour = True, (depths, templates[that], placed, that)
                touches = _cover(points, neighbour, False, covers)
                touched |= touches
                if touches and round_ == 2:
                    own = templates, poses, edge_states, edges, depths, placed
                    if _seen_on(that, this, *own) > _seen_on(this, that, *own):
                        _cover(points, neighbour, True, covers)
            states, tally = (edge_states[this], colour_states[this]), tallies[this]
            if touched or not alone[this]:
                shape = edges[template], nearest[template], outer[template]
                _tally(*shape, *states, covers[:EDGES], covers[EDGES:], tally)
            alone[this] = not touched
            clear = tally[_CONTRADICTION] - tolerances[labels[this]] < NEGLIGIBLE
            if round_ == 0:
                sure = logits[this] > (PLAIN_SEED_LOGIT if plain else SEED_LOGIT)
                rigid = tolerances[labels[this]] < RIGID
                if clear and sure and tally[_OWN] >= (SEED_FOUND if rigid else EXACT_FOUND):
                    seeds[this], seed_rows[seed_count], seed_count = True, this, seed_count + 1
            elif round_ == 1:
                fits = tally[_OPEN_FOUND] >= (PLAIN_EXACT_FOUND if plain else EXACT_FOUND)
                distinct = tally[_OWN] >= LEAST_OWN and tally[_RECOLOURED] <= MOST_RECOLOURED
                if (
                    fits
                    and distinct
                    and tally[_OPEN_AREA] >= LEAST_AREA
                    and tally[_CONTRADICTION] < NEGLIGIBLE
                ):
                    exact[this], accepted[accepted_count] = True, this
                    accepted_count += 1
    return seeds, exact, tallies


@leaf
def _locate(points: Array, pose: Array, out: Array, first: int) -> None:
    """Map points, whose first two rows are x and y, to the columns of `out` from `first`."""
    for at in range(0, points.shape[1], WIDTH):
        u, v = load(points, at), load(points, points.shape[1] + at)
        for axis in range(2):
            place = u * pose[axis, 0] + v * pose[axis, 1] + pose[axis, 2]
            store(out, axis * out.shape[1] + first + at, place)


@leaf
def _cover(points: Array, neighbour: Any, on_top: bool, covers: Array) -> bool:
    """Raise the `covers` of the points that touch a neighbour's mask. Return whether any does."""
    touched = False
    for first in range(0, len(covers), WIDTH):
        x, y = load(points, first), load(points, len(covers) + first)
        for point in range(first, first + WIDTH * any_on_map(neighbour[2], neighbour[3], x, y)):
            depth = depth_at(*neighbour, points[0, point], points[1, point])
            if depth > -TOUCHING:
                hidden, touched = on_top and (point < EDGES or depth > 0), True
                covers[point] = max(covers[point], 1 + hidden)
    return touched


@kernel
def _spread(contradictions: Array, fits: Array, labels: Array, boxes: Array, exact: Array) -> Array:
    """What contradicts a match also contradicts the looser ones of its label in the same place."""
    out = contradictions.copy()
    for that in range(len(out)):
        if contradictions[that] <= NEGLIGIBLE:
            continue
        for this in range(len(out)):
            looser = labels[this] == labels[that] and fits[this] < fits[that] and not exact[this]
            if looser and pair_iou(boxes, this, that) > SAME_PLACE:
                out[this] = max(out[this], contradictions[that])
    return out


@leaf
def _is_copy(this: int, seeds: Array, labels: Array, poses: Array, measures: Array) -> bool:
    for seed in seeds:
        if (
            labels[seed] == labels[this]
            and abs(math.log(scale_of(poses[seed]) / scale_of(poses[this]))) < COPY_SCALE
            and abs(measures[seed, evidence.EXPOSURE] - measures[this, evidence.EXPOSURE])
            < COPY_EXPOSURE
            and abs(measures[seed, evidence.TINT] - measures[this, evidence.TINT]) < COPY_TINT
        ):
            return True
    return False


@leaf
def _seen_on(
    this: int,
    that: int,
    templates: Array,
    poses: Array,
    states: Array,
    edges: Array,
    depths: Array,
    placed: Array,
) -> float:
    """From 0 to 1, how well the edges of one match show where they run across another."""
    seen, count = 0.2, 1
    for point in range(EDGES):
        x, y = point_in_frame(edges, templates[this], point, poses, this)
        inside = depth_at(depths, templates[that], placed, that, x, y) > TOUCHING
        if inside and states[this, point] < OUTSIDE:
            seen += 1.0 if states[this, point] == FOUND else 0.5 * (states[this, point] == NEAR)
            count += 1
    return seen / count


@kernel
def _tally(
    edges: Array,
    nearest: Array,
    outer: Array,
    edge_states: Array,
    colour_states: Array,
    edge_covers: Array,
    colour_covers: Array,
    out: Array,
) -> None:
    """Count one match's points by their states, leaving out what its neighbours explain."""
    counts, taught, lost, outline, continued = np.zeros(UNTAUGHT + 1), 0, 0, 0, 0
    for point in range(EDGES):
        state = edge_states[point]
        taught += state != UNTAUGHT
        counts[state] += not edge_covers[point]
        continued += state == CONTINUED and outer[point] and not edge_covers[point]
        if state < OUTSIDE and edges[icp.OUTLINE, point]:
            outline, lost = outline + 1, lost + (state != FOUND and not edge_covers[point])
    open_edges = max(counts[:OUTSIDE].sum(), 1.0)
    open_points = recoloured = marked = 0
    for point in range(COLOUR_POINTS):
        if colour_states[point] != OUTSIDE and not colour_covers[point]:
            open_points += 1
            recoloured += colour_states[point] % MARKED
            marked += colour_states[point] >= MARKED
    taught, open_points = max(taught, EDGES // 3), max(open_points, 1)
    coverable = COVER_RATIO * lost / max(outline, 1)
    grey_cover = continued > GREY_COVER * taught
    wrong = DISPLACED_WEIGHT * counts[DISPLACED] + EXPOSED_WEIGHT * counts[EXPOSED]
    wrong += CONTINUED_WEIGHT * min(counts[CONTINUED], MOST_CONTINUED * taught)
    out[_OWN], out[_OPEN_FOUND] = counts[FOUND] / taught, counts[FOUND] / open_edges
    out[_OPEN_AREA], out[_RECOLOURED] = open_points / COLOUR_POINTS, recoloured / open_points
    out[_CONTRADICTION] = wrong / taught + MARK_WEIGHT * max(marked / open_points - coverable, 0)

    hidden, outside, changed = np.zeros(COLOUR_POINTS, np.bool_), 0, 0
    for point in range(COLOUR_POINTS):
        if colour_states[point] == OUTSIDE or colour_covers[point] == 2:
            hidden[point], outside = True, outside + 1
        elif colour_states[point] % MARKED:
            hidden[point] = True
        elif grey_cover and not colour_covers[point]:
            edge = nearest[EDGES + point]
            hidden[point] = edge_states[edge] == CONTINUED and not edge_covers[edge]
        changed += hidden[point]
    # Shading changes colours too, but nothing can lie on a part without breaking its outline.
    out[_VISIBLE] = 1 - min(changed / COLOUR_POINTS, outside / COLOUR_POINTS + coverable)
    found = seen = 0
    for point in range(EDGES):
        state = edge_states[point]
        if state >= OUTSIDE or edge_covers[point] == 2:
            continue
        if state == FOUND or (state == NEAR and edge_covers[point]):
            found, seen = found + 1, seen + 1
        elif state >= DISPLACED:
            seen += 1
        else:
            seen += not hidden[nearest[point]]
    out[_MATCH] = found / max(seen, 1)
