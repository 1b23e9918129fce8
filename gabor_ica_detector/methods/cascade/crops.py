"""The classifier's crops: a candidate is cut out along its long axis, and widened if slender."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.methods.cascade.features import CELL
from gabor_ica_detector.model.types import Array

SIDE = 11  # cells
RADIUS = 17.0  # of the candidate, in the crop's pixels
ROUND = 0.3  # the log of the aspect ratio below which a crop is not turned
WIDEST = 2.2  # the most that a slender crop is stretched across
DIRECTIONS = 16  # in which the hull's extent is estimated
GEOMETRY = 5 + DIRECTIONS  # regression outputs: corrections to the ellipse, then the hull
CONTEXT = 3  # inputs that say how the crop was cut
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_UNITS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SIDEWAYS = np.stack([-_UNITS[1], _UNITS[0]]) / (2 * np.sin(_ANGLES[1]))
_SCALES = np.array([5, 5, 6, 3, 3])  # bring the corrections to an ellipse to about unit size
_USUAL_EXTENT, _EXTENT_SCALE = 0.9, 5  # the same for the hull, whose extents are in radii


class AugmentationLimits(NamedTuple):
    """Whether crops may be rotated freely, and for each label whether they may be flipped."""

    rotates: bool
    flippable: Array


class Crops:
    """The crops of some ellipses, and conversions between the frame and the crops.

    Each may be rotated by `rotations` radians, and mirrored where `flips` is -1, which makes
    further training samples of one pasted object.
    """

    def __init__(
        self, ellipses: Array, rotations: Array | float = 0.0, flips: Array | float = 1.0
    ) -> None:
        self.ellipses, self._looks = ellipses, np.empty((len(ellipses), 2))
        self._looks[:, 0], self._looks[:, 1] = rotations, flips
        self.warps = np.empty((len(ellipses), 2, 3))
        """The maps from each crop's pixels to the frame's."""
        self.context = np.empty((len(ellipses), CONTEXT), np.float32)
        """What the pixels no longer show: how each crop was turned and widened. Not negative."""
        _orient(ellipses, self._looks, self.warps, self.context)

    def encode(self, ellipses: Array, hulls: Array) -> Array:
        """Express true ellipses and (count, corners, 2) hulls as regression targets."""
        inverse = np.linalg.inv(self.warps[:, :, :2] * RADIUS).transpose(0, 2, 1)
        change, (turns, flips) = ellipses - self.ellipses, self._looks.T
        shifts = (change[:, None, :2] @ inverse)[:, 0]
        shapes = (change[:, 3] + 1j * change[:, 4]) * np.exp(-2j * turns)
        extents = _extents(hulls - self.ellipses[:, None, :2], inverse @ _UNITS)
        corrections = np.c_[shifts, change[:, 2], shapes.real, flips * shapes.imag] * _SCALES
        return np.c_[corrections, (extents - _USUAL_EXTENT) * _EXTENT_SCALE]

    def decode(self, outputs: Array) -> tuple[Array, Array]:
        """The ellipses, and the hulls' boxes, that float32 (count, GEOMETRY or more) stands for."""
        ellipses, boxes = np.empty((len(outputs), 5)), np.empty((len(outputs), 4))
        _decode(self.ellipses, self._looks, self.warps, outputs, ellipses, boxes)
        return ellipses, boxes


@kernel
def _orient(ellipses: Array, looks: Array, warps: Array, context: Array) -> None:
    """Each row of `looks` is a rotation and a flip. The rotation becomes the crop's whole turn."""
    for row in range(len(ellipses)):
        rotation, flip = looks[row, 0], looks[row, 1]
        aspect = math.hypot(ellipses[row, 3], ellipses[row, 4])
        axis = flip * (math.atan2(ellipses[row, 4], ellipses[row, 3]) / 2 - rotation)
        # Angles wrap on a diagonal, so neither standing nor lying objects flip end for end.
        seen = ((axis + math.pi / 4) % math.pi - math.pi / 4) * (aspect > ROUND)
        widening = min(max(aspect - ROUND, 0.0), math.log(WIDEST))
        context[row, 0], context[row, 1] = math.cos(seen) + 0.75, math.sin(seen) + 0.75
        context[row, 2], looks[row, 0] = 2 * widening, flip * seen + rotation
        step, narrowing = math.exp(ellipses[row, 2]) / RADIUS, flip * math.exp(-widening)
        cos, sin = step * math.cos(looks[row, 0]), step * math.sin(looks[row, 0])
        warps[row, 0, 0], warps[row, 0, 1] = cos, -sin * narrowing
        warps[row, 1, 0], warps[row, 1, 1] = sin, cos * narrowing
        for side in range(2):
            middle = (warps[row, side, 0] + warps[row, side, 1]) * (SIDE * CELL / 2)
            warps[row, side, 2] = ellipses[row, side] - middle


@kernel
def _decode(
    starts: Array, looks: Array, warps: Array, outputs: Array, ellipses: Array, boxes: Array
) -> None:
    change, extents = np.empty(5), np.empty(DIRECTIONS)
    for row in range(len(outputs)):
        for term in range(5):
            change[term] = min(max(outputs[row, term], -4.0), 4.0) / _SCALES[term]
        cos, sin = math.cos(2 * looks[row, 0]), math.sin(2 * looks[row, 0])
        plus, cross = change[3], looks[row, 1] * change[4]
        ellipses[row, 2] = starts[row, 2] + change[2]
        ellipses[row, 3] = starts[row, 3] + plus * cos - cross * sin
        ellipses[row, 4] = starts[row, 4] + plus * sin + cross * cos
        for way in range(DIRECTIONS):
            extents[way] = max(outputs[row, 5 + way] / _EXTENT_SCALE + _USUAL_EXTENT, 0.05)
        for side in range(2):
            along, across = RADIUS * warps[row, side, 0], RADIUS * warps[row, side, 1]
            ellipses[row, side] = starts[row, side] + along * change[0] + across * change[1]
            low, high = math.inf, -math.inf
            for way in range(DIRECTIONS):  # the hull's corner, from the slope of its extents
                slope = extents[(way + 1) % DIRECTIONS] - extents[way - 1]
                reach = along * (extents[way] * _UNITS[0, way] + slope * _SIDEWAYS[0, way])
                reach += across * (extents[way] * _UNITS[1, way] + slope * _SIDEWAYS[1, way])
                low, high = min(low, reach), max(high, reach)
            boxes[row, side], boxes[row, 2 + side] = (
                starts[row, side] + low,
                starts[row, side] + high,
            )


@kernel
def _extents(hulls: Array, directions: Array) -> Array:
    """How far each (corners, 2) hull reaches in each of its own (2, DIRECTIONS) directions."""
    out = np.full((len(hulls), DIRECTIONS), -np.inf)
    for row in range(len(hulls)):
        for corner in range(hulls.shape[1]):
            x, y = hulls[row, corner, 0], hulls[row, corner, 1]
            for way in range(DIRECTIONS):
                reach = x * directions[row, 0, way] + y * directions[row, 1, way]
                out[row, way] = max(out[row, way], reach)
    return out
