"""Soft mask NMS: a detection lowers the scores of the weaker ones that claim the same pixels."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.nms import pair_iou
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS
from gabor_ica_detector.methods.cascade.verify.masks import depth_at, point_in_frame
from gabor_ica_detector.model.types import Array

TRIED = 32  # colour points that stand for a detection's pixels
PENALTY = 4.0  # log-odds lost by lying wholly on another, doubled if that has the same label
# Shares of one detection that lie on another.
FREE_OVERLAP, FULL_OVERLAP = 0.3, 0.9  # between these, the penalty rises from nothing to all
DUPLICATE = 0.5  # with as much IoU too, two of one label are one object
SAME_PLACE = 0.6  # if each lies so far on the other, at most one is right
COVERING_WEIGHT = 0.7  # lying over all of another label's is likelier right than lying inside it


@leaf
def _share_on(
    this: int,
    that: int,
    templates: Array,
    poses: Array,
    placed: Array,
    points: Array,
    depths: Array,
) -> float:
    """The share of one detection's colour points that lie on another's mask."""
    count = 0
    for point in range(0, COLOUR_POINTS // 2, COLOUR_POINTS // 2 // TRIED):
        x, y = point_in_frame(points, templates[this], point, poses, this)
        count += depth_at(depths, templates[that], placed, that, x, y) > 0
    return count / TRIED


@leaf
def _claim(share: float) -> float:
    return min((share - FREE_OVERLAP) / (FULL_OVERLAP - FREE_OVERLAP), 1.0)


@kernel
def soft_mask_nms(
    logits: Array,
    exact: Array,
    labels: Array,
    templates: Array,
    poses: Array,
    boxes: Array,
    placed: Array,
    colour_points: Array,
    depths: Array,
) -> Array:
    """Lower the log-odds of detections by what better ones explain. A duplicate gets -infinity.

    Detections come best first, and the `exact` ones, which lose nothing, before the others.
    `templates` indexes `colour_points` and `depths`; `placed` is from `place_masks`.
    """
    out = logits.copy()
    for this in range(len(out)):
        if exact[this] or out[this] == -np.inf:
            continue
        penalty = on_exact = 0.0
        for that in range(this):
            overlap = pair_iou(boxes, this, that)
            if overlap <= 0 or (out[that] < logits[this] and not exact[that]):
                continue
            on = _share_on(this, that, templates, poses, placed, colour_points, depths)
            under = _share_on(that, this, templates, poses, placed, colour_points, depths)
            same, on_exact = labels[this] == labels[that], on_exact + on * exact[that]
            if same and overlap > DUPLICATE and max(on, under) > DUPLICATE:
                penalty = np.inf
                break
            if min(on, under) > SAME_PLACE:
                penalty = max(penalty, np.log1p(np.exp(max(out[that], logits[this]))) + 0.1)
            else:
                claim = _claim(max(on, under * (1.0 if same else COVERING_WEIGHT)))
                penalty = max(penalty, (1 + same) * PENALTY * claim / (1 + np.exp(-out[that])))
        # A match may also be pieced together from several parts that touch.
        out[this] -= max(penalty, 2 * PENALTY * _claim(on_exact))
    return out
