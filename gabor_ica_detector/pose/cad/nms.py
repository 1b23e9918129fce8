"""Non-maximum suppression of poses: each piece of a frame is evidence for one part only."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.depth_fit import agreement, cell_at, tolerance
from gabor_ica_detector.pose.cad.depth_map import DepthMap
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import COLOUR, DEPTH
from gabor_ica_detector.pose.cad.vectors import (
    Fits,
    dot,
    minus,
    moved,
    nearest_view,
    projected,
    triple,
    turned,
)
from gabor_ica_detector.pose.cad.viewpoints import NORMAL, Viewpoints

FREE_SHARE = 0.15  # of a pose's evidence may belong to better ones at no cost, as borders blur
MOST_SHARED = 0.6  # with more, it is another reading of what a better one explains
SAME_POSE = {True: 0.25, False: 0.42}  # radii between rivals at least, with depth and without
RIVALS = 3  # that count against a pose
SHARING_COST = 10.0  # log odds for all of the evidence


class Candidate(NamedTuple):
    """A refined pose."""

    label: str
    pose: Array
    """(4, 4), from the mesh's centred frame."""
    logit: float
    """The log odds that it is right."""
    visible: float
    match: float
    by_depth: bool
    terms: Array
    """What its scorer weighed."""
    on_plane: bool = False
    """Whether it was fitted by colour, but has its range from a plane that depth shows."""


def candidates_of(
    label: str, fits: Fits, visible: Array, match: Array, by_depth: bool
) -> list[Candidate]:
    """A candidate for each fit."""
    rows = zip(fits.poses, fits.logits.tolist(), visible, match, strict=True)
    return [
        Candidate(label, *row, by_depth, terms) for row, terms in zip(rows, fits.terms, strict=True)
    ]


class Place(NamedTuple):
    """The readings of one piece of a frame."""

    candidates: list[Candidate]
    """The best first."""
    cost: float
    """The log odds that they lose for evidence that belongs to better places."""


def places_of(candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap) -> list[Place]:
    """Let the candidates claim cells of the scene, the best first, and group those that share."""
    return _contest(candidates, parts, scene)[0]


def explained(
    candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap
) -> tuple[list[Candidate], Array]:
    """The best candidate of each place, and a mask of the scene's cells that those account for."""
    places, claims = _contest(candidates, parts, scene)
    return [place.candidates[0] for place in places], claims >= 0


def _contest(
    candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap
) -> tuple[list[Place], Array]:
    """The places, and the index of each cell's place, or -1."""
    claims = np.full(scene.cells.shape[:2], -1, np.int32)
    beliefs = np.zeros(len(candidates))
    places: list[Place] = []
    for found in sorted(candidates, key=lambda found: -found.logit):
        part, earlier = parts[found.label], beliefs[: len(places)]
        is_new, owner, shared = _claim(
            claims, earlier, scene, part.viewpoints, part.mesh.radius, found.pose, found.by_depth
        )
        if is_new:
            places.append(Place([found], SHARING_COST * max(0, shared - FREE_SHARE)))
            beliefs[len(earlier)] = sigmoid(np.array(found.logit - places[-1].cost))
        elif owner >= 0:
            places[owner].candidates.append(found)
    return places, claims


def suppress(
    candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap, least: float = 0.0
) -> list[Candidate]:
    """Each label's best candidate at each place, the best first, with its log odds of being right.

    It is weakened by its rivals: other poses or labels for the same cells. If the frame cannot
    tell two apart, neither is half likely. Places less likely than `least` are left out.
    """
    kept = []
    for place in places_of(candidates, parts, scene):
        present = place.candidates[0].logit - place.cost
        if sigmoid(np.array(present)) < least:
            continue
        for best in {one.label: one for one in reversed(place.candidates)}.values():
            scorer, lead = (
                DEPTH if best.by_depth else COLOUR,
                lead_of(best, place, parts),
            )
            # A close race says little about which part it is, so the loser keeps a fair chance.
            ahead = (scorer.gain if lead > 0 else 1) * lead - scorer.doubt
            logit = -np.logaddexp.reduce([-present, -ahead, -present - ahead])  # of both together
            kept.append(best._replace(logit=float(logit)))
    return sorted(kept, key=lambda found: -found.logit)


def lead_of(found: Candidate, place: Place, parts: dict[str, Part]) -> float:
    """The log odds by which a candidate is ahead of its best few rivals together."""
    readings = [found]
    for other in place.candidates:
        if len(readings) <= RIVALS and all(_differ(other, one, parts) for one in readings):
            readings.append(other)
    gain = (DEPTH if found.by_depth else COLOUR).gain
    rivals = np.logaddexp.reduce([gain * one.logit for one in readings[1:]], initial=-math.inf)
    return float(found.logit - rivals / gain)


def _differ(found: Candidate, other: Candidate, parts: dict[str, Part]) -> bool:
    """Whether two readings of a place have other labels, or poses that are clearly not the same."""
    if found.label != other.label or found is other:
        return found is not other
    part = parts[found.label]
    scales = np.full((3, 4), 0.0 if part.symmetries.is_ball else 0.5)
    scales[:, 3] = np.array([1, 1, other.by_depth]) / part.mesh.radius**2
    gaps = np.square(found.pose @ part.equal_poses - other.pose)[:, :3] * scales
    return bool(gaps.sum(axis=(1, 2)).min() > SAME_POSE[other.by_depth] ** 2)


@kernel
def _claim(
    claims: Array,
    beliefs: Array,
    scene: DepthMap,
    views: Viewpoints,
    radius: float,
    pose: Array,
    by_depth: bool,
) -> tuple[bool, int, float]:
    """Claim a pose's evidence for a new place, unless most belongs to those with these `beliefs`.

    Returns whether it did; else the place that has most; and the share that is likely taken.
    """
    number, cells = len(beliefs), scene.cells
    view, reach = nearest_view(views.directions, pose)[0], tolerance(scene, pose, radius)
    count = views.surface.shape[1]
    spacing = math.sqrt(views.areas[view] / count)  # metres between its points
    own, used, shared, taken = np.empty((count, 3), np.int64), 0, 0, 0.0
    owners = np.zeros(number + 1, np.int64)  # the first stands for none
    for at in range(count):
        point = moved(pose, triple(views.surface, view, at, 0))
        normal = turned(pose, triple(views.surface, view, at, NORMAL))
        y, x = cell_at(scene, *projected(scene.lens, point))
        if y >= 0 and (not by_depth or agreement(scene, point, normal, reach)[0] > 0.2):
            own[used, 0], own[used, 1], own[used, 2] = y, x, at
            used += 1
            if claims[y, x] >= 0:
                shared, taken = shared + 1, taken + beliefs[claims[y, x]]
                owners[claims[y, x] + 1] += 1
    if used == 0 or shared > MOST_SHARED * used:
        return False, int(owners.argmax()) - 1, 1.0
    half = int(0.8 * spacing * scene.lens[0] / max(pose[2, 3], radius) + 0.5)
    for at in range(used):
        y, x = own[at, 0], own[at, 1]
        normal = turned(pose, triple(views.surface, view, own[at, 2], NORMAL))
        for v in range(max(0, y - half), min(len(claims), y + half + 1)):
            for u in range(max(0, x - half), min(claims.shape[1], x + half + 1)):
                gap = dot(minus(triple(cells, v, u, 0), triple(cells, y, x, 0)), normal)
                if claims[v, u] < 0 and (not by_depth or abs(gap) < reach):
                    claims[v, u] = number
    return True, -1, taken / used
