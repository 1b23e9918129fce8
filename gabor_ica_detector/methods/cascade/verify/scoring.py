"""The score: a logistic model of the classifier's prediction and the aligned view's evidence."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale
from gabor_ica_detector.methods.cascade.candidates import Shortlist
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.matcher import Matches
from gabor_ica_detector.model.types import Array

LOGIT_CAP, LOGIT_SOFTNESS = 6, 7  # the classifier is overconfident on real frames
MOST_DRIFT = 0.5  # radii
SMALL_RADIUS = 40  # pixels, below which a match is less telling


class Observed(NamedTuple):
    """What the features are computed from."""

    shortlist: Shortlist
    matches: Matches
    grey: bool


class ScoreFeature(NamedTuple):
    """One input of the score."""

    prior: float
    """The weight that calibration draws it towards, in units of its spread."""
    compute: Callable[[Observed], Array]


def _measure(column: int) -> Callable[[Observed], Array]:
    return lambda seen: seen.matches.measures[:, column]


def _classifier_logit(seen: Observed) -> Array:
    probabilities = seen.shortlist.probabilities.clip(1e-4, 1 - 1e-4)
    return np.asarray(
        LOGIT_CAP * np.tanh(np.log(probabilities / (1 - probabilities)) / LOGIT_SOFTNESS)
    )


def _drift(seen: Observed) -> Array:
    """How far alignment moved and rescaled the classifier's ellipse."""
    ellipses, poses = seen.shortlist.ellipses, seen.matches.poses
    radii, shifts = np.exp(ellipses[:, 2]), np.hypot(*(poses[:, :, 2] - ellipses[:, :2]).T)
    rescaling = abs(np.log(abs(rotation_and_scale(poses)) / radii + 1e-9))
    return np.asarray((shifts / radii + rescaling).clip(0, MOST_DRIFT))


def _upright(seen: Observed) -> Array:
    return np.asarray(np.exp(-2 * np.angle(rotation_and_scale(seen.matches.poses)) ** 2))


def _smallness(seen: Observed) -> Array:
    return np.asarray(np.minimum(np.log(np.exp(seen.shortlist.ellipses[:, 2]) / SMALL_RADIUS), 0))


FEATURES = {
    "hue": ScoreFeature(3, _measure(evidence.HUE)),
    "shade": ScoreFeature(1, _measure(evidence.SHADE)),
    "tint": ScoreFeature(-5, _measure(evidence.TINT)),
    "exposure": ScoreFeature(-1, _measure(evidence.EXPOSURE)),
    "pattern": ScoreFeature(1, _measure(evidence.PATTERN)),
    "detail": ScoreFeature(2, _measure(evidence.DETAIL)),
    "roughness": ScoreFeature(-1, _measure(evidence.ROUGHNESS)),
    "visible": ScoreFeature(0, _measure(evidence.VISIBLE)),
    "in frame": ScoreFeature(0, _measure(evidence.IN_FRAME)),
    "fit": ScoreFeature(1, _measure(evidence.FIT)),
    "outline": ScoreFeature(1, _measure(evidence.OUTLINE)),
    "inner edges": ScoreFeature(1, _measure(evidence.INNER)),
    "chance": ScoreFeature(-3, _measure(evidence.CHANCE)),  # offsets all the edges' fits
    "best half": ScoreFeature(1, _measure(evidence.HALF)),
    "stretch": ScoreFeature(-1, _measure(evidence.STRETCH)),
    "similarity": ScoreFeature(1, _measure(evidence.SIMILARITY)),
    "rough fit": ScoreFeature(1, _measure(evidence.ROUGH_FIT)),
    "exact": ScoreFeature(1, _measure(evidence.EXACT)),
    "classifier": ScoreFeature(10, _classifier_logit),
    "drift": ScoreFeature(-1, _drift),
    "upright": ScoreFeature(1, _upright),
    "size": ScoreFeature(2, _smallness),
    "grey frame": ScoreFeature(0, lambda seen: np.full(len(seen.matches.poses), float(seen.grey))),
}
PRIORS = np.array([feature.prior for feature in FEATURES.values()])


def score_features(seen: Observed) -> Array:
    """Return (candidates, FEATURES)."""
    return np.column_stack([feature.compute(seen) for feature in FEATURES.values()])
