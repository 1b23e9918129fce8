"""The 6D stage: from a frame and a method's 2D detections to the poses of a library's meshes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gabor_ica_detector.formats.images import in_colour
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.settings import SMALLEST_SIZE
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.depth_fit import BACKGROUND, Frame
from gabor_ica_detector.pose.cad.depth_map import DepthMap, depth_map, grid_stride
from gabor_ica_detector.pose.cad.detections import describe, score_of
from gabor_ica_detector.pose.cad.nms import Candidate, suppress
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.pinhole import undistorted, undistorted_seed
from gabor_ica_detector.pose.cad.support import planes_in
from gabor_ica_detector.pose.cad.vectors import Lens
from gabor_ica_detector.pose.cad.with_depth import find_by_depth
from gabor_ica_detector.pose.cad.without_depth import find_by_colour
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.teaching.rendering import render_from

logger = logging.getLogger(__name__)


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
            for found in suppress(candidates, self.parts, scene, min(min_scores.values()))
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
            return find_by_colour(self.parts, image, lens, scene, seeds, workers), scene
        least = BACKGROUND * min(part.mesh.radius for part in self.parts.values())
        frame = Frame(image, lens, scene, planes_in(scene, least))
        return find_by_depth(self.parts, frame, seeds, workers), scene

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


def _empty_scene(image: Array, lens: Lens) -> DepthMap:
    """A grid without depth, on which poses compete."""
    stride = max(1, max(image.shape) // 320)
    fx, fy, cx, cy = (value / stride for value in lens)
    return DepthMap(
        np.zeros((*image[::stride, ::stride].shape[:2], 7), np.float32), (fx, fy, cx, cy), 0.0
    )
