"""Pairing detections with true boxes, by COCO's rules."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.matching.boxes import areas, intersections
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array, Box

FALSE_ALARM = -1
IGNORED = -2


def overlaps(boxes: Sequence[Box], others: Sequence[Box], crowd: Sequence[bool] = ()) -> Array:
    """Return intersection over union, (boxes, others). For a crowd it is over the box alone."""
    first, second = np.reshape(boxes, (-1, 4)), np.reshape(others, (-1, 4))
    common, area = intersections(first, second), areas(first)[:, None]
    union = np.where(crowd or False, area, area + areas(second) - common)
    return common / np.maximum(union, 1e-12)


def match(
    found: Sequence[Detection], truth: Sequence[Annotation], levels: Sequence[float]
) -> Array:
    """Give each detection the index of its true box, FALSE_ALARM or IGNORED: (levels, found).

    `found` is in order of falling score. Each takes the free box of its label that it overlaps
    most, if by `level` or more. One that finds none but lies in a crowd of its label is ignored.
    """
    result = np.full((len(levels), len(found)), FALSE_ALARM)
    crowd = [note.crowd for note in truth]
    overlap = overlaps([one.box for one in found], [note.box for note in truth], crowd)
    for row, level in enumerate(levels):
        taken = set()
        for index in np.flatnonzero((overlap >= level).any(axis=1)).tolist():
            near = np.flatnonzero(overlap[index] >= level).tolist()
            near = [n for n in near if truth[n].label == found[index].label and n not in taken]
            if free := [(overlap[index, n], n) for n in near if not crowd[n]]:
                result[row, index] = best = max(free)[1]
                taken.add(best)
            elif near:
                result[row, index] = IGNORED
    return result
