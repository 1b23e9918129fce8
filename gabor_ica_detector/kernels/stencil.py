"""Which cells of a map a convolution reads."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.types import Array


class Stencil(NamedTuple):
    """A square window that moves `stride` cells at a time, and stays inside the map."""

    side: int
    stride: int = 1
    points: tuple[int, ...] = ()
    """The cells of the window that are read, numbered row by row. Empty: all of them."""

    @property
    def taps(self) -> int:
        """How many cells are read at one place."""
        return len(self.points) or self.side**2

    def places(self, length: int) -> int:
        """How often it fits along a map's side."""
        return (length - self.side) // self.stride + 1

    def starts(self, rows: int, columns: int) -> Array:
        """The cell at which each of its places begins, in a map of this size."""
        down, across = (self.stride * np.arange(self.places(side)) for side in (rows, columns))
        return (down[:, None] * columns + across).ravel()

    def offsets(self, columns: int, depth: int, channels: int, step: int = 1) -> Array:
        """Where the leading `channels` of its cells lie from a start, in a map `depth` deep."""
        return _offsets(self, columns, depth, channels, step)

    def patches(self, maps: Array) -> Array:
        """Copy what it reads of (count, rows, columns, depth) maps: one row for each place."""
        count, rows, columns, depth = maps.shape
        cells = self.starts(rows, columns)[:, None] + self.offsets(columns, 1, 1)
        return maps.reshape(count, -1, depth).take(cells, axis=1).reshape(-1, self.taps * depth)


@lru_cache(256)
def _offsets(stencil: Stencil, columns: int, depth: int, channels: int, step: int) -> Array:
    down, across = np.divmod(stencil.points or range(stencil.taps), stencil.side)
    return np.asarray((down * columns + across)[:, None] * depth + range(0, channels, step)).ravel()
