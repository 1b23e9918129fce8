"""Choosing the 2D detections that are worth a search for their pose."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.pose.cad.depth_fit import Frame
from gabor_ica_detector.pose.cad.nms import Candidate
from gabor_ica_detector.pose.cad.vectors import Lens, pixels_of

SURE_SEED = 0.2  # every seed above this score is followed up
REPEAT = 0.1  # what a weaker one's score counts for if its label has been found
LEAST_DEPTH = 0.3  # a seed with depth on less of its box is shiny or black, and is fitted by colour


def worthwhile(seeds: list[Detection], count: int, found: list[Candidate], lens: Lens) -> list[int]:
    """Index the sure seeds, and the best others up to `count`, but none that `found` explains.

    `seeds` has the best first. A label gains from having no better seed, and no pose yet.
    """
    middles = pixels_of(lens, np.reshape([one.pose[:3, 3] for one in found], (-1, 3))).tolist()
    ranks, merits = Counter[str](), {}
    for at, seed in enumerate(seeds):
        x0, y0, x1, y1 = seed.box
        own = [
            middle for middle, one in zip(middles, found, strict=True) if one.label == seed.label
        ]
        if all(math.dist(middle, ((x0 + x1) / 2, (y0 + y1) / 2)) > seed.size / 4 for middle in own):
            ranks[seed.label] += 1
            merits[at] = seed.score / ranks[seed.label] * (REPEAT if own else 1)
    order = sorted(merits, key=lambda at: -merits[at])
    return [at for place, at in enumerate(order) if place < count or seeds[at].score > SURE_SEED]


def has_depth(seed: Detection, frame: Frame) -> bool:
    """Whether the camera gave depth in the middle of a seed's box."""
    lens, grid = frame.lens, frame.scene.lens
    low, high = (np.reshape(seed.box, (2, 2)) - lens[2:]) / lens[:2] * grid[:2] + grid[2:]
    (x0, y0), (x1, y1) = np.array([3 * low + high, low + 3 * high]).clip(0).astype(int) // 4
    known = frame.scene.cells[y0 : y1 + 1, x0 : x1 + 1, 2] > 0
    return bool(known.sum() > LEAST_DEPTH * known.size)
