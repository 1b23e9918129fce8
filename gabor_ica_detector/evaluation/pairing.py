"""Pairing detections with true boxes, by COCO's rules."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.geometry import boxes
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array, Box

FALSE_ALARM = -1
IGNORED = -2


def pairwise_iou(found: Sequence[Box], others: Sequence[Box], crowd: Sequence[bool] = ()) -> Array:
    """Return the IoU of each pair, (found, others). For a crowd, divide by the found box alone."""
    first, second = np.reshape(found, (-1, 4)), np.reshape(others, (-1, 4))
    overlap = boxes.iou(first, second)
    if any(crowd):
        inside = boxes.intersections(first, second) / boxes.areas(first)[:, None].clip(1e-9)
        return np.where(crowd, inside, overlap)
    return overlap


def match(
    found: Sequence[Detection], truth: Sequence[Annotation], thresholds: Sequence[float]
) -> Array:
    """Give each detection the index of its true box, FALSE_ALARM or IGNORED: (thresholds, found).

    `found` is in order of falling score. Each takes the free box of its label that it overlaps
    most, if their IoU reaches the threshold. One that finds none but lies in a crowd of its label
    is ignored.
    """
    result = np.full((len(thresholds), len(found)), FALSE_ALARM)
    crowd = [note.crowd for note in truth]
    overlap = pairwise_iou([one.box for one in found], [note.box for note in truth], crowd)
    # In order of the detections, and for each with its crowds first and its best box last.
    pairs = sorted(
        (index, not crowd[other], float(overlap[index, other]), other)
        for index, other in np.argwhere(overlap >= min(thresholds)).tolist()
        if found[index].label == truth[other].label
    )
    for row, threshold in zip(result, thresholds, strict=True):
        taken = set()
        for index, near in itertools.groupby(pairs, key=lambda pair: pair[0]):
            free = [
                other for *_, shared, other in near if shared >= threshold and other not in taken
            ]
            if free and crowd[free[-1]]:
                row[index] = IGNORED
            elif free:
                row[index] = free[-1]
                taken.add(free[-1])
    return result
