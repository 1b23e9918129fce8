"""Proposals and the classifier together: from a frame to a shortlist that is worth verifying."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.methods.cascade.classifier import Classifier, Predictions
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.proposal import Proposals, Proposer, candidate_budget
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

SECOND_LOOK = 0.01  # the least objectness that earns a second look
LOOK_ROTATION = 0.3  # radians by which the later looks are turned, one each way
SECOND_WEIGHTS, THIRD_WEIGHTS = (1 / 2, 3 / 4), (1 / 3, 1 / 2)  # see `Predictions.blend`
LEAST_PROBABILITY = 0.005  # of a label on the shortlist
SHORTLISTED, THIRD_LOOKS = 0.55, 0.36  # to a proposal of the search's budget
CROWD_SHORTLISTED = 0.15  # to a proposal beyond it
SURE, SURE_LABEL = 0.8, 0.3  # the objectness and probability that go on, whatever the budget
NMS_DISTANCE = 0.1
SIZE_SLACK = 1.15  # the classifier's sizes are rough
PROPOSAL_WEIGHT = 0.25  # of a proposal's log-odds, in the classifier's


class Shortlist(NamedTuple):
    """The likeliest pairs of a place and a label, best first."""

    labels: Array
    probabilities: Array
    ellipses: Array
    boxes: Array


class CandidateFilter:
    """The proposer and the classifier, with test-time augmentation.

    A small perceptron errs differently on each crop of one place. So a later look is mirrored or
    turned, within the `limits` that training had, and the looks are averaged.
    """

    def __init__(
        self, proposer: Proposer, classifier: Classifier, limits: AugmentationLimits
    ) -> None:
        self.proposer, self.classifier, self._limits = proposer, classifier, limits

    def __call__(
        self, pyramid: Pyramid, candidates: Proposals, search: Search, workers: Workers
    ) -> Shortlist:
        """List which of the proposals may be an object. One place may have several labels."""
        count, usual = len(candidates.scores), candidate_budget(candidates.windows)
        budget = round(SHORTLISTED * usual + CROWD_SHORTLISTED * max(0, count - usual))
        first = self.classifier(pyramid, candidates.ellipses, workers=workers)
        objectness, best_labels = first.objectness(), first.logits[:, :-1].argmax(axis=1)
        order = np.argsort(-objectness, kind="stable")[: (objectness > SECOND_LOOK).sum()]
        order = order[
            ellipse_nms(first.ellipses[order], best_labels[order], NMS_DISTANCE, len(order))
        ]
        order = order[: max(budget, int((objectness[order] > SURE).sum()))]
        predictions = Predictions(*(part[order] for part in first))

        rotation = LOOK_ROTATION * self._limits.rotates
        flips = np.where(self._limits.flippable[best_labels[order]], -1.0, 1.0)
        second = self.classifier(pyramid, predictions.ellipses, -rotation, flips, workers)
        predictions.blend(slice(None), second, *SECOND_WEIGHTS)
        rows = np.argsort(-predictions.objectness(), kind="stable")[: round(THIRD_LOOKS * usual)]
        third = self.classifier(pyramid, predictions.ellipses[rows], rotation, 1.0, workers)
        predictions.blend(rows, third, *THIRD_WEIGHTS)
        predictions.logits[:, -1] -= PROPOSAL_WEIGHT * (candidates.scores[order].clip(-4, 4) + 1)
        return _shortlist(predictions, search, budget)


def _shortlist(predictions: Predictions, search: Search, budget: int) -> Shortlist:
    logits, ellipses, boxes = predictions
    logits[:, :-1][~search.allows((boxes[:, 2:] - boxes[:, :2]).max(axis=1), SIZE_SLACK)] = -60
    probabilities = softmax(logits)[:, :-1]
    rows, labels = np.nonzero(probabilities > LEAST_PROBABILITY)
    order = np.argsort(-probabilities[rows, labels], kind="stable")
    order = order[ellipse_nms(ellipses[rows[order]], labels[order], NMS_DISTANCE, len(order))]
    rows, labels = rows[order], labels[order]
    sure = (probabilities.sum(axis=1)[rows] > SURE) & (probabilities[rows, labels] > SURE_LABEL)
    kept = sure | (np.arange(len(rows)) < budget)
    rows, labels = rows[kept], labels[kept]
    return Shortlist(labels, probabilities[rows, labels], ellipses[rows], boxes[rows])
