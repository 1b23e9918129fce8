"""The poses of a part in a frame with depth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.pose.cad import depth_fit
from gabor_ica_detector.pose.cad.colours import likenesses
from gabor_ica_detector.pose.cad.depth_fit import Frame
from gabor_ica_detector.pose.cad.depth_map import IS_EDGE, oriented_samples
from gabor_ica_detector.pose.cad.pair_features import vote
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import depth_logits
from gabor_ica_detector.pose.cad.symmetry import turns_about
from gabor_ica_detector.pose.cad.vectors import Fits, distinct, pixels_of, view_of

SEED_BONUS = 4.0  # how much likelier a sample in a 2D detection's box is to be a reference point
SAMPLES_A_REFERENCE = 12
ROLL = 0.4  # radians
SAME = 0.2  # radii within which two poses are one


class Pass(NamedTuple):
    """One round of refining poses and dropping the worst."""

    points: int
    """Of the surface, that are refined on."""
    reaches: tuple[float, ...]
    """As `depth_fit.refine` takes them."""
    measured: int
    """Points that are scored on."""
    least: float
    """The log odds that a pose needs to go on."""


ROUGH = Pass(32, (0.25, 0.12), 48, -14.0)
FINE = Pass(64, (0.15, 0.1, 0.07, 0.05, 0.05), 128, -8.0)
TURNED = Pass(48, (0.1, 0.06), 128, -7.0)  # for the lookalikes of a refined pose
POLISH = Pass(128, (0.06, 0.0, 0.0, 0.0), 192, -6.0)


class ScenePoints(NamedTuple):
    """A frame's oriented samples at one spacing."""

    rows: Array
    """As `oriented_samples` gives them, sorted by y."""
    surface: Array
    """The indices of those that are no edges, and so may be reference points."""
    pixels: Array
    """(surface, 2)."""
    colours: Array
    """(surface, 3) BGR."""

    @classmethod
    def of(cls, frame: Frame, spacing: float, radius: float) -> ScenePoints:
        """Sample all that is no background for a part of this radius."""
        rows = oriented_samples(frame.scene, spacing, depth_fit.BACKGROUND * radius)
        rows = rows[np.argsort(rows[:, 1])]
        surface = np.flatnonzero(rows[:, IS_EDGE] == 0)
        pixels = pixels_of(frame.lens, rows[surface, :3])
        x, y = (pixels + 0.5).astype(int).clip(0, np.subtract(frame.image.shape[1::-1], 1)).T
        return cls(rows, surface, pixels, frame.image[y, x])


def voted_poses(part: Part, samples: ScenePoints, boxes: list[Box], most: int, count: int) -> Array:
    """The `count` (4, 4) poses with most votes.

    Up to `most` reference points are drawn, where colours and 2D `boxes` make the part likeliest.
    """
    coloured, (x, y) = part.mesh.colours is not None, samples.pixels.T
    weights = 1 / samples.rows[samples.surface, 2] ** 2  # as the pixels that a sample covers
    if coloured:
        weights *= 0.01 + likenesses(part.templates.palette, samples.colours).max(axis=0) ** 2
    seeded = np.zeros(len(weights), bool)
    for x0, y0, x1, y1 in boxes:
        seeded |= (x > x0) & (x < x1) & (y > y0) & (y < y1)
    weights[seeded] *= SEED_BONUS
    references = min(most, max(count, len(weights) // SAMPLES_A_REFERENCE))
    marks = np.floor(np.cumsum(weights) * references / (weights.sum() + 1e-9) + 0.5)
    chosen = np.flatnonzero(np.diff(marks, prepend=0))
    priors = np.ones((len(chosen), len(part.pairs.frames)), np.float32)
    if coloured:
        priors = 0.5 + np.sqrt(likenesses(samples.colours[chosen], part.pairs.colours))
    poses, votes = vote(part.pairs, samples.rows, samples.surface[chosen], priors)
    order, radius = np.argsort(-votes)[: (votes > 0).sum()], part.mesh.radius
    return np.asarray(poses[distinct(poses, order, SAME * radius, radius, count, 1.0)])


def search_depth(part: Part, frame: Frame, poses: Array, count: int) -> Fits:
    """Refine rough (n, 4, 4) poses, of which `count` get more than a first look."""
    poses = _run(ROUGH, part, frame, poses, count).poses
    poses, _, logits = _run(FINE, part, frame, poses, count // 3)
    likely, apart = np.flatnonzero(logits > TURNED.least + 2), 2 * SAME * part.mesh.radius
    places = distinct(poses, likely, apart, 0.0, 1 + count // 8, 1.0)
    turned = [_run(TURNED, part, frame, _lookalikes(part, poses[at]), 3).poses for at in places]
    return _run(POLISH, part, frame, np.concatenate([poses, *turned]), count)


def _lookalikes(part: Part, pose: Array) -> Array:
    """Poses that may look the same: the near symmetries, and turns of the side that shows.

    Those are quarter turns about its thinnest axis, and small turns about its longest.
    """
    points = part.viewpoints.surface[view_of(part.viewpoints.directions, pose), :, :3].astype(float)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    thinnest, _, longest = np.linalg.eigh(np.cov(points.T))[1].T
    turns = turns_about(np.outer((0.5, 1, 1.5), np.pi * thinnest), middle)
    rolls = turns_about(np.outer((-ROLL, ROLL), longest), np.zeros(3))
    return np.asarray(pose @ np.concatenate([part.symmetries.near, turns, rolls]))


def _run(stage: Pass, part: Part, frame: Frame, poses: Array, count: int) -> Fits:
    """Refine poses, and keep the best `count` that differ."""
    radius = part.mesh.radius
    if not len(poses):
        return Fits(poses, np.zeros((0, depth_fit.MEASURES)), np.zeros(0))
    depth_fit.refine(frame, part.viewpoints, radius, poses, stage.points, np.array(stage.reaches))
    evidence = depth_fit.measure(frame, part.viewpoints, radius, poses, stage.measured)
    logits = depth_logits(evidence, part.mesh.colours is not None)
    order = np.argsort(-logits)[: (logits > stage.least).sum()]
    kept = distinct(poses, order, SAME * radius, radius, count, 1.0)
    return Fits(poses[kept], evidence[kept], logits[kept])
