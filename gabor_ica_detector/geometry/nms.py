"""Greedy non-maximum suppression (NMS), and the overlap tests that kernels use for it."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.ellipses import bhattacharyya, gaussians
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array


@leaf
def pair_iou(boxes: Array, this: int, that: int) -> float:
    """For kernels: the intersection over union of two rows."""
    width = min(boxes[this, 2], boxes[that, 2]) - max(boxes[this, 0], boxes[that, 0])
    if width <= 0:
        return 0.0
    height = min(boxes[this, 3], boxes[that, 3]) - max(boxes[this, 1], boxes[that, 1])
    union = -width * max(height, 0.0)
    for row in (this, that):
        union += (boxes[row, 2] - boxes[row, 0]) * (boxes[row, 3] - boxes[row, 1])
    return width * max(height, 0.0) / max(union, 1e-9)


@kernel
def far_from(ellipses: Array, others: Array, nearest: float) -> Array:
    """Whether each ellipse's distance from every one of `others` is `nearest` or more."""
    these, those = gaussians(ellipses), gaussians(others)
    out = np.ones(len(these), np.bool_)
    for this in range(len(these)):
        for that in range(len(those)):
            if bhattacharyya(these, this, those, that, nearest) < nearest:
                out[this] = False
                break
    return out


@kernel
def ellipse_nms(ellipses: Array, groups: Array, nearest: float, most: int) -> Array:
    """Return the indices of up to `most` of the (count, 5) ellipses, which are given best first.

    One is dropped if its `ellipse_distances` to a kept one of the same group is under `nearest`.
    """
    moments = gaussians(ellipses)
    kept, count = np.empty(min(most, len(ellipses)), np.int64), 0
    for this in range(len(ellipses)):
        if count == most:
            break
        for slot in range(count):
            that = kept[slot]
            if (
                groups[this] == groups[that]
                and bhattacharyya(moments, this, moments, that, nearest) < nearest
            ):
                break
        else:
            kept[count] = this
            count += 1
    return kept[:count]
