"""Lateral histograms: the row sums and the column sums of square windows."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.levels import Levels, steps_for
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

PER_OCTAVE = 3  # sizes of window
STRIDE = 3  # pixels of a level between the windows that are tried first


class Laterals:
    """A frame at each scale that makes some searched size `side` pixels long.

    A window is named by the place at its centre, and its sums are read where they lie in `sums`.
    """

    def __init__(
        self, runner: TransformRunner, pyramid: Pyramid, search: Search, side: int, workers: Workers
    ) -> None:
        ratio = 2 ** (1 / PER_OCTAVE)
        steps = steps_for(search, side, ratio, ratio) * math.sqrt(ratio)
        self.levels = levels = Levels(runner, pyramid, steps, (side + 1) // 2, workers)
        self._side, self._channels = side, runner.channels
        self.sums = np.empty((2, *levels.responses.shape), np.float32)
        workers.map(self._sum, range(len(steps)))
        span = np.arange(side)
        pixels = np.r_[span * levels.width, self.sums[0].size // self._channels + span]
        pixels -= side // 2 * (levels.width + 1)
        self._offsets = (pixels[:, None] * self._channels + np.arange(self._channels)).ravel()

    def where(self, places: Array) -> tuple[Array, Array, Array]:
        """The array, starts and offsets at which the histograms of some windows lie."""
        return self.sums, places.ravel() * self._channels, self._offsets

    def vectors(self, places: Array) -> Array:
        """The means of each window's rows, then of its columns: (places, 2 side x channels)."""
        sums, starts, offsets = self.where(places)
        return sums.reshape(-1)[starts[:, None] + offsets]

    def within(self, areas: Array, octave: int) -> Array:
        """A grid of the windows of one octave whose centres lie in some boxes of the frame."""
        levels, part = self.levels, slice(octave * PER_OCTAVE, (octave + 1) * PER_OCTAVE)
        shapes = levels.shapes[part] - 2 * levels.rim
        origins = (levels.tops[:-1][part] + levels.rim) * levels.width + levels.rim
        return np.asarray(_grid(areas, levels.steps[part], shapes, origins, levels.width))

    def fitting(self, boxes: Array) -> Array:
        """The window that comes nearest to holding each box of the frame."""
        levels, sizes = self.levels, (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        level = abs(np.log(sizes[:, None] / (self._side * levels.steps))).argmin(axis=1)
        centres = (boxes[:, 2:] + boxes[:, :2]) / 2 / levels.steps[level, None]
        inside = (
            centres.round().astype(int).clip(0, levels.shapes[level, ::-1] - 2 * levels.rim - 1)
        )
        return levels.places(level, *(inside + levels.rim).T[::-1])

    def _sum(self, level: int) -> None:
        top, (rows, columns) = self.levels.tops[level], self.levels.shapes[level]
        _sum(self.levels.level(level), columns, self._side, *self.sums[:, top : top + rows])


@kernel
def _sum(responses: Array, columns: int, side: int, across: Array, down: Array) -> None:
    """Set each pixel to the mean of `side` pixels from it rightwards, and from it downwards."""
    rows, width, channels = responses.shape
    lines = responses.reshape(rows, width * channels)
    share, running = np.float32(1 / side), np.zeros(columns * channels, np.float32)
    for row in range(rows):
        line, out = lines[row], across[row].reshape(-1)
        count = (columns - side + 1) * channels
        for at in range(count):
            out[at] = 0
        for shift in range(side):
            shifted = line[shift * channels :]
            for at in range(count):
                out[at] += share * shifted[at]
        for at in range(len(running)):
            running[at] += line[at]
        if row >= side - 1:
            oldest, out = lines[row - side + 1], down[row - side + 1].reshape(-1)
            for at in range(len(running)):
                out[at] = share * running[at]
                running[at] -= oldest[at]


@kernel
def _grid(areas: Array, steps: Array, shapes: Array, origins: Array, width: int) -> Array:
    places = []
    for level in range(len(steps)):
        scale = 1 / (steps[level] * STRIDE)
        for area in range(len(areas)):
            left, top = math.ceil(areas[area, 0] * scale), math.ceil(areas[area, 1] * scale)
            right = min(int(areas[area, 2] * scale * STRIDE) + 1, shapes[level, 1])
            bottom = min(int(areas[area, 3] * scale * STRIDE) + 1, shapes[level, 0])
            for row in range(top * STRIDE, bottom, STRIDE):
                for column in range(left * STRIDE, right, STRIDE):
                    places.append(origins[level] + row * width + column)
    return np.array(places, np.int64)
