"""Find a library's objects in frames."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Sequence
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
from gabor_ica_detector.model.settings import SMALLEST_SIZE, DetectSettings
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera, as_camera
from gabor_ica_detector.pose.depth import checked_depth
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.rectifying import realign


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

    @property
    def searches_in_3d(self) -> bool:
        """Whether `camera` and `depth` change what is found, and do not only add poses to it."""
        return False

    def detect(
        self,
        frame: Array,
        camera: Camera | Array | None = None,
        depth: Array | None = None,
        plane: Sequence[float] | Array | None = None,
    ) -> list[Detection]:
        """List the objects in a BGR or grey uint8 frame, best first.

        With `camera`, a `Camera` or a 3x3 K, each gets a `pose` if its range is known from one of:
        `depth`, (height, width) float metres, aligned with the frame, 0 or NaN where unknown;
        `plane`, a, b, c, d of ax + by + cz + d = 0 in the optical frame, in metres.
        """
        check_frame(frame)
        if camera is None:
            return self._find(frame)
        size = frame.shape[1], frame.shape[0]
        camera = as_camera(camera, size)
        depth = None if depth is None else checked_depth(depth, size)
        return self.add_poses(self._find(frame), frame, camera, depth, plane)

    def add_poses(
        self,
        detections: Sequence[Detection],
        frame: Array,
        camera: Camera,
        depth: Array | None,
        plane: Sequence[float] | Array | None,
    ) -> list[Detection]:
        """The second half of `detect`, for a stream whose depth comes after its frame.

        `camera` is for this frame's size, and `depth` has passed `checked_depth`.
        """

        def find(view: Array, smallest: float, largest: float) -> list[Detection]:
            sizes = max(smallest, SMALLEST_SIZE), max(largest, SMALLEST_SIZE)
            search = Search.between(*sizes, len(self.library.labels))
            return self._finder.find(view, search, self._workers)

        def improve(found: Detection, face: Plane) -> Detection:
            return realign(found, frame, camera, face, find)

        return locate(detections, camera, depth, plane, improve)

    def _find(self, frame: Array) -> list[Detection]:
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
