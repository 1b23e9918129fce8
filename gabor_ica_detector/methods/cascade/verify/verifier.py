"""Verification: align each shortlisted candidate with a taught view, and score the match."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import placed_bounds
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.calibration import log_odds
from gabor_ica_detector.methods.cascade.candidates import Shortlist
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.copies import search_tile
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.masks import place_masks
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher, Matches
from gabor_ica_detector.methods.cascade.verify.nms import soft_mask_nms
from gabor_ica_detector.methods.cascade.verify.occlusion import (
    LEAST_OWN,
    NEGLIGIBLE,
    PLAIN_SEED_LOGIT,
    Explanation,
    explain,
)
from gabor_ica_detector.methods.cascade.verify.scoring import PRIORS, Observed, score_features
from gabor_ica_detector.methods.cascade.verify.tiles import Tile, plan_tiles
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

HYPOTHESES, FEW_HYPOTHESES = 11, 4
DOUBTFUL = 0.35  # a less probable candidate gets few hypotheses
LOOSE_FIT, TIGHT_FIT = 0.25, 0.85  # between these, the box moves to the aligned view's
# Log-odds lost by a size whose log is so far outside those that its label was taught at.
SIZE_PENALTY = (0.05, 0.5, 1.0), (0.0, 1.6, 3.5)
# The highest log-odds that a match may have, by how far the frame contradicts it.
CONTRADICTION_CAP = (NEGLIGIBLE, 0.09, 0.12, 0.3), (8.0, 1.0, -1.0, -3.0)
EXACT_FLOOR = (0.7, 0.95), (1.5, 4.5)  # the lowest log-odds of an exact match, by its `match`
FLOOR_STRETCH = 0.06  # above this it has no floor: a tilted square fits any quadrilateral exactly
FLOOR_TINT = 0.12  # nor above this: a white bowl fits a green disc exactly
TAUGHT_SCALE = 0.25  # the log of a ratio of sizes


class MatchResults(NamedTuple):
    """For each candidate: its match, its box, and its log-odds by its own evidence."""

    matches: Matches
    boxes: Array
    logits: Array
    copies: Array
    """True for one from `match_copies`. It has its seed's log-odds, and counts only if exact."""


class Scored(NamedTuple):
    """A frame's results, once each has been weighed against the others."""

    results: MatchResults
    logits: Array
    """Minus infinity for a forbidden size or a duplicate."""
    explanation: Explanation
    placed: Array
    """Their masks, from `place_masks`."""

    def followed_by(self, more: MatchResults) -> MatchResults:
        """The results that are neither forbidden nor duplicates, and then `more`."""
        kept = np.isfinite(self.logits)

        def joined(old: Any, new: Any) -> list[Array]:
            return [np.concatenate([a[kept], b]) for a, b in zip(old, new, strict=True)]

        matches = Matches(*joined(self.results.matches, more.matches))
        return MatchResults(matches, *joined(self.results[1:], more[1:]))

    def promising(self) -> Array:
        """Whether to search round each for copies, or for the pose that it has just missed."""
        explanation, plain = self.explanation, self.results.matches.measures[:, evidence.PLAIN] > 0
        likely = plain & (self.results.logits > PLAIN_SEED_LOGIT)
        missed = likely & (explanation.contradiction > NEGLIGIBLE)
        standing = self.logits >= CONTRADICTION_CAP[1][-1]  # not suppressed by another
        return np.asarray(explanation.exact | (standing & (explanation.seeds | missed)))


