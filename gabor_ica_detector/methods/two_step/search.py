"""Both steps on a frame: colour says where to look, and shape says exactly where."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.pyramid import Pyramid, build_pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.ranking import Candidates
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.methods.two_step.areas import merge, select, smallest
from gabor_ica_detector.methods.two_step.colours import ColourScan, Windows
from gabor_ica_detector.methods.two_step.filling import Filling
from gabor_ica_detector.methods.two_step.laterals import PER_OCTAVE, Laterals
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.shapes import Neighbours, Network
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

PEAKS = 32  # of an object's windows, which are then moved to their best pixel
FILLING = 2.0  # its weight beside the classifier's odds, in choosing them


class Shape(NamedTuple):
    """All that the refinement knows of one object."""

    coder: Coder
    classifier: Neighbours | Network
    boxes: Array
    """Of its examples, from the centres of their windows."""
    probes: Array
    """Likewise."""


class Prepared(NamedTuple):
    """A frame made ready for both steps."""

    laterals: Laterals
    scans: list[Windows]
    distances: list[Array]
    """For each octave, from each object's colours to each window's."""


class CoarseStep:
    """Finds the windows in which each object may lie."""

    def __init__(
        self, options: TwoStepOptions, runner: TransformRunner, colours: ColourScan, models: Array
    ) -> None:
        self._options, self._runner = options, runner
        self._colours, self.models = colours, models

    def scan(self, pyramid: Pyramid, search: Search, octaves: int) -> list[Windows]:
        """Colour windows for each octave of sizes."""
        return self._colours(pyramid, self._options.window * search.smallest * 2**0.5, octaves)

    def prepare(self, pyramid: Pyramid, search: Search, workers: Workers) -> Prepared:
        """Do the work that all objects share."""
        laterals = Laterals(self._runner, pyramid, search, self._options.side, workers)
        scans = self.scan(pyramid, search, math.ceil(len(laterals.levels.steps) / PER_OCTAVE))
        return Prepared(laterals, scans, [scan.distances(self.models) for scan in scans])

    def places(self, prepared: Prepared, label: int) -> Array:
        """The windows whose centres lie in an object's areas of interest."""
        options, places = self._options, []
        for octave, (scan, distances) in enumerate(
            zip(prepared.scans, prepared.distances, strict=True)
        ):
            windows = select(distances[label], options.areas, options.selection == "minima")
            places.append(prepared.laterals.within(merge(windows) * scan.cell, octave))
        return np.concatenate(places)


class TwoStepSearch:
    """Both steps. `palettes` is None if filling is not scored."""

    def __init__(self, coarse: CoarseStep, shapes: list[Shape], palettes: Array | None) -> None:
        self._coarse, self._shapes, self._palettes = coarse, shapes, palettes

    def __call__(self, frame: Array, search: Search, workers: Workers) -> Candidates:
        """See `Searcher`."""
        pyramid = build_pyramid(frame)
        prepared = self._coarse.prepare(pyramid, search, workers)
        filling = None if self._palettes is None else Filling(pyramid, self._palettes)
        labels = range(len(self._shapes))
        parts = workers.map(lambda label: self._refine(prepared, filling, label), labels)
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def _refine(self, prepared: Prepared, filling: Filling | None, label: int) -> Candidates:
        (coder, classifier, boxes, probes), laterals = self._shapes[label], prepared.laterals

        def judge(places: Array) -> tuple[Array, Array, Array]:
            odds, examples = classifier.quick(coder.queries(*laterals.where(places)))
            fill = np.zeros((len(places), 2))
            if filling:
                fill = filling(label, *laterals.levels.centres(places), probes, examples)
            return odds + FILLING * (fill[:, 0] - fill[:, 1]), examples, fill

        places = self._coarse.places(prepared, label)
        places = places[smallest(-judge(places)[0], PEAKS)]
        near = laterals.levels.around(places, 1, laterals.levels.rim)
        worth, examples, fill = judge(near.ravel())
        worth = worth.reshape(near.shape)
        best = np.arange(len(near)) * near.shape[1] + worth.argmax(axis=1)
        places = near.ravel()[best]
        evidence = np.c_[
            classifier.careful(coder.queries(*laterals.where(places))),
            worth.mean(axis=1),  # how its neighbours fare
            np.log(laterals.vectors(places).std(axis=1) + 0.005),  # flat windows match easily
            5 * fill[best],
        ]
        outlines = laterals.levels.boxes(places, boxes[examples[best]])
        return Candidates(np.full(len(places), label), outlines, evidence)
