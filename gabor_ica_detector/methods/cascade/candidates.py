"""Proposals and the classifier together: from a frame to a shortlist that is worth verifying."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import ellipse_nms, far_from
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.activations import softmax
from gabor_ica_detector.methods.cascade.classifier import Classifier, Predictions
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.dense_head import DenseHead
from gabor_ica_detector.methods.cascade.fusion import DensePredictions
from gabor_ica_detector.methods.cascade.proposal import (
    CANDIDATES,
    FOUND_DISTANCE,
    Proposals,
    ProposalWaves,
    Proposer,
    candidate_budget,
)
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

SECOND_LOOK = 0.05  # the least objectness that earns a second look
LOOK_ROTATION = 0.3  # radians by which the later looks are turned, one each way
SECOND_WEIGHTS, THIRD_WEIGHTS = (1 / 2, 3 / 4), (1 / 3, 1 / 2)  # see `Predictions.blend`
LEAST_PROBABILITY = 0.04  # of a label on the shortlist
SHORTLISTED, THIRD_LOOKS = 0.55, 0.25  # to a proposal of the search's budget
SURE, SURE_LABEL = 0.8, 0.3  # the objectness and probability that go on, whatever the budget
NMS_DISTANCE = 0.1
SIZE_SLACK = 1.15  # the classifier's sizes are rough
PROPOSAL_WEIGHT = 0.25  # of a proposal's log-odds, in the classifier's
CROWDED, EARLY = 1 / 6, 0.45  # shares of a wave's proposals; see `may_hold_more`


class Shortlist(NamedTuple):
    """The likeliest pairs of a place and a label, best first."""

    labels: Array
    probabilities: Array
    ellipses: Array
    boxes: Array


class CandidateFilter(NamedTuple):
    """The networks that run before verification."""

    proposer: Proposer
    classifier: Classifier
    limits: AugmentationLimits
    dense_head: DenseHead | None = None


class CandidateSearch:
    """One frame's shortlists: the `first`, and `more` for as long as they are asked for.

    A small network errs differently on each crop of one place. So there is test-time
    augmentation: later looks are mirrored or turned, as far as training's were, and averaged.
    """

    def __init__(
        self, networks: CandidateFilter, pyramid: Pyramid, search: Search, workers: Workers
    ) -> None:
        self._classify = partial(networks.classifier, pyramid, workers=workers)
        self._search, self._limits, self._dense = search, networks.limits, None
        self._waves = ProposalWaves(networks.proposer, pyramid, search, workers)
        self._budget = candidate_budget(self._waves.first.windows)
        self._found: int | None = None  # how many objects there were before the last later wave
        if networks.dense_head:
            self._dense = DensePredictions(networks.dense_head(pyramid, search, workers))

    def first(self) -> Shortlist:
        """What may be an object. One place may have several labels."""
        return self._screen(self._waves.first, self._dense.peaks() if self._dense else None)

    def may_hold_more(self, found: Array) -> bool:
        """Whether another wave is worth its time, given the (count, 5) ellipses found so far.

        A second is if they are many, or if some ranked so low that others may lie just below the
        cut. A later one is if the last found some. In a large frame a wave costs more.
        """
        least = 1 + self._budget // (2 * CANDIDATES)
        if self._found is not None:
            return len(found) - self._found >= least
        early = self._waves.first.ellipses[: round(EARLY * self._budget)]
        late = int(far_from(found, early, FOUND_DISTANCE).sum())
        return len(found) >= CROWDED * self._budget or late >= least

    def more(self, found: Array) -> Shortlist:
        """The next best, away from the (count, 5) ellipses of the objects that were found."""
        self._found = len(found)
        return self._screen(self._waves.more(found), None)

    def _screen(self, proposals: Proposals, peaks: Predictions | None) -> Shortlist:
        ellipses, scores, usual = proposals.ellipses, proposals.scores, self._budget
        if peaks:
            ellipses, scores = (
                np.r_[ellipses, peaks.ellipses],
                np.r_[scores, np.zeros(len(peaks.boxes))],
            )
        budget = round(SHORTLISTED * usual)
        first = self._classify(ellipses)
        judged = self._dense.fused(first) if self._dense else first
        objectness, best_labels = judged.objectness(), judged.logits[:, :-1].argmax(axis=1)
        order = np.argsort(-objectness, kind="stable")[: (objectness > SECOND_LOOK).sum()]
        order = order[
            ellipse_nms(first.ellipses[order], best_labels[order], NMS_DISTANCE, len(order))
        ]
        order = order[: max(budget, int((objectness[order] > SURE).sum()))]
        predictions = first.take(order)

        rotation = LOOK_ROTATION * self._limits.rotates
        flips = np.where(self._limits.flippable[best_labels[order]], -1.0, 1.0)
        predictions.blend(
            slice(None), self._classify(predictions.ellipses, -rotation, flips), *SECOND_WEIGHTS
        )
        rows = np.argsort(-predictions.objectness(), kind="stable")[: round(THIRD_LOOKS * usual)]
        predictions.blend(
            rows, self._classify(predictions.ellipses[rows], rotation), *THIRD_WEIGHTS
        )
        predictions.logits[:, -1] -= PROPOSAL_WEIGHT * (scores[order].clip(-4, 4) + 1)
        if peaks:  # They also stand where they were, as the classifier drifts off what it misses.
            unmoved = peaks._replace(logits=first.logits[len(proposals.scores) :])
            predictions = Predictions(*map(np.concatenate, zip(predictions, unmoved, strict=True)))
        return _shortlist(
            self._dense.fused(predictions) if self._dense else predictions, self._search, budget
        )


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
