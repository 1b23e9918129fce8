"""Both phases of the search: distances over the frame, and evidence on their minima."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.adaptive_sampling.entries import Catalogue
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.sections import Section, Signatures, sections_of
from gabor_ica_detector.methods.adaptive_sampling.star import StarReader
from gabor_ica_detector.methods.adaptive_sampling.support import supports
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.levels import Levels, steps_for
from gabor_ica_detector.methods.ranking import Candidates
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.search import TOLERANCE, Search
from gabor_ica_detector.model.types import Array

MINIMA = 1000  # in all the sections together
FEWEST = 16  # in one section
CANDIDATES = 200  # of those, that are moved to their best pixel and scored
CLIMBS = 2  # pixels that a candidate may move


class Scanner:
    """Turns frames into readers of stars."""

    def __init__(
        self, options: SamplingOptions, runner: TransformRunner, coder: Coder | None
    ) -> None:
        self.options, self._runner, self._coder = options, runner, coder

    def __call__(self, frame: Array, search: Search, workers: Workers) -> StarReader:
        """Transform the frame at each octave, which the stored scales then span."""
        steps = steps_for(search, self.options.size, 2, 2 ** (1 - 0.5 / self.options.scales))
        levels = Levels(self._runner, build_pyramid(frame), steps, 0, workers)
        return StarReader(levels, self.options.rings, self._coder)


class StarSearch:
    """Finds the minima of each section's distances, without computing every pixel's.

    The responses are smooth, so distances are first taken on a grid, and to prototypes. Round the
    best minima they are taken again to every entry, and the best supported matches go on.
    """

    def __init__(
        self, scanner: Scanner, catalogue: Catalogue, entries: Signatures, prototypes: Signatures
    ) -> None:
        self.scanner, self.catalogue, self.entries = scanner, catalogue, entries
        self._sections = list(
            zip(sections_of(prototypes, True), sections_of(entries, True), strict=True)
        )

    def __call__(self, frame: Array, search: Search, workers: Workers) -> Candidates:
        """See `Searcher`."""
        reader = self.scanner(frame, search, workers)
        parts = workers.map(lambda pair: self._matches(reader, search, *pair), self._sections)
        places, entries, squares, support, votes = map(np.concatenate, zip(*parts, strict=True))
        kept = np.argsort(-support, kind="stable")[:CANDIDATES]
        places, entries = places[kept], entries[kept]
        for _ in range(CLIMBS):
            near = reader.levels.around(places, 1, 0)
            support, strength = self._support(reader, near, entries[:, None])
            best = np.arange(len(near)), support.argmax(axis=1)
            places = near[best]

        contrast = strength[best] / (self.catalogue.strengths[entries] + 1e-9)
        gain, boxes = np.log(contrast + 0.05).clip(max=3), self.catalogue.boxes[entries]
        evidence = np.c_[
            np.log(squares[kept] + 0.05),
            votes[kept],
            np.log(self.entries.spacings[entries]),  # a small star matches by chance more easily
            np.log(1.02 - support[best]),
            10 * (support[best] - support.mean(axis=1)),  # how sharp its peak is
            gain,
            abs(gain),
            np.log((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) / self.scanner.options.size**2),
        ]
        labels = self.catalogue.labels[entries]
        return Candidates(labels, reader.levels.boxes(places, boxes), evidence)

    def _matches(
        self, reader: StarReader, search: Search, rough: Section, exact: Section
    ) -> tuple[Array, ...]:
        """Places, entries, distances, support, and the share of neighbours with the same label."""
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
        support, labels = self._support(reader, near, entries)[0], self.catalogue.labels[entries]
        best = np.arange(len(near)), support.argmax(axis=1)
        votes = (labels == labels[best][:, None]).mean(axis=1)
        return near[best], entries[best], squares[best], support[best], votes

    def _barred(self, search: Search, steps: Array, entries: Array) -> Array:
        """At each level, the entries that would have a size which their label may not have."""
        boxes = self.catalogue.boxes[entries]
        sizes = np.outer(steps, (boxes[:, 2:] - boxes[:, :2]).max(axis=1))
        least, most = search.limits[self.catalogue.labels[entries]].T
        return np.asarray((sizes * TOLERANCE < least) | (sizes > most * TOLERANCE))

    def _minima(self, reader: StarReader, section: Section, levels: Array, count: int) -> Array:
        stride = self.scanner.options.stride
        window = np.ones((2 * max(1, 4 // stride) + 1,) * 2, np.uint8)
        places, depths = [np.zeros(0, int)], [np.zeros(0, np.float32)]
        for level in levels.tolist():
            grid, _, squares = section.scan(reader, level, stride)
            if grid.size:
                lowest = squares == cv2.erode(squares, window)
                places.append(grid[lowest])
                depths.append(squares[lowest])
        return np.concatenate(places)[np.argsort(np.concatenate(depths), kind="stable")[:count]]

    def _support(self, reader: StarReader, places: Array, entries: Array) -> Array:
        levels, catalogue = reader.levels, self.catalogue
        frame = levels.responses, reader.strengths, levels.tops, levels.shapes
        pairs = places.ravel(), np.broadcast_to(entries, places.shape).flatten()
        found = supports(*frame, *pairs, catalogue.points, catalogue.patterns)
        return np.reshape(found, (2, *places.shape))
