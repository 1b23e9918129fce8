"""The sampling geometry, and the vectors that it reads."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import peek
from gabor_ica_detector.learning.neighbours import Queries
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.model.types import Array

_RING = np.array([(-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1)])


def star(rings: int) -> Array:
    """The x and y of 1 + 8 `rings` points: the centre, then squares' corners and edge midpoints."""
    return np.concatenate([[(0, 0)], *(ring * _RING for ring in range(1, rings + 1))])


def sample(responses: Array, rings: int, spacings: Array) -> Array:
    """Read the middle of (side, side, channels) at each spacing: (spacings, features)."""
    x, y = (spacings[:, None, None] * star(rings) + len(responses) // 2).transpose(2, 0, 1)
    return responses[y, x].reshape(len(spacings), -1)


class StarReader:
    """Reads stars round places of a frame's levels. The caller sees that they fit."""

    def __init__(self, levels: Levels, rings: int, coder: Coder | None) -> None:
        self.levels, self.rings, self._coder = levels, rings, coder
        self._points, self._channels = star(rings) @ (1, levels.width), levels.responses.shape[2]
        self.strengths = _strengths(levels.responses, levels.tops, levels.shapes)
        """The length of each place's responses."""

    def vectors(self, places: Array, spacings: Array | int) -> Array:
        """The responses at each place's star: (places, features)."""
        pixels = places[:, None] + np.reshape(spacings, (-1, 1)) * self._points
        responses = self.levels.responses.reshape(-1, self._channels)[pixels]
        return responses.reshape(len(places), len(self._points) * self._channels)

    def queries(self, places: Array, spacing: int) -> Queries:
        """The same vectors as they are compared: in place, or compressed."""
        points = spacing * self._points
        offsets = (points[:, None] * self._channels + np.arange(self._channels)).ravel()
        where = self.levels.responses, places * self._channels, offsets
        if self._coder:
            return self._coder.queries(*where)
        return Queries(*where, _squares(self.strengths, places, points))


@kernel
def _strengths(responses: Array, tops: Array, shapes: Array) -> Array:
    _, width, channels = responses.shape
    out = np.empty(len(responses) * width, np.float32)
    for level in range(len(shapes)):
        for row in range(tops[level], tops[level + 1]):
            for place in range(row * width, row * width + shapes[level, 1]):
                energy = np.float32(0)
                for at in range(place * channels, (place + 1) * channels):
                    energy += peek(responses, at) * peek(responses, at)
                out[place] = np.sqrt(energy)
    return out


@kernel
def _squares(values: Array, places: Array, points: Array) -> Array:
    out = np.zeros(len(places), np.float32)
    for point in points:
        for index in range(len(places)):
            out[index] += peek(values, places[index] + point) ** 2
    return out
