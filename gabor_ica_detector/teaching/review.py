"""Tell the user what to fix, from the views and from trials on scenes that no method has seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.faces import faces_of
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.settings import SMALLEST_SIZE, DetectSettings
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.scenes import IGNORED, Composer, Layout
from gabor_ica_detector.teaching.trials import Trial, TrialSet

TRIALS = TrialSet(Layout(416, 56, 120), augmentation=0.5, first=1_000_000)
SCENES, SCENES_PER_LABEL = 8, 3
HIT = 0.5  # the IoU at which a detection has found an object
CONFUSED = 0.2  # the share of a label's copies that another label may take
WEAK = 0.2  # the share of a label's copies that must be found
FAINT = 0.07  # a score; two labels of one look share theirs
ENOUGH = 8  # copies to judge a label by
LEAST_MARGIN = 2  # pixels; a crop with no more on any side is a tight one

Find = Callable[[Array, Search, Workers], list[Detection]]


@dataclass
class Results:
    """How a library did on the trial scenes."""

    copies: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    false: Counter[str] = field(default_factory=Counter)
    mistaken: Counter[tuple[str, str]] = field(default_factory=Counter)

    def recall(self, label: str) -> float:
        """The share of a label's copies that were found."""
        return self.found[label] / max(1, self.copies[label])


class Review:
    """Trial scenes for one library."""

    def __init__(self, library: LibraryContents, composer: Composer, workers: Workers) -> None:
        self._labels, self._workers = library.labels, workers
        self._sized = library.settings.label_sizes
        self._composer, self._meshes = composer, library.meshes

    def run(self, labels: tuple[str, ...], find: Find) -> Results:
        """Try the finder of a library with these labels."""
        results, count = Results(), SCENES + SCENES_PER_LABEL * len(self._labels)

        def attempt(trial: Trial) -> tuple[Trial, list[Detection]]:
            return trial, find(trial.scene.pixels, trial.search, SERIAL)

        for trial, found in TRIALS.run(attempt, count, self._composer, len(labels), self._workers):
            found = sorted(found, key=lambda entry: -entry.score)
            sure = np.array([entry.score >= DetectSettings.min_score for entry in found], bool)
            hits = trial.iou(np.reshape([entry.box for entry in found], (-1, 4))).T >= HIT
            results.false.update(found[at].label for at in np.flatnonzero(sure & ~hits.any(axis=0)))
            for index, row in zip(trial.scene.labels, hits, strict=True):
                if index == IGNORED or self._labels[index] not in labels:
                    continue
                label, takers = self._labels[index], np.flatnonzero(row)
                results.copies[label] += 1
                results.found[label] += any(sure[at] and found[at].label == label for at in takers)
                best = found[takers[0]] if len(takers) else None
                if best and best.label != label and best.score > FAINT:
                    results.mistaken[label, best.label] += 1
        return results

    def advice(self, results: Results) -> list[str]:
        """Name the labels that are confused, or hard to find."""
        notes, explained = [], set(self._sized)
        for (label, other), count in sorted(results.mistaken.items()):
            copies = results.copies[label]
            told_by_size = label in self._sized and other in self._sized
            if count >= max(3, CONFUSED * copies) and not told_by_size:
                explained.add(label)
                notes.append(
                    f"{label!r} was taken for {other!r} in {count} of {copies} trials: add views "
                    "that show the difference, give each a size range, or make them one label"
                )
        for label in self._labels:
            weak = results.copies[label] >= ENOUGH and results.recall(label) < WEAK
            if weak and label not in explained:
                remedy = (
                    "give the detector depth" if label in self._meshes else "check its cut-outs"
                )
                notes.append(
                    f"{label!r} was found in only {results.found[label]} of "
                    f"{results.copies[label]} trials: {remedy}, or raise the effort"
                )
        return notes

    def changes(self, before: Results, after: Results) -> list[str]:
        """Say how an edit changed the results of the labels that both libraries have."""
        return [
            f"{label!r}: found in {before.found[label]} of {before.copies[label]} trials before "
            f"and {after.found[label]} now; false alarms {before.false[label]} before, "
            f"{after.false[label]} now"
            for label in self._labels
            if before.copies[label]
        ]


def face_notes(library: LibraryContents) -> list[str]:
    """Name the faces that lack an anchor, of the labels that have one."""
    anchored, notes = {view.label for view in library.views if view.anchor is not None}, []
    faces = [face.reference for face in faces_of(library) if not face.marked]
    for label in filter(anchored.__contains__, library.labels):
        if names := [view.name for view in faces if view.label == label]:
            notes.append(
                f"{label!r} has no anchor on the face{'s' * (len(names) > 1)} of "
                f"{', '.join(names)}, where the object's middle stands in for it: mark the anchor "
                "there too, or add views that lead there from one that has it"
            )
    return notes


def view_notes(views: Iterable[View]) -> list[str]:
    """Name the views that are too small, or whose cut-out failed."""
    notes = []
    for view in views:
        where = f"{view.name} ({view.label!r})"
        x0, y0, x1, y1 = view.box
        _, _, width, height = cv2.boundingRect(view.mask)
        if view.size < SMALLEST_SIZE:
            notes.append(
                f"{where} is only {math.ceil(view.size)} pixels long, and nothing under "
                f"{SMALLEST_SIZE} is found: move the camera closer"
            )
        elif not view.traced and view.backdrop is None:
            notes.append(
                f"{where} has no plain backdrop, so all of the picture counts as the object: "
                "if it is not, give a mask"
            )
        elif view.backdrop is None and _runs_out(view):
            notes.append(
                f"{where} runs out of its picture, or touches something that does: show it "
                "whole and by itself, with a margin all round"
            )
        elif not view.traced and width * height < 0.5 * (x1 - x0) * (y1 - y0):
            notes.append(f"{where}: the cut-out spans under half of its box: give a polygon")
    return notes


def _runs_out(view: View) -> bool:
    """Whether it reaches an edge of its picture, which is not cropped tightly all round it."""
    x0, y0, x1, y1 = view.box
    margins = np.array([x0, y0, view.shape[1] - x1, view.shape[0] - y1])
    return bool(margins.min() < view.scale / 2 and margins.max() > LEAST_MARGIN * view.scale)
