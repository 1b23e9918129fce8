"""The 6D stage: from a frame and a method's 2D detections to the poses of a library's meshes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gabor_ica_detector.formats.images import in_colour
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.colour_search import rough_poses, search_colour
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence, Frame, match_range
from gabor_ica_detector.pose.cad.depth_map import DepthMap, depth_map, grid_stride
from gabor_ica_detector.pose.cad.depth_search import ScenePoints, search_depth, voted_poses
from gabor_ica_detector.pose.cad.detections import describe
from gabor_ica_detector.pose.cad.nms import Candidate, suppress
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.pinhole import undistorted, undistorted_seed
from gabor_ica_detector.pose.cad.seeds import range_of, worthwhile
from gabor_ica_detector.pose.cad.vectors import Lens
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.teaching.rendering import render_from

SEED_WAVES = 5, 5, 4, 4  # weak seeds that are followed up without depth, wave by wave
DEPTH_SEEDS = 6  # and with it
LIKELY = -1.5  # log odds from which a pose explains the seeds on it
# Budgets with depth: for all the parts together, and the least for each.
REFERENCES = 2400, 100  # points that vote
VOTED = 800, 60  # poses that get a first look
REFINED = 240, 30  # and a second
REFINED_A_SEED = 6


class PoseEstimator:
    """Finds the poses of some parts. Several threads may share one."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self.parts = parts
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
        """List the parts in a frame that reach their label's least score, the best first.

        `seeds` are 2D detections down to SEED_SCORE.
        """
        image, lens = undistorted(frame, camera, roi)
        if not image.size:
            return []
        seeds = sorted(seeds, key=lambda seed: -seed.score)
        seeds = [undistorted_seed(seed, camera, lens) for seed in seeds if seed.label in self.parts]
        scene = None if depth is None else self._scene(*undistorted(depth, camera, roi))
        return [
            describe(found, self.parts[found.label], camera)
            for found in self._search(in_colour(image), lens, scene, seeds, workers)
            if sigmoid(np.array(found.logit)) >= min_scores[found.label]
        ]

    def _search(
        self,
        image: Array,
        lens: Lens,
        scene: DepthMap | None,
        seeds: list[Detection],
        workers: Workers,
    ) -> list[Candidate]:
        if scene is None:
            return self._in_waves(image, lens, seeds, workers)
        return suppress(
            self._by_depth(Frame(image, lens, scene), seeds, workers), self.parts, scene
        )

    def _warm_up(self) -> None:
        """Load the kernels and make the templates, so that the first frame is as quick as any."""
        label, part = next(iter(self.parts.items()))
        view = render_from(part.mesh, part.viewpoints.directions[0].astype(float), 64)
        image, camera = view.albedo().astype(np.uint8), Camera(view.matrix, size=(64, 64))
        seeds = [Detection(name, 1.0, (4, 4, 28, 28)) for name in self.parts]
        seeds.append(Detection(label, 1.0, (4, 4, 60, 60)))
        for depth in (view.depth + (view.depth == 0), None):
            self.estimate(image, camera, depth, seeds, dict.fromkeys(self.parts, 0.0), (), SERIAL)

    def _scene(self, depth: Array, lens: Lens) -> DepthMap | None:
        stride = grid_stride(depth, lens, min(part.mesh.radius for part in self.parts.values()))
        return depth_map(depth, lens, stride) if stride else None

    def _in_waves(
        self, image: Array, lens: Lens, seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        """Follow the best seeds, then the best of those whose place and label are still open."""
        scene = _empty_scene(image, lens)
        found: list[Candidate] = []
        for count in SEED_WAVES:
            likely = suppress([one for one in found if one.logit > LIKELY], self.parts, scene)
            wave = worthwhile(seeds, count, likely, self.parts, lens)
            found += self._by_colour(image, lens, [seeds[at] for at in wave], workers)
            seeds = [seed for at, seed in enumerate(seeds) if at not in wave]
        return suppress(found, self.parts, scene)

    def _by_colour(
        self, image: Array, lens: Lens, seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        def follow(seed: Detection) -> list[Candidate]:
            fits = search_colour(self.parts[seed.label], image, lens, seed)
            seen = ColourEvidence(*fits.evidence.T)
            rows = zip(fits.poses, fits.logits, seen.visible, seen.contour, strict=True)
            return [Candidate(seed.label, *row, by_depth=False) for row in rows]

        return list(chain(*workers.map(follow, seeds)))

    def _by_depth(self, frame: Frame, seeds: list[Detection], workers: Workers) -> list[Candidate]:
        by_size = sorted(self.parts.values(), key=lambda one: one.mesh.radius)
        largest = {part.pairs.spacing[0]: part.mesh.radius for part in by_size}
        samples = {spacing: ScenePoints.of(frame, spacing, largest[spacing]) for spacing in largest}

        references, voted, refined = (
            max(least, whole // len(self.parts)) for whole, least in (REFERENCES, VOTED, REFINED)
        )

        def fitted(label: str, poses: Array, count: int) -> list[Candidate]:
            fits = search_depth(self.parts[label], frame, poses, count)
            seen = DepthEvidence(*fits.evidence.T)
            match = seen.confirmed / (1 - seen.hidden - seen.unknown).clip(1e-9)
            rows = zip(fits.poses, fits.logits, 1 - seen.hidden, match, strict=True)
            return [Candidate(label, *row, by_depth=True) for row in rows]

        def vote(label: str) -> list[Candidate]:
            part, boxes = self.parts[label], [seed.box for seed in seeds if seed.label == label]
            poses = voted_poses(part, samples[part.pairs.spacing[0]], boxes, references, voted)
            return fitted(label, poses, refined)

        def follow(seed: Detection) -> list[Candidate]:
            part = self.parts[seed.label]
            crop, poses = rough_poses(part, frame.image, frame.lens, seed)
            poses = crop.rotation @ poses
            match_range(frame.scene, part.viewpoints, poses)
            return fitted(seed.label, poses, REFINED_A_SEED)

        found = list(chain(*workers.map(vote, self.parts)))
        sure = [one for one in found if one.logit > 0]
        ranges = [range_of(seed, frame) for seed in seeds]
        chosen = worthwhile(seeds, DEPTH_SEEDS, sure, self.parts, frame.lens, ranges)
        found += chain(*workers.map(follow, [seeds[at] for at in chosen if ranges[at]]))
        blind = [seeds[at] for at in chosen if not ranges[at]]
        return found + self._by_colour(frame.image, frame.lens, blind, workers)


def _empty_scene(image: Array, lens: Lens) -> DepthMap:
    """A grid without depth, on which poses compete."""
    stride = max(1, max(image.shape) // 320)
    fx, fy, cx, cy = (value / stride for value in lens)
    return DepthMap(
        np.zeros((*image[::stride, ::stride].shape[:2], 7), np.float32), (fx, fy, cx, cy), 0.0
    )
