"""Stages 2 and 3 together: from a frame to the few candidates that are worth verifying."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.ellipses import suppress
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.perceptron import softmax
from gabor_ica_detector.methods.cascade.classifier import Classifier, Opinion
from gabor_ica_detector.methods.cascade.crops import Freedom
from gabor_ica_detector.methods.cascade.proposal import Proposer, candidate_budget
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

SECOND_LOOK = 0.01  # the least belief in an object that earns a second look
SPIN = 0.3  # radians by which the later looks are turned, one each way
LEAST_BELIEF = 0.005
SURVIVORS, THIRD_LOOKS = 0.55, 0.36  # to a candidate of the search's budget
CROWD_SURVIVORS = 0.15  # to a candidate beyond it
SURE = 0.8  # a candidate with more belief goes on, whatever the budget
SAME_CROP, SAME_OBJECT = 0.1, 0.1  # separations
SIZE_SLACK = 1.15  # stage 3's sizes are rough
PROPOSER_SAY = 0.25  # the weight of stage 2's log-odds


class Survivors(NamedTuple):
    """The candidates that stage 3 believes in, best first."""

    labels: Array
    beliefs: Array
    ellipses: Array
    boxes: Array


class Screen:
    """Stages 2 and 3.

    A small perceptron errs differently on each crop of one place. So a later look is mirrored or
    turned, as far as training had that `freedom`, and the looks are averaged.
    """

    def __init__(self, proposer: Proposer, classifier: Classifier, freedom: Freedom) -> None:
        self.proposer, self.classifier, self._freedom = proposer, classifier, freedom

    def __call__(self, pyramid: Pyramid, search: Search, workers: Workers) -> Survivors:
        """List what may be an object. One place may have several labels."""
        candidates = self.proposer(pyramid, search, workers)
        count, usual = len(candidates.scores), candidate_budget(candidates.windows)
        budget = round(SURVIVORS * usual + CROWD_SURVIVORS * max(0, count - usual))
        first = self.classifier(pyramid, candidates.ellipses, workers=workers)
        belief, favourites = first.belief(), first.logits[:, :-1].argmax(axis=1)
        order = np.argsort(-belief, kind="stable")[: (belief > SECOND_LOOK).sum()]
        order = order[suppress(first.ellipses[order], favourites[order], SAME_CROP, len(order))]
        order = order[: max(budget, int((belief[order] > SURE).sum()))]
        opinion = Opinion(*(part[order] for part in first))

        spin = SPIN * self._freedom.rolls
        hands = np.where(self._freedom.reversible[favourites[order]], -1.0, 1.0)
        second = self.classifier(pyramid, opinion.ellipses, -spin, hands, workers)
        opinion.blend(slice(None), second, 1 / 2, 3 / 4)
        rows = np.argsort(-opinion.belief(), kind="stable")[: round(THIRD_LOOKS * usual)]
        third = self.classifier(pyramid, opinion.ellipses[rows], spin, 1.0, workers)
        opinion.blend(rows, third, 1 / 3, 1 / 2)
        opinion.logits[:, -1] -= PROPOSER_SAY * (candidates.scores[order].clip(-4, 4) + 1)
        return _survivors(opinion, search, budget)


def _survivors(opinion: Opinion, search: Search, budget: int) -> Survivors:
    """The likeliest pairs of a place and a label."""
    logits, ellipses, boxes = opinion
    logits[:, :-1][~search.allows((boxes[:, 2:] - boxes[:, :2]).max(axis=1), SIZE_SLACK)] = -60
    beliefs = softmax(logits.astype(float))[:, :-1]
    rows, labels = np.nonzero(beliefs > LEAST_BELIEF)
    order = np.argsort(-beliefs[rows, labels], kind="stable")
    order = order[suppress(ellipses[rows[order]], labels[order], SAME_OBJECT, len(order))]
    rows, labels = rows[order], labels[order]
    sure = (beliefs.sum(axis=1)[rows] > SURE) & (beliefs[rows, labels] > 0.3)
    kept = sure | (np.arange(len(rows)) < budget)
    rows, labels = rows[kept], labels[kept]
    return Survivors(labels, beliefs[rows, labels], ellipses[rows], boxes[rows])
