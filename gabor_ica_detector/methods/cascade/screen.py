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

SECOND_LOOK = 0.01  # the least belief in an object that earns a second pass
LEAST_BELIEF = 0.005
SURVIVORS = 0.42  # to a candidate, besides those that it is SURE of
SURE = 0.8
SAME_CROP, SAME_OBJECT = 0.08, 0.13  # separations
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
        self.proposer, self.classifier = proposer, classifier

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Survivors:
        """List what may be an object. One place may have several labels."""
        candidates = self.proposer(pyramid, search, workers).ellipses
        budget = round(SURVIVORS * max(len(candidates), CANDIDATES))
        first = self._classify(pyramid, candidates, workers)
        belief, favourites = 1 - softmax(first.logits)[:, -1], first.logits[:, :-1].argmax(axis=1)
        order = np.argsort(-belief, kind="stable")[: (belief > SECOND_LOOK).sum()]
        order = order[suppress(first.ellipses[order], favourites[order], SAME_CROP, len(order))]
        order = order[: max(budget, int((belief[order] > SURE).sum()))]
        second = self._classify(pyramid, first.ellipses[order], workers)

        logits = (second.logits + first.logits[order]) / 2
        logits[:, :-1][~search.allows(np.ptp(second.hulls, axis=1).max(axis=1), SIZE_SLACK)] = -60
        beliefs = softmax(logits.astype(float))[:, :-1]
        rows, labels = np.nonzero(beliefs > LEAST_BELIEF)
        order = np.argsort(-beliefs[rows, labels], kind="stable")
        order = order[
            suppress(second.ellipses[rows[order]], labels[order], SAME_OBJECT, len(order))
        ]
        rows, labels = rows[order], labels[order]
        sure = (beliefs.sum(axis=1)[rows] > SURE) & (beliefs[rows, labels] > 0.3)
        kept = sure | (np.arange(len(rows)) < budget)
        rows, labels = rows[kept], labels[kept]
        return Survivors(labels, beliefs[rows, labels], second.ellipses[rows], second.hulls[rows])

    def _classify(self, pyramid: Pyramid, ellipses: Array, workers: Workers) -> Opinion:
        runs = [ellipses[rows] for rows in workers.split(len(ellipses), 48)]
        parts = workers.map(lambda run: self.classifier(pyramid, run), runs)
        return Opinion(*map(np.concatenate, zip(*parts, strict=True)))
