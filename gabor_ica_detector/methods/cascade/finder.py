"""Run all the cascade's stages on a frame."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid, is_grey
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.methods.cascade.candidates import CandidateFilter
from gabor_ica_detector.methods.cascade.verify.detections import DetectionBuilder
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.verifier import Verifier
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array


class CascadeFinder:
    """A fitted cascade."""

    def __init__(
        self, library: LibraryContents, candidate_filter: CandidateFilter, gallery: Gallery
    ) -> None:
        self.candidate_filter, self.verifier = (
            candidate_filter,
            Verifier(gallery, library.settings.max_angle),
        )
        self._score_weights, self._build_detections = (
            library.arrays["trust"],
            DetectionBuilder(library, gallery),
        )

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        """See `Finder`."""
        pyramid = build_pyramid(frame)
        shortlist = self.candidate_filter(pyramid, search, workers)
        labels, unbanned = shortlist.labels, np.full(len(shortlist.labels), -1)
        results = self.verifier.match(pyramid, is_grey(frame), shortlist, unbanned, workers)
        logits = self.verifier.score(labels, results, self._score_weights, search)
        scores = sigmoid(logits)
        rows = np.flatnonzero(np.isfinite(logits) & (scores >= search.least_score))
        return self._build_detections(results, rows, scores[rows])
