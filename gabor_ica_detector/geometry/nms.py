"""Greedy non-maximum suppression (NMS) of ellipses."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.ellipses import bhattacharyya, gaussians
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array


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
