"""A detector's 6D accuracy, scored as BOP's localisation task but without VSD."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gabor_ica_detector.evaluation.accuracy import LOWEST_SCORE
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.formats.bop import BopFrame, BopSet
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array, Progress, no_progress
from gabor_ica_detector.pose.cad.part import Part, parts_of
from gabor_ica_detector.pose.cad.symmetry import Symmetries

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector

LIMITS = {
    "mssd": 0.05 * np.arange(1, 11),  # diameters
    "mspd": 5.0 * np.arange(1, 11),  # pixels, in a frame 640 wide
    "add": np.array([0.1]),  # diameters
}
HEADINGS = {"objects": "objects", "ar": "AR", "mssd": "MSSD", "mspd": "MSPD", "add": "ADD(-S)"}


class PoseTrial(NamedTuple):
    """One label in one frame: its n targets, and up to n of its best detections."""

    frame: BopFrame
    label: str
    truths: list[Array]
    found: list[Detection]
    errors: Array
    """(found, truths, 3), in the order of LIMITS."""

    def pairs(self, kind: str, limit: float) -> dict[int, int]:
        """Each detection in turn takes the nearest free truth within the limit: rows by column."""
        taken: dict[int, int] = {}
        for row, errors in enumerate(self.errors[..., list(LIMITS).index(kind)]):
            free = [
                at for at in np.argsort(errors).tolist() if at not in taken and errors[at] < limit
            ]
            taken |= dict.fromkeys(free[:1], row)
        return taken


@dataclass(frozen=True, eq=False)
class PoseEvaluation:
    """The trials, and the figures that follow from them."""

    parts: dict[str, Part]
    trials: list[PoseTrial]
    seconds: list[float]
    with_depth: int
    """The number of frames that had it."""
    untaught: Counter[str]
    """The targets that were left out, by label."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All figures, ready for JSON. Recalls run from 0 to 1."""
        labels = sorted({trial.label for trial in self.trials})
        return {
            "frames": len(self.seconds),
            "frames_with_depth": self.with_depth,
            "median_ms": 1000 * float(np.median(self.seconds)),
            "all": _figures(self.trials),
            "labels": {
                label: _figures([one for one in self.trials if one.label == label])
                for label in labels
            },
            "left_out": dict(self.untaught),
        }

    def table(self) -> list[list[str]]:
        """A heading, a row for each label, and one for all of them. Recalls are in percent."""
        rows = [["label", *HEADINGS.values()]]
        for label, own in [*self.summary["labels"].items(), ("all", self.summary["all"])]:
            recalls = [f"{100 * own[name]:.1f}" for name in list(HEADINGS)[1:]]
            rows.append([label, str(own["objects"]), *recalls])
        return rows

    def remarks(self) -> list[str]:
        """Lines that go below the table."""
        lines = [
            f"{len(self.seconds)} frames, {self.with_depth} with depth; "
            f"median {self.summary['median_ms']:.0f} ms"
        ]
        if self.untaught:
            lines.append(
                f"left out, having no mesh that is searched: {', '.join(sorted(self.untaught))}"
            )
        return lines


def evaluate_poses(
    detector: Detector, bop: BopSet, use_depth: bool = True, progress: Progress = no_progress
) -> PoseEvaluation:
    """Search each frame. Symmetries are the set's if it states them, or else those of teaching."""
    asked = detector.settings.labels or detector.library.labels
    parts = {label: part for label, part in parts_of(detector.library).items() if label in asked}
    targets = Counter(one.label for frame in bop.frames for one in frame.truth if one.target)
    if parts.keys().isdisjoint(targets):
        raise InputError(
            f"the library has no mesh of the set's objects, such as {min(targets)}: teach it from "
            "the set's models folder"
        )
    stated = {label: Symmetries(*own, np.zeros((0, 4, 4))) for label, own in bop.symmetries.items()}
    shapes = {label: Shape.of(part, stated.get(label)) for label, part in parts.items()}
    detector = detector.with_settings(min_score=LOWEST_SCORE, label_min_scores={})
    trials, seconds, with_depth = [], [], 0
    for frame in bop.frames:
        pixels, depth = read_image(frame.image), frame.depth() if use_depth else None
        start = time.perf_counter()
        found = detector.detect(pixels, frame.matrix, depth)
        seconds.append(time.perf_counter() - start)
        with_depth += depth is not None
        for label, shape in shapes.items():
            if truths := [one.pose for one in frame.truth if one.target and one.label == label]:
                own = [one for one in found if one.label == label][: len(truths)]
                errors = [
                    _errors(shape, one, truth, frame.matrix) for one in own for truth in truths
                ]
                table = np.reshape(errors, (len(own), len(truths), 3)) * (
                    1,
                    640 / pixels.shape[1],
                    1,
                )
                trials.append(PoseTrial(frame, label, truths, own, table))
        progress("evaluating", len(seconds) / len(bop.frames))
    untaught = Counter({label: count for label, count in targets.items() if label not in parts})
    return PoseEvaluation(parts, trials, seconds, with_depth, untaught)


def _errors(shape: Shape, found: Detection, truth: Array, matrix: Array) -> list[float]:
    assert found.pose is not None
    mssd = shape.mssd(found.pose, truth)
    add = shape.add(found.pose, truth) if mssd < 2 else np.inf  # slow, and hopeless that far off
    return [mssd, shape.mspd(found.pose, truth, matrix), add]


def _figures(trials: list[PoseTrial]) -> dict[str, Any]:
    objects = sum(len(trial.truths) for trial in trials)
    recalls = {
        kind: sum(len(one.pairs(kind, limit)) for one in trials for limit in limits)
        / (len(limits) * objects)
        for kind, limits in LIMITS.items()
    }
    return {"objects": objects, "ar": (recalls["mssd"] + recalls["mspd"]) / 2, **recalls}
