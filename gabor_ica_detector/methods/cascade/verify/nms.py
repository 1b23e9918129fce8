"""Soft mask NMS: a detection lowers the scores of the weaker ones that claim the same pixels."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS, X, Y
from gabor_ica_detector.methods.cascade.verify.templates import BITMAP, BITMAP_REACH
from gabor_ica_detector.model.types import Array

TRIED = 32  # colour points that stand for a detection's pixels
PENALTY = 4.0  # log-odds lost by lying wholly on another, doubled if that has the same label
# Shares of one detection that lie on another.
FREE_OVERLAP, FULL_OVERLAP = 0.3, 0.9  # between these, the penalty rises from nothing to all
DUPLICATE = 0.5  # with as much IoU too, two of one label are one object
SAME_PLACE = 0.6  # if each lies so far on the other, at most one is right
COVERING_WEIGHT = 0.7  # lying over all of another label's is likelier right than lying inside it


@inner
def _share_on(colour_points: Array, pose: Array, bitmap: Array, other: Array) -> float:
    """The share of one detection's colour points that lie on another's mask."""
    scale = (
        BITMAP / (2 * BITMAP_REACH) / (other[0, 0] * other[1, 1] - other[0, 1] * other[1, 0] + 1e-9)
    )
    count = 0
    for point in range(0, COLOUR_POINTS // 2, COLOUR_POINTS // 2 // TRIED):
        x = (
            pose[0, 0] * colour_points[X, point]
            + pose[0, 1] * colour_points[Y, point]
            + pose[0, 2]
            - other[0, 2]
        )
        y = (
            pose[1, 0] * colour_points[X, point]
            + pose[1, 1] * colour_points[Y, point]
            + pose[1, 2]
            - other[1, 2]
        )
        u = (other[1, 1] * x - other[0, 1] * y) * scale + BITMAP / 2
        v = (other[0, 0] * y - other[1, 0] * x) * scale + BITMAP / 2
        if 0 <= u < BITMAP and 0 <= v < BITMAP:
            count += bitmap[int(v), int(u)]
    return count / TRIED


@kernel
def soft_mask_nms(
    logits: Array,
    labels: Array,
    templates: Array,
    poses: Array,
    iou: Array,
    colour_points: Array,
    bitmaps: Array,
) -> Array:
    """Lower the log-odds of detections, given best first, by what the better ones explain.

    `templates` indexes `colour_points` and `bitmaps`, `poses` is (count, 2, 3), and `iou` is that
    of the boxes, (count, count). A duplicate gets minus infinity.
    """
    out = logits.copy()
    for this in range(len(out)):
        penalty = 0.0
        for that in range(this):
            if iou[this, that] <= 0 or out[that] < logits[this]:
                continue
            on = _share_on(
                colour_points[templates[this]], poses[this], bitmaps[templates[that]], poses[that]
            )
            under = _share_on(
                colour_points[templates[that]], poses[that], bitmaps[templates[this]], poses[this]
            )
            same = labels[this] == labels[that]
            if same and iou[this, that] > DUPLICATE and max(on, under) > DUPLICATE:
                penalty = np.inf
            elif min(on, under) > SAME_PLACE:
                penalty = max(penalty, np.log1p(np.exp(out[that])) + 0.1)
            else:
                claim = (max(on, under * (1.0 if same else COVERING_WEIGHT)) - FREE_OVERLAP) / (
                    FULL_OVERLAP - FREE_OVERLAP
                )
                penalty = max(
                    penalty, (1 + same) * PENALTY * min(claim, 1.0) / (1 + np.exp(-out[that]))
                )
        out[this] -= penalty
    return out
