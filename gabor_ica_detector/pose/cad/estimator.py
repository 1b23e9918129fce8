"""The 6D stage: from a frame and a method's 2D detections to the poses of a library's meshes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain

import cv2
import numpy as np
from scipy.special import expit

from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.model.detection import Box3D, Detection, OrientedBox
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.colour_search import rough_poses, search_colour
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence, Frame, match_range
from gabor_ica_detector.pose.cad.depth_map import DepthMap, depth_map, grid_stride
from gabor_ica_detector.pose.cad.depth_search import Samples, search_depth, voted_poses
from gabor_ica_detector.pose.cad.nms import Candidate, suppress
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.pinhole import undistorted, undistorted_seed
from gabor_ica_detector.pose.cad.vectors import Lens
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.rigid import rigid
from gabor_ica_detector.teaching.rendering import render_from

SURE_SEED = 0.2  # every seed above this is followed up
SEED_WAVES = 6, 5, 4  # and weaker ones up to this many, without depth
DEPTH_SEEDS = 4  # or this many, with it
LIKELY = -1.5  # log odds from which a pose explains the seeds on it
REPEAT = 0.1  # what a weak seed's score counts for if its label has been found
# Budgets with depth: for all the parts together, and the least for each.
REFERENCES = 3000, 100  # points that vote
VOTED = 800, 60  # poses that get a first look
REFINED = 240, 24  # and a second
REFINED_A_SEED = 6
LEAST_DEPTH = 0.3  # a seed with depth on less of its box is shiny or black, and is fitted by colour


class PoseEstimator:
    """Finds the poses of some parts. Several threads may share one."""

    def __init__(self, parts: dict[str, Part]) -> None:
        self.parts = parts
        for label, part in parts.items():
            self._warm_up(label, part)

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

        `seeds` are 2D detections down to SEED_SCORE, the best first.
        """
        labels = [label for label in self.parts if min_scores[label] <= 1]
        image, lens = undistorted(frame, camera, roi)
        if not (labels and image.size):
            return []
        image = np.array(np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)), order="C")
        seeds = [undistorted_seed(seed, camera, lens) for seed in seeds if seed.label in labels]
        scene = None if depth is None else self._scene(*undistorted(depth, camera, roi), labels)
        if scene is None:
            scene = _empty_scene(image, lens)
            candidates = self._in_waves(image, lens, seeds, workers)
        else:
            candidates = self._by_depth(Frame(image, lens, scene), labels, seeds, workers)
        return [
            _describe(found, self.parts[found.label], camera)
            for found in suppress(candidates, self.parts, scene)
            if expit(found.logit) >= min_scores[found.label]
        ]

    def _warm_up(self, label: str, part: Part) -> None:
        """Load the kernels and make the templates, so that the first frame is as quick as any."""
        view = render_from(part.mesh, part.viewpoints.directions[0].astype(float), 64)
        image, camera = view.albedo().astype(np.uint8), Camera(view.matrix, size=(64, 64))
        least = dict.fromkeys(self.parts, math.inf) | {label: 0.0}
        seeds = [Detection(label, 1.0, (4, 4, 60, 60)), Detection(label, 1.0, (4, 4, 36, 36))]
        for depth in (view.depth, None):
            self.estimate(image, camera, depth, seeds, least, (), SERIAL)

    def _scene(self, depth: Array, lens: Lens, labels: list[str]) -> DepthMap | None:
        stride = grid_stride(depth, lens, min(self.parts[label].mesh.radius for label in labels))
        return depth_map(depth, lens, stride) if stride else None

    def _in_waves(
        self, image: Array, lens: Lens, seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        """Follow the best seeds, then the best of those whose place and label are still open."""
        found: list[Candidate] = []
        for count in SEED_WAVES:
            likely = [one for one in found if one.logit > LIKELY]
            seeds = [seed for seed in seeds if not _explained(seed, likely, lens)]
            wave = _worthwhile(seeds, count, {one.label for one in likely})
            found += self._by_colour(image, lens, wave, workers)
            seeds = [seed for seed in seeds if not any(seed is other for other in wave)]
        return found

    def _by_colour(
        self, image: Array, lens: Lens, seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        def follow(seed: Detection) -> list[Candidate]:
            fits = search_colour(self.parts[seed.label], image, lens, seed)
            rows = zip(
                fits.poses, fits.logits, ColourEvidence(*fits.evidence.T).visible, strict=True
            )
            return [Candidate(seed.label, *row, by_depth=False) for row in rows]

        return list(chain(*workers.map(follow, seeds)))

    def _by_depth(
        self, frame: Frame, labels: list[str], seeds: list[Detection], workers: Workers
    ) -> list[Candidate]:
        by_size = sorted((self.parts[label] for label in labels), key=lambda one: one.mesh.radius)
        largest = {part.pairs.spacing[0]: part.mesh.radius for part in by_size}
        samples = {spacing: Samples.of(frame, spacing, largest[spacing]) for spacing in largest}

        references, voted, refined = (
            max(least, whole // len(labels)) for whole, least in (REFERENCES, VOTED, REFINED)
        )

        def fitted(label: str, poses: Array, count: int) -> list[Candidate]:
            fits = search_depth(self.parts[label], frame, poses, count)
            visible = 1 - DepthEvidence(*fits.evidence.T).hidden
            rows = zip(fits.poses, fits.logits, visible, strict=True)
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

        found = list(chain(*workers.map(vote, labels)))
        sure = [one for one in found if one.logit > 0]
        seeds = [seed for seed in seeds if not _explained(seed, sure, frame.lens)]
        seeds = _worthwhile(seeds, DEPTH_SEEDS, {one.label for one in sure})
        blind = [seed for seed in seeds if _depth_share(seed, frame) < LEAST_DEPTH]
        found += chain(*workers.map(follow, [seed for seed in seeds if seed not in blind]))
        return found + self._by_colour(frame.image, frame.lens, blind, workers)


def _worthwhile(seeds: list[Detection], count: int, found: set[str]) -> list[Detection]:
    """The sure seeds, and the best others, with a lead for labels that are not yet `found`."""
    ranks = [
        sum(other.label == seed.label for other in seeds[:at]) for at, seed in enumerate(seeds)
    ]
    order = sorted(
        range(len(seeds)),
        key=lambda at: (
            -seeds[at].score / (1 + ranks[at]) * (REPEAT if seeds[at].label in found else 1)
        ),
    )
    return [
        seeds[at] for place, at in enumerate(order) if place < count or seeds[at].score > SURE_SEED
    ]


def _explained(seed: Detection, found: list[Candidate], lens: Lens) -> bool:
    """Whether the middle of one of these parts lies in the middle of a seed's box."""
    x0, y0, x1, y1 = seed.box
    middle = (x0 + x1) / 2, (y0 + y1) / 2
    places = [
        one.pose[:2, 3] / one.pose[2, 3] * lens[:2] + lens[2:]
        for one in found
        if one.label == seed.label
    ]
    return any(math.dist(place, middle) < seed.size / 4 for place in places)


def _depth_share(seed: Detection, frame: Frame) -> float:
    """The share of the middle of a seed's box that has depth."""
    lens, grid = frame.lens, frame.scene.lens
    low, high = (np.reshape(seed.box, (2, 2)) - lens[2:]) / lens[:2] * grid[:2] + grid[2:]
    (x0, y0), (x1, y1) = np.array([3 * low + high, low + 3 * high]).clip(0).astype(int) // 4
    known = frame.scene.cells[y0 : y1 + 1, x0 : x1 + 1, 2] > 0
    return float(known.mean()) if known.size else 0.0


def _empty_scene(image: Array, lens: Lens) -> DepthMap:
    """A grid without depth, on which poses compete."""
    stride = max(1, max(image.shape) // 320)
    fx, fy, cx, cy = (value / stride for value in lens)
    return DepthMap(
        np.zeros((*image[::stride, ::stride].shape[:2], 7), np.float32), (fx, fy, cx, cy), 0.0
    )


def _describe(found: Candidate, part: Part, camera: Camera) -> Detection:
    """Project a pose into the camera's own frame."""
    pose, mesh = found.pose, part.mesh
    corners = part.outline(pose)
    corners = corners[np.append(True, np.diff(corners, axis=0).any(axis=1))]
    points = np.vstack([corners, part.extremes @ pose[:3, :3].T + pose[:3, 3], part.anchor(pose)])
    pixels = camera.project(points)
    outline, extremes, anchor = pixels[: len(corners)], pixels[:-1], pixels[-1]
    assert camera.size is not None
    box = np.append(extremes.min(axis=0), extremes.max(axis=0)).clip(0, camera.size * 2)
    (x, y), (width, height), degrees = cv2.minAreaRect(extremes.astype(np.float32))
    if width < height:
        width, height, degrees = height, width, degrees + 90
    return Detection(
        found.label,
        float(expit(found.logit)),
        tuple(box.tolist()),
        oriented_box=OrientedBox(x, y, width, height, math.radians((90 - degrees) % 180 - 90)),
        outline=tuple(map(tuple, outline.round(2).tolist())),
        visible=float(found.visible),
        anchor=tuple(anchor.tolist()),
        pose=part.symmetries.canonical(pose) @ rigid(-mesh.centre),
        box_3d=Box3D(rigid(mesh.centre), tuple(mesh.size.tolist())),
    )
