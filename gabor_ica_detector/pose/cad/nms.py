"""Non-maximum suppression of poses: each piece of a frame is evidence for one part only."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.depth_fit import agreement, cell_at, tolerance
from gabor_ica_detector.pose.cad.depth_map import DepthMap
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.vectors import moved, nearest_view, projected, triple, turned
from gabor_ica_detector.pose.cad.viewpoints import NORMAL, Viewpoints

FREE_SHARE = 0.15  # of a pose's evidence may belong to better ones at no cost, as borders blur
MOST_SHARED = 0.6  # with more, it is another reading of what a better one explains
RIVAL_GAIN = 2.0  # rivals share their noise, so a lead between them says more than its size
SAME_TURN = {True: math.radians(12), False: math.radians(25)}  # with depth, and without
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


def suppress(
    candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap
) -> list[Candidate]:
    """Let the candidates claim cells of the scene, the best first, and weaken those that share.

    A pose is also weakened by its best rival: another pose or label for the same cells. If the
    frame cannot tell the two apart, neither is more than half likely.
    """
    claims = np.full(scene.cells.shape[:2], -1, np.int32)
    kept: list[Candidate] = []
    rivals: dict[int, float] = {}
    for found in sorted(candidates, key=lambda found: -found.logit):
        part = parts[found.label]
        shared, owner = _claim(
            claims, len(kept), scene, part.viewpoints, part.mesh.radius, found.pose, found.by_depth
        )
        if shared <= MOST_SHARED:
            cost = SHARING_COST * max(0, shared - FREE_SHARE)
            kept.append(found._replace(logit=found.logit - cost))
        elif owner >= 0 and owner not in rivals and _differ(found, kept[owner], part):
            rivals[owner] = found.logit
    for owner, logit in rivals.items():
        own = kept[owner].logit
        kept[owner] = kept[owner]._replace(logit=-np.logaddexp(-own, RIVAL_GAIN * (logit - own)))
    return sorted(kept, key=lambda found: -found.logit)


def _differ(found: Candidate, other: Candidate, part: Part) -> bool:
    """Whether two readings of one place disagree in label, or clearly in how the part is turned."""
    if found.label != other.label:
        return True
    turns = (found.pose @ part.symmetries.all_exact())[:, :3, :3]
    return bool(
        np.sum(turns * other.pose[:3, :3], axis=(1, 2)).max()
        < 1 + 2 * math.cos(SAME_TURN[found.by_depth])
    )


@kernel
def _claim(
    claims: Array,
    number: int,
    scene: DepthMap,
    views: Viewpoints,
    radius: float,
    pose: Array,
    by_depth: bool,
) -> tuple[float, int]:
    """The share of a pose's evidence that is claimed already, and by whom. Unless it is most,
    claim the rest as `number`.
    """
    view, reach = nearest_view(views.directions, pose)[0], tolerance(scene, pose, radius)
    count = views.surface.shape[1]
    spacing = math.sqrt(views.areas[view] / count)  # metres between its points
    own, used, shared = np.empty((count, 2), np.int64), 0, 0
    owners = np.zeros(number + 1, np.int64)  # the first counts the free cells
    for at in range(count):
        point = moved(pose, triple(views.surface, view, at, 0))
        normal = turned(pose, triple(views.surface, view, at, NORMAL))
        y, x = cell_at(scene, *projected(scene.lens, point))
        if y >= 0 and (not by_depth or agreement(scene, point, normal, reach)[0] > 0.2):
            own[used, 0], own[used, 1] = y, x
            used, shared = used + 1, shared + (claims[y, x] >= 0)
            owners[claims[y, x] + 1] += 1
    if used == 0 or shared > MOST_SHARED * used:
        return 1.0, int(owners.argmax()) - 1
    half = int(0.8 * spacing * scene.lens[0] / max(pose[2, 3], radius) + 0.5)
    for at in range(used):
        y, x = own[at, 0], own[at, 1]
        for v in range(max(0, y - half), min(len(claims), y + half + 1)):
            for u in range(max(0, x - half), min(claims.shape[1], x + half + 1)):
                if (
                    not by_depth
                    or abs(scene.cells[v, u, 2] - scene.cells[y, x, 2]) < 2 * spacing + reach
                ):
                    claims[v, u] = number if claims[v, u] < 0 else claims[v, u]
    return shared / used, -1
