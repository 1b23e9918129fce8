"""An evaluation as one HTML page, with no script and no file beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from html import escape

import cv2
import numpy as np

from gabor_ica_detector.evaluation.accuracy import Evaluation, Mistake
from gabor_ica_detector.evaluation.scoring import RECALLS
from gabor_ica_detector.formats.drawing import draw_box
from gabor_ica_detector.formats.pages import figure, page, table
from gabor_ica_detector.model.types import Array

SHOWN = 24
"""The most misses, and the most false alarms, that the page shows."""

_TILE = 224
_TRUE, _FOUND = (80, 220, 60), (200, 60, 255)
_BLUE, _ORANGE = "#2a6fdb", "#d9730d"


def report(evaluation: Evaluation, title: str) -> str:
    """Return the page."""
    legend = "<p>The labelled box is green, and the detection is pink.</p>"
    sections = [
        table(evaluation.table(), total=True),
        *(f"<p>{escape(line)}</p>" for line in evaluation.remarks()),
        "<h2>Curves</h2>",
        _curves(evaluation),
        "<h2>Confusions</h2>",
        _confusions(evaluation),
    ]
    for heading, order, mistakes, caption in (
        ("Misses", "largest", evaluation.misses, _miss_caption),
        ("False alarms", "surest", evaluation.false_alarms, _alarm_caption),
    ):
        shown = _varied(mistakes, by_truth=caption is _miss_caption)
        sections.append(f"<h2>{heading}</h2>")
        if not shown:
            sections.append("<p>None.</p>")
            continue
        sections.append(
            f"<p>{len(shown)} of {len(mistakes)}: the {order} of each label.</p>{legend}"
        )
        tiles = [
            figure(_tile(evaluation, one), caption(one), evaluation.outcomes[one.frame].name)
            for one in shown
        ]
        sections.append(f'<div class="tiles">{"".join(tiles)}</div>')
    return page(title, sections)


def _curves(evaluation: Evaluation) -> str:
    pooled, thresholds = evaluation.pooled, np.linspace(0.01, 1, 100)
    hits, alarms = np.transpose([pooled.counts(pooled.scores >= one) for one in thresholds])
    any_found = hits + alarms > 0
    precision = thresholds[any_found], hits[any_found] / (hits + alarms)[any_found]
    recall = thresholds, hits / max(pooled.objects, 1)
    charts = [
        _chart("all labels", "min_score", {"precision": precision, "recall": recall}),
        *(
            _chart(
                label,
                "recall",
                {
                    "precision, IoU 0.5": (RECALLS, ranking.precisions[0]),
                    "IoU 0.75": (RECALLS, ranking.precisions[5]),
                },
            )
            for label, ranking in evaluation.rankings.items()
            if ranking.objects
        ),
    ]
    return f'<div class="tiles">{"".join(charts)}</div>'


def _chart(title: str, axis: str, lines: dict[str, tuple[Array, Array]]) -> str:
    """Plot two lines in the unit square, which is 180 px wide."""
    parts, legend = [], []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = 32 + 180 * tick, 188 - 180 * tick
        parts.append(f'<path d="M{x} 8V188M32 {y}H212" stroke="#8884"/>')
        parts.append(f'<text x="{x}" y="202" text-anchor="middle">{tick}</text>')
        parts.append(f'<text x="28" y="{y + 4}" text-anchor="end">{tick}</text>')
    for (name, (xs, ys)), colour in zip(lines.items(), (_BLUE, _ORANGE), strict=True):
        points = " ".join(
            f"{32 + 180 * x:.1f},{188 - 180 * y:.1f}" for x, y in zip(xs, ys, strict=True)
        )
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        legend.append(f'<span style="color:{colour}">{name}</span>')
    parts.append(f'<text x="122" y="217" text-anchor="middle">{axis}</text>')
    return (
        f'<figure><svg viewBox="0 0 224 224" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
        f"<figcaption><b>{escape(title)}</b><br>{' · '.join(legend)}</figcaption></figure>"
    )


def _confusions(evaluation: Evaluation) -> str:
    if not (pairs := evaluation.confusions.most_common()):
        return "<p>No object was reported under another label.</p>"
    rows = [[truth, found, str(count)] for (truth, found), count in pairs]
    return table([["labelled as", "reported as", "times"], *rows], text_columns=2)


def _varied(mistakes: Sequence[Mistake], by_truth: bool) -> list[Mistake]:
    """Take the worst of each label in turn, so that one label does not fill the page."""
    seen: Counter[str] = Counter()
    turns = []
    for mistake in mistakes:
        subject = mistake.truth if by_truth else mistake.found
        assert subject
        seen[subject.label] += 1
        turns.append(seen[subject.label])
    return [mistakes[index] for index in sorted(np.argsort(turns, kind="stable")[:SHOWN])]


def _miss_caption(miss: Mistake) -> str:
    assert miss.truth
    instead = f"{miss.found.label} {miss.found.score:.2f}" if miss.found else "nothing"
    return f"{miss.truth.label}: found {instead}"


def _alarm_caption(alarm: Mistake) -> str:
    assert alarm.found
    under = f" on {alarm.truth.label}" if alarm.truth else ""
    return f"{alarm.found.label} {alarm.found.score:.2f}{under}"


def _tile(evaluation: Evaluation, mistake: Mistake) -> Array:
    """Cut out a square round the mistake, with the objects that are labelled there."""
    x0, y0, x1, y1 = next(one.box for one in (mistake.truth, mistake.found) if one)
    pixels = evaluation.pictures[mistake.frame].pixels
    side = int(np.clip(1.6 * max(x1 - x0, y1 - y0), 48, max(48, *pixels.shape)))
    left, top = round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2)
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    square = cv2.warpAffine(pixels, shift, (side, side), borderValue=(128, 128, 128))
    method = cv2.INTER_AREA if side > _TILE else cv2.INTER_LINEAR
    tile = cv2.resize(square, (_TILE, _TILE), interpolation=method)
    truth = [mistake.truth] if mistake.truth else evaluation.outcomes[mistake.frame].truth
    boxes = [(note.box, _TRUE) for note in truth]
    for box, colour in boxes + ([(mistake.found.box, _FOUND)] if mistake.found else []):
        x0, y0, x1, y1 = (np.subtract(box, (left, top, left, top)) * _TILE / side).tolist()
        draw_box(tile, (x0, y0, x1, y1), colour)
    return tile
