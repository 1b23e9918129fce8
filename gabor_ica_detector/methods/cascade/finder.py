"""Run all the cascade's stages on a frame, and go on for as long as they find objects."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale
from gabor_ica_detector.kernels.pyramid import Pyramid, build_pyramid, is_grey
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.methods.cascade.candidates import (
    CandidateFilter,
    CandidateSearch,
    Shortlist,
)
from gabor_ica_detector.methods.cascade.probabilities import probabilities
from gabor_ica_detector.methods.cascade.verify.detections import DetectionBuilder
from gabor_ica_detector.methods.cascade.verify.verifier import MatchResults, Scored, Verifier
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

logger = logging.getLogger(__name__)

MOST_OBJECTS = 5000  # in one frame


@dataclass(frozen=True, eq=False)
class CascadeFinder:
    """A fitted cascade."""

    candidate_filter: CandidateFilter
    verifier: Verifier
    build_detections: DetectionBuilder

    def __post_init__(self) -> None:
        """Load the kernels that only a crowd needs, so that the first crowd does not wait."""
        pyramid, labels = build_pyramid(np.zeros((32, 32), np.uint8)), self.verifier.gallery.labels
        search, ellipses = Search.between(24, 32, labels[-1] + 1), np.array([[16.0, 16, 2.5, 0, 0]])
        CandidateSearch(self.candidate_filter, pyramid, search, SERIAL).more(ellipses)
        one = Shortlist(labels[:1], np.ones(1), ellipses, np.array([[4.0, 4, 28, 28]]))
        scored = self.verifier.score(self.verifier.match(pyramid, True, one, SERIAL), search)
        self.verifier.match_copies(pyramid, True, scored, np.zeros(1, np.int64), SERIAL)

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        """See `Finder`."""
        pyramid, grey = build_pyramid(frame), is_grey(frame)
        candidates = CandidateSearch(self.candidate_filter, pyramid, search, workers)
        results = self.verifier.match(pyramid, grey, candidates.first(), workers)
        new = len(results.logits)
        while True:
            scored = self._with_copies(pyramid, grey, results, new, search, workers)
            found = np.flatnonzero(scored.logits > 0)
            if len(found) >= MOST_OBJECTS:
                logger.warning(
                    "the search stopped at its limit of %d objects in a frame, and there may be "
                    "more: search a part of the frame with `roi`",
                    MOST_OBJECTS,
                )
                break
            ellipses = self._ellipses(scored, found)
            if not candidates.may_hold_more(ellipses):
                break
            more = self.verifier.match(pyramid, grey, candidates.more(ellipses), workers)
            results, new = scored.followed_by(more), len(more.logits)
        scores = probabilities(scored.logits)
        rows = np.flatnonzero(np.isfinite(scored.logits) & (scores >= search.least_score))
        return self.build_detections(pyramid, scored, rows, scores[rows])

    def _with_copies(
        self,
        pyramid: Pyramid,
        grey: bool,
        results: MatchResults,
        new: int,
        search: Search,
        workers: Workers,
    ) -> Scored:
        """Score the results. Search round the good ones of the last `new`, and round its finds."""
        before = 0
        while True:
            scored = self.verifier.score(results, search)
            start = len(scored.logits) - new
            found, seeds = scored.logits > 0, start + np.flatnonzero(scored.promising()[start:])
            if not len(seeds) or not before <= found.sum() < MOST_OBJECTS:
                return scored
            copies = self.verifier.match_copies(pyramid, grey, scored, seeds, workers)
            if copies is None:
                return scored
            before, new, results = found.sum() + 1, len(copies.logits), scored.followed_by(copies)

    def _ellipses(self, scored: Scored, rows: Array) -> Array:
        """The (count, 5) ellipses of these rows' aligned views."""
        matches = scored.results.matches
        poses, shapes = (
            matches.poses[rows],
            self.verifier.gallery.templates.shape[matches.templates[rows]],
        )
        turns = rotation_and_scale(poses)
        aspects = (shapes[:, 0] + 1j * shapes[:, 1]) * (turns / abs(turns)) ** 2
        return np.column_stack([poses[:, :, 2], np.log(abs(turns)), aspects.real, aspects.imag])
