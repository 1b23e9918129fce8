"""The pose of a part that a 2D detection points at, from colour alone."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colour_fit
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.crops import Crop, crop_round, learn_foreground
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import colour_quality
from gabor_ica_detector.pose.cad.templates import CROP_SIDE, best_matches
from gabor_ica_detector.pose.cad.vectors import Lens, distinct, pixels_of

MATCHES, TRIED, POLISHED = 120, 24, 4  # poses that each stage passes on
COARSE = np.array([3.0, 2.0, 2.0, 1.5])  # pixels between a line's samples, step by step
FINE = np.array([2.0, 1.5, 1.5, 1.0, 1.0, 1.0])


def rough_poses(part: Part, image: Array, lens: Lens, seed: Detection) -> tuple[Crop, Array]:
    """The crop round a seed, and the (n, 4, 4) poses in its frame that match, the best first."""
    crop = crop_round(image, lens, seed.box, CROP_SIDE)
    x0, y0, x1, y1 = seed.box
    outline = np.array(seed.outline or [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) - 0.5
    rays = np.column_stack([(outline - lens[2:]) / lens[:2], np.ones(len(outline))])
    learn_foreground(
        crop, pixels_of(crop.lens, rays @ crop.rotation[:3, :3]), part.templates.palette
    )
    poses = best_matches(part.templates, crop, (x1 - x0) / (y1 - y0), MATCHES)
    radius = part.mesh.radius
    return crop, poses[distinct(poses, np.arange(len(poses)), 0.4 * radius, radius, TRIED, 0.0)]


def search_colour(part: Part, image: Array, lens: Lens, seed: Detection) -> tuple[Array, Array]:
    """The best few (n, 4, 4) poses, the best first, and their rows of `ColourEvidence`."""
    crop, poses = rough_poses(part, image, lens, seed)
    if not len(poses):
        return poses, np.zeros((0, colour_fit.MEASURES))
    poses = _best(part, crop, poses, 40, COARSE, POLISHED)[0]
    learn_foreground(crop, pixels_of(crop.lens, part.outline(poses[0])), part.templates.palette)
    poses, evidence = _best(part, crop, poses, 96, FINE, POLISHED)
    return crop.rotation @ poses, evidence


def _best(
    part: Part, crop: Crop, poses: Array, lines: int, strides: Array, count: int
) -> tuple[Array, Array]:
    """Refine poses, and keep the best `count` that differ."""
    radius = part.mesh.radius
    colour_fit.refine(crop, part.viewpoints, radius, poses, lines, strides)
    evidence = colour_fit.measure(crop, part.viewpoints, radius, poses, 2 * lines)
    quality = colour_quality(ColourEvidence(*evidence.T), part.mesh.colours is not None)
    kept = distinct(poses, np.argsort(-quality), 0.25 * radius, radius, count, 0.0)
    return poses[kept], evidence[kept]
