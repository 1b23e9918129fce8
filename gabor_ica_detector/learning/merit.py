"""Alterson and Spetsakis's merit figure, and sample points chosen by it."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.model.types import Array

NEAREST_SHARE = 0.1


def merit(distances: Array, share: float = NEAREST_SHARE) -> Array:
    """The mean distance to the nearest `share` of the others, which lie along the last axis."""
    count = max(1, math.ceil(share * distances.shape[-1] - 1e-9))
    return np.partition(distances, count - 1, axis=-1)[..., :count].mean(axis=-1)


def choose_points(samples: Array, labels: Array, count: int) -> Array:
    """Pick points one at a time, each adding most to how far objects stand from all else.

    `samples` is (examples, points, channels), and a label below zero is background. An object's
    merit against other labels and background is divided by its merit against its own label, since
    a point that only sees noise would otherwise look best.
    """
    groups = []
    for label in np.unique(labels[labels >= 0]):
        own = samples[labels == label]
        if len(own) >= 4:
            probes, kin = own[::2], own[1::2]
            groups.append((_squares(probes, samples[labels != label]), _squares(probes, kin)))
    sums = [(np.zeros_like(others[0]), np.zeros_like(kin[0])) for others, kin in groups]
    chosen: list[int] = []
    for _ in range(count):
        gain = np.zeros(samples.shape[1])
        for (others, kin), (to_others, to_kin) in zip(groups, sums, strict=True):
            apart, together = merit(np.sqrt(to_others + others)), merit(np.sqrt(to_kin + kin))
            gain += (apart / (apart + together + 1e-6)).sum(axis=1)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        for (others, kin), (to_others, to_kin) in zip(groups, sums, strict=True):
            to_others += others[chosen[-1]]
            to_kin += kin[chosen[-1]]
    return np.array(chosen)


def _squares(first: Array, second: Array) -> Array:
    """Squared distances at each point: (points, len(first), len(second))."""
    first, second = first.transpose(1, 0, 2), second.transpose(1, 2, 0)
    squares = (first**2).sum(axis=2)[:, :, None] + (second**2).sum(axis=1)[:, None]
    return np.maximum(squares - 2 * first @ second, 0)
