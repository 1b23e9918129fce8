"""Stages 2 and 3 together: from a frame to the few candidates that are worth verifying."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.matching.ellipses import suppress
from gabor_ica_detector.matching.perceptron import softmax
from gabor_ica_detector.matching.pyramid import Pyramid
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.methods.cascade.classify import Classifier, Opinion
from gabor_ica_detector.methods.cascade.propose import CANDIDATES, Proposer
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.tune import T

SECOND_LOOK = T("second", 0.02)  # the least belief in an object that earns a second pass
LEAST_BELIEF = T("least", 0.01)
SURVIVORS = T("survivors", 0.4)  # to a candidate, besides those that it is SURE of
SURE = 0.8
SIZE_SLACK = 1.15  # stage 3's sizes are rough


class Survivors(NamedTuple):
    """The candidates that stage 3 believes in, best first."""

    labels: Array
    beliefs: Array
    ellipses: Array
    hulls: Array


class Screen:
    """Stages 2 and 3."""

    def __init__(self, proposer: Proposer, classifier: Classifier) -> None:
        self._proposer, self._classifier = proposer, classifier

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Survivors:
        """List what may be an object. One place may have several labels."""
        candidates = self._proposer(pyramid, search, workers)
        budget, first = (
            max(len(candidates), CANDIDATES),
            self._classify(pyramid, candidates, workers),
        )
        belief = 1 - softmax(first.logits)[:, -1]
        order = np.argsort(-belief, kind="stable")[: (belief > SECOND_LOOK).sum()]
        order = order[
            suppress(
                first.ellipses[order],
                first.logits[order, :-1].argmax(axis=1),
                T("dup3", 0.04),
                len(order),
            )
        ]
        second = self._classify(pyramid, first.ellipses[order], workers)

        logits = T("mix", 0.7) * second.logits + (1 - T("mix", 0.7)) * first.logits[order]
        logits[:, :-1][~search.allows(np.ptp(second.hulls, axis=1).max(axis=1), SIZE_SLACK)] = -60
        beliefs = softmax(logits.astype(float))[:, :-1]
        rows, labels = np.nonzero(beliefs > LEAST_BELIEF)
        order = np.argsort(-beliefs[rows, labels], kind="stable")
        rows, labels = rows[order], labels[order]
        kept = suppress(second.ellipses[rows], labels, T("dup4", 0.2), len(rows))
        rows, labels = rows[kept], labels[kept]
        most = max(round(SURVIVORS * budget), int((beliefs[rows, labels] > SURE).sum()))
        rows, labels = rows[:most], labels[:most]
        return Survivors(labels, beliefs[rows, labels], second.ellipses[rows], second.hulls[rows])

    def _classify(self, pyramid: Pyramid, ellipses: Array, workers: Workers) -> Opinion:
        parts = workers.map(
            lambda rows: self._classifier(pyramid, ellipses[rows]), workers.split(len(ellipses))
        )
        return Opinion(*map(np.concatenate, zip(*parts, strict=True)))
