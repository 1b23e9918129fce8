"""From the evidence for a pose to its score."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence


def depth_quality(e: DepthEvidence, coloured: bool) -> Array:
    clash = (1 - e.hidden - e.unknown - e.seen_through - e.confirmed).clip(0)
    q = (
        5 * np.sqrt(e.confirmed)
        + 2 * e.closeness
        - 12 * e.seen_through
        - 2 * clash
        - 3 * e.background
        + 4 * e.depth_edge
        - 6 * e.goes_on
        + 1.5 * e.colour_edge
        - 8.5
    )
    if coloured:
        q += 5 * (np.sqrt(e.colour) - 0.7) + 5 * e.patterned * (e.pattern - 0.3) + e.pattern
    return q


def colour_quality(e: ColourEvidence, coloured: bool) -> Array:
    q = 5 * e.region + 5 * e.contour + 4 * e.edges + 1 * e.filled + 2 * e.shading - 7
    if coloured:
        q += 2 * (e.colour - 0.5) + 2 * e.pattern
    return q


def colour_logits(e: ColourEvidence, coloured: bool, seed_score: float) -> Array:
    return colour_quality(e, coloured) + 0.5 * np.log(seed_score + 0.005)
