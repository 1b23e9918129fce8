"""How a frame differs from a recorded run, or from ground truth."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gabor_ica_detector.evaluation.pairing import FALSE_ALARM, match, pairwise_iou
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.rigid import turn_between
from gabor_ica_detector.stream.results import Result

_SAME_OBJECT = 0.1
"""A detection that overlaps a recorded one this much has moved; it is not another object."""


class RunComparer:
    """Compares frames with recorded ones, in order: ids may change, but not who has which."""

    def __init__(self, tolerances: Tolerances) -> None:
        self._limits = tolerances
        self._new_ids: dict[str, str] = {}
        self._old_ids: dict[str, str] = {}

    def differences(self, old: Result, new: Result) -> list[str]:
        """Describe each difference that passes a tolerance."""
        boxes = [[one.box for one in result.detections] for result in (old, new)]
        overlap = pairwise_iou(boxes[0], boxes[1])
        candidates = [
            (-overlap[before, after], before, after)
            for before, after in zip(*(overlap >= _SAME_OBJECT).nonzero(), strict=True)
            if old.detections[before].label == new.detections[after].label
        ]
        lost, gained = dict(enumerate(old.detections)), dict(enumerate(new.detections))
        lines = []
        if old.pose_frame not in ("", new.pose_frame):
            lines.append(f"the results are in {new.pose_frame!r}, and were in {old.pose_frame!r}")
        for _, before, after in sorted(candidates):
            if before in lost and after in gained:
                changes = [
                    *self._changes(lost.pop(before), gained.pop(after), overlap[before, after]),
                    *self._changes_in_3d(old, before, new, after),
                    *self._renaming(old.ids[before], new.ids[after]),
                ]
                if changes:
                    lines.append(f"{_name(old.detections[before])}: {', '.join(changes)}")
        lines += [f"lost {_name(one)}, score {one.score:.2f}" for one in lost.values()]
        return lines + [f"new {_name(one)}, score {one.score:.2f}" for one in gained.values()]

    def _changes(self, old: Detection, new: Detection, overlap: float) -> Iterator[str]:
        limits = self._limits
        if overlap < limits.min_overlap - 1e-9:
            yield f"the box overlaps by only {overlap:.2f}"
        if abs(new.score - old.score) > limits.score_tolerance:
            yield f"score {old.score:.2f} is now {new.score:.2f}"
        # A recorded bag has neither of these.
        if old.angle is not None and new.angle is not None:
            turn = abs(math.degrees(math.remainder(new.angle - old.angle, math.tau)))
            if turn > limits.angle_tolerance:
                yield f"turned by {turn:.1f} degrees"
        shift = math.dist(old.anchor, new.anchor) if old.anchor and new.anchor else 0
        if shift > limits.anchor_tolerance:
            yield f"the anchor moved by {shift:.1f} px"

    def _changes_in_3d(self, old: Result, before: int, new: Result, after: int) -> list[str]:
        was, now = old.detections[before], new.detections[after]
        if was.pose is None:
            return []
        if now.pose is None:
            return ["lost its 3D position"]
        changes = list(self._motion(was.pose, now.pose, old.oriented))
        if was.pickable is not None and was.pickable != now.pickable:
            changes.append("lost its grasp" if was.pickable else "gained a grasp")
        elif not changes and before in old.grasps and after in new.grasps:
            motion = self._motion(old.grasps[before], new.grasps[after], oriented=True)
            changes += [f"its grasp {words}" for words in motion]
        return changes

    def _motion(self, old: Array, new: Array, oriented: bool) -> Iterator[str]:
        """How far one (4, 4) pose is from another, where that passes a tolerance."""
        if (shift := math.dist(old[:3, 3], new[:3, 3])) > self._limits.position_tolerance:
            yield f"moved by {1000 * shift:.0f} mm"
        turn = math.degrees(turn_between(old, new))
        if oriented and turn > self._limits.orientation_tolerance:
            yield f"rotated by {turn:.1f} degrees in 3D"

    def _renaming(self, old: str, new: str) -> Iterator[str]:
        if old and not new:
            yield "lost its id"
        elif old:
            if self._new_ids.get(old, new) != new or self._old_ids.get(new, old) != old:
                yield f"track {old} changed to another track"
            self._new_ids[old], self._old_ids[new] = new, old


@dataclass
class TruthComparer:
    """Counts hits, misses and false alarms over frames."""

    tolerances: Tolerances
    hits: int = 0
    misses: int = 0
    alarms: int = 0

    def differences(self, truth: Sequence[Annotation], new: Result) -> list[str]:
        """Describe each miss and false alarm."""
        found = sorted(new.detections, key=lambda one: -one.score)
        [matches] = match(found, truth, [self.tolerances.truth_overlap]).tolist()
        missed = [one for n, one in enumerate(truth) if n not in matches and not one.crowd]
        alarms = [one for one, n in zip(found, matches, strict=True) if n == FALSE_ALARM]
        self.hits += sum(index >= 0 for index in matches)
        self.misses += len(missed)
        self.alarms += len(alarms)
        return [f"missed {_name(one)}" for one in missed] + [
            f"false {_name(one)}, score {one.score:.2f}" for one in alarms
        ]

    def verdict(self) -> tuple[bool, str]:
        """Tell whether precision and recall are high enough, and give both."""
        precision = self.hits / (self.hits + self.alarms) if self.alarms else 1.0
        recall = self.hits / (self.hits + self.misses) if self.misses else 1.0
        limits = self.tolerances
        return precision >= limits.min_precision and recall >= limits.min_recall, (
            f"precision {precision:.1%} (needs {limits.min_precision:.1%}), "
            f"recall {recall:.1%} (needs {limits.min_recall:.1%})"
        )


def _name(one: Detection | Annotation) -> str:
    x0, y0, x1, y1 = one.box
    return f"{one.label} at {(x0 + x1) / 2:.0f},{(y0 + y1) / 2:.0f}"
