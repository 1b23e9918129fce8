"""The misses and false alarms of an evaluation, each with what lies in its place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gabor_ica_detector.evaluation.metrics import OVERLAPS, Outcome, Threshold
from gabor_ica_detector.evaluation.pairing import FALSE_ALARM, overlaps
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation


class Miss(NamedTuple):
    """An object that was not reported, and the surest detection there, however unsure."""

    frame: int
    truth: Annotation
    found: Detection | None


class FalseAlarm(NamedTuple):
    """A wrong report, and the object that it lies on."""

    frame: int
    truth: Annotation | None
    found: Detection


def misses(frame: int, outcome: Outcome, threshold: Threshold) -> Iterator[Miss]:
    """Yield the misses of one frame."""
    hit, spare = set(), []
    for found, index in zip(outcome.found, outcome.matches[0].tolist(), strict=True):
        if index >= 0 and found.score >= threshold(found.label):
            hit.add(index)
        else:  # Another object's hit explains no miss.
            spare.append(found)
    for index, note in enumerate(outcome.truth):
        if index not in hit and not note.crowd:
            near = overlaps([note.box], [found.box for found in spare])[0] >= OVERLAPS[0]
            yield Miss(frame, note, spare[near.argmax()] if near.any() else None)


def false_alarms(frame: int, outcome: Outcome, threshold: Threshold) -> Iterator[FalseAlarm]:
    """Yield the false alarms of one frame."""
    boxes = [note.box for note in outcome.truth]
    for found, index in zip(outcome.found, outcome.matches[0], strict=True):
        if index == FALSE_ALARM and found.score >= threshold(found.label):
            overlap = overlaps([found.box], boxes)[0]
            under = outcome.truth[overlap.argmax()] if (overlap >= OVERLAPS[0]).any() else None
            yield FalseAlarm(frame, under, found)
