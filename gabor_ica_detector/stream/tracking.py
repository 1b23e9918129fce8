"""Ids that stay with objects from frame to frame.

A seen object keeps the detector's own box: tracking never smooths or delays it.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Box, Point
from gabor_ica_detector.stream.settings import StreamSettings

# How far from its predicted place an object may be found, in its own sizes. A weak detection has
# to be close, so that a track cannot wander off over clutter.
_REACH = 1.0
_WEAK_REACH = 0.3
# A young track must be this much nearer to win a detection, so that an object that is boxed twice
# for a moment keeps its old id.
_YOUNG_TRACK_COST = 0.5
_VELOCITY_SECONDS = 0.1
"""The time over which velocity is averaged."""
_STOPPING_COST = 0.2
"""An object may stop while hidden, but the one that kept going is the better match. This share of
the predicted way that was not travelled counts as distance."""
_RESIZING_COST = 0.5
"""Object sizes of distance, for each unit of the log of the change in size."""


@dataclass
class _Track:
    last: Detection
    velocity: Point = (0.0, 0.0)
    """In pixels a second."""
    unseen: float = 0.0
    """Seconds since `last`."""
    hits: int = 1
    id: str = ""
    """Empty until the track is confirmed."""

    def shift(self) -> Point:
        return self.velocity[0] * self.unseen, self.velocity[1] * self.unseen

    def distance(self, found: Detection) -> float:
        """In object sizes, from the nearest place between the last and the predicted one."""
        if found.label != self.last.label:
            return math.inf
        (x0, y0, old_size), (x, y, size) = _circle(self.last.box), _circle(found.box)
        dx, dy = self.shift()
        along = ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1.0)
        along = min(max(along, 0.0), 1.0)
        off_path = math.hypot(x - x0 - along * dx, y - y0 - along * dy)
        short = _STOPPING_COST * (1 - along) * math.hypot(dx, dy)
        resizing = _RESIZING_COST * abs(math.log(size / old_size))
        return (off_path + short) / max(size, old_size) + resizing

    def see(self, found: Detection) -> None:
        (x0, y0, _), (x, y, _) = _circle(self.last.box), _circle(found.box)
        weight = 1.0 if self.hits == 1 else min(self.unseen / _VELOCITY_SECONDS, 1.0)
        old_x, old_y = self.velocity
        self.velocity = (
            old_x + weight * ((x - x0) / self.unseen - old_x),
            old_y + weight * ((y - y0) / self.unseen - old_y),
        )
        self.last, self.unseen, self.hits = found, 0.0, self.hits + 1


class Tracker:
    """Matches each frame's detections with the objects seen before, nearest pairs first."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._issued = 0

    def forget(self) -> None:
        """End every track. Their ids are not given again."""
        self._tracks = []

    def update(
        self,
        detections: Sequence[Detection],
        elapsed: float,
        min_score: Callable[[str], float],
        settings: StreamSettings,
    ) -> tuple[list[Detection], list[str]]:
        """Return what to report, best first, and its ids.

        `elapsed` is the time since the last frame, in seconds, above 0. A detection below its
        label's `min_score` only continues a track. A predicted box has `visible` 0, and no pose.
        """
        self._tracks = [
            track
            for track in self._tracks
            if not track.unseen or track.unseen + elapsed <= settings.track_memory
        ]
        for track in self._tracks:
            track.unseen += elapsed
        strong = [found for found in detections if found.score >= min_score(found.label)]
        weak = [found for found in detections if found.score < min_score(found.label)]
        confirmed = [track for track in self._tracks if track.id]
        strong = _match(confirmed, strong, _REACH)
        _match(confirmed, weak, _WEAK_REACH)
        strong = _match([track for track in self._tracks if not track.id], strong, _REACH)
        self._tracks = [track for track in self._tracks if track.id or not track.unseen]
        self._tracks += [_Track(found) for found in strong]

        for track in self._tracks:
            if not track.id and track.hits >= settings.track_confirm:
                self._issued += 1
                track.id = str(self._issued)
        seen = [track for track in self._tracks if track.id and not track.unseen]
        shown = seen + [
            track
            for track in self._tracks
            if 0 < track.unseen <= settings.track_hold
            and not any(track.distance(other.last) < _YOUNG_TRACK_COST for other in seen)
        ]
        shown.sort(key=lambda track: -track.last.score)
        reported = [_predicted(track) if track.unseen else track.last for track in shown]
        return reported, [track.id for track in shown]


def _match(tracks: list[_Track], detections: list[Detection], reach: float) -> list[Detection]:
    """Continue the tracks not yet seen in this frame, and return the detections left over."""
    pairs = sorted(
        (distance + _YOUNG_TRACK_COST / math.sqrt(track.hits), row, column)
        for row, track in enumerate(tracks)
        if track.unseen
        for column, found in enumerate(detections)
        if (distance := track.distance(found)) <= reach
    )
    left = dict(enumerate(detections))
    for _, row, column in pairs:
        if tracks[row].unseen and column in left:
            tracks[row].see(left.pop(column))
    return list(left.values())


def _circle(box: Box) -> tuple[float, float, float]:
    """The centre of a box, and its longer side."""
    x0, y0, x1, y1 = box
    return (x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0, 1.0)


def _predicted(track: _Track) -> Detection:
    moved = track.last.shifted(*track.shift())
    return dataclasses.replace(
        moved, visible=0.0, match=None, pose=None, covariance=None, box_3d=None, pickable=None
    )
