"""A transform's responses at every pixel of a frame, at several scales."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

BAND = 48  # rows that are filtered in one job
_NEIGHBOURS = np.array([np.repeat([0, -1, 1], 3), np.tile([0, -1, 1], 3)])


class Levels:
    """An image pyramid of responses. A level's pixel is `steps[level]` frame pixels wide.

    The levels lie one below another in `responses`, float32 (rows, width, channels), each with
    `rim` more pixels round it. So a place at any scale is one number: the index of its pixel.
    """

    def __init__(
        self, runner: TransformRunner, pyramid: Pyramid, steps: Array, rim: int, workers: Workers
    ) -> None:
        self.steps, self.rim = steps, rim
        self.shapes = np.ceil(pyramid.octaves[0, :0:-1] / steps[:, None]).astype(int) + 2 * rim
        self.tops = np.r_[0, self.shapes[:, 0].cumsum()]
        self.width = int(self.shapes[:, 1].max())
        self.responses = np.empty((self.tops[-1], self.width, runner.channels), np.float32)

        def fill(job: tuple[int, int]) -> None:
            level, top = job
            step, columns = steps[level], int(self.shapes[level, 1])
            warp = np.array([[step, 0, -rim * step], [0, step, -rim * step]])
            runner.fill(pyramid, warp, top, columns, self.level(level)[top : top + band])

        band = BAND if runner.is_compiled else len(self.responses)
        heights = enumerate(self.shapes[:, 0].tolist())
        workers.map(fill, [(level, top) for level, rows in heights for top in range(0, rows, band)])

    def level(self, index: int) -> Array:
        """The rows of one level. Columns beyond its own width hold nothing."""
        return self.responses[self.tops[index] : self.tops[index + 1]]

    def places(self, level: Array | int, rows: Array, columns: Array) -> Array:
        """Number pixels of a level."""
        return np.asarray((self.tops[level] + rows) * self.width + columns)

    def split(self, places: Array) -> tuple[Array, Array, Array]:
        """The level, row and column of each place."""
        rows, columns = np.divmod(places, self.width)
        level = np.searchsorted(self.tops[1:-1], rows, "right")
        return level, rows - self.tops[level], columns

    def around(self, places: Array, spacing: int, margin: int) -> Array:
        """The 3x3 places round each place, itself first, kept `margin` inside their level."""
        level, rows, columns = (part[:, None] for part in self.split(places))
        down, across = spacing * _NEIGHBOURS
        rows = np.clip(rows + down, margin, self.shapes[level, 0] - 1 - margin)
        columns = np.clip(columns + across, margin, self.shapes[level, 1] - 1 - margin)
        return self.places(level, rows, columns)

    def centres(self, places: Array) -> tuple[Array, Array]:
        """The x and y of each place in the frame, and its level's step."""
        level, rows, columns = self.split(places)
        steps = self.steps[level]
        return (np.stack([columns, rows], axis=1) + (0.5 - self.rim)) * steps[:, None], steps

    def boxes(self, places: Array, boxes: Array) -> Array:
        """Carry boxes, given from the centres of places in their levels' pixels, to the frame."""
        centres, steps = self.centres(places)
        return np.asarray(np.tile(centres, 2) + boxes * steps[:, None])


def steps_for(search: Search, length: float, ratio: float, reach: float) -> Array:
    """The steps, `ratio` apart, at which all sizes come to between 1 and `reach` times `length`."""
    count = math.ceil(math.log(max(search.largest / search.smallest / reach, 1), ratio)) + 1
    return search.smallest / length * ratio ** np.arange(count)
