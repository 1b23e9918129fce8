"""The rigid motions that leave a part unchanged, or nearly."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, Viewpoints
from gabor_ica_detector.pose.rigid import rigid
from gabor_ica_detector.teaching.rendering import view_directions

EXACT = 0.02  # radii by which a symmetry may move the surface off itself
ALIKE = 0.06  # and a near symmetry most of it
MOSTLY = 0.8  # the share that is most of it
SAME_COLOUR = 40  # grey levels
# A scan is a little off itself everywhere, while a drawing's small errors are details.
ROUGH, SCANNED = 0.003, 0.03  # radii: the least median error of a scan, and nearly its greatest
SCANNED_COLOUR = 60  # grey levels: its light is baked in
SCANNED_TURN = 0.3  # radians within which its symmetries are one
TURN_STEPS = 72  # of a full turn, stand for a continuous symmetry while poses are compared
MOST_NEAR = 80


class Symmetries(NamedTuple):
    """(n, 4, 4) motions in the mesh's centred frame."""

    exact: Array
    """Those that change neither shape nor colours, from the identity on. With an `axis`, only
    the identity and any half turn that swaps the axis's ends."""
    axis: Array
    """(1, 6): the direction and a point of an axis about which any turn is exact; else (0, 6).
    A ball has a second row."""
    near: Array
    """Those that only colours or a detail tell apart. A frame has to decide between them."""

    @property
    def is_ball(self) -> bool:
        """Whether every turn about its middle is exact."""
        return len(self.axis) > 1

    def all_exact(self, steps: int = TURN_STEPS) -> Array:
        """`exact`, combined with so many turns about any `axis`."""
        if not len(self.axis):
            return self.exact
        angles = np.arange(steps) * 2 * np.pi / steps
        turns = turns_about(np.outer(angles, self.axis[0, :3]), self.axis[0, 3:])
        return np.asarray(turns[:, None] @ self.exact).reshape(-1, 4, 4)

    def canonical(self, pose: Array) -> Array:
        """Of the poses that look the same as this one, that which is turned least."""
        if self.is_ball:
            return rigid(pose[:3, 3])
        poses = pose @ self.exact
        if len(self.axis):
            # The trace after a turn by t about a is c + (trace - c) cos t + s sin t.
            direction, turns = self.axis[0, :3], poses[:, :3, :3]
            c = np.einsum("i,nij,j->n", direction, turns, direction)
            s = np.einsum("nij,ji->n", turns, np.cross(np.eye(3), direction))
            angles = np.arctan2(s, np.trace(turns, axis1=1, axis2=2) - c)
            poses = poses @ turns_about(np.outer(angles, direction), self.axis[0, 3:])
        return np.asarray(poses[np.trace(poses, axis1=1, axis2=2).argmax()])

    def __str__(self) -> str:
        if self.is_ball:
            return "any turn at all"
        if len(self.axis):
            axis = ", ".join(f"{value:.2f}" for value in self.axis[0, :3].round(2) + 0.0)
            return f"any turn about ({axis})" + ", and end for end" * (len(self.exact) > 1)
        return "none" if len(self.exact) == 1 else f"{len(self.exact)} poses look the same"


