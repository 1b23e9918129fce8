"""The search of a whole frame for all parts, with depth."""

from __future__ import annotations

from itertools import chain

from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_search import rough_poses
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence, Frame, match_range
from gabor_ica_detector.pose.cad.depth_map import uncertainty
from gabor_ica_detector.pose.cad.depth_search import Budget, ScenePoints, search_depth, voted_poses
from gabor_ica_detector.pose.cad.nms import Candidate, candidates_of, explained
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.seeds import range_of, worthwhile
from gabor_ica_detector.pose.cad.support import plane_behind
from gabor_ica_detector.pose.cad.without_depth import follow_seeds, on_plane

# For all the parts together: a glance, then a search of what that leaves unexplained.
GLANCE, SEARCH = Budget(600, 200, 96), Budget(1200, 420, 110)
SURE = 1.0  # log odds from which a pose explains its depth
FOUND_SHARE = 0.25  # of the search goes to a label that was found, against one that was not
SOLID_SEEDS, FAIR_SEED = 3, 0.07  # weak seeds that are then followed up, if they have this score
REFINED_A_SEED = 6
UNSEEN_SEEDS = 5  # and those of parts that depth does not show, being black, shiny or thin
THIN = 3.0  # uncertainties of the depth under which a part merges with the table


def find_by_depth(
    parts: dict[str, Part], frame: Frame, seeds: list[Detection], workers: Workers
) -> list[Candidate]:
    """Vote in two rounds, and then follow the 2D detections that the votes do not explain."""
    by_size = sorted(parts.values(), key=lambda one: one.mesh.radius)
    largest = {part.pairs.spacing[0]: part.mesh.radius for part in by_size}
    samples = {spacing: ScenePoints.of(frame, spacing, largest[spacing]) for spacing in largest}

    def vote(label: str, budget: Budget) -> list[Candidate]:
        part = parts[label]
        poses = voted_poses(part, frame, samples[part.pairs.spacing[0]], budget)
        return _fitted(label, part, frame, poses, budget.refined)

    def round_of(budget: Budget, sure: list[Candidate]) -> list[Candidate]:
        shares = dict.fromkeys(parts, 1.0) | {one.label: FOUND_SHARE for one in sure}
        budgets = {label: budget.share(shares[label] / sum(shares.values())) for label in shares}
        return list(chain(*workers.map(lambda label: vote(label, budgets[label]), budgets)))

    found = round_of(GLANCE, [])
    sure, cells = explained([one for one in found if one.logit > SURE], parts, frame.scene)
    samples = {spacing: points.without(frame, cells) for spacing, points in samples.items()}
    found += round_of(SEARCH, sure)
    return found + _from_seeds(
        parts, frame, seeds, [one for one in found if one.logit > 0], workers
    )


def _from_seeds(
    parts: dict[str, Part],
    frame: Frame,
    seeds: list[Detection],
    known: list[Candidate],
    workers: Workers,
) -> list[Candidate]:
    """Poses for the best seeds that no `known` pose explains."""
    solid: list[tuple[Detection, float]] = []
    unseen: list[tuple[Detection, float]] = []
    for seed in seeds:
        depth, thickness = range_of(seed, frame), 2 * parts[seed.label].rests[0, 3]
        if depth and thickness < THIN * uncertainty.py_func(frame.scene, depth, 1.0):
            unseen.append((seed, depth))
        elif seed.score > FAIR_SEED:
            (solid if depth else unseen).append((seed, depth))

    def chosen(rows: list[tuple[Detection, float]], count: int) -> list[Detection]:
        own, depths = [seed for seed, _ in rows], [depth for _, depth in rows]
        return [own[at] for at in worthwhile(own, count, known, parts, frame.lens, depths)]

    def by_depth(seed: Detection) -> list[Candidate]:
        part = parts[seed.label]
        crop, poses = rough_poses(part, frame.image, frame.lens, seed, frame.planes)
        poses = crop.rotation @ poses
        match_range(frame.scene, part.viewpoints, poses)
        return _fitted(seed.label, part, frame, poses, REFINED_A_SEED)

    def by_colour(seed: Detection) -> list[Candidate]:
        planes = plane_behind(frame.scene, frame.planes, seed.box, frame.lens)
        fits = follow_seeds(parts, frame.image, frame.lens, [seed], planes, SERIAL)
        return on_plane(parts, fits, planes, measured=True)

    return list(
        chain(
            *workers.map(by_depth, chosen(solid, SOLID_SEEDS)),
            *workers.map(by_colour, chosen(unseen, UNSEEN_SEEDS)),
        )
    )


def _fitted(label: str, part: Part, frame: Frame, poses: Array, count: int) -> list[Candidate]:
    fits = search_depth(part, frame, poses, count)
    seen = DepthEvidence(*fits.evidence.T)
    match = seen.confirmed / (1 - seen.hidden - seen.unknown).clip(1e-9)
    return candidates_of(label, fits, 1 - seen.hidden, match, by_depth=True)
