"""Average precision as pycocotools computes it, and what a threshold gives."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gabor_ica_detector.evaluation.pairing import IGNORED, match
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100
"""Of one label in one frame. Any more count for precision and recall, but not for AP."""

Threshold = Callable[[str], float]
"""Gives the lowest score that is reported for a label."""


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The ground truth of one frame, and its detections in order of falling score."""

    name: str
    truth: Sequence[Annotation]
    found: Sequence[Detection]
    seconds: float = 0.0

    @cached_property
    def matches(self) -> Array:
        """The result of `match` at each IoU threshold: (thresholds, detections)."""
        return match(self.found, self.truth, IOU_THRESHOLDS)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Detections from all frames, best first, and the number of objects that they should find."""

    objects: int
    scores: Array
    """(detections,), falling."""
    matches: Array
    """(IoU thresholds, detections): the result of `match`."""
    reported: Array
    """Whether each passes the threshold in use."""
    within_limit: Array
    """Whether each is among the MAX_DETECTIONS best of its label and frame."""

    @cached_property
    def precisions(self) -> Array:
        """The interpolated precision-recall curves: (IoU thresholds, RECALLS)."""
        result = np.zeros((len(IOU_THRESHOLDS), len(RECALLS)))
        for row, matches in zip(result, self.matches, strict=True):
            hits = np.cumsum(matches[(matches != IGNORED) & self.within_limit] >= 0)
            precision = hits / np.arange(1, len(hits) + 1)
            envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
            row[:] = envelope[np.searchsorted(hits / max(self.objects, 1), RECALLS)]
        return result

    def counts(self, chosen: Array) -> tuple[int, int]:
        """Count true and false positives at IoU 0.5, among those that a boolean mask chooses."""
        matches = self.matches[0][chosen & (self.matches[0] != IGNORED)]
        return int((matches >= 0).sum()), int((matches < 0).sum())

    def reliability(self) -> tuple[Array, Array]:
        """For each tenth of the scores that has detections: their mean, and the share right."""
        counted = self.matches[0] != IGNORED
        scores, right = self.scores[counted], self.matches[0][counted] >= 0
        bins = np.minimum(10 * scores, 9).astype(int)
        counts, sums, hits = (np.bincount(bins, weights) for weights in (None, scores, right))
        return sums[counts > 0] / counts[counts > 0], hits[counts > 0] / counts[counts > 0]

    def best_threshold(self) -> float | None:
        """Return the threshold with the best F1, midway between two scores; None with no hit."""
        counted = self.matches[0] != IGNORED
        scores, hits = self.scores[counted], np.cumsum(self.matches[0][counted] >= 0)
        if not hits.any():
            return None
        below = np.append(scores[1:], 0)
        f1 = np.where(below < scores, hits / (np.arange(1, len(hits) + 1) + self.objects), 0)
        low, high = float(below[f1.argmax()]), float(scores[f1.argmax()])
        short = (round((low + high) / 2, digits) for digits in range(2, 17))
        return next((value for value in short if low < value <= high), high)


def rank(results: Sequence[FrameResult], threshold: Threshold) -> dict[str, Ranking]:
    """Rank the detections of each label that is either labelled or found."""
    objects = Counter(note.label for one in results for note in one.truth if not note.crowd)
    rows = defaultdict(list)
    for result in results:
        seen: Counter[str] = Counter()
        for found, matches in zip(result.found, result.matches.T, strict=True):
            seen[found.label] += 1
            rows[found.label].append((found.score, seen[found.label] <= MAX_DETECTIONS, *matches))
    rankings = {}
    for label in sorted({*objects, *rows}):
        table = np.reshape(rows[label], (-1, 2 + len(IOU_THRESHOLDS))).T
        table = table[:, np.argsort(-table[0], kind="stable")]
        reported = table[0] >= threshold(label)
        rankings[label] = Ranking(objects[label], table[0], table[2:], reported, table[1] > 0)
    return rankings


def pool(rankings: Sequence[Ranking]) -> Ranking:
    """Rank the detections of several labels together."""
    if not rankings:
        nothing = np.zeros(0, bool)
        return Ranking(0, np.zeros(0), np.zeros((len(IOU_THRESHOLDS), 0)), nothing, nothing)
    order = np.argsort(-np.concatenate([one.scores for one in rankings]), kind="stable")
    columns = [
        np.concatenate([getattr(one, name) for one in rankings], axis=-1)[..., order]
        for name in ("scores", "matches", "reported", "within_limit")
    ]
    return Ranking(sum(one.objects for one in rankings), *columns)