def find_symmetries(mesh: Mesh, viewpoints: Viewpoints) -> Symmetries:
    """Try turns about likely axes, align the surface with itself by ICP, and see what is left."""
    surface = _Surface(mesh, viewpoints)
    principal = np.linalg.eigh(np.cov(surface.points.T))[1].T
    exact = [np.eye(4)]
    near: list[Array] = []
    axis = np.zeros((0, 6))
    for direction in principal:
        turns = surface.aligned(
            turns_about(np.outer([1.0, 2.0, 2.7], direction), surface.centre), 3
        )
        vectors = Rotation.from_matrix(turns[:, :3, :3]).as_rotvec()
        kept_turning = np.abs(np.linalg.norm(vectors, axis=1) - (1.0, 2.0, 2.7)).max() < 0.03
        if kept_turning and all(map(surface.is_exact, turns)):
            direction = vectors[2] / np.linalg.norm(vectors[2])
            direction *= np.sign(direction[np.abs(direction).argmax()])
            point = np.linalg.lstsq(np.eye(3) - turns[2, :3, :3], turns[2, :3, 3], rcond=0.01)[0]
            axis = np.vstack([axis, np.append(direction, point)])
    if len(axis) > 1:
        return Symmetries(np.array(exact), np.eye(2, 6), np.zeros((0, 4, 4)))

    starts = turns_about(_likely_turns(principal), surface.centre)
    overlaps = surface.overlap(starts, 2 * ALIKE)
    starts = _apart(
        starts[np.argsort(-overlaps, kind="stable")][: (overlaps > 0.7).sum()], 0.08, 300
    )
    motions = surface.aligned(starts, 5)
    overlaps = surface.overlap(motions, ALIKE)
    for motion in motions[np.argsort(-overlaps, kind="stable")][: (overlaps > MOSTLY).sum()]:
        group = Symmetries(np.array(exact), axis, axis).all_exact()
        if not _is_among(motion, group, 0.08):
            as_scan = not _is_among(motion, group, SCANNED_TURN)
            (exact if surface.is_exact(motion, as_scan) else near).append(motion)
    # Some of a scan's may narrowly fail, but two symmetries in turn are always another.
    for motion in [] if len(axis) else [first @ second for first in exact for second in exact]:
        if not _is_among(motion, np.array(exact), SCANNED_TURN):
            exact.append(motion)
    group = Symmetries(np.array(exact), axis, axis).all_exact()
    others: list[Array] = []
    for motion in near:
        known = np.array([np.eye(4), *others])[:, None] @ group
        if len(others) < MOST_NEAR and not _is_among(motion, known.reshape(-1, 4, 4), 0.15):
            others.append(motion)
    return Symmetries(np.array(exact), axis, np.reshape(others, (-1, 4, 4)))


