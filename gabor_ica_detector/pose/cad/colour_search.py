"""The pose of a part that a 2D detection points at, from colour alone."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colour_fit
from gabor_ica_detector.pose.cad.crops import Crop, crop_round, learn_foreground
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.resting import upright_odds
from gabor_ica_detector.pose.cad.scoring import COLOUR, colour_terms, plane_terms
from gabor_ica_detector.pose.cad.support import NO_PLANES, colour_support
from gabor_ica_detector.pose.cad.templates import SIDE, best_matches
from gabor_ica_detector.pose.cad.vectors import Fits, Lens, distinct, pixels_of

SEED_SCORE = 0.013  # the lowest 2D score that is worth a look
MATCHES, TRIED = 200, 32  # templates that are taken, and those of them that differ enough
BATCH, POLISHED = 10, 4  # poses that are refined together, and those of them that go on
COARSE = np.array([4.0, 2.5, 1.5])  # pixels between a line's samples, step by step
MEDIUM, FINE = np.array([1.5, 1.5, 1.0]), np.array([1.0, 1.0, 1.0])
HOPELESS, FAINT = -5.0, -3.5  # log odds under which a seed is left after its first or second batch
ASPECT = 0.45  # the most that the logarithms of two boxes' aspect ratios may differ
TEMPLATE_TILT = 0.17  # radians: templates are 15 degrees apart
REST_BONUS = 1.2  # matching points that a template gains for each unit of log odds that it rests


def rough_poses(
    part: Part, image: Array, lens: Lens, seed: Detection, planes: Array
) -> tuple[Crop, Array]:
    """The crop round a seed, and the (n, 4, 4) poses in its frame that match, the best first.

    Poses that would be stable on one of the `planes` are favoured.
    """
    crop, templates, radius = (
        crop_round(image, lens, seed.box, 2 * SIDE),
        part.templates,
        part.mesh.radius,
    )
    x0, y0, x1, y1 = seed.box
    outline = np.array(seed.outline or [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) - 0.5
    rays = np.column_stack([(outline - lens[2:]) / lens[:2], np.ones(len(outline))])
    learn_foreground(crop, pixels_of(crop.lens, rays @ crop.rotation[:3, :3]), templates.palette)
    rows = np.flatnonzero(np.abs(templates.boxes[:, 3] - math.log((x1 - x0) / (y1 - y0))) < ASPECT)
    if not len(rows):
        return crop, np.zeros((0, 4, 4))
    bonus = np.zeros(len(rows))
    if len(planes):
        ups = np.einsum("i,nij->nj", (planes[0] @ crop.rotation)[:3], templates.rotations)[rows]
        bonus = REST_BONUS * np.log1p(upright_odds(part.rests, ups, TEMPLATE_TILT))
    poses = best_matches(templates, crop, rows, bonus, MATCHES)
    return crop, poses[distinct(poses, np.arange(len(poses)), 0.4 * radius, radius, TRIED, 0.0)]


def search_colour(
    part: Part, image: Array, lens: Lens, seed: Detection, planes: Array = NO_PLANES
) -> Fits:
    """The few poses that fit best where a seed points.

    A plane steers the search, but has no part in the scores that are returned.
    """
    crop, poses = rough_poses(part, image, lens, seed, planes)
    views, radius, planes = part.viewpoints, part.mesh.radius, planes @ crop.rotation

    def best(poses: Array, lines: int, strides: Array, count: int) -> Fits:
        """Refine poses on so many lines across the contour, and keep the best that differ."""
        colour_fit.refine(crop, views, radius, poses, lines, strides)
        evidence = colour_fit.measure(crop, views, radius, poses, 3 * lines)
        terms = colour_terms(evidence, part.mesh.colours is not None, seed.score, seed.size)
        logits = merits = COLOUR.logits(terms)
        if len(planes):
            merits = logits + COLOUR.logits(plane_terms(colour_support(part, planes, poses)))
        order = np.argsort(-merits)
        kept = distinct(
            poses, order[evidence.any(axis=1)[order]], 0.25 * radius, radius, count, 0.0
        )
        return Fits(poses, evidence, terms, logits).rows(kept)

    fits = best(poses[:BATCH], 32, COARSE, POLISHED)
    if len(fits.poses) and fits.logits[0] > HOPELESS:
        # The best so far shows the foreground better than the seed did.
        outline = pixels_of(crop.lens, part.outline(fits.poses[0]))
        learn_foreground(crop, outline, part.templates.palette)
        others = best(poses[BATCH:], 32, COARSE, POLISHED)
        fits = best(np.concatenate([fits.poses, others.poses]), 64, MEDIUM, POLISHED)
        if len(fits.poses) and fits.logits[0] > FAINT:
            fits = best(fits.poses, 64, FINE, POLISHED)
    return fits._replace(poses=crop.rotation @ fits.poses)
