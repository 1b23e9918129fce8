"""How far a pose is from the truth, as the BOP challenge measures it (Hodaň et al., 2020)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.symmetry import Symmetries
from gabor_ica_detector.pose.rigid import rigid

AXIS_STEPS = 315  # turns tried about an axis of symmetry, as in BOP


@dataclass(frozen=True, eq=False)
class Shape:
    """What errors are measured on, in a mesh file's frame and in metres."""

    extremes: Array
    """(n, 3) vertices, among which is the one that moves furthest."""
    surface: Array
    """(m, 3) points, evenly spread."""
    symmetries: Array
    """(k, 4, 4), with the identity."""
    diameter: float

    @classmethod
    def of(cls, part: Part, symmetries: Symmetries | None = None) -> Shape:
        """Take the symmetries that teaching found, unless others are given in the file's frame."""
        centre = part.mesh.centre
        if symmetries is None:
            motions = rigid(centre) @ part.symmetries.all_exact(AXIS_STEPS) @ rigid(-centre)
        else:
            motions = symmetries.all_exact(AXIS_STEPS)
        surface = part.viewpoints.surface[..., :3].reshape(-1, 3)[::17]
        return cls(part.extremes + centre, surface + centre, motions, part.diameter)

    def mssd(self, pose: Array, truth: Array) -> float:
        """The maximum symmetry-aware surface distance, in diameters."""
        gaps = _moved(self.extremes, pose) - _moved(self.extremes, truth @ self.symmetries)
        return float(np.linalg.norm(gaps, axis=2).max(axis=1).min() / self.diameter)

    def mspd(self, pose: Array, truth: Array, matrix: Array) -> float:
        """The maximum symmetry-aware projection distance, in pixels of a camera with this K."""
        ours, theirs = (
            _moved(self.extremes, poses) @ matrix.T for poses in (pose, truth @ self.symmetries)
        )
        gaps = ours[..., :2] / ours[..., 2:] - theirs[..., :2] / theirs[..., 2:]
        return float(np.linalg.norm(gaps, axis=2).max(axis=1).min())

    def add(self, pose: Array, truth: Array) -> float:
        """ADD, or ADD-S if the part is symmetric: the mean distance of its points, in diameters."""
        ours, theirs = _moved(self.surface, pose), _moved(self.surface, truth)
        if len(self.symmetries) > 1:
            return float(KDTree(ours).query(theirs)[0].mean() / self.diameter)
        return float(np.linalg.norm(ours - theirs, axis=1).mean() / self.diameter)

    def nearest(self, pose: Array, truths: Array) -> tuple[int, float]:
        """The row of (n, 4, 4) truths with the least `mssd`, and that."""
        middle = self.surface.mean(axis=0)[None]
        gaps = np.linalg.norm(_moved(middle, truths) - _moved(middle, pose), axis=2)[:, 0]
        errors = {int(row): self.mssd(pose, truths[row]) for row in np.argsort(gaps)[:3]}
        return min(errors.items(), key=lambda item: item[1])


def _moved(points: Array, poses: Array) -> Array:
    return np.asarray(points @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3])