class _Surface:
    """Dense points of all that can be seen of a mesh."""

    def __init__(self, mesh: Mesh, viewpoints: Viewpoints) -> None:
        rows = viewpoints.surface.reshape(-1, 9).astype(float)
        rows = rows[np.random.default_rng(0).permutation(len(rows))]
        self.points, self._colours, self._radius = rows[:, :3], rows[:, COLOUR:], mesh.radius
        self._normals, self._tree = rows[:, 3:6], KDTree(rows[:, :3])
        self.centre = self.points.mean(axis=0)

    def _matches(self, motions: Array, count: int, reach: float) -> tuple[Array, Array, Array]:
        """The first points after each motion, their nearest rows, and the distances to those."""
        points = self.points[:count] @ motions[:, :3, :3].swapaxes(1, 2) + motions[:, None, :3, 3]
        distances, rows = self._tree.query(
            points, eps=0.5, distance_upper_bound=reach * self._radius
        )
        return points, rows % len(self.points), distances / self._radius

    def overlap(self, motions: Array, reach: float) -> Array:
        """The share of the surface that each motion leaves within `reach` radii of it."""
        return np.asarray((self._matches(motions, 100, reach)[2] < reach).mean(axis=1))

    def aligned(self, motions: Array, steps: int, reach: float = EXACT) -> Array:
        """The motions after some steps of point-to-plane ICP, which heeds gaps of `reach` radii."""
        for _ in range(steps if len(motions) else 0):
            points, rows, distances = self._matches(motions, 400, 2 * ALIKE)
            normals = self._normals[rows] * np.isfinite(distances)[..., None]
            gaps = np.sum((self.points[rows] - points) * normals, axis=2) / self._radius
            slopes = np.dstack([np.cross(points / self._radius, normals), normals])
            weighted = (slopes / (1 + (gaps[..., None] / reach) ** 2)).swapaxes(1, 2)
            change = np.linalg.solve(weighted @ slopes + np.eye(6), weighted @ gaps[..., None])[
                ..., 0
            ]
            moves = turns_about(change[:, :3], np.zeros(3))
            moves[:, :3, 3] = change[:, 3:] * self._radius
            motions = moves @ motions
        return motions

    def is_exact(self, motion: Array, as_scan: bool = True) -> bool:
        """Whether a motion leaves all but a trace of the surface in place, and in its colours."""
        gaps, _, tints = self._errors(motion, 300)  # a few points rule out most motions
        if np.mean((gaps < SCANNED) & (tints < SCANNED_COLOUR)) < 0.92:
            return False
        gaps, facing_gaps, tints = self._errors(motion, 4000)
        if np.mean(facing_gaps < EXACT) > 0.993 and np.mean(tints < SAME_COLOUR) > 0.99:
            return True
        close = np.mean(gaps < SCANNED) > 0.98 and np.mean(tints < SCANNED_COLOUR) > 0.98
        if not (as_scan and close and np.mean(gaps < ALIKE) > 0.995):
            return False
        # A drawing also looks rough under a motion that is a little off.
        settled = self.aligned(motion[None], 20, EXACT / 2)[0]
        return bool(np.median(self._errors(settled, 1000)[0]) > ROUGH)

    def _errors(self, motion: Array, count: int) -> tuple[Array, Array, Array]:
        """For the first points after a motion: the radii to the surface, the radii to surface that
        faces the same way, and the least difference in colour nearby.
        """
        points = self.points[:count] @ motion[:3, :3].T + motion[:3, 3]
        distances, rows = self._tree.query(points, 6, distance_upper_bound=ALIKE * self._radius)
        rows = rows % len(self.points)
        gaps = np.abs(np.sum((self.points[rows] - points[:, None]) * self._normals[rows], axis=2))
        gaps = np.where(np.isfinite(distances), gaps / self._radius, np.inf)
        facing = np.sum(
            self._normals[rows] * (self._normals[:count] @ motion[:3, :3].T)[:, None], axis=2
        )
        tints = np.abs(self._colours[rows] - self._colours[:count, None]).max(axis=2)
        return gaps.min(axis=1), np.where(facing > 0.5, gaps, np.inf).min(axis=1), tints.min(axis=1)


def _likely_turns(principal: Array) -> Array:
    """Rotation vectors: any turn about a principal axis, and simple turns about any axis."""
    angles = np.arange(1, TURN_STEPS) * 2 * np.pi / TURN_STEPS
    turns = [np.outer(angles, axis) for axis in principal]
    for first, second in ((0, 1), (1, 2), (2, 0)):
        half = angles[:, None] / 2
        turns.append(np.pi * (np.cos(half) * principal[first] + np.sin(half) * principal[second]))
    anywhere = view_directions(400)
    turns += [
        np.pi * principal,
        np.pi * anywhere[:200],
        2 * np.pi / 3 * anywhere,
        np.pi / 2 * anywhere,
    ]
    return np.concatenate(turns)


def turns_about(vectors: Array, point: Array) -> Array:
    """(n, 4, 4) turns by (n, 3) rotation vectors about a point."""
    motions = np.zeros((len(vectors), 4, 4))
    for motion, vector in zip(motions, vectors, strict=True):  # for a few, quicker than SciPy
        motion[:3, :3] = cv2.Rodrigues(vector)[0]
    motions[:, :3, 3], motions[:, 3, 3] = point - motions[:, :3, :3] @ point, 1
    return motions


def _is_among(motion: Array, others: Array, radians: float) -> bool:
    traces = np.einsum("ij,nij->n", motion[:3, :3], others[:, :3, :3])
    return bool(traces.max() > 1 + 2 * np.cos(radians))


def _apart(motions: Array, radians: float, most: int) -> Array:
    """The first `most` motions that differ by so much from the identity and from each other."""
    kept = [np.eye(4)]
    for motion in motions:
        if len(kept) <= most and not _is_among(motion, np.array(kept), radians):
            kept.append(motion)
    return np.array(kept)[1:]
