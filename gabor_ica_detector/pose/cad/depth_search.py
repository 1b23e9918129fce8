"""The poses of a part in a frame with depth."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.pose.cad import depth_fit
from gabor_ica_detector.pose.cad.colours import likenesses
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence, Frame
from gabor_ica_detector.pose.cad.depth_map import IS_EDGE
from gabor_ica_detector.pose.cad.pair_features import vote
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import depth_quality
from gabor_ica_detector.pose.cad.vectors import distinct, pixels_of

SEED_BONUS = 4.0  # how much likelier a sample in a 2D detection's box is to be a reference point
# Radii within which points are matched, step by step.
ROUGH = np.array([0.25, 0.15, 0.1])
FINE = np.array([0.15, 0.12, 0.08, 0.06, 0.04, 0.0])
POLISH = np.array([0.08, 0.0, 0.0])
HOPELESS = -5.0  # a quality


def voted_poses(
    part: Part, frame: Frame, samples: Array, boxes: list[Box], references: int
) -> Array:
    """(n, 4, 4) poses from so many reference points, drawn where the part is likeliest to be."""
    rows = np.flatnonzero(samples[:, IS_EDGE] == 0)
    x, y = pixels_of(frame.lens, samples[rows, :3]).T
    height, width = frame.image.shape[:2]
    seen = frame.image[
        y.round().astype(int).clip(0, height - 1), x.round().astype(int).clip(0, width - 1)
    ]
    weights = 1 / samples[rows, 2] ** 2  # as the pixels that a sample covers
    if part.mesh.colours is not None:
        weights *= 0.01 + likenesses(seen, part.templates.palette).max(axis=1) ** 2
    seeded = np.zeros(len(rows), bool)
    for x0, y0, x1, y1 in boxes:
        seeded |= (x > x0) & (x < x1) & (y > y0) & (y < y1)
    weights[seeded] *= SEED_BONUS
    total = np.cumsum(weights)
    chosen = np.unique(
        np.searchsorted(total, (np.arange(references) + 0.5) / references * total[-1:].sum())
    )
    chosen = chosen[chosen < len(rows)]
    if part.mesh.colours is None:
        priors = np.ones((len(chosen), len(part.pairs.frames)), np.float32)
    else:
        priors = 0.5 + np.sqrt(likenesses(seen[chosen], part.pairs.colours))
    poses, votes = vote(part.pairs, samples, rows[chosen], priors)
    radius = part.mesh.radius
    return np.asarray(
        poses[
            distinct(
                poses,
                np.argsort(-votes)[: (votes > 0).sum()],
                0.2 * radius,
                radius,
                len(poses),
                1.0,
            )
        ]
    )


def search_depth(part: Part, frame: Frame, poses: Array, count: int) -> tuple[Array, Array]:
    """Refine rough poses. Return up to `count`, the best first, with rows of `DepthEvidence`."""
    poses = _best(part, frame, poses, 32, ROUGH, count)[0]
    poses = _best(part, frame, poses, 96, FINE, count)[0]
    near, radius = part.symmetries.near, part.mesh.radius
    kept = distinct(
        poses, np.arange(len(poses)), 0.4 * radius, 0.0 if len(near) else radius, count // 3, 1.0
    )
    poses = poses[kept]
    if len(near):
        poses = np.concatenate(
            [
                poses,
                *(
                    _best(part, frame, pose @ near, 64, POLISH[:2], 2)[0]
                    for pose in poses[: max(3, count // 8)]
                ),
            ]
        )
    return _best(part, frame, poses, 192, POLISH, count)


def _best(
    part: Part, frame: Frame, poses: Array, points: int, reaches: Array, count: int
) -> tuple[Array, Array]:
    """Refine poses, and keep the best `count` that differ."""
    radius = part.mesh.radius
    depth_fit.refine(frame, part.viewpoints, radius, poses, points, reaches)
    evidence = depth_fit.measure(frame, part.viewpoints, radius, poses, min(2 * points, 192))
    quality = depth_quality(DepthEvidence(*evidence.T), part.mesh.colours is not None)
    order = np.argsort(-quality)[: (quality > HOPELESS).sum()]
    kept = distinct(poses, order, 0.2 * radius, radius, count, 1.0)
    return poses[kept], evidence[kept]
