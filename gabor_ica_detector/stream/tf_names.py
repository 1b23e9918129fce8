"""Numbers for TF frames that stay with their objects when there are no track ids."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.stream.timing import SECOND

_REACH = 0.75
"""How far an object may be from where it was last seen, in its own lengths."""
_ABSENCE_COST = 0.3
"""Added to that distance for a number that the last frame lacked, so that an object keeps its own
while it passes the place where another was."""
_LEAST_LENGTH = 0.01
"""In metres, for an object whose size is unknown or less than the noise of its position."""
_REUSE_AFTER = 10 * SECOND
"""A TF listener keeps this much history, and would interpolate from one object to the other."""


class _Sighting(NamedTuple):
    position: list[float]
    stamp: int


class FrameNumbers:
    """Gives each object the number of the nearest earlier one of its label, in 3D."""

    def __init__(self) -> None:
        self._last: dict[str, dict[int, _Sighting]] = {}
        self._stamp = 0

    def assign(self, detections: Sequence[Detection], stamp: int) -> dict[int, int]:
        """Map the index of each detection that has a pose to a number from 1."""
        positions = {
            index: found.pose[:3, 3].tolist()
            for index, found in enumerate(detections)
            if found.pose is not None
        }
        pairs = []
        for index, position in positions.items():
            found = detections[index]
            length = max(_LEAST_LENGTH, *found.box_3d.size) if found.box_3d else _LEAST_LENGTH
            for number, last in self._last.get(found.label, {}).items():
                if (distance := math.dist(position, last.position) / length) <= _REACH:
                    cost = distance + _ABSENCE_COST * (last.stamp != self._stamp)
                    pairs.append((cost, index, number))
        numbers: dict[int, int] = {}
        taken = set()
        for _, index, number in sorted(pairs):
            if index not in numbers and (key := (detections[index].label, number)) not in taken:
                numbers[index] = number
                taken.add(key)
        for index in sorted(positions, key=lambda index: index not in numbers):
            known = self._last.setdefault(detections[index].label, {})
            if index not in numbers:
                numbers[index] = next(
                    number
                    for number in itertools.count(1)
                    if number not in known or stamp - known[number].stamp > _REUSE_AFTER
                )
            known[numbers[index]] = _Sighting(positions[index], stamp)
        self._stamp = stamp
        return dict(sorted(numbers.items()))
