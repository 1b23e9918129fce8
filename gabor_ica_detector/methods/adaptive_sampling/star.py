"""The sampling geometry, and the vectors that it reads."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.simd import WIDTH, load, peek, splat, store, total
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.model.types import Array

FAINT = np.float32(0.015)  # the norm below which a star shows no edge, and is not amplified
_RING = np.array([(-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1)])


def star(rings: int) -> Array:
    """The x and y of 1 + 8 `rings` points: the centre, then squares' corners and edge midpoints."""
    return np.concatenate([[(0, 0)], *(ring * _RING for ring in range(1, rings + 1))])


def sample(responses: Array, rings: int, spacings: Array) -> Array:
    """Read the middle of (side, side, channels) at each spacing: (spacings, features)."""
    x, y = (spacings[:, None, None] * star(rings) + len(responses) // 2).transpose(2, 0, 1)
    return responses[y, x].reshape(len(spacings), -1)


def standardised(vectors: Array) -> Array:
    """Give each vector, along the last axis, mean 0 and norm 1, so that contrast does not count."""
    rows = np.array(vectors, np.float32).reshape(-1, vectors.shape[-1])
    _standardise(rows)
    return rows.reshape(vectors.shape)


class StarReader:
    """Reads stars round places of a frame's levels. The caller sees that they fit."""

    def __init__(self, levels: Levels, rings: int, normalise: bool, coder: Coder | None) -> None:
        self.levels, self.rings, self._normalise, self._coder = levels, rings, normalise, coder
        self._points = star(rings) @ (1, levels.width)

    def vectors(self, places: Array, spacing: int) -> Array:
        """The star at each place, as it is compared: float32 (places, width)."""
        vectors = _gather(self.levels.responses, places, spacing * self._points)
        if self._normalise:
            _standardise(vectors)
        return self._coder(vectors) if self._coder else np.asarray(vectors)


@kernel
def _gather(responses: Array, places: Array, points: Array) -> Array:
    channels = responses.shape[2]
    size = len(points) * channels
    out = np.empty(len(places) * size + WIDTH, np.float32)
    last = responses.size - WIDTH
    for index in range(len(places)):
        for point in range(len(points)):
            source, target = (
                (places[index] + points[point]) * channels,
                index * size + point * channels,
            )
            for channel in range(0, channels, WIDTH):
                if source + channel <= last:  # The next point overwrites the excess.
                    store(out, target + channel, load(responses, source + channel))
                else:
                    for one in range(channel, channels):
                        out[target + one] = peek(responses, source + one)
    return out[:-WIDTH].reshape(len(places), size)


@kernel
def _standardise(rows: Array) -> None:
    size = rows.shape[1]
    whole = size - size % WIDTH
    for index in range(len(rows)):
        sums = squares = splat(0)
        for at in range(index * size, index * size + whole, WIDTH):
            values = load(rows, at)
            sums, squares = sums + values, squares + values * values
        row, plain, energy = rows[index], total(sums), total(squares)
        for at in range(whole, size):
            plain, energy = plain + row[at], energy + row[at] * row[at]
        mean = plain / np.float32(size)
        gain = np.float32(1) / np.sqrt(max(energy - plain * mean, np.float32(0)) + FAINT * FAINT)
        for at in range(size):
            row[at] = (row[at] - mean) * gain
