"""The detectors a robot engineer would otherwise use, each with one setting for all tasks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from tasks import Detection

from peers import keypoints, line2d, ncc


class Method(Protocol):
    """What the benchmark needs of a taught detector."""

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Find the taught objects in a frame."""


PEERS: dict[str, Callable[[Path], Method]] = {
    "line2d": line2d.Line2d,
    "line2d-fast": partial(line2d.Line2d, settings=line2d.FAST),
    "sift": partial(keypoints.Keypoints, settings=keypoints.SIFT),
    "orb": partial(keypoints.Keypoints, settings=keypoints.ORB),
    "ncc": ncc.Ncc,
}
