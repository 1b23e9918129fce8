"""Verification: align each shortlisted candidate with a taught view, and score the match."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds, iou
from gabor_ica_detector.geometry.transforms import transform_points
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.calibration import log_odds
from gabor_ica_detector.methods.cascade.candidates import Shortlist
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher, Matches
from gabor_ica_detector.methods.cascade.verify.nms import soft_mask_nms
from gabor_ica_detector.methods.cascade.verify.scoring import PRIORS, Observed, score_features
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

HYPOTHESES, FEW_HYPOTHESES = 11, 4
DOUBTFUL = 0.35  # a less probable candidate gets few hypotheses
LOOSE_FIT, TIGHT_FIT = 0.25, 0.85  # between these, the box moves to the aligned view's
# Log-odds lost by a size whose log is so far outside those that its label was taught at.
SIZE_PENALTY = (0.05, 0.5, 1.0), (0.0, 1.6, 3.5)


class MatchResults(NamedTuple):
    """For each candidate: its match, its box, and the features of its score."""

    matches: Matches
    boxes: Array
    features: Array


class Verifier:
    """Matches and scores candidates against one gallery."""

    def __init__(self, gallery: Gallery, max_angle: float) -> None:
        self.gallery = gallery
        self._matcher = Matcher(gallery.templates, gallery.labels, math.radians(max_angle))

    def match(
        self, pyramid: Pyramid, grey: bool, shortlist: Shortlist, excluded: Array, workers: Workers
    ) -> MatchResults:
        """Align each candidate with its best view, other than its `excluded` template."""
        labels, probabilities, ellipses, boxes = shortlist
        hypotheses = np.where(probabilities > DOUBTFUL, HYPOTHESES, FEW_HYPOTHESES)
        matches = self._matcher(pyramid, grey, labels, ellipses, hypotheses, excluded, workers)
        poses, measures = matches.poses, matches.measures
        limits = np.tile(pyramid.octaves[0, 1:], 2)
        rough = boxes.clip(0, limits)
        aligned = transform_points(self.gallery.templates.hull[matches.templates], poses)
        exact = bounds(aligned).clip(0, limits)
        tightness = np.interp(measures[:, evidence.HALF, None], (LOOSE_FIT, TIGHT_FIT), (0, 1))
        features = score_features(Observed(shortlist, matches, grey))
        return MatchResults(matches, rough + tightness * (exact - rough), features)

    def score(self, labels: Array, results: MatchResults, weights: Array, search: Search) -> Array:
        """Each candidate's log-odds; minus infinity for a forbidden size or a repeated object."""
        sides = results.boxes[:, 2:] - results.boxes[:, :2]
        sizes = np.maximum(sides.max(axis=1), 1)
        allowed = search.allows(sizes)[np.arange(len(labels)), labels] & (sides.min(axis=1) > 1)
        shared, offsets = np.split(weights, [len(PRIORS) + 1])
        logits = log_odds(results.features, shared) + offsets[labels]
        logits -= np.interp(search.size_deviation(sizes, labels), *SIZE_PENALTY)
        logits[~allowed] = -np.inf
        order = np.argsort(-logits, kind="stable")
        boxes, templates = results.boxes[order], self.gallery.templates
        logits[order] = soft_mask_nms(
            logits[order],
            labels[order],
            results.matches.templates[order],
            results.matches.poses[order],
            iou(boxes, boxes),
            templates.colour_points,
            templates.bitmap,
        )
        return logits
