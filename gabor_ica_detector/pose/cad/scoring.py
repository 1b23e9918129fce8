"""From the evidence for a pose to the log odds that it is right.

The weights are a logistic regression on rendered scenes of generated parts, which
`benchmarks/poses/fit_scores.py` repeats.
"""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence

DEPTH_WEIGHTS = {
    "confirmed": -0.7,
    "area": 1.5,
    "closeness": 4.9,
    "seen_through": -9.9,
    "clash": -4.0,
    "background": -3.1,
    "relief": 1.4,
    "depth_edge": 1.9,
    "goes_on": -8.4,
    "colour_edge": 4.1,
    "edges": 3.0,
    "coloured": -4.3,
    "colour": 6.3,
    "pattern": 1.0,
    "strong_pattern": 4.0,
    "bias": -5.8,
}
COLOUR_WEIGHTS = {
    "region": 6.3,
    "contour": 4.4,
    "edges": 3.7,
    "look": 2.0,
    "shading": 2.0,
    "coloured": -1.6,
    "colour": 4.7,
    "pattern": 1.0,
    "strong_pattern": 4.0,
    "bias": -11.1,
}
SEED_WEIGHT = 0.5  # of the logarithm of a 2D score, which colour alone needs to tell things apart


def depth_terms(rows: Array, coloured: bool) -> dict[str, Array | float]:
    """What DEPTH_WEIGHTS weigh, for rows of `DepthEvidence`."""
    seen = DepthEvidence(*rows.T)
    return _colour_terms(seen, coloured) | {
        "confirmed": np.sqrt(seen.confirmed),
        "area": np.log((seen.confirmed * seen.silhouette).clip(0.01, 1)),
        "closeness": seen.closeness,
        "seen_through": np.sqrt(seen.seen_through + 0.01),
        "clash": 1 - seen.hidden - seen.unknown - seen.seen_through - seen.confirmed,
        "background": seen.background,
        "relief": np.sqrt(seen.relief.clip(0, 0.3)),
        "depth_edge": seen.depth_edge,
        "goes_on": seen.goes_on,
        "colour_edge": seen.colour_edge,
        "edges": seen.edges,
    }


def colour_terms(rows: Array, coloured: bool) -> dict[str, Array | float]:
    """What COLOUR_WEIGHTS weigh, for rows of `ColourEvidence`."""
    seen = ColourEvidence(*rows.T)
    names = "region", "contour", "edges", "shading", "look"
    return _colour_terms(seen, coloured) | {name: getattr(seen, name) for name in names}


def depth_logits(rows: Array, coloured: bool) -> Array:
    """The log odds for rows of `DepthEvidence`."""
    terms = depth_terms(rows, coloured)
    return np.asarray(sum(weight * terms[name] for name, weight in DEPTH_WEIGHTS.items()))


def colour_logits(rows: Array, coloured: bool) -> Array:
    """The log odds for rows of `ColourEvidence`."""
    terms = colour_terms(rows, coloured)
    return np.asarray(sum(weight * terms[name] for name, weight in COLOUR_WEIGHTS.items()))


def _colour_terms(seen: DepthEvidence | ColourEvidence, coloured: bool) -> dict[str, Array | float]:
    return {
        "bias": 1.0,
        "coloured": float(coloured),
        "colour": coloured * np.sqrt(seen.colour),
        "pattern": coloured * seen.pattern,
        "strong_pattern": coloured * seen.patterned * (seen.pattern - 0.3),
    }
