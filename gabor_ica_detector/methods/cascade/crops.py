"""The classifier's crops: a candidate is cut out along its long axis, and widened if slender."""

from __future__ import annotations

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
_NEXT, _PREVIOUS = (np.roll(np.arange(DIRECTIONS), shift) for shift in (-1, 1))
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
        self.ellipses, self._flips = ellipses, flips
        roll = np.exp(1j * rotations)
        shapes = self._flipped((ellipses[:, 3] + 1j * ellipses[:, 4]) / roll**2)
        aspects = abs(shapes)
        # Angles wrap on a diagonal, so neither standing nor lying objects flip end for end.
        angles = np.angle(shapes / 1j) / 2 + np.pi / 4
        self._seen_turns = np.exp(1j * np.where(aspects > ROUND, angles, 0))
        self._turns = self._flipped(self._seen_turns) * roll
        self._widening = np.exp(np.clip(aspects - ROUND, 0, np.log(WIDEST)))
        along = self._turns * np.exp(ellipses[:, 2])
        across = 1j * flips * along / self._widening
        axes = np.array([[along.real, across.real], [along.imag, across.imag]])
        self._axes = axes.transpose(2, 0, 1)

    def _flipped(self, numbers: Array) -> Array:
        return np.asarray(numbers.real + 1j * self._flips * numbers.imag)

    @property
    def warps(self) -> Array:
        """The 2x3 maps from each crop's pixels to the frame's."""
        steps = self._axes / RADIUS
        corners = self.ellipses[:, :2] - steps.sum(axis=2) * (SIDE * CELL / 2)
        return np.ascontiguousarray(np.concatenate([steps, corners[:, :, None]], axis=2))

    @property
    def context(self) -> Array:
        """What the pixels no longer show: how each crop was turned and widened."""
        turns = self._seen_turns
        return np.array([turns.real - 0.5, turns.imag, 2 * np.log(self._widening)]).T

    def encode(self, ellipses: Array, hulls: Array) -> Array:
        """Express true ellipses and (count, corners, 2) hulls as regression targets."""
        inverse = np.linalg.inv(self._axes).transpose(0, 2, 1)
        change = ellipses - self.ellipses
        shifts = (change[:, None, :2] @ inverse)[:, 0]
        shapes = self._flipped((change[:, 3] + 1j * change[:, 4]) / self._turns**2)
        extents = _extents(hulls - self.ellipses[:, None, :2], inverse @ _UNITS)
        corrections = np.c_[shifts, change[:, 2], shapes.real, shapes.imag] * _SCALES
        return np.c_[corrections, (extents - _USUAL_EXTENT) * _EXTENT_SCALE]

    def corrected(self, geometry: Array) -> Array:
        """The ellipses that the perceptron's outputs stand for."""
        change = geometry[:, :5].clip(-4, 4) / _SCALES
        shapes = self._flipped(change[:, 3] + 1j * change[:, 4]) * self._turns**2
        change[:, :2] = (self._axes @ change[:, :2, None])[..., 0]
        change[:, 3], change[:, 4] = shapes.real, shapes.imag
        return self.ellipses + change

    def hulls(self, geometry: Array) -> Array:
        """The polygons, (count, DIRECTIONS, 2), that the perceptron's outputs stand for."""
        extents = np.maximum(geometry[:, 5:GEOMETRY] / _EXTENT_SCALE + _USUAL_EXTENT, 0.05)
        slopes = extents[:, _NEXT] - extents[:, _PREVIOUS]
        points = extents[:, None] * _UNITS + slopes[:, None] * _SIDEWAYS
        return (self._axes @ points).transpose(0, 2, 1) + self.ellipses[:, None, :2]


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
