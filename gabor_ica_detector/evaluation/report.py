"""An evaluation as one HTML page, with no script and no file beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from gabor_ica_detector.evaluation.accuracy import Evaluation
from gabor_ica_detector.evaluation.metrics import IOU_THRESHOLDS, RECALLS, Ranking
from gabor_ica_detector.evaluation.mistakes import FalseAlarm, Miss
from gabor_ica_detector.formats import pages
from gabor_ica_detector.formats.drawing import draw_box
from gabor_ica_detector.model.types import Array

Mistake = TypeVar("Mistake", Miss, FalseAlarm)

SHOWN = 24
"""The most misses, and the most false alarms, that the page shows."""

_TILE = 224  # pixels
_CONTEXT = 1.6  # a tile's side, as a multiple of the box that it shows
_SMALLEST_CROP = 48  # pixels
_TRUE, _FOUND = (80, 220, 60), (200, 60, 255)  # BGR


def report(evaluation: Evaluation, title: str) -> str:
    """Return the page."""
    misses, alarms, pooled = evaluation.misses, evaluation.false_alarms, evaluation.pooled
    by_label = [
        _label_chart(label, one) for label, one in evaluation.rankings.items() if one.objects
    ]
    sections = [
        pages.table(evaluation.table(), total=True),
        *map(pages.paragraph, evaluation.remarks()),
        pages.heading("Curves"),
        pages.tiles([_threshold_chart(pooled), _reliability_chart(pooled), *by_label]),
        pages.heading("Confusions"),
        _confusions(evaluation),
        pages.heading("Misses"),
        _gallery(evaluation, misses, [miss.truth.label for miss in misses], "largest"),
        pages.heading("False alarms"),
        _gallery(evaluation, alarms, [alarm.found.label for alarm in alarms], "surest"),
    ]
    return pages.page(title, sections)


def _threshold_chart(pooled: Ranking) -> str:
    thresholds = np.linspace(0.01, 1, 100)
    hits, alarms = np.transpose([pooled.counts(pooled.scores >= one) for one in thresholds])
    any_found = hits + alarms > 0
    precision = thresholds[any_found], hits[any_found] / (hits + alarms)[any_found]
    recall = thresholds, hits / max(pooled.objects, 1)
    return pages.chart("all labels", "min_score", {"precision": precision, "recall": recall})


def _reliability_chart(pooled: Ranking) -> str:
    ideal = np.array([0.0, 1.0])
    lines = {"share that is right": pooled.reliability(), "a true probability": (ideal, ideal)}
    return pages.chart("reliability", "score", lines)


def _label_chart(label: str, ranking: Ranking) -> str:
    loose, tight = ranking.precisions[0], ranking.precisions[IOU_THRESHOLDS.index(0.75)]
    lines = {"precision, IoU 0.5": (RECALLS, loose), "IoU 0.75": (RECALLS, tight)}
    return pages.chart(label, "recall", lines)


def _confusions(evaluation: Evaluation) -> str:
    if not (pairs := evaluation.confusions.most_common()):
        return pages.paragraph("No object was reported under another label.")
    rows = [[truth, found, str(count)] for (truth, found), count in pairs]
    return pages.table([["labelled as", "reported as", "times"], *rows], text_columns=2)


def _gallery(
    evaluation: Evaluation, mistakes: Sequence[Mistake], labels: Sequence[str], worst: str
) -> str:
    """Show the worst of each label in turn, so that one label does not fill the page."""
    if not mistakes:
        return pages.paragraph("None.")
    seen, turns = Counter[str](), []
    for label in labels:
        seen[label] += 1
        turns.append(seen[label])
    shown = [mistakes[index] for index in sorted(np.argsort(turns, kind="stable")[:SHOWN])]
    legend = (
        f"{len(shown)} of {len(mistakes)}: the {worst} of each label. "
        "The labelled box is green, and the detection is pink."
    )
    return pages.paragraph(legend) + pages.tiles(
        pages.figure(_tile(evaluation, one), _caption(one), evaluation.results[one.frame].name)
        for one in shown
    )


def _caption(mistake: Miss | FalseAlarm) -> str:
    found = f"{mistake.found.label} {mistake.found.score:.2f}" if mistake.found else "nothing"
    if isinstance(mistake, Miss):
        return f"{mistake.truth.label}: found {found}"
    return f"{found} on {mistake.truth.label}" if mistake.truth else found


def _tile(evaluation: Evaluation, mistake: Miss | FalseAlarm) -> Array:
    """Cut out a square round the mistake, with the objects that are labelled there."""
    x0, y0, x1, y1 = next(one.box for one in (mistake.truth, mistake.found) if one)
    pixels = evaluation.pictures[mistake.frame].pixels
    side = max(int(min(_CONTEXT * max(x1 - x0, y1 - y0), max(pixels.shape))), _SMALLEST_CROP)
    left, top = round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2)
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    square = cv2.warpAffine(pixels, shift, (side, side), borderValue=(128, 128, 128))
    method = cv2.INTER_AREA if side > _TILE else cv2.INTER_LINEAR
    tile = cv2.resize(square, (_TILE, _TILE), interpolation=method)
    truth = [mistake.truth] if mistake.truth else evaluation.results[mistake.frame].truth
    boxes = [(note.box, _TRUE) for note in truth]
    for box, colour in boxes + ([(mistake.found.box, _FOUND)] if mistake.found else []):
        x0, y0, x1, y1 = (np.subtract(box, (left, top, left, top)) * _TILE / side).tolist()
        draw_box(tile, (x0, y0, x1, y1), colour)
    return tile
