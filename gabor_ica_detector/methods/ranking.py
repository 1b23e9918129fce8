"""From a search's candidates to detections: score calibration, and non-maximum suppression."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import areas, intersections
from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.learning.calibration import fit_logistic, log_odds
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import IGNORED, Layout
from gabor_ica_detector.teaching.trials import Trial, TrialSet

TRIALS = TrialSet(Layout(448, 48, 130), augmentation=0.5)
SCENES = 120  # that the score is calibrated on, at the usual effort
HIT_IOU = 0.5  # at which a candidate has found an object
SAME_LABEL_NMS = 0.3  # the Bhattacharyya distance within which two candidates of a label are one
ANY_LABEL_NMS = 0.14  # the same, for candidates of different labels
NESTED = 0.7  # the share of a box inside another of its label that makes them one
IN_FRAME = 0.5  # the share of a box that must lie in the frame
FIXED = 1e6  # the stiffness of a weight that calibration is to leave at its prior
SIZE_PENALTY = 2.0  # log-odds, for each factor of e by which a size lies outside the taught ones


class Candidates(NamedTuple):
    """Places that may show an object."""

    labels: Array
    """(count,): indices into the library's labels."""
    boxes: Array
    """(count, 4): x0, y0, x1, y1 in frame pixels."""
    evidence: Array
    """(count, features): what the score is made from."""


Searcher = Callable[[Array, Search, Workers], Candidates]
"""Lists the candidates of a BGR or grey uint8 frame."""


class WeightPrior(NamedTuple):
    """Where calibration starts from, and how firmly: one number for each weight, the bias last."""

    weights: tuple[float, ...] | float = 0.0
    stiffness: tuple[float, ...] | float = 1.0


@dataclass(frozen=True, eq=False)
class RankedFinder:
    """A search with the weights of its evidence."""

    names: tuple[str, ...]
    searcher: Searcher
    weights: Array
    exclusive: bool = True
    """Whether a candidate also suppresses those of other labels at its place."""

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        """See `Finder`."""
        labels, boxes, evidence = _inside(self.searcher(frame, search, workers), frame, search)
        sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        penalties = SIZE_PENALTY * search.size_deviation(sizes, labels)
        scores = sigmoid(log_odds(evidence, self.weights) - penalties)
        kept = _suppress(labels, boxes, scores, search.least_score, self.exclusive)
        return [
            Detection(self.names[label], score, tuple(box))
            for label, score, box in zip(
                labels[kept], scores[kept].tolist(), boxes[kept].tolist(), strict=True
            )
        ]


def scene_count(context: FitContext, usual: int) -> int:
    """How many scenes to compose, given the effort and the number of labels."""
    library = context.library
    labels = min(max(len(library.labels) / 8, 1), 10)
    return math.ceil(usual * labels * library.settings.effort**0.7)


def calibrate(
    context: FitContext, searcher: Searcher, share: float, prior: WeightPrior | None = None
) -> Array:
    """Weigh the evidence so that a score is the chance of being right, on scenes not yet seen.

    `share` is how much of the fit is done, for the progress report.
    """

    def attempt(trial: Trial) -> tuple[Candidates, Array, Array]:
        pixels = trial.scene.pixels
        found = _inside(searcher(pixels, trial.search, SERIAL), pixels, trial.search)
        return found, *_truth_of(found, trial)

    context.progress("calibrating", share)
    count, labels = min(scene_count(context, SCENES), 3 * SCENES), len(context.library.labels)
    trials = TRIALS.run(attempt, count, context.composer, labels, context.workers)
    evidence = np.concatenate([found.evidence for found, _, _ in trials])
    right, counted = (np.concatenate([entry[part] for entry in trials]) for part in (1, 2))
    start, stiffness = map(np.array, prior or WeightPrior())
    weights = fit_logistic(evidence[counted], right[counted], prior=start, stiffness=stiffness)
    # Users see only what suppression leaves, which is right more often than its score says.
    shown = np.concatenate(
        [
            np.isin(
                np.arange(len(labels)), _suppress(labels, boxes, log_odds(rows, weights), -np.inf)
            )
            for (labels, boxes, rows), _, _ in trials
        ]
    )
    counted &= shown
    return fit_logistic(evidence[counted], right[counted], prior=weights, stiffness=stiffness)


def _inside(found: Candidates, frame: Array, search: Search) -> Candidates:
    """Clip the boxes to the frame, and keep those of a size that their label may have."""
    boxes = found.boxes.clip(0, frame.shape[1::-1] * 2)
    sides = boxes[:, 2:] - boxes[:, :2]
    allowed = search.allows(sides.max(axis=1))[np.arange(len(boxes)), found.labels]
    kept = allowed & (sides.min(axis=1) >= 1) & (areas(boxes) >= IN_FRAME * areas(found.boxes))
    return Candidates(found.labels[kept], boxes[kept], found.evidence[kept])


def _suppress(
    labels: Array, boxes: Array, scores: Array, least: float, exclusive: bool = True
) -> Array:
    """Index the candidates that score at least `least` and that no better one duplicates."""
    order = np.argsort(-scores, kind="stable")[: (scores >= least).sum()]
    centres, sides = (boxes[:, 2:] + boxes[:, :2]) / 2, np.log(boxes[:, 2:] - boxes[:, :2])
    radii = sides.max(axis=1) - math.log(3) / 2
    ellipses = np.c_[centres, radii, sides[:, 0] - sides[:, 1], np.zeros(len(boxes))]
    order = order[ellipse_nms(ellipses[order], labels[order], SAME_LABEL_NMS, len(order))]
    if exclusive:
        order = order[ellipse_nms(ellipses[order], 0 * labels[order], ANY_LABEL_NMS, len(order))]
    boxes, labels, sizes = boxes[order], labels[order], areas(boxes[order])
    nested = intersections(boxes, boxes) > NESTED * np.minimum.outer(sizes, sizes)
    return np.asarray(order[~np.tril(nested & (labels[:, None] == labels), -1).any(axis=1)])


def _truth_of(found: Candidates, trial: Trial) -> tuple[Array, Array]:
    """Whether each candidate is right, and whether that can be known."""
    scene, hits = trial.scene, trial.iou(found.boxes) >= HIT_IOU
    right = (hits & (found.labels[:, None] == scene.labels)).any(axis=1)
    unsure = hits[:, scene.labels == IGNORED].any(axis=1) | scene.unmarked[found.labels]
    return right, right | ~unsure
