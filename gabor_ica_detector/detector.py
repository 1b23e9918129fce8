"""Find a library's objects in frames."""

from __future__ import annotations

import copy
import functools
import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods import load_finder
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.frame import check_frame
from gabor_ica_detector.model.options import build, unknown
from gabor_ica_detector.model.search import Search, SizeRanges
from gabor_ica_detector.model.settings import DetectSettings
from gabor_ica_detector.model.types import Array


class Detector:
    """Searches frames for the objects of one library. Several threads may share one.

    The keywords are the fields of `DetectSettings`, such as `min_score`, `roi` and `threads`.
    The kernels are compiled or loaded here, so the first frame is as quick as the rest.
    """

    def __init__(self, library: Library, **settings: Any) -> None:
        if not isinstance(library, Library):
            raise SettingError(
                f"a Detector takes Library.load(path), not a {type(library).__name__}"
            )
        self.library = library
        self._configure(settings)
        self._finder = load_finder(library)
        noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        self._finder.find(noise, Search.between(48, 64, len(library.labels)), self._workers)

    def with_settings(self, **changes: Any) -> Detector:
        """Return a detector that shares this one's model, with some settings changed."""
        other = copy.copy(self)
        other._configure(asdict(self.settings) | changes)
        return other

    def detect(self, frame: Array) -> list[Detection]:
        """List the objects in a BGR or grey uint8 frame, best first."""
        check_frame(frame)
        search, settings = self._search(max(frame.shape[:2])), self.settings
        left = top = 0
        if settings.roi:
            left, top = map(math.floor, settings.roi[:2])
            frame = frame[top : math.ceil(settings.roi[3]), left : math.ceil(settings.roi[2])]
        if not frame.size:
            return []
        found = [
            entry
            for entry in self._finder.find(frame, search, self._workers)
            if entry.score >= self._min_scores[entry.label]
        ]
        allowed = search.allows(np.array([entry.size for entry in found])).tolist()
        found = [
            entry.shifted(left, top) if left or top else entry
            for entry, labels in zip(found, allowed, strict=True)
            if labels[self.library.labels.index(entry.label)]
        ]
        return sorted(found, key=lambda entry: -entry.score)

    def _configure(self, values: dict[str, Any]) -> None:
        self.settings = settings = build(DetectSettings, values)
        labels = self.library.labels
        for label in (*settings.labels, *settings.label_min_scores, *settings.label_sizes):
            if label not in labels:
                raise SettingError(unknown("label", label, labels))
        self._min_scores = dict.fromkeys(labels, math.inf) | {
            label: settings.min_score_of(label) for label in settings.labels or labels
        }
        ranges, least = SizeRanges(self.library, settings), min(self._min_scores.values())
        self._search = functools.lru_cache(8)(
            lambda side: replace(ranges.search(side), least_score=least)
        )
        self._workers = Workers(settings.threads)
