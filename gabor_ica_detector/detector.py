"""Find a library's objects in frames."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import cv2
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
from gabor_ica_detector.pose.cad.colour_search import SEED_SCORE
from gabor_ica_detector.pose.cad.estimator import PoseEstimator
from gabor_ica_detector.pose.cad.part import parts_of
from gabor_ica_detector.pose.cad.seeds import turned_back
from gabor_ica_detector.pose.camera import Camera, as_camera
from gabor_ica_detector.pose.depth import checked_depth
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.pose.planes import Plane
from gabor_ica_detector.pose.rectifying import realign


class Findings(NamedTuple):
    """What a search found, the best first."""

    reported: list[Detection]
    withheld: list[Detection]
    """Those that the settings leave out. They may still lie on one that is reported."""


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
        self._estimator = PoseEstimator(parts_of(library))

    def with_settings(self, **changes: Any) -> Detector:
        """Return a detector that shares this one's model, with some settings changed."""
        other = copy.copy(self)
        other._configure(asdict(self.settings) | changes)
        return other

    @property
    def searches_in_3d(self) -> bool:
        """Whether `camera` and `depth` change what is found, and do not only add poses to it."""
        return bool(self.library.meshes)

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
        A label that was taught from a mesh needs neither, but is found better with `depth`.
        """
        if camera is None:
            return self.detect_2d(frame).reported
        check_frame(frame)
        size = frame.shape[1], frame.shape[0]
        camera = as_camera(camera, size)
        depth = None if depth is None else checked_depth(depth, size)
        reported, withheld = self._sifted(self._find_in_3d(frame, camera, depth), frame)
        return self.add_poses(reported, frame, camera, depth, plane, withheld)

    def detect_2d(self, frame: Array) -> Findings:
        """The first half of `detect`, for a stream whose depth comes after its frame."""
        check_frame(frame)
        return self._sifted(self._find(frame, self._min_scores), frame)

    def add_poses(
        self,
        detections: Sequence[Detection],
        frame: Array,
        camera: Camera,
        depth: Array | None,
        plane: Sequence[float] | Array | None,
        withheld: Sequence[Detection] = (),
    ) -> list[Detection]:
        """The second half of `detect`.

        `camera` is for this frame's size, and `depth` has passed `checked_depth`.
        """

        def find(view: Array, smallest: float, largest: float) -> list[Detection]:
            sizes = max(smallest, SMALLEST_SIZE), max(largest, SMALLEST_SIZE)
            search = Search.between(*sizes, len(self.library.labels))
            return self._finder.find(view, search, self._workers)

        def improve(found: Detection, face: Plane) -> Detection:
            return realign(found, frame, camera, face, find)

        covers = [one for one in withheld if one.score >= self._min_scores[one.label]]
        return locate([*detections, *covers], camera, depth, plane, improve)[: len(detections)]

    def _find_in_3d(self, frame: Array, camera: Camera, depth: Array | None) -> list[Detection]:
        """As `_find`, but the 2D detections of meshes only seed the search for their poses."""
        least, meshes = self._min_scores, self.library.meshes
        if self._wanted.isdisjoint(meshes):
            return self._find(frame, least)
        faint, roi = least | dict.fromkeys(meshes, SEED_SCORE), self.settings.roi
        seeds = found = self._find(frame, faint)
        if depth is None:  # A part without a seed is then lost, and a second look finds others.
            seeds = found + self._find(frame, faint, upside_down=True)
        posed = self._estimator.estimate(frame, camera, depth, seeds, least, roi, self._workers)
        return [one for one in found if one.label not in meshes] + posed

    def _find(
        self, frame: Array, min_scores: dict[str, float], upside_down: bool = False
    ) -> list[Detection]:
        """The method's detections of every label and size, in the whole frame's pixels.

        With `upside_down`, it searches the frame turned over, and gives only boxes and outlines.
        """
        roi = self.settings.roi
        search = replace(self._search(max(frame.shape[:2])), least_score=min(min_scores.values()))
        left = top = 0
        if roi:
            left, top = map(math.floor, roi[:2])
            frame = frame[top : math.ceil(roi[3]), left : math.ceil(roi[2])]
        if not frame.size:
            return []
        if upside_down:
            turned = self._finder.find(cv2.flip(frame, -1), search, self._workers)
            found = [turned_back(entry, frame.shape[1::-1]) for entry in turned]
        else:
            found = self._finder.find(frame, search, self._workers)
        return [
            entry.shifted(left, top) if left or top else entry
            for entry in found
            if entry.score >= min_scores[entry.label]
        ]

    def _sifted(self, found: list[Detection], frame: Array) -> Findings:
        """Drop the sizes that the settings forbid, rank the rest, and apply the other filters."""
        search = self._search(max(frame.shape[:2]))
        allowed = search.allows(np.array([entry.size for entry in found])).tolist()
        found = [
            entry
            for entry, labels in zip(found, allowed, strict=True)
            if labels[self.library.labels.index(entry.label)]
        ]
        found.sort(key=lambda entry: -entry.score)
        reported = self._selected([entry for entry in found if entry.label in self._wanted])
        identities = set(map(id, reported))
        return Findings(reported, [entry for entry in found if id(entry) not in identities])

    def _selected(self, found: list[Detection]) -> list[Detection]:
        """Apply `min_match`, `min_visible` and `max_detections` to ranked detections."""
        settings = self.settings
        for field, least in (("match", settings.min_match), ("visible", settings.min_visible)):
            values = [getattr(entry, field) for entry in found] if least else []
            if None in values:
                label = found[values.index(None)].label
                raise SettingError(
                    f"min_{field} cannot be used: {label!r} is found with no `{field}`"
                )
            found = [entry for entry in found if not least or getattr(entry, field) >= least]
        return found[: settings.max_detections or None]

    def _configure(self, values: dict[str, Any]) -> None:
        self.settings = settings = build(DetectSettings, values)
        labels = self.library.labels
        for label in (*settings.labels, *settings.label_min_scores, *settings.label_sizes):
            if label not in labels:
                raise SettingError(unknown("label", label, labels))
        self._min_scores = {label: settings.min_score_of(label) for label in labels}
        self._wanted = set(settings.labels or labels)
        self._search = functools.lru_cache(8)(SizeRanges(self.library, settings).search)
        self._workers = Workers(settings.threads)
