"""Both phases of the search: distances over the frame, and evidence on their minima."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.geometry.boxes import areas
from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.calibration import log_odds
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.sections import Section, Signatures, sections_of
from gabor_ica_detector.methods.adaptive_sampling.star import StarReader
from gabor_ica_detector.methods.adaptive_sampling.verification import (
    WEIGHT_PRIOR,
    Catalogue,
    PatternMatcher,
)
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels, steps_for
from gabor_ica_detector.methods.ranking import FIXED, Candidates, WeightPrior
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.search import TOLERANCE, Search
from gabor_ica_detector.model.types import Array

MINIMA = 1000  # in all the sections together
FEWEST = 16  # in one section
CANDIDATES = 120  # of those, that are aligned and scored
DUPLICATE = 0.02  # the Bhattacharyya distance within which only a label's best match goes on
MINIMUM_REACH = 4  # pixels round a local minimum in which no distance is less
NEAR_ZERO = 0.01  # added to a squared distance, as a share of the entries' mean squared norm
DISTANCE_PRIOR = WeightPrior((-2.0, 0.0), (FIXED, 0.01))  # a nearer match always ranks higher


class StarScanner:
    """Turns frames into readers of stars."""

    def __init__(
        self, options: SamplingOptions, runner: TransformRunner, coder: Coder | None
    ) -> None:
        self.options, self._runner, self._coder = options, runner, coder

    def __call__(self, frame: Array, search: Search, workers: Workers) -> StarReader:
        """Transform the frame at each octave, which the stored scales then span."""
        steps = steps_for(search, self.options.size, 2, 2 ** (1 - 0.5 / self.options.scales))
        levels = Levels(self._runner, build_pyramid(frame), steps, 0, workers)
        return StarReader(
            levels, self.options.rings, self.options.distance == "correlation", self._coder
        )


class StarSearch:
    """Finds the minima of each section's distances, without computing every pixel's.

    The responses are smooth, so distances are first taken on a grid, and to prototypes. Round the
    best minima they are taken again to every entry, and the best of those matches go on.
    """

    def __init__(
        self,
        scanner: StarScanner,
        catalogue: Catalogue,
        entries: Signatures,
        prototypes: Signatures,
    ) -> None:
        self.scanner, self.catalogue, self.entries = scanner, catalogue, entries
        self.prior = WEIGHT_PRIOR if scanner.options.verify else DISTANCE_PRIOR
        self._sections = list(zip(sections_of(prototypes), sections_of(entries), strict=True))

    def __call__(self, frame: Array, search: Search, workers: Workers) -> Candidates:
        """See `Searcher`."""
        reader = self.scanner(frame, search, workers)
        parts = workers.map(lambda pair: self._matches(reader, search, *pair), self._sections)
        places, entries, squares = map(np.concatenate, zip(*parts, strict=True))
        if self.scanner.options.verify:
            return self._verified(reader.levels, places, entries)
        best = np.arange(len(places)), squares.argmin(axis=1)
        kept = np.argsort(squares[best], kind="stable")[:CANDIDATES]
        places, entries, squares = (part[best][kept] for part in (places, entries, squares))
        unit = (self.entries.codes**2).sum(axis=1).mean() + 1e-12
        boxes = reader.levels.boxes(places, self.catalogue.boxes[entries])
        return Candidates(
            self.catalogue.labels[entries], boxes, np.log(squares / unit + NEAR_ZERO)[:, None]
        )

    def _verified(self, levels: Levels, places: Array, entries: Array) -> Candidates:
        """Take the best match of each row of (minima, 9), and align the best of those."""
        catalogue, matcher = self.catalogue, PatternMatcher(levels, self.catalogue)
        (count, each), places, entries = places.shape, places.ravel(), entries.ravel()
        level, rows, columns = levels.split(places)
        poses = np.c_[columns, rows, np.zeros((len(places), 2))]
        odds = log_odds(
            matcher.evidence(level, poses, entries, False), np.array(self.prior.weights)
        )
        kept = each * np.arange(count) + odds.reshape(count, each).argmax(axis=1)
        kept = kept[np.argsort(-odds[kept], kind="stable")]
        centres, steps = levels.centres(places[kept])
        radii = steps * np.sqrt(areas(catalogue.boxes[entries[kept]])) / 2
        circles = np.c_[centres, np.log(radii), np.zeros((count, 2))]
        kept = kept[ellipse_nms(circles, catalogue.labels[entries[kept]], DUPLICATE, CANDIDATES)]

        level, entries = level[kept], entries[kept]
        poses = matcher.align(level, poses[kept], entries)
        boxes = catalogue.boxes[entries] * np.exp(poses[:, 2:3]) + np.tile(poses[:, :2] + 0.5, 2)
        evidence = matcher.evidence(level, poses, entries, True)
        return Candidates(catalogue.labels[entries], boxes * levels.steps[level, None], evidence)

    def _matches(
        self, reader: StarReader, search: Search, rough: Section, exact: Section
    ) -> tuple[Array, ...]:
        """The 3x3 places round each minimum, their nearest entries and squared distances."""
        count = FEWEST + MINIMA * len(exact.members) // len(self.entries.spacings)
        barred = self._barred(search, reader.levels.steps, exact.members)
        places = self._minima(reader, rough, np.flatnonzero(~barred.all(axis=1)), count)
        spacing = (self.scanner.options.stride + 1) // 2
        near = reader.levels.around(places, spacing, reader.rings * exact.spacing)
        if barred.any():
            entries, squares = np.empty_like(near), np.empty(near.shape, np.float32)
            for level, mask in enumerate(barred):
                rows = reader.levels.split(places)[0] == level
                entries[rows], squares[rows] = exact.nearest(reader, near[rows], mask)
        else:
            entries, squares = exact.nearest(reader, near)
        return near, entries, squares

    def _barred(self, search: Search, steps: Array, entries: Array) -> Array:
        """At each level, the entries that would have a size which their label may not have."""
        boxes = self.catalogue.boxes[entries]
        sizes = np.outer(steps, (boxes[:, 2:] - boxes[:, :2]).max(axis=1))
        least, most = search.limits[self.catalogue.labels[entries]].T
        return np.asarray((sizes * TOLERANCE < least) | (sizes > most * TOLERANCE))

    def _minima(self, reader: StarReader, section: Section, levels: Array, count: int) -> Array:
        """The places of the `count` deepest local minima of a section's distances."""
        stride = self.scanner.options.stride
        window = np.ones((2 * max(1, MINIMUM_REACH // stride) + 1,) * 2, np.uint8)
        places, depths = [np.zeros(0, int)], [np.zeros(0, np.float32)]
        for level in levels.tolist():
            grid, _, squares = section.scan(reader, level, stride)
            if grid.size:
                lowest = squares == cv2.erode(squares, window)
                places.append(grid[lowest])
                depths.append(squares[lowest])
        return np.concatenate(places)[np.argsort(np.concatenate(depths), kind="stable")[:count]]
