"""The poses of a part in a frame with depth."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import depth_fit
from gabor_ica_detector.pose.cad.colours import likenesses
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence, Frame
from gabor_ica_detector.pose.cad.depth_map import IS_EDGE, oriented_samples
from gabor_ica_detector.pose.cad.pair_features import PEAKS, Voters, vote
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import DEPTH, NEUTRAL_PATTERN, depth_terms
from gabor_ica_detector.pose.cad.support import depth_support, planes_under
from gabor_ica_detector.pose.cad.symmetry import turns_about
from gabor_ica_detector.pose.cad.vectors import Fits, distinct, pixels_of, view_of

SAMPLES_A_REFERENCE = 16
RESTING = 0.5  # the share of the voted poses that rest on a plane, if there are so many
EXPLAINED = 0.1  # what a sample on a part that was found counts for: that may be a mistake
ROLL = 0.4  # radians
SAME = 0.2  # radii within which two poses are one

Variants = Callable[[Array, DepthEvidence], Array]


class Budget(NamedTuple):
    """The work for one round of voting."""

    references: int
    """Points that vote."""
    voted: int
    """Poses that get a first look."""
    refined: int
    """And a second."""

    def share(self, fraction: float) -> Budget:
        """One part's share, which is never too little to find a part in plain view."""
        pairs = zip(self, (60, 24, 12), strict=True)
        return Budget(*(max(least, round(whole * fraction)) for whole, least in pairs))


class Pass(NamedTuple):
    """One round of refining poses and dropping the worst."""

    points: int
    """Of the surface, that are refined on."""
    reaches: tuple[float, ...]
    """As `depth_fit.refine` takes them."""
    measured: int
    """Points that are scored on."""
    looks: int
    """Viewpoints that those are taken from."""
    least: float
    """The log odds that a pose needs to go on."""


ROUGH = Pass(32, (0.25, 0.12), 48, 1, -10.0)
FINE = Pass(64, (0.15, 0.1, 0.06, 0.05), 96, 1, -6.5)
TURNED = Pass(32, (0.1, 0.06), 96, 1, -5.5)  # for the lookalikes of a refined pose
POLISH = Pass(96, (0.06, 0.0, 0.0), 128, 1, -5.0)
NUDGED = Pass(64, (0.0, 0.0), 128, 1, -5.0)
FINAL = Pass(192, (0.0, 0.0), 192, 2, -5.0)
WORTH_TURNING, WORTH_NUDGING = -4.5, -4.2  # log odds
NUDGES = np.array([-0.4, -0.25, -0.12, 0.12, 0.25, 0.4])  # radii
WEAK = 0.02  # the mean square of the depth's change with a motion that ICP cannot follow
BEHIND = 4.0  # log odds by which a pose trails one nearby that makes it no rival


class ScenePoints(NamedTuple):
    """A frame's oriented samples at one spacing."""

    rows: Array
    """As `oriented_samples` gives them, sorted by y."""
    surface: Array
    """The indices of those that are no edges, and so may be reference points."""
    colours: Array
    """(surface, 3) BGR."""
    shares: Array
    """float32: how much each of `rows` counts."""

    @classmethod
    def of(cls, frame: Frame, spacing: float, radius: float) -> ScenePoints:
        """Sample all that is no background for a part of this radius."""
        rows = oriented_samples(frame.scene, spacing, depth_fit.BACKGROUND * radius)
        rows = rows[np.argsort(rows[:, 1])]
        surface = np.flatnonzero(rows[:, IS_EDGE] == 0)
        pixels = pixels_of(frame.lens, rows[surface, :3])
        x, y = (pixels + 0.5).astype(int).clip(0, np.subtract(frame.image.shape[1::-1], 1)).T
        return cls(rows, surface, frame.image[y, x], np.ones(len(rows), np.float32))

    def without(self, frame: Frame, explained: Array) -> ScenePoints:
        """Play down the samples in the cells of the grid where `explained` is true."""
        pixels = pixels_of(frame.scene.lens, self.rows[:, :3]) + 0.5
        x, y = pixels.astype(int).clip(0, np.subtract(explained.shape[::-1], 1)).T
        return self._replace(shares=np.where(explained[y, x], np.float32(EXPLAINED), self.shares))


