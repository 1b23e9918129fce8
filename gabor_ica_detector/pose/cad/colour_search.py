"""The pose of a part that a 2D detection points at, from colour alone."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colour_fit
from gabor_ica_detector.pose.cad.crops import Crop, crop_round, learn_foreground
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import SEED_WEIGHT, colour_logits
from gabor_ica_detector.pose.cad.templates import SIDE, best_matches
from gabor_ica_detector.pose.cad.vectors import Fits, Lens, distinct, pixels_of

SEED_SCORE = 0.005  # the lowest 2D score that is worth a look
MATCHES, TRIED = 200, 32  # templates that are taken, and those of them that differ enough
BATCH, POLISHED = 10, 4  # poses that are refined together, and those of them that go on
COARSE = np.array([3.0, 2.0, 1.5])  # pixels between a line's samples, step by step
FINE = np.array([1.5, 1.5, 1.0, 1.0, 1.0, 1.0])


def rough_poses(part: Part, image: Array, lens: Lens, seed: Detection) -> tuple[Crop, Array]:
    """The crop round a seed, and the (n, 4, 4) poses in its frame that match, the best first."""
    crop = crop_round(image, lens, seed.box, 2 * SIDE)
    x0, y0, x1, y1 = seed.box
    outline = np.array(seed.outline or [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) - 0.5
    rays = np.column_stack([(outline - lens[2:]) / lens[:2], np.ones(len(outline))])
    learn_foreground(
        crop, pixels_of(crop.lens, rays @ crop.rotation[:3, :3]), part.templates.palette
    )
    poses = best_matches(part.templates, crop, (x1 - x0) / (y1 - y0), MATCHES)
    radius = part.mesh.radius
    return crop, poses[distinct(poses, np.arange(len(poses)), 0.4 * radius, radius, TRIED, 0.0)]


def search_colour(part: Part, image: Array, lens: Lens, seed: Detection) -> Fits:
    """The few poses that fit best where a seed points."""
    crop, poses = rough_poses(part, image, lens, seed)
    lead = SEED_WEIGHT * math.log(seed.score + SEED_SCORE)
    fits = _best(part, crop, poses[:BATCH], 32, COARSE, POLISHED)
    if len(fits.poses):  # The best so far shows the foreground better than the seed did.
        outline = pixels_of(crop.lens, part.outline(fits.poses[0]))
        learn_foreground(crop, outline, part.templates.palette)
        others = _best(part, crop, poses[BATCH:], 32, COARSE, POLISHED)
        fits = _best(part, crop, np.concatenate([fits.poses, others.poses]), 64, FINE, 2 * POLISHED)
    return Fits(crop.rotation @ fits.poses, fits.evidence, fits.logits + lead)


def _best(part: Part, crop: Crop, poses: Array, lines: int, strides: Array, count: int) -> Fits:
    """Refine poses on so many lines across the contour, and keep the best `count` that differ."""
    radius = part.mesh.radius
    colour_fit.refine(crop, part.viewpoints, radius, poses, lines, strides)
    evidence = colour_fit.measure(crop, part.viewpoints, radius, poses, 3 * lines)
    logits = colour_logits(evidence, part.mesh.colours is not None)
    kept = distinct(poses, np.argsort(-logits), 0.25 * radius, radius, count, 0.0)
    return Fits(poses[kept], evidence[kept], logits[kept])
