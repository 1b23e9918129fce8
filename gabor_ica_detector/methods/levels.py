"""A transform's responses at every pixel of a frame, at several scales."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.affine import UNBOUNDED
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.filters import correlate, pack_filters
from gabor_ica_detector.kernels.pyramid import Pyramid, cut
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyTransform

BAND = 48  # rows that are filtered in one job
CUSTOM_MARGIN = 8
_NEIGHBOURS = np.array([np.repeat([0, -1, 1], 3), np.tile([0, -1, 1], 3)])


class Responder:
    """Runs a transform on patches of a frame. With no transform, the one channel is grey."""

    def __init__(self, transform: ReadyTransform | None) -> None:
        self._transform, self._margin = transform, 0
        self.channels = transform.channels if transform else 1
        self.custom = transform is not None and transform.bank is None
        if transform and (bank := transform.bank):
            side, least = len(bank.filters[0]), 0.0 if bank.combine == "rectified" else UNBOUNDED
            self._filters = side, pack_filters(bank.filters), bank.combine == "magnitude", least
            self._margin = side // 2
        elif transform:
            self._margin = CUSTOM_MARGIN

    def fill(self, pyramid: Pyramid, warp: Array, top: int, columns: int, out: Array) -> None:
        """Fill the first `columns` of `out` with a 2x3 patch-to-frame warp's rows from `top`."""
        margin, rows = self._margin, len(out)
        width = columns + 2 * margin
        grey = _grey(*pyramid, warp, margin, top, rows + 2 * margin, width + -width % WIDTH)
        if self._transform is None:
            out[:, :columns, 0] = grey[:, :columns]
        elif self.custom:
            out[:, :columns] = self._transform.apply(grey)[margin:-margin, margin:][:, :columns]
        else:
            correlate(grey, *self._filters, columns, out)


class Levels:
    """A frame read in several steps, each level with `rim` more pixels round it.

    The levels lie one below another in `responses`, so a place at any scale is one number: the
    index of its pixel.
    """

    def __init__(
        self, responder: Responder, pyramid: Pyramid, steps: Array, rim: int, workers: Workers
    ) -> None:
        self.steps, self.rim = steps, rim
        self.shapes = np.ceil(pyramid.octaves[0, :0:-1] / steps[:, None]).astype(int) + 2 * rim
        self.tops = np.r_[0, self.shapes[:, 0].cumsum()]
        self.width = int(self.shapes[:, 1].max())
        self.responses = np.empty((self.tops[-1], self.width, responder.channels), np.float32)

        def fill(job: tuple[int, int]) -> None:
            level, top = job
            step, columns = steps[level], int(self.shapes[level, 1])
            warp = np.array([[step, 0, -rim * step], [0, step, -rim * step]])
            responder.fill(pyramid, warp, top, columns, self.level(level)[top : top + band])

        # A transform that does its own work may look far, or at the picture as a whole.
        band = len(self.responses) if responder.custom else BAND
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


@kernel
def _grey(
    pixels: Array, octaves: Array, warp: Array, margin: int, top: int, rows: int, width: int
) -> Array:
    grey, line = np.empty((rows, width), np.float32), np.empty((3, 1, width), np.float32)
    for row in range(rows):
        cut(pixels, octaves, warp, -margin, top - margin + row, line)
        blue, green, red, out = line[0, 0], line[1, 0], line[2, 0], grey[row]
        for column in range(width):
            out[column] = (blue[column] + green[column] + red[column]) * np.float32(1 / 765)
    return grey
