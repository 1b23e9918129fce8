"""The misses and false alarms of an evaluation, each with what lies in its place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gabor_ica_detector.evaluation.metrics import IOU_THRESHOLDS, FrameResult, Threshold
from gabor_ica_detector.evaluation.pairing import FALSE_ALARM, pairwise_iou
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation


class Miss(NamedTuple):
    """A false negative, and the best detection there, even if it is under the threshold."""

    frame: int
    truth: Annotation
    found: Detection | None


class FalseAlarm(NamedTuple):
    """A false positive, and the object that it lies on."""

    frame: int
    truth: Annotation | None
    found: Detection


def misses(frame: int, result: FrameResult, threshold: Threshold) -> Iterator[Miss]:
    """Yield the misses of one frame."""
    hit, spare = set(), []
    for found, index in zip(result.found, result.matches[0].tolist(), strict=True):
        if index >= 0 and found.score >= threshold(found.label):
            hit.add(index)
        else:  # A detection that found another object does not explain a miss.
            spare.append(found)
    for index, note in enumerate(result.truth):
        if index not in hit and not note.crowd:
            near = pairwise_iou([note.box], [found.box for found in spare])[0] >= IOU_THRESHOLDS[0]
            yield Miss(frame, note, spare[near.argmax()] if near.any() else None)


def false_alarms(frame: int, result: FrameResult, threshold: Threshold) -> Iterator[FalseAlarm]:
    """Yield the false alarms of one frame."""
    boxes = [note.box for note in result.truth]
    for found, index in zip(result.found, result.matches[0], strict=True):
        if index == FALSE_ALARM and found.score >= threshold(found.label):
            overlap = pairwise_iou([found.box], boxes)[0]
            under = result.truth[overlap.argmax()] if (overlap >= IOU_THRESHOLDS[0]).any() else None
            yield FalseAlarm(frame, under, found)
