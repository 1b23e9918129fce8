"""A buffer of `/tf` and `/tf_static` that looks transforms up by time, with or without ROS.

It interpolates as tf2 does. Unlike tf2, it refuses to bridge a long gap between two samples.
"""

from __future__ import annotations

import bisect
import math
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.quaternions import slerp
from gabor_ica_detector.pose.rigid import pose_from
from gabor_ica_detector.stream.timing import RESTART, SECOND, stamp_of

_HISTORY = 10 * SECOND
"""How long samples are kept, as in tf2."""
_MOST_FRAMES = 2000
"""Beyond this many moving frames, the one that was updated longest ago is forgotten."""
_QUATERNION_TOLERANCE = 0.01
"""tf2 ignores a transform whose quaternion's squared length is further from 1."""


class NotYetError(InputError):
    """What a frame needs has not come, but still may."""

    def __init__(self, message: str, role: str = "tf") -> None:
        super().__init__(message)
        self.role = role
        """That of the missing message."""


class _Sample(NamedTuple):
    stamp: int
    parent: str
    translation: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]


def frame_name(frame_id: str) -> str:
    """Return a frame's name without the leading slash of ROS 1."""
    return frame_id.lstrip("/")


class TfBuffer:
    """The recent links of a TF tree, each kept under the name of its child frame."""

    def __init__(self) -> None:
        self._static: dict[str, _Sample] = {}
        self._moving: dict[str, list[_Sample]] = {}

    def add(self, message: Any, static: bool) -> None:
        """Take a `TFMessage`. Transforms that are not valid are left out."""
        for entry in message.transforms:
            t, q = entry.transform.translation, entry.transform.rotation
            child, parent = frame_name(entry.child_frame_id), frame_name(entry.header.frame_id)
            sample = _Sample(stamp_of(entry), parent, (t.x, t.y, t.z), (q.x, q.y, q.z, q.w))
            unit = abs(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w - 1) <= _QUATERNION_TOLERANCE
            if not (unit and math.isfinite(t.x + t.y + t.z) and child and parent != child):
                continue
            if static:
                self._static[child] = sample
                self._moving.pop(child, None)
            else:
                self._add_moving(child, sample)

    def restart(self, stamp: int) -> None:
        """Forget the samples from before time jumped back to `stamp`."""
        self._moving = {
            child: samples
            for child, samples in self._moving.items()
            if samples[-1].stamp <= stamp + RESTART
        }

    def lookup(self, target: str, source: str, stamp: int, max_gap: float) -> Array:
        """Return the (4, 4) transform that takes points in `source` to `target` at a stamp.

        Raise InputError if a link's samples round the stamp are over `max_gap` seconds apart, or
        NotYetError if later messages may supply what is missing. Nothing is extrapolated.
        """
        up, down = self._ancestry(source, stamp), self._ancestry(target, stamp)
        try:
            common = next((frame for frame in up if frame in down), None)
            if common is None:
                raise NotYetError(
                    f"no links join their trees, whose roots are {up[-1]} and {down[-1]}"
                )
            to_common, from_target = np.eye(4), np.eye(4)
            for child in up[: up.index(common)]:
                to_common = self._link(child, stamp, max_gap) @ to_common
            for child in down[: down.index(common)]:
                from_target = self._link(child, stamp, max_gap) @ from_target
        except InputError as error:
            raise type(error)(f"no transform from {source} to {target}: {error}") from None
        return np.linalg.solve(from_target, to_common)

    def _add_moving(self, child: str, sample: _Sample) -> None:
        self._static.pop(child, None)
        samples = self._moving[child] = self._moving.pop(child, [])
        if samples and sample.stamp < samples[-1].stamp - RESTART:
            samples.clear()
        at = _index(samples, sample.stamp)
        repeated = at < len(samples) and samples[at].stamp == sample.stamp
        samples[at : at + repeated] = [sample]
        del samples[: _index(samples, sample.stamp - _HISTORY)]
        if len(self._moving) > _MOST_FRAMES:
            del self._moving[next(iter(self._moving))]

    def _ancestry(self, frame: str, stamp: int) -> list[str]:
        """The frame, its parent at the stamp, and so on up to the root or a loop."""
        chain = [frame]
        while True:
            if samples := self._moving.get(chain[-1]):
                parent = samples[min(_index(samples, stamp), len(samples) - 1)].parent
            elif chain[-1] in self._static:
                parent = self._static[chain[-1]].parent
            else:
                return chain
            if parent in chain:
                return chain
            chain.append(parent)

    def _link(self, child: str, stamp: int, max_gap: float) -> Array:
        """The (4, 4) transform from a frame to its parent."""
        if sample := self._static.get(child):
            return pose_from(sample.translation, sample.quaternion)
        samples = self._moving[child]
        at, link = _index(samples, stamp), f"{samples[-1].parent} -> {child}"
        if at == len(samples):
            raise NotYetError(f"{link} is stale: its newest stamp is before the image's")
        before, after = samples[at - 1], samples[at]
        if after.stamp == stamp:
            return pose_from(after.translation, after.quaternion)
        if at == 0 or before.parent != after.parent:
            raise InputError(f"{link} starts after the image's stamp")
        if after.stamp - before.stamp > max_gap * SECOND:
            raise InputError(f"{link} has a gap of over tf_max_gap ({max_gap} s) round the image")
        share = (stamp - before.stamp) / (after.stamp - before.stamp)
        translation = np.dot([1 - share, share], [before.translation, after.translation])
        return pose_from(translation, slerp(before.quaternion, after.quaternion, share))


def _index(samples: list[_Sample], stamp: int) -> int:
    """The place of the first sample that is not before `stamp`."""
    return bisect.bisect_left(samples, stamp, key=lambda sample: sample.stamp)
