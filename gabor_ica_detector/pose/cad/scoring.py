"""From the evidence for a pose to the log odds that it is right.

The weights are fitted on rendered scenes of generated parts, by `benchmarks/poses/fit_scores.py`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.depth_fit import DepthEvidence

NEUTRAL_PATTERN = 0.3  # the correlation of a print that says nothing for or against a pose


class Scorer(NamedTuple):
    """A nested logit model: whether a place shows a part, and which of its poses is right."""

    weights: dict[str, float]
    """Of each term, for the log odds of the best pose at a place."""
    gain: float
    """Rivals share their noise, so a lead between them counts this many times its size."""
    doubt: float
    """Log odds against a pose that only ties with its rivals, as there may be more."""

    def terms(self, values: dict[str, Array | float], count: int) -> Array:
        """(count, terms), in the order of `weights`. What `values` lacks is 0."""
        table = np.zeros((len(self.weights), count))
        for row, name in enumerate(self.weights):
            if name in values:
                table[row] = values[name]
        return table.T

    def logits(self, terms: Array) -> Array:
        """The log odds for rows of `terms`."""
        return np.asarray(terms @ np.fromiter(self.weights.values(), float))


DEPTH = Scorer(
    {
        "confirmed": 4.36,
        "area": 0.51,
        "hidden": 2.69,
        "unknown": 2.26,
        "closeness": 3.82,
        "seen_through": -7.36,
        "clash": -4.25,
        "background": -1.7,
        "relief": 3.25,
        "depth_edge": 5.3,
        "goes_on": -13.91,
        "colour_edge": 6.48,
        "edges": 2.49,
        "shading": 0.68,
        "resolution": 1.78,
        "resting": 0.19,
        "on_plane": -0.19,
        "sunk": -5.07,
        "coloured": 0.52,
        "colour": 1.2,
        "pattern": 3.36,
        "strong_pattern": 8.05,
        "bias": -14.64,
    },
    gain=2.7,
    doubt=0.5,
)
COLOUR = Scorer(
    {
        "inside": 6.24,
        "outside": -7.71,
        "contour": 6.3,
        "clutter": 0.6,
        "edges": 1.79,
        "look": 2.0,
        "shading": 3.21,
        "area": 1.59,
        "resolution": 0.91,
        "seed": 0.09,
        "resting": 0.42,
        "on_plane": 0.66,
        "off_plane": -8.53,
        "coloured": 1.19,
        "colour": 0.59,
        "pattern": 2.74,
        "strong_pattern": 8.14,
        "bias": -10.75,
    },
    gain=3.0,
    doubt=2.3,
)


def depth_terms(rows: Array, support: Array, coloured: bool) -> Array:
    """The terms of DEPTH, for rows of `DepthEvidence` and of `depth_support`."""
    seen = DepthEvidence(*rows.T)
    values = _colour_terms(seen, coloured) | {
        "confirmed": np.sqrt(seen.confirmed),
        "area": np.log(np.maximum(seen.confirmed * seen.silhouette, 0.01)),
        "hidden": seen.hidden,
        "unknown": seen.unknown,
        "closeness": seen.closeness,
        "seen_through": np.sqrt(seen.seen_through + 0.01),
        "clash": 1 - seen.hidden - seen.unknown - seen.seen_through - seen.confirmed,
        "background": seen.background,
        "relief": np.sqrt(np.minimum(np.abs(seen.relief), 0.3)),
        "depth_edge": seen.depth_edge,
        "goes_on": seen.goes_on,
        "colour_edge": seen.colour_edge,
        "edges": seen.edges,
        "shading": seen.shading,
        "resolution": seen.resolution,
    }
    values |= zip(("resting", "on_plane", "sunk"), support.T, strict=True)
    return DEPTH.terms(values, len(rows))


def colour_terms(rows: Array, coloured: bool, seed: float, pixels: float) -> Array:
    """The terms of COLOUR, less those of a plane, for rows of `ColourEvidence`.

    `seed` is the 2D score, and `pixels` the size of its box.
    """
    seen = ColourEvidence(*rows.T)
    names = "inside", "outside", "contour", "clutter", "edges", "shading", "look"
    values = _colour_terms(seen, coloured) | {name: getattr(seen, name) for name in names}
    values |= {
        "area": np.log(np.maximum(seen.silhouette, 0.1)),
        "resolution": math.log(min(pixels / 100, 1.5)),
        "seed": math.log(seed),
    }
    return COLOUR.terms(values, len(rows))


def plane_terms(support: Array) -> Array:
    """What rows of `colour_support` add to the terms of COLOUR."""
    names = "resting", "on_plane", "off_plane"
    return COLOUR.terms(dict(zip(names, support.T, strict=True)), len(support))


def _colour_terms(seen: DepthEvidence | ColourEvidence, coloured: bool) -> dict[str, Array | float]:
    if not coloured:
        return {"bias": 1.0}
    return {
        "bias": 1.0,
        "coloured": 1.0,
        "colour": np.log(seen.colour + 0.02),
        "pattern": seen.pattern,
        "strong_pattern": seen.patterned * (seen.pattern - NEUTRAL_PATTERN),
    }
