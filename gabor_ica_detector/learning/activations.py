"""From logits to probabilities."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array

LOWEST_LOGIT = -30  # below the highest; lower ones would give denormal numbers, which are slow


@leaf
def softmax_into(logits: Array, scale: float, out: Array) -> None:
    """Set `out` to `scale` times the softmax of one row of logits."""
    highest, total = -np.inf, 0.0
    for logit in logits:
        highest = max(highest, logit)
    for at in range(len(logits)):
        out[at] = math.exp(max(logits[at] - highest, LOWEST_LOGIT))
        total += out[at]
    for at in range(len(logits)):
        out[at] *= scale / total


def softmax(logits: Array) -> Array:
    """Turn (count, classes) logits into float64 probabilities."""
    return np.asarray(_softmax(np.ascontiguousarray(logits, float)))


@kernel
def _softmax(logits: Array) -> Array:
    out = np.empty_like(logits)
    for row in range(len(logits)):
        softmax_into(logits[row], 1.0, out[row])
    return out


def sigmoid(logits: Array) -> Array:
    """Turn log-odds into probabilities."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
