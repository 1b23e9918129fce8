"""Check a match of a star against the whole object. This step is not in the paper.

A star has too few points to tell an object from clutter, or from a part of another object. So each
entry also keeps its responses at points spread over the object and a rim round it. A match is
ranked by their correlation with the frame's, at the pose where that is greatest.

A pose is a row of x and y in a level's pixels, the log of a scale, and a turn in radians.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.geometry.boxes import areas
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import peek
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.methods.ranking import WeightPrior
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

POINTS = 96
RIM = 0.1  # that the points reach beyond the mask, as a share of the object's size
SOFTNESS = 0.5  # each point is divided by its own strength plus this share of the mean
FIRST_STEPS = 1.0, 1.0, 0.05, 0.08  # of the search for a pose, along each of its axes
STEP_SHARES = 1.0, 1.0, 0.5  # of those, in each of its rounds
USUAL_AREA = 800  # of an entry's box, in its own pixels; it only centres the evidence
WEIGHT_PRIOR = WeightPrior(
    (
        -5.0,  # the log of what the correlation lacks
        2.0,  # the log of the area: a small entry matches by chance, or a fragment, more easily
        -1.0,  # the log of the factor by which the contrast differs from the entry's
        -8.0,
    )
)
_PLASTIC = 1.324717957  # the powers of this number spread points evenly over a plane
_MOVES = np.r_[np.zeros((1, 4)), np.eye(4), -np.eye(4)] * FIRST_STEPS


class Catalogue(NamedTuple):
    """What each entry stands for. Lengths are in pixels of its stored scale."""

    views: Array
    labels: Array
    boxes: Array
    """(entries, 4), from the star's centre."""
    points: Array
    """(entries, POINTS, 2): the x and y, from the star's centre, at which it is verified."""
    patterns: Array
    """(entries, POINTS, channels): its responses there, as `patterns_of` gives them."""
    strengths: Array
    """The mean norm of those responses."""


def spread_points(view: View) -> Array:
    """(POINTS, 2) x and y in the view's image, spread evenly over its mask and a rim round it."""
    reach = RIM * view.size * view.scale
    rim = math.ceil(reach)
    near = cv2.distanceTransform(np.uint8(np.pad(view.mask, rim) == 0), cv2.DIST_L2, 3) <= reach
    spread = np.arange(64 * POINTS)[:, None] * _PLASTIC ** -np.arange(1.0, 3) % 1
    x, y, width, height = cv2.boundingRect(near.view(np.uint8))
    points = np.r_[spread * (width, height) + (x, y), np.argwhere(near)[:1, ::-1]]
    points = points[near[points[:, 1].astype(int), points[:, 0].astype(int)]]
    return np.resize(points, (POINTS, 2)) - rim


def patterns_of(responses: Array) -> tuple[Array, Array]:
    """Even out the strengths of (entries, points, channels), and give each entry mean 0 and norm 1.

    The second result is each entry's mean strength before that.
    """
    strengths = np.linalg.norm(responses, axis=2, keepdims=True)
    patterns = responses / (strengths + SOFTNESS * strengths.mean(axis=1, keepdims=True) + 1e-6)
    patterns -= patterns.mean(axis=(1, 2), keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=(1, 2), keepdims=True) + 1e-6
    return patterns, strengths.mean(axis=(1, 2))


class PatternMatcher:
    """Compares entries with one frame. Each method takes a level, a pose and an entry a match."""

    def __init__(self, levels: Levels, catalogue: Catalogue) -> None:
        self._frame, self._catalogue = (levels.responses, levels.tops, levels.shapes), catalogue

    def correlations(self, levels: Array, poses: Array, entries: Array, smooth: bool) -> Array:
        """Return (2, count): the correlations, and the frame's mean strengths.

        The responses are interpolated if `smooth`, and otherwise those of the nearest pixel.
        """
        stored = self._catalogue.points, self._catalogue.patterns
        return np.asarray(_correlations(*self._frame, levels, poses, entries, *stored, smooth))

    def evidence(self, levels: Array, poses: Array, entries: Array, smooth: bool) -> Array:
        """Return (count, 3), in the order of `WEIGHT_PRIOR`."""
        correlations, strengths = self.correlations(levels, poses, entries, smooth)
        contrasts = strengths / (self._catalogue.strengths[entries] + 1e-9)
        log_areas = np.log(areas(self._catalogue.boxes)[entries] / USUAL_AREA) + 2 * poses[:, 2]
        return np.c_[np.log(1.02 - correlations), log_areas, abs(np.log(contrasts + 0.05))]

    def align(self, levels: Array, poses: Array, entries: Array) -> Array:
        """Move each pose towards its greatest correlation, along all four axes at once."""
        for share in STEP_SHARES:
            near = poses[:, None] + share * _MOVES
            tried = levels.repeat(len(_MOVES)), near.reshape(-1, 4), entries.repeat(len(_MOVES))
            here, above, below = np.split(
                self.correlations(*tried, True)[0].reshape(near.shape[:2]), [1, 5], axis=1
            )
            # The top of the parabola through each axis's three values, at most one step away.
            curvature = np.maximum(2 * here - above - below, 1e-6)
            poses = poses + share * np.multiply(
                FIRST_STEPS, ((above - below) / (2 * curvature)).clip(-1, 1)
            )
        return poses


@kernel
def _correlations(
    responses: Array,
    tops: Array,
    shapes: Array,
    levels: Array,
    poses: Array,
    entries: Array,
    points: Array,
    patterns: Array,
    smooth: bool,
) -> Any:
    _, width, channels = responses.shape
    count, one = points.shape[1], np.float32(1)
    out = np.empty((2, len(poses)), np.float32)
    strengths, products, sums = np.empty((3, count), np.float32)
    for index in range(len(poses)):
        entry, level, scale = entries[index], levels[index], math.exp(poses[index, 2])
        cos, sin = scale * math.cos(poses[index, 3]), scale * math.sin(poses[index, 3])
        bottom, right = shapes[level, 0] - 1, shapes[level, 1] - 1
        for point in range(count):
            u, v = (
                peek(points, 2 * (entry * count + point)),
                peek(points, 2 * (entry * count + point) + 1),
            )
            x = min(max(poses[index, 0] + cos * u - sin * v, 0.0), right)
            y = min(max(poses[index, 1] + sin * u + cos * v, 0.0), bottom)
            column, row = (int(x), int(y)) if smooth else (int(x + 0.5), int(y + 0.5))
            across, down = np.float32(x - column), np.float32(y - row)
            at = ((tops[level] + row) * width + column) * channels
            beside, under = channels * (column < right), width * channels * (row < bottom)
            energy = product = total = np.float32(0)
            for channel in range(channels):
                value = peek(responses, at + channel)
                if smooth:
                    upper = value * (one - across) + peek(responses, at + beside + channel) * across
                    lower = peek(responses, at + under + channel) * (one - across)
                    lower += peek(responses, at + under + beside + channel) * across
                    value = upper + (lower - upper) * down
                product += value * peek(patterns, (entry * count + point) * channels + channel)
                energy, total = energy + value * value, total + value
            strengths[point], products[point], sums[point] = np.sqrt(energy), product, total
        mean = strengths.mean()
        floor = np.float32(SOFTNESS * mean + 1e-6)
        energy = product = total = np.float32(0)
        for point in range(count):
            gain = one / (strengths[point] + floor)
            product, total = product + gain * products[point], total + gain * sums[point]
            energy += (gain * strengths[point]) ** 2
        out[0, index] = product / math.sqrt(max(energy - total**2 / (count * channels), 1e-3))
        out[1, index] = mean
    return out
