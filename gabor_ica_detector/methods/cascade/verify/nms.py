"""Let a detection explain away the weaker ones that claim the same pixels."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.methods.cascade.verify.evidence import DOTS, X, Y
from gabor_ica_detector.methods.cascade.verify.templates import STENCIL, STENCIL_REACH
from gabor_ica_detector.model.types import Array

TRIED = 32  # dots that stand for a detection's pixels
PENALTY = 4.0  # log-odds lost by lying wholly on another
RIVAL_LOW = 0.3


@inner
def _share_on(dots: Array, pose: Array, stencil: Array, other: Array) -> float:
    """The share of one detection's dots that lie on another's mask."""
    scale = (
        STENCIL
        / (2 * STENCIL_REACH)
        / (other[0, 0] * other[1, 1] - other[0, 1] * other[1, 0] + 1e-9)
    )
    count = 0
    for dot in range(0, DOTS // 2, DOTS // 2 // TRIED):
        x = pose[0, 0] * dots[X, dot] + pose[0, 1] * dots[Y, dot] + pose[0, 2] - other[0, 2]
        y = pose[1, 0] * dots[X, dot] + pose[1, 1] * dots[Y, dot] + pose[1, 2] - other[1, 2]
        u = (other[1, 1] * x - other[0, 1] * y) * scale + STENCIL / 2
        v = (other[0, 0] * y - other[1, 0] * x) * scale + STENCIL / 2
        if 0 <= u < STENCIL and 0 <= v < STENCIL:
            count += stencil[int(v), int(u)]
    return count / TRIED


@kernel
def contest(
    logits: Array,
    labels: Array,
    templates: Array,
    poses: Array,
    iou: Array,
    dots: Array,
    stencils: Array,
) -> Array:
    """Lower the log-odds of detections, given best first, by what the better ones explain."""
    out = logits.copy()
    for this in range(len(out)):
        penalty = 0.0
        for that in range(this):
            if iou[this, that] <= 0 or out[that] < logits[this]:
                continue
            on = _share_on(
                dots[templates[this]], poses[this], stencils[templates[that]], poses[that]
            )
            under = _share_on(
                dots[templates[that]], poses[that], stencils[templates[this]], poses[this]
            )
            same = labels[this] == labels[that]
            if same and iou[this, that] > 0.5 and max(on, under) > 0.5:
                penalty = np.inf
            elif min(on, under) > 0.6:  # one place holds one object
                penalty = max(penalty, np.log1p(np.exp(out[that])) + 0.1)
            else:
                claim = (max(on, under * (1.0 if same else 0.7)) - RIVAL_LOW) / (0.9 - RIVAL_LOW)
                penalty = max(
                    penalty, (1 + same) * PENALTY * min(claim, 1.0) / (1 + np.exp(-out[that]))
                )
        out[this] -= penalty
    return out
