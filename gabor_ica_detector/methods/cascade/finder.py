"""Run all the cascade's stages on a frame."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid, is_grey
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.perceptron import sigmoid
from gabor_ica_detector.methods.cascade.candidates import Screen
from gabor_ica_detector.methods.cascade.verify.detections import Poser
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.verifier import Verifier
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array


class CascadeFinder:
    """A fitted cascade."""

    def __init__(self, library: LibraryContents, screen: Screen, gallery: Gallery) -> None:
        self.screen, self.verifier = screen, Verifier(gallery, library.settings.max_angle)
        self._trust, self._poser = library.arrays["trust"], Poser(library, gallery)

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        """See `Finder`."""
        pyramid = build_pyramid(frame)
        survivors = self.screen(pyramid, search, workers)
        labels, unbanned = survivors.labels, np.full(len(survivors.labels), -1)
        verdicts = self.verifier.examine(pyramid, is_grey(frame), survivors, unbanned, workers)
        logits = self.verifier.score(labels, verdicts, self._trust, search)
        scores = sigmoid(logits)
        rows = np.flatnonzero(np.isfinite(logits) & (scores >= search.least_score))
        return self._poser(verdicts, rows, scores[rows])
