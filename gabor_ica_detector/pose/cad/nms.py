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
SHARING_COST = 10.0  # log odds for all of the evidence


class Candidate(NamedTuple):
    """A refined pose."""

    label: str
    pose: Array
    """(4, 4), from the mesh's centred frame."""
    logit: float
    """The log odds that it is right."""
    visible: float
    by_depth: bool


def suppress(
    candidates: list[Candidate], parts: dict[str, Part], scene: DepthMap
) -> list[Candidate]:
    """Let the candidates claim cells of the scene, the best first, and weaken those that share."""
    claims, kept = np.zeros(scene.cells.shape[:2], np.float32), []
    for found in sorted(candidates, key=lambda found: -found.logit):
        part = parts[found.label]
        shared = _claim(
            claims, scene, part.viewpoints, part.mesh.radius, found.pose, found.by_depth
        )
        if shared <= MOST_SHARED:
            kept.append(
                found._replace(logit=found.logit - SHARING_COST * max(0, shared - FREE_SHARE))
            )
    return sorted(kept, key=lambda found: -found.logit)


@kernel
def _claim(
    claims: Array, scene: DepthMap, views: Viewpoints, radius: float, pose: Array, by_depth: bool
) -> float:
    """The share of a pose's evidence that is claimed already. Unless it is most, claim all."""
    view, reach = nearest_view(views.directions, pose)[0], tolerance(scene, pose, radius)
    count = views.surface.shape[1]
    spacing = math.sqrt(views.areas[view] / count)  # metres between its points
    own, used, shared = np.empty((count, 2), np.int64), 0, 0
    for at in range(count):
        point = moved(pose, triple(views.surface, view, at, 0))
        normal = turned(pose, triple(views.surface, view, at, NORMAL))
        y, x = cell_at(scene, *projected(scene.lens, point))
        if y >= 0 and (not by_depth or agreement(scene, point, normal, reach)[0] > 0.2):
            own[used, 0], own[used, 1] = y, x
            used, shared = used + 1, shared + (claims[y, x] > 0)
    if used == 0 or shared > MOST_SHARED * used:
        return 1.0
    half = int(0.8 * spacing * scene.lens[0] / max(pose[2, 3], radius) + 0.5)
    for at in range(used):
        y, x = own[at, 0], own[at, 1]
        for v in range(max(0, y - half), min(len(claims), y + half + 1)):
            for u in range(max(0, x - half), min(claims.shape[1], x + half + 1)):
                if (
                    not by_depth
                    or abs(scene.cells[v, u, 2] - scene.cells[y, x, 2]) < 2 * spacing + reach
                ):
                    claims[v, u] = 1
    return shared / used
