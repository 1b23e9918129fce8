"""Adaptive sampling: which of a window's cells the proposer reads."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.learning.merit import choose_points
from gabor_ica_detector.model.types import Array

MOST_LABELS, POSITIVES, NEGATIVES = 10, 440, 280  # that are compared; the work is quadratic


def sample_points(
    samples: Array, labels: Array, count: int, sampling: str, rng: np.random.Generator
) -> Array:
    """Choose from (windows, cells, channels) samples, the most telling cell first."""
    area, shuffled = samples.shape[1], rng.permutation
    if sampling == "grid":
        return _grid(count, math.isqrt(area))
    some_labels = shuffled(np.unique(labels[labels >= 0]))[:MOST_LABELS]
    positives = np.flatnonzero(np.isin(labels, some_labels))
    negatives = np.flatnonzero(labels < 0)
    rows = np.r_[shuffled(positives)[:POSITIVES], shuffled(negatives)[:NEGATIVES]]
    # Points are chosen in opposite pairs, as objects turn; that also quarters the work.
    half, chosen = area // 2 + 1, samples[rows].astype(np.float32)
    pairs = np.concatenate([chosen[:, :half], chosen[:, ::-1][:, :half]], axis=2)
    firsts = choose_points(pairs, labels[rows], count // 2 + 1).tolist()
    points = [point for first in firsts for point in sorted({first, area - 1 - first})]
    return np.array(points[:count])


def _grid(count: int, side: int) -> Array:
    """Every second cell of every second row, from the middle outwards, and then the rest."""
    places = np.stack(np.divmod(np.arange(side**2), side), axis=1) - side // 2
    return np.lexsort((np.hypot(*places.T), (places % 2).any(axis=1)))[:count]