class Verifier:
    """Matches and scores candidates against one gallery.

    `weights` are those of `scoring.FEATURES`, then a bias, then an offset for each label.
    `tolerances` give the contradiction that is normal for each label: 1 for a solid.
    """

    def __init__(
        self, gallery: Gallery, max_angle: float, weights: Array, tolerances: Array
    ) -> None:
        self.gallery, self._max_angle = gallery, math.radians(max_angle)
        self._matcher = Matcher(gallery.templates, gallery.labels, self._max_angle, tolerances < 1)
        self._weights, self._offsets = np.split(weights, [len(PRIORS) + 1])
        self._tolerances = tolerances

    def align(
        self, pyramid: Pyramid, grey: bool, shortlist: Shortlist, excluded: Array, workers: Workers
    ) -> tuple[Matches, Array, Array]:
        """Align each candidate with its best view, other than its `excluded` template.

        Return the matches, their boxes, and the features of their scores.
        """
        labels, probabilities, ellipses, boxes = shortlist
        hypotheses = np.where(probabilities > DOUBTFUL, HYPOTHESES, FEW_HYPOTHESES)
        matches = self._matcher(pyramid, grey, labels, ellipses, hypotheses, excluded, workers)
        rough, aligned = _cut_to_frame(boxes, pyramid), self._boxes(matches, pyramid)
        tightness = np.interp(
            matches.measures[:, evidence.HALF, None], (LOOSE_FIT, TIGHT_FIT), (0, 1)
        )
        features = score_features(Observed(shortlist, matches, grey))
        return matches, rough + tightness * (aligned - rough), features

    def match(
        self, pyramid: Pyramid, grey: bool, shortlist: Shortlist, workers: Workers
    ) -> MatchResults:
        """Align and score each candidate by itself."""
        none = np.full(len(shortlist.labels), -1)
        matches, boxes, features = self.align(pyramid, grey, shortlist, none, workers)
        logits = log_odds(features, self._weights) + self._offsets[shortlist.labels]
        return MatchResults(matches, boxes, logits, np.zeros(len(logits), bool))

    def match_copies(
        self, pyramid: Pyramid, grey: bool, scored: Scored, seeds: Array, workers: Workers
    ) -> MatchResults | None:
        """Search round these rows for further copies. None if nothing there is unexplained."""
        matches, templates = scored.results.matches, self.gallery.templates
        explained = np.flatnonzero(scored.explanation.exact | (scored.logits > 0))
        masks = explained, matches.templates, scored.placed, scored.results.boxes, templates.depths
        radii, taught = (part[seeds] for part in matches.radii(templates))
        # A match that just missed has a poor scale, and most cameras keep the taught distance.
        unsure = ~(scored.explanation.exact | scored.explanation.seeds)[seeds]
        radii = np.where(unsure & (abs(np.log(radii / taught)) < TAUGHT_SCALE), taught, radii)
        contrasts, chosen = matches.measures[seeds, evidence.CONTRAST], matches.templates[seeds]
        size = pyramid.octaves[0, 1:]
        tiles = plan_tiles(matches.poses[seeds, :, 2], radii, contrasts, chosen, size)

        def search(tile: Tile) -> Array:
            own = templates.edges[chosen[tile.seed]], *tile[1:]
            return np.asarray(search_tile(*pyramid, *own, self._max_angle, *masks))

        poses = workers.map(search, tiles)
        origins = np.repeat(seeds[[tile.seed for tile in tiles]], list(map(len, poses)))
        if not len(origins):
            return None
        found = self._matcher.refine(
            pyramid, grey, matches.templates[origins], np.concatenate(poses), workers
        )
        tight = found.measures[:, evidence.EXACT] >= LEAST_OWN
        found = Matches(*(part[tight] for part in found))
        logits = scored.results.logits[origins[tight]]
        return MatchResults(found, self._boxes(found, pyramid), logits, np.ones(len(logits), bool))

    def score(self, results: MatchResults, search: Search) -> Scored:
        """Weigh all of a frame's results against each other."""
        (matches, boxes, own, copies), templates = results, self.gallery.templates
        labels, sides = self.gallery.labels[matches.templates], boxes[:, 2:] - boxes[:, :2]
        sizes = np.maximum(sides.max(axis=1), 1)
        allowed = search.allows(sizes)[np.arange(len(labels)), labels] & (sides.min(axis=1) > 1)
        penalties = np.interp(search.size_deviation(sizes, labels), *SIZE_PENALTY)
        logits = np.where(allowed, own - penalties, -np.inf)

        placed = place_masks(templates.mask_map, matches.templates, matches.poses)
        explanation = explain(matches, labels, logits, boxes, placed, templates, self._tolerances)
        exact = explanation.exact
        logits = np.minimum(logits, np.interp(explanation.contradiction, *CONTRADICTION_CAP))
        floors = np.interp(explanation.match, *EXACT_FLOOR)
        floors[matches.measures[:, evidence.STRETCH] > FLOOR_STRETCH] = -np.inf
        floors[matches.measures[:, evidence.TINT] > FLOOR_TINT] = -np.inf
        logits = np.where(exact, np.maximum(logits, floors), np.where(copies, -np.inf, logits))

        order = np.lexsort((-logits, ~exact))
        rows = logits, exact, labels, matches.templates, matches.poses, boxes, placed
        logits[order] = soft_mask_nms(
            *(part[order] for part in rows), templates.colour_points, templates.depths
        )
        return Scored(results, logits, explanation, placed)

    def _boxes(self, matches: Matches, pyramid: Pyramid) -> Array:
        hulls = self.gallery.templates.hull
        return _cut_to_frame(placed_bounds(hulls, matches.templates, matches.poses), pyramid)


def _cut_to_frame(boxes: Array, pyramid: Pyramid) -> Array:
    _, width, height = pyramid.octaves[0].tolist()
    return np.asarray(boxes.clip(0, (width, height, width, height)))
