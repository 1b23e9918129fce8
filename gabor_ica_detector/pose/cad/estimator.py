"""The 6D stage: from a frame and a method's 2D detections to the poses of a library's meshes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from gabor_ica_detector.formats.images import in_colour
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.settings import SMALLEST_SIZE
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.colour_search import rough_poses, search_colour
from gabor_ica_detector.pose.cad.depth_fit import BACKGROUND, DepthEvidence, Frame, match_range
from gabor_ica_detector.pose.cad.depth_map import DepthMap, depth_map, grid_stride, uncertainty
from gabor_ica_detector.pose.cad.depth_search import Budget, ScenePoints, search_depth, voted_poses
from gabor_ica_detector.pose.cad.detections import describe, score_of
from gabor_ica_detector.pose.cad.nms import Candidate, explained, places_of, suppress
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.pinhole import undistorted, undistorted_seed
from gabor_ica_detector.pose.cad.scoring import COLOUR, plane_terms
from gabor_ica_detector.pose.cad.seeds import range_of, range_on, worthwhile
from gabor_ica_detector.pose.cad.support import (
    NO_PLANES,
    colour_support,
    common_plane,
    plane_behind,
    planes_in,
    settled,
)
from gabor_ica_detector.pose.cad.vectors import Fits, Lens
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.teaching.rendering import render_from

logger = logging.getLogger(__name__)

SEED_WAVES = 5, 5, 4, 4  # weak seeds that are followed up without depth, wave by wave
DEPTH_SEEDS, FAIR_SEED = 3, 0.05  # and with it, if they have this score
UNSEEN_SEEDS = 5  # of parts that depth does not show, being black, shiny or thin
THIN = 3.0  # uncertainties of the depth under which a part merges with the table
SETTLING = 0.6  # a guessed plane's share in a resting part's range; its own size has the rest
LIKELY = -1.5  # log odds from which a pose explains the seeds on it
PLAUSIBLE = -3.0  # and from which it has a say on the plane
# With depth, for all the parts together: a glance, then a search of what that leaves unexplained.
GLANCE, SEARCH = Budget(600, 200, 96), Budget(1200, 420, 110)
SURE = 1.0  # log odds from which a pose explains its depth
FOUND_SHARE = 0.25  # of the search goes to a label that was found, against one that was not
REFINED_A_SEED = 6


class PoseEstimator:
    """Finds the poses of some parts. Several threads may share one."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self.parts, self._warned = parts, False
        if parts:
            self._warm_up()

    def estimate(
        self,
        frame: Array,
        camera: Camera,
        depth: Array | None,
        seeds: Sequence[Detection],
        min_scores: dict[str, float],
        roi: tuple[float, ...],
        workers: Workers,
    ) -> list[Detection]:
        """List the parts in a frame that reach their label's least score.

        `seeds` are 2D detections down to SEED_SCORE.
        """
        image, lens = undistorted(frame, camera, roi)
        if not image.size:
            return []
        seeds = sorted(seeds, key=lambda seed: -seed.score)
        seeds = [undistorted_seed(seed, camera, lens) for seed in seeds if seed.label in self.parts]
        scene = None if depth is None else self.scene(*undistorted(depth, camera, roi))
        if scene is not None and not self._warned:
            self._check_range(scene, lens)
        image = in_colour(image)
        searcher = self if np.diff(image[::16, ::16]).any() else self._for_grey_frames
        candidates, scene = searcher.candidates(image, lens, scene, seeds, workers)
        return [
            describe(found, self.parts[found.label], camera)
            for found in suppress(candidates, self.parts, scene)
            if score_of(found, self.parts[found.label]) >= min_scores[found.label]
        ]

    def candidates(
        self,
        image: Array,
        lens: Lens,
        scene: DepthMap | None,
        seeds: list[Detection],
        workers: Workers,
    ) -> tuple[list[Candidate], DepthMap]:
        """Every refined pose in an undistorted BGR picture, and the grid on which they compete."""
        if scene is None:
            scene = _empty_scene(image, lens)
            return self._in_waves(image, lens, scene, seeds, workers), scene
        least = BACKGROUND * min(part.mesh.radius for part in self.parts.values())
        frame = Frame(image, lens, scene, planes_in(scene, least))
        return self._by_depth(frame, seeds, workers), scene

    def _check_range(self, scene: DepthMap, lens: Lens) -> None:
        """Say once if the depth is so far off that no part could be seen: its unit may be wrong."""
        depths = scene.cells[::8, ::8, 2]
        nearest = float(depths.min(initial=np.inf, where=depths > 0))
        pixels = lens[0] * max(part.diameter for part in self.parts.values()) / nearest
        if 0 < pixels < 2 * SMALLEST_SIZE:
            self._warned = True
            logger.warning(
                "the nearest depth is %.3g m, where the largest mesh is only %.0f pixels long: "
                "check the unit of the depth, and mesh_unit",
                nearest,
                pixels,
            )

    @cached_property
    def _for_grey_frames(self) -> PoseEstimator:
        return PoseEstimator({label: part.in_grey() for label, part in self.parts.items()})

    def _warm_up(self) -> None:
        """Load the kernels and make the templates, so that the first frame is as quick as any."""
        label, part = next(iter(self.parts.items()))
        view = render_from(part.mesh, part.viewpoints.directions[0].astype(float), 64)
        image, ((fx, _, cx), (_, fy, cy), _) = view.albedo().astype(np.uint8), view.matrix.tolist()
        seeds = [Detection(name, 1.0, (4, 4, 28, 28)) for name in self.parts]
        seeds.append(Detection(label, 1.0, (4, 4, 60, 60)))
        lens = fx, fy, cx, cy
        for scene in (self.scene(view.depth + (view.depth == 0), lens), None):
            found, grid = self.candidates(image, lens, scene, seeds, SERIAL)
            suppress(found, self.parts, grid)

    def scene(self, depth: Array, lens: Lens) -> DepthMap | None:
        """The grid that resolves the smallest part, or None if the picture has no depth."""
        stride = grid_stride(depth, lens, min(part.mesh.radius for part in self.parts.values()))
        return depth_map(depth, lens, stride) if stride else None

    def _in_waves(
        self, image: Array, lens: Lens, scene: DepthMap, seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        """Follow the best seeds, then the best of those whose place and label are still open.

        Once some parts are seen to rest on one plane, that guides the search for the others.
        """
        found: list[Candidate] = []
        leaders: list[Candidate] = []
        planes = NO_PLANES
        for count in SEED_WAVES:
            likely = [one for one in leaders if one.logit > LIKELY]
            ranges = [
                range_on(plane, seed, self.parts[seed.label], lens)
                for plane in planes
                for seed in seeds
            ]
            wave = worthwhile(seeds, count, likely, self.parts, lens, ranges)
            found += self._by_colour(image, lens, [seeds[at] for at in wave], planes, workers)
            seeds = [seed for at, seed in enumerate(seeds) if at not in wave]
            places = places_of([one for one in found if one.logit > PLAUSIBLE], self.parts, scene)
            leaders = [place.candidates[0] for place in places]
            planes = common_plane(
                [self.parts[one.label] for one in leaders],
                np.array([one.pose for one in leaders]),
                sigmoid(np.array([one.logit for one in leaders])),
            )
        return self._on_plane(found, planes, measured=False)

    def _on_plane(self, found: list[Candidate], planes: Array, measured: bool) -> list[Candidate]:
        """Add the evidence of a plane, if there is one, to poses from colour."""
        result = []
        for label in dict.fromkeys(one.label for one in found):
            part, own = self.parts[label], [one for one in found if one.label == label]
            poses = np.array([one.pose for one in own])
            terms = plane_terms(colour_support(part, planes, poses))
            poses, rests = settled(part, planes, poses, 1.0 if measured else SETTLING)
            rows = zip(own, poses, terms, COLOUR.logits(terms), rests & measured, strict=True)
            result += [
                one._replace(pose=pose, logit=one.logit + gain, terms=one.terms + row, on_plane=on)
                for one, pose, row, gain, on in rows
            ]
        return result

    def _by_colour(
        self, image: Array, lens: Lens, seeds: list[Detection], planes: Array, workers: Workers
    ) -> list[Candidate]:
        def follow(seed: Detection) -> list[Candidate]:
            fits = search_colour(self.parts[seed.label], image, lens, seed, planes)
            seen = ColourEvidence(*fits.evidence.T)
            return _listed(seed.label, fits, seen.visible, seen.contour, by_depth=False)

        return list(chain(*workers.map(follow, seeds)))

    def _by_depth(self, frame: Frame, seeds: list[Detection], workers: Workers) -> list[Candidate]:
        by_size = sorted(self.parts.values(), key=lambda one: one.mesh.radius)
        largest = {part.pairs.spacing[0]: part.mesh.radius for part in by_size}
        samples = {spacing: ScenePoints.of(frame, spacing, largest[spacing]) for spacing in largest}

        def fitted(label: str, poses: Array, count: int) -> list[Candidate]:
            fits = search_depth(self.parts[label], frame, poses, count)
            seen = DepthEvidence(*fits.evidence.T)
            match = seen.confirmed / (1 - seen.hidden - seen.unknown).clip(1e-9)
            return _listed(label, fits, 1 - seen.hidden, match, by_depth=True)

        def vote(label: str, budget: Budget) -> list[Candidate]:
            part, own = self.parts[label], [seed for seed in seeds if seed.label == label]
            poses = voted_poses(part, frame, samples[part.pairs.spacing[0]], own, budget)
            return fitted(label, poses, budget.refined)

        def round_of(budget: Budget, sure: list[Candidate]) -> list[Candidate]:
            shares = dict.fromkeys(self.parts, 1.0) | {one.label: FOUND_SHARE for one in sure}
            budgets = {
                label: budget.share(shares[label] / sum(shares.values())) for label in shares
            }
            return list(chain(*workers.map(lambda label: vote(label, budgets[label]), budgets)))

        def follow(seed: Detection) -> list[Candidate]:
            part = self.parts[seed.label]
            crop, poses = rough_poses(part, frame.image, frame.lens, seed, frame.planes)
            poses = crop.rotation @ poses
            match_range(frame.scene, part.viewpoints, poses)
            return fitted(seed.label, poses, REFINED_A_SEED)

        found = round_of(GLANCE, [])
        places = places_of([one for one in found if one.logit > SURE], self.parts, frame.scene)
        sure = [place.candidates[0] for place in places]
        cells = explained(sure, self.parts, frame.scene)
        samples = {spacing: points.without(frame, cells) for spacing, points in samples.items()}
        found += round_of(SEARCH, sure)
        sure = [one for one in found if one.logit > 0]

        ranges = [range_of(seed, frame) for seed in seeds]
        solid, unseen = [], []
        for seed, depth in zip(seeds, ranges, strict=True):
            thickness = 2 * self.parts[seed.label].rests[0, 3]
            if depth and thickness < THIN * uncertainty.py_func(frame.scene, depth, 1.0):
                unseen.append((seed, depth))
            elif seed.score > FAIR_SEED:
                (solid if depth else unseen).append((seed, depth))

        def chosen(rows: list[tuple[Detection, float]], count: int) -> list[Detection]:
            own, depths = [seed for seed, _ in rows], [depth for _, depth in rows]
            return [own[at] for at in worthwhile(own, count, sure, self.parts, frame.lens, depths)]

        found += chain(*workers.map(follow, chosen(solid, DEPTH_SEEDS)))
        for seed in chosen(unseen, UNSEEN_SEEDS):
            planes = plane_behind(frame.scene, frame.planes, seed.box, frame.lens)
            fits = self._by_colour(frame.image, frame.lens, [seed], planes, workers)
            found += self._on_plane(fits, planes, measured=True)
        return found


def _listed(
    label: str, fits: Fits, visible: Array, match: Array, by_depth: bool
) -> list[Candidate]:
    rows = zip(fits.poses, fits.logits.tolist(), visible, match, strict=True)
    return [
        Candidate(label, *row, by_depth, terms) for row, terms in zip(rows, fits.terms, strict=True)
    ]


def _empty_scene(image: Array, lens: Lens) -> DepthMap:
    """A grid without depth, on which poses compete."""
    stride = max(1, max(image.shape) // 320)
    fx, fy, cx, cy = (value / stride for value in lens)
    return DepthMap(
        np.zeros((*image[::stride, ::stride].shape[:2], 7), np.float32), (fx, fy, cx, cy), 0.0
    )
