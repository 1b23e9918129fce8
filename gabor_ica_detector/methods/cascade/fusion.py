"""Late fusion of the dense head's predictions with the classifier's."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_distances
from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.methods.cascade.classifier import Predictions
from gabor_ica_detector.model.types import Array

# The weights of the two log-probabilities. They sum to over 1, since the two err differently.
CLASSIFIER_WEIGHT, DENSE_WEIGHT = 0.65, 0.55
CLASSIFIER_FLOOR, DENSE_FLOOR = 1e-3, 1e-2  # probabilities: neither can veto the other outright
PLACE_WEIGHT = 0.45  # of the dense head's ellipse and box
# A cell speaks for a candidate fully within the first distance, and fades by e over the second.
SAME_PLACE, FADING = 0.08, 0.15
FARTHEST = 0.6
PEAK_DISTANCE = 0.2
PEAKS, LEAST_PEAK, SURE_PEAK = 28, 0.02, 0.3  # the usual number, and the objectness of any more


class DensePredictions:
    """What the dense head makes of one frame."""

    def __init__(self, cells: Predictions) -> None:
        self._cells, self._probabilities = cells, softmax(cells.logits)[:, :-1]

    def peaks(self) -> Predictions:
        """The likeliest objects, as further proposals."""
        objectness, labels = self._probabilities.sum(axis=1), self._probabilities.argmax(axis=1)
        order = np.argsort(-objectness, kind="stable")[: (objectness > LEAST_PEAK).sum()]
        order = order[
            ellipse_nms(self._cells.ellipses[order], labels[order], PEAK_DISTANCE, len(order))
        ]
        return self._cells.take(order[: max(PEAKS, int((objectness[order] > SURE_PEAK).sum()))])

    def fused(self, own: Predictions) -> Predictions:
        """Multiply the classifier's probabilities by those of the cells that agree on the place."""
        distances = ellipse_distances(own.ellipses, self._cells.ellipses)
        rows, cells = np.nonzero(distances < FARTHEST)
        affinity = np.exp(-np.maximum(distances[rows, cells] - SAME_PLACE, 0) / FADING)
        votes = self._probabilities[cells] * affinity[:, None]
        dense = np.zeros((len(distances), votes.shape[1]))
        np.maximum.at(dense, rows, votes)
        dense = np.c_[dense, np.maximum(1 - dense.sum(axis=1), 0)]
        logits = CLASSIFIER_WEIGHT * np.log(softmax(own.logits) + CLASSIFIER_FLOOR)
        logits += DENSE_WEIGHT * np.log(dense + DENSE_FLOOR)

        weights = votes[np.arange(len(rows)), logits[:, :-1].argmax(axis=1)[rows]]
        totals = np.bincount(rows, weights, len(logits)) + LEAST_PEAK

        def moved(places: Array, others: Array) -> Array:
            pull = np.zeros_like(places)
            np.add.at(pull, rows, (others[cells] - places[rows]) * weights[:, None])
            return np.asarray(places + PLACE_WEIGHT * pull / totals[:, None])

        ellipses = moved(own.ellipses, self._cells.ellipses)
        return Predictions(logits, ellipses, moved(own.boxes, self._cells.boxes))
