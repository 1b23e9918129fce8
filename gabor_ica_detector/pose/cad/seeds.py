"""Choosing the 2D detections that are worth a search for their pose."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.depth_fit import Frame
from gabor_ica_detector.pose.cad.nms import Candidate
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.vectors import Lens, pixels_of

SAME_BOX = 0.75  # the IoU from which two seeds lead to the same poses
SURE_SEED = 0.5  # every seed above this score is followed up
REPEAT = 0.1  # what a weaker one's score counts for if its label has been found
OUT_OF_RANGE = 0.05  # and if it seems far nearer or further than the parts that were found
RANGE_SPREAD = 0.25  # of the logarithm of the ranges in one frame
LEAST_DEPTH = 0.3  # a seed with depth on less of its box is shiny or black, and is fitted by colour


def turned_back(seed: Detection, size: tuple[int, ...]) -> Detection:
    """A seed from a frame of this width and height that was searched upside down."""
    (width, height), (x0, y0, x1, y1) = size, seed.box
    outline = seed.outline and tuple((width - x, height - y) for x, y in seed.outline)
    box = width - x1, height - y1, width - x0, height - y0
    return Detection(seed.label, seed.score, box, outline=outline)


def without_repeats(seeds: list[Detection]) -> list[Detection]:
    """Of seeds with the best first, those that no better one of their label nearly covers."""
    boxes, labels = (
        np.reshape([one.box for one in seeds], (-1, 4)),
        np.array([one.label for one in seeds]),
    )
    repeats = np.tril((iou(boxes, boxes) > SAME_BOX) & (labels[:, None] == labels), -1).any(axis=1)
    return [seed for seed, repeat in zip(seeds, repeats, strict=True) if not repeat]


def worthwhile(
    seeds: list[Detection],
    count: int,
    found: list[Candidate],
    parts: dict[str, Part],
    lens: Lens,
    ranges: Sequence[float] = (),
) -> list[int]:
    """Index the sure seeds, and the best others up to `count`, but none that `found` explains.

    `seeds` has the best first. A seed gains if its label has no better seed and no pose yet, and
    if its size puts it about as far away as its entry in `ranges`, or else as the parts that were
    found.
    """
    places = np.reshape([one.pose[:3, 3] for one in found], (-1, 3))
    middles, usual = (
        pixels_of(lens, places).tolist(),
        float(np.median(places[:, 2])) if found else 0,
    )
    ranks, merits = Counter[str](), {}
    for at, seed in enumerate(seeds):
        x0, y0, x1, y1 = seed.box
        own = [
            middle for middle, one in zip(middles, found, strict=True) if one.label == seed.label
        ]
        if any(math.dist(middle, ((x0 + x1) / 2, (y0 + y1) / 2)) < seed.size / 4 for middle in own):
            continue
        ranks[seed.label] += 1
        merits[at] = seed.score / ranks[seed.label] * (REPEAT if own else 1)
        if expected := (ranges[at] if ranges else 0) or usual:
            ratio = (
                lens[0] * parts[seed.label].usual_diagonal / math.hypot(x1 - x0, y1 - y0) / expected
            )
            merits[at] *= max(OUT_OF_RANGE, math.exp(-((math.log(ratio) / RANGE_SPREAD) ** 2) / 2))
    order = sorted(merits, key=lambda at: -merits[at])
    return [at for place, at in enumerate(order) if place < count or seeds[at].score > SURE_SEED]


def range_on(plane: Array, seed: Detection, part: Part, lens: Lens) -> float:
    """The depth of a seed's part if it rests on a plane, or 0 if that is not in front of it."""
    x0, y0, x1, y1 = seed.box
    (a, b, c, d), (fx, fy, cx, cy) = plane.tolist(), lens
    slope = a * ((x0 + x1) / 2 - cx) / fx + b * ((y0 + y1) / 2 - cy) / fy + c
    return max(0.0, (d + 0.6 * part.mesh.radius) / slope) if slope < 0 else 0.0


def range_of(seed: Detection, frame: Frame) -> float:
    """The median depth in the middle of a seed's box, or 0 if there is too little."""
    lens, grid = frame.lens, frame.scene.lens
    low, high = (np.reshape(seed.box, (2, 2)) - lens[2:]) / lens[:2] * grid[:2] + grid[2:]
    (x0, y0), (x1, y1) = np.array([3 * low + high, low + 3 * high]).clip(0).astype(int) // 4
    depths = np.sort(frame.scene.cells[y0 : y1 + 1 : 2, x0 : x1 + 1 : 2, 2], axis=None)
    known = depths[depths > 0]
    return float(known[len(known) // 2]) if known.size > LEAST_DEPTH * depths.size else 0.0