def voted_poses(part: Part, frame: Frame, samples: ScenePoints, budget: Budget) -> Array:
    """The (n, 4, 4) poses with most votes.

    Reference points are drawn where the colours make the part likeliest.
    """
    coloured = part.mesh.colours is not None
    likeness = samples.shares.copy()  # an edge's colour is mixed, so it is not judged
    weights = likeness[samples.surface] / samples.rows[samples.surface, 2] ** 2  # by their pixels
    if coloured:
        own = likenesses(part.templates.palette, samples.colours).max(axis=0)
        likeness[samples.surface] *= own
        weights *= 0.01 + own**2
    references = min(budget.references, 30 + samples.shares.sum() // SAMPLES_A_REFERENCE)
    marks = np.floor(np.cumsum(weights) * references / (weights.sum() + 1e-9) + 0.5)
    chosen = np.flatnonzero(np.diff(marks, prepend=0))
    priors = np.ones((len(chosen), len(part.pairs.frames)), np.float32)
    if coloured:
        priors = 0.5 + np.sqrt(likenesses(samples.colours[chosen], part.pairs.colours))
    chosen, radius = samples.surface[chosen], part.mesh.radius
    under = planes_under(frame.scene, frame.planes, samples.rows[chosen, :3])
    poses, votes = vote(
        part.pairs, part.stances, Voters(samples.rows, likeness, chosen, priors, under)
    )
    # Free and resting poses take turns, each by its votes.
    order = np.argsort(-votes)[: np.count_nonzero(votes)]
    rests = order % PEAKS == PEAKS - 1
    places = np.where(rests, np.cumsum(rests) / RESTING, np.cumsum(~rests) / (1 - RESTING))
    order = order[np.argsort(places, kind="stable")]
    return np.asarray(poses[distinct(poses, order, SAME * radius, radius, budget.voted, 1.0)])


def search_depth(part: Part, frame: Frame, poses: Array, count: int) -> Fits:
    """Refine rough (n, 4, 4) poses, of which `count` get more than a first look."""
    apart, most = 2 * SAME * part.mesh.radius, 1 + count // 8

    def with_variants(fits: Fits, least: float, stage: Pass, vary: Variants) -> Array:
        """The poses, and the best variants of the best at each place, less those far behind."""
        places = distinct(fits.poses, np.flatnonzero(fits.logits > least), apart, 0.0, most, 1.0)
        varied = [
            _run(stage, part, frame, vary(fits.poses[at], DepthEvidence(*fits.evidence[at])), 3)
            for at in places
        ]
        poses, logits = (
            np.concatenate([getattr(one, name) for one in (fits, *varied)])
            for name in ("poses", "logits")
        )
        near = np.square(poses[:, None, :3, 3] - poses[:, :3, 3]).sum(axis=2) < apart**2
        return poses[~(near & (logits > logits[:, None] + BEHIND)).any(axis=1)]

    fits = _run(FINE, part, frame, _run(ROUGH, part, frame, poses, count).poses, count // 2)
    poses = with_variants(fits, WORTH_TURNING, TURNED, lambda pose, _: _lookalikes(part, pose))
    fits = _run(POLISH, part, frame, poses, count)
    poses = with_variants(
        fits, WORTH_NUDGING, NUDGED, lambda pose, seen: _nudged(part, pose, seen.confirmed)
    )
    return _run(FINAL, part, frame, poses, count)


def _nudged(part: Part, pose: Array, confirmed: Array) -> Array:
    """Poses along up to two motions that hardly change the depth, such as a can's turn.

    The less of the surface is `confirmed`, the weaker is ICP's hold on any.
    """
    rows = part.viewpoints.surface[view_of(part.viewpoints.directions, pose)].astype(float)
    slopes = np.hstack([np.cross(rows[:, :3], rows[:, 3:6]) / part.mesh.radius, rows[:, 3:6]])
    strengths, directions = np.linalg.eigh(slopes.T @ slopes / len(rows))
    twists = (
        NUDGES[:, None, None] * directions.T[:2][strengths[:2] * confirmed**2 < WEAK]
    ).reshape(-1, 6)
    motions = turns_about(twists[:, :3], np.zeros(3))
    shifts = twists[:, 3:] + np.cross(twists[:, :3], twists[:, 3:]) / 2
    motions[:, :3, 3] = shifts * part.mesh.radius
    return np.asarray(pose @ motions)


def _lookalikes(part: Part, pose: Array) -> Array:
    """Poses that may look the same: the near symmetries, and turns of the side that shows.

    Those are quarter turns about its thinnest axis, and small turns about its longest.
    """
    view = view_of(part.viewpoints.directions, pose)
    points = part.viewpoints.surface[view, :, :3].astype(float)
    middle, centred = (points.min(axis=0) + points.max(axis=0)) / 2, points - points.mean(axis=0)
    thinnest, _, longest = np.linalg.eigh(centred.T @ centred)[1].T
    turns = turns_about(np.outer((0.5, 1, 1.5), np.pi * thinnest), middle)
    rolls = turns_about(np.outer((-ROLL, ROLL), longest), np.zeros(3))
    return np.asarray(pose @ np.concatenate([part.symmetries.near, turns, rolls]))


def _run(stage: Pass, part: Part, frame: Frame, poses: Array, count: int) -> Fits:
    """Refine poses, and keep the best `count` that differ."""
    if not len(poses):
        return Fits(poses, np.zeros((0, depth_fit.MEASURES)), DEPTH.terms({}, 0), np.zeros(0))
    views, radius = part.viewpoints, part.mesh.radius
    depth_fit.refine(frame, views, radius, poses, stage.points, np.array(stage.reaches))
    evidence = depth_fit.measure(frame, views, radius, poses, stage.measured, stage.looks)
    if stage in (ROUGH, FINE) and len(part.symmetries.near):
        # A print that does not fit may only be turned, which the lookalikes will show.
        pattern = DepthEvidence(*evidence.T).pattern
        np.maximum(pattern, NEUTRAL_PATTERN * evidence.any(axis=1), out=pattern)
    support = depth_support(part, frame.scene, frame.planes, poses)
    terms = depth_terms(evidence, support, part.mesh.colours is not None)
    logits = np.where(evidence.any(axis=1), DEPTH.logits(terms), -np.inf)
    order = np.argsort(-logits)[: (logits > stage.least).sum()]
    kept = distinct(poses, order, SAME * radius, radius, count, 1.0)
    return Fits(poses, evidence, terms, logits).rows(kept)
