"""How far the rest of an object supports a match of its star.

A star has too few points to tell an object from clutter. So each entry also keeps its responses
at points spread over the object, and a match is ranked by their correlation with the frame's.
"""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import peek
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

WITNESSES = 48
SOFTNESS = 0.5  # each point is divided by its own strength plus this share of the mean
_PLASTIC = 1.324717957  # the powers of this number spread points evenly over a plane


def witnesses_of(view: View, reach: float) -> Array:
    """Points spread evenly over a view's mask and `reach` pixels round it."""
    rim = math.ceil(reach)
    near = cv2.distanceTransform(np.uint8(np.pad(view.mask, rim) == 0), cv2.DIST_L2, 3) <= reach
    spread = np.arange(64 * WITNESSES)[:, None] * _PLASTIC ** -np.arange(1.0, 3) % 1
    x, y, width, height = cv2.boundingRect(near.view(np.uint8))
    points = np.r_[spread * (width, height) + (x, y), np.argwhere(near)[:1, ::-1]]
    points = points[near[points[:, 1].astype(int), points[:, 0].astype(int)]]
    return np.resize(points, (WITNESSES, 2)) - rim


def patterns_of(responses: Array) -> tuple[Array, Array]:
    """Make (entries, points, channels) ready for `supports`, and give each one's mean strength."""
    strengths = np.linalg.norm(responses, axis=2, keepdims=True)
    means = strengths.mean(axis=1, keepdims=True)
    patterns = responses / (strengths + SOFTNESS * means + 1e-6)
    patterns -= patterns.mean(axis=(1, 2), keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=(1, 2), keepdims=True) + 1e-6
    return patterns, means.ravel()


@kernel
def supports(
    responses: Array,
    strengths: Array,
    tops: Array,
    shapes: Array,
    places: Array,
    entries: Array,
    points: Array,
    patterns: Array,
) -> Any:
    """Each entry's correlation with the frame at its place, and the mean strength there."""
    _, width, channels = responses.shape
    count = points.shape[1]
    out, pixels = np.empty((2, len(places)), np.float32), np.empty(count, np.int64)
    for index in range(len(places)):
        entry, (row, column), level = entries[index], divmod(places[index], width), 0
        while row >= tops[level + 1]:
            level += 1
        top, bottom, right = tops[level], tops[level + 1] - 1, shapes[level, 1] - 1
        mean = np.float32(0)
        for point in range(count):
            x = min(max(column + peek(points, 2 * (entry * count + point)), 0), right)
            y = min(max(row + peek(points, 2 * (entry * count + point) + 1), top), bottom)
            pixels[point] = y * width + x
            mean += peek(strengths, y * width + x)
        mean /= np.float32(count)
        soft = np.float32(SOFTNESS) * mean + np.float32(1e-6)
        products = sums = squares = np.float32(0)
        for point in range(count):
            product = plain = np.float32(0)
            for channel in range(channels):
                value = peek(responses, pixels[point] * channels + channel)
                product += value * peek(patterns, (entry * count + point) * channels + channel)
                plain += value
            strength = peek(strengths, pixels[point])
            gain = np.float32(1) / (strength + soft)
            products, sums = products + gain * product, sums + gain * plain
            squares += (gain * strength) ** 2
        scatter: Any = squares - sums**2 / (count * channels)
        out[0, index] = products / math.sqrt(max(scatter, 1e-3))
        out[1, index] = mean
    return out
