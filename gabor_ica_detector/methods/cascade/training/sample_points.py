"""Adaptive sampling: which of a window's cells the proposer reads."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.learning.merit import choose_points
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.proposal import REACH, WINDOW
from gabor_ica_detector.model.types import Array


def sample_points(
    samples: Array, labels: Array, options: CascadeOptions, rng: np.random.Generator
) -> Array:
    """Choose from (windows, cells, channels) samples, the most telling cell first."""
    count, shuffled = options.points, rng.permutation
    if options.sampling == "grid":
        return _grid(count)
    some_labels = shuffled(np.unique(labels[labels >= 0]))[:10]
    positives = np.flatnonzero(np.isin(labels, some_labels))
    negatives = np.flatnonzero(labels < 0)
    rows = np.r_[shuffled(positives)[:440], shuffled(negatives)[:280]]
    # Points are chosen in opposite pairs, as objects turn; that also quarters the work.
    half, chosen = WINDOW**2 // 2 + 1, samples[rows].astype(np.float32)
    pairs = np.concatenate([chosen[:, :half], chosen[:, ::-1][:, :half]], axis=2)
    firsts = choose_points(pairs, labels[rows], count // 2 + 1).tolist()
    points = [point for first in firsts for point in sorted({first, WINDOW**2 - 1 - first})]
    return np.array(points[:count])


def _grid(count: int) -> Array:
    """Every second cell of every second row, from the middle outwards, and then the rest."""
    places = np.stack(np.divmod(np.arange(WINDOW**2), WINDOW), axis=1) - REACH
    return np.lexsort((np.hypot(*places.T), (places % 2).any(axis=1)))[:count]
