"""Both steps on a frame: colour says where to look, and shape says exactly where."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.neighbours import NeighbourTable
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels
from gabor_ica_detector.methods.ranking import FIXED, Candidates, WeightPrior
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.methods.two_step.areas import merge, select, windows_within
from gabor_ica_detector.methods.two_step.back_projection import BackProjection
from gabor_ica_detector.methods.two_step.classifiers import (
    NeighbourClassifier,
    PerceptronClassifier,
)
from gabor_ica_detector.methods.two_step.colours import ColourScan, ColourWindows
from gabor_ica_detector.methods.two_step.laterals import RIM, SHORTEST, Laterals
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.silhouettes import GRID, WEIGHT_PRIOR, Silhouettes
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

SIZES_AN_OCTAVE = 3
STRIDE = 0.16  # between the windows that are tried first, as a share of their size
PEAKS = 24  # of an object's windows, which are then moved to their best place and size
PEAK_DISTANCE = 0.05  # Bhattacharyya's, within which two windows are one peak
CLIMBS = 0.5, 0.5, 0.25, 0.25  # the moves of a peak, in turn, as shares of the first grid's steps
BOX_NEIGHBOURS = 5  # examples whose boxes are averaged
CLASSIFIER_PRIOR = WeightPrior((2.0, 0.0), (FIXED, 0.01))  # a likelier window always ranks higher
_MOVES = np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)] * (
    STRIDE,
    STRIDE,
    math.log(2) / SIZES_AN_OCTAVE,
)


class CoarseResult(NamedTuple):
    """The work on a frame that all objects share."""

    levels: Levels
    projection: BackProjection | None
    scans: list[ColourWindows]
    """For each octave of sizes."""
    distances: list[Array]
    """For each octave, squared, from each object's colours to each window's."""
    sizes: tuple[float, float]
    """The least and the greatest to try, in pixels."""


class CoarseStep:
    """Finds the windows in which each object may lie. `models` is (labels, components)."""

    def __init__(
        self,
        options: TwoStepOptions,
        runner: TransformRunner,
        colours: ColourScan,
        models: Array,
        palettes: Array | None,
    ) -> None:
        self.options, self.runner = options, runner
        self.colours, self.models, self.palettes = colours, models, palettes

    def __call__(self, frame: Array, search: Search, workers: Workers) -> CoarseResult:
        """Scan a BGR or grey frame."""
        pyramid, largest = build_pyramid(frame), max(search.largest, search.smallest)
        sizes = search.smallest * 2.0 ** np.arange(int(math.log2(largest / search.smallest)) + 1)
        scans = self.colours(pyramid, self.options.window * sizes[0] * math.sqrt(2), len(sizes))
        levels = Levels(self.runner, pyramid, sizes / SHORTEST, RIM, workers)
        projection = (
            None if self.palettes is None else BackProjection(self.palettes, pyramid, levels)
        )
        distances = [scan.distances(self.models) for scan in scans]
        return CoarseResult(levels, projection, scans, distances, (search.smallest, largest))

    def laterals(self, result: CoarseResult, label: int) -> Laterals:
        """The frame as one label sees it."""
        weights = result.projection.weights(label) if result.projection else None
        return Laterals(result.levels, weights, self.options.side)

    def windows(self, result: CoarseResult, label: int) -> Array:
        """A grid of windows, (count, 3), whose centres lie in an object's areas of interest."""
        options, windows = self.options, []
        ratios = 2 ** (np.arange(SIZES_AN_OCTAVE) / SIZES_AN_OCTAVE)
        for size, scan, distances in zip(
            SHORTEST * result.levels.steps, result.scans, result.distances, strict=True
        ):
            nearest = select(distances[label], options.areas, options.selection == "minima")
            sizes = size * ratios[size * ratios < result.sizes[1] * math.sqrt(ratios[1])]
            windows.append(windows_within(merge(nearest) * scan.cell, sizes, STRIDE))
        return np.concatenate(windows)


class Refiner(NamedTuple):
    """All that the refinement knows of one object."""

    scales: Array
    """Of the features, before they are compressed."""
    coder: Coder
    classifier: NeighbourClassifier | PerceptronClassifier
    examples: NeighbourTable
    boxes: Array
    """Of the examples, (count, 4), from their windows' centres, as shares of their sizes."""
    silhouettes: Silhouettes | None
    """If there are any, they place and score the classifier's peaks."""

    def __call__(
        self, laterals: Laterals, windows: Array, sizes: tuple[float, float]
    ) -> tuple[Array, Array]:
        """The boxes and the evidence of the best separate windows, each moved to its best place.

        `sizes` is the range, in pixels, that a window must stay within.
        """

        def codes(windows: Array) -> Array:
            return self.coder(self.scales * laterals.vectors(windows))

        def odds(windows: Array, quick: bool = True) -> Array:
            return self.classifier(codes(windows), quick)

        windows = windows[np.argsort(-odds(windows), kind="stable")]
        circles = np.c_[windows[:, :2], np.log(windows[:, 2] / 2), np.zeros((len(windows), 2))]
        windows = windows[ellipse_nms(circles, np.zeros(len(windows), int), PEAK_DISTANCE, PEAKS)]
        if silhouettes := self.silhouettes:
            windows = _climb(
                windows, sizes, lambda near: silhouettes.match(laterals.grids(near, GRID))[0]
            )
            evidence, boxes = silhouettes.evidence(laterals.grids(windows, GRID), windows[:, 2])
        else:
            windows = _climb(windows, sizes, odds)
            squares = self.examples.squares(codes(windows))
            boxes = self.boxes[np.argsort(squares)[:, :BOX_NEIGHBOURS]].mean(axis=1)
            evidence = odds(windows, False)[:, None]
        return np.tile(windows[:, :2], 2) + windows[:, 2:] * boxes, evidence


def _climb(windows: Array, limits: tuple[float, float], score: Callable[[Array], Array]) -> Array:
    """Move each of (count, 3) windows towards a maximum of the score, one axis at a time."""
    for share in CLIMBS:
        sizes, moves = windows[:, None, 2:], share * _MOVES
        near = np.dstack(
            [windows[:, None, :2] + sizes * moves[:, :2], sizes * np.exp(moves[:, 2:])]
        )
        near[..., 2] = near[..., 2].clip(*limits)
        windows = near[np.arange(len(near)), score(near).reshape(near.shape[:2]).argmax(axis=1)]
    return windows


class TwoStepSearch:
    """Both steps."""

    def __init__(self, coarse: CoarseStep, refiners: list[Refiner]) -> None:
        self._coarse, self._refiners = coarse, refiners
        self.prior = WEIGHT_PRIOR if refiners[0].silhouettes else CLASSIFIER_PRIOR

    def __call__(self, frame: Array, search: Search, workers: Workers) -> Candidates:
        """See `Searcher`."""
        result = self._coarse(frame, search, workers)
        parts = workers.map(lambda label: self._refine(result, label), range(len(self._refiners)))
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def _refine(self, result: CoarseResult, label: int) -> Candidates:
        laterals, windows = (
            self._coarse.laterals(result, label),
            self._coarse.windows(result, label),
        )
        boxes, evidence = self._refiners[label](laterals, windows, result.sizes)
        return Candidates(np.full(len(boxes), label), boxes, evidence)
