"""What tells a followed object from its surroundings: colour and motion, as log-odds a pixel.

Pictures are square BGR windows round the object. A depth is how many pixels each lies inside the
object's rim, negative outside; `sources`, (side, side, 2), is where each was in the frame before.
"""

from __future__ import annotations

import math

import cv2
import numpy as np
from scipy import ndimage

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.cutout import colour_bins

CELLS, BINS = 8, (16, 9, 9)  # of the histograms: along each side of the window, and of colour
RIM = 3.0  # pixels on either side of the rim that may belong to the other
# The least share of a colour, in the object and round it. One that is new to both is rather the
# object's, since background is seen approaching.
FLOORS = np.reshape([1.5e-4, 1e-4], (2, 1, 1)).astype(np.float32)
RATE = 0.02  # at which the remembered colours follow a frame's
MOST_ODDS = 4.0
GROUND = 30  # pixels round the object that are taken for one plane
NOISE = 2.0  # grey levels
MOTION_WEIGHT = 2.5
STRIDE, FEWEST_SAMPLES = 3, 12  # of the flow's pixels that a motion is fitted to


class ColourModel:
    """Histograms of the object and of its surroundings, both local and remembered.

    The local ones keep the mask from spreading over a neighbour of the object's colour. The
    remembered ones make it let go of background that it has taken in.
    """

    def __init__(self) -> None:
        self._remembered: Array | None = None

    def odds(self, before: Array, old_depth: Array, after: Array, depth: Array) -> Array:
        """Learn the object from `before` and its surroundings from `after`, and judge `after`."""
        steps = np.arange(len(depth)) * CELLS // len(depth)
        cells = steps[:, None] * CELLS + steps
        old, new = (np.ravel_multi_index(colour_bins(own, BINS), BINS) for own in (before, after))
        counts = np.array(
            [_histograms(cells, old, old_depth), _histograms(cells, new, -depth - RIM)]
        )
        overall = counts.sum(axis=1)
        overall /= overall.sum(axis=1, keepdims=True) + 1
        remembered = overall if self._remembered is None else self._remembered
        self._remembered = remembered + RATE * (overall - remembered)
        counts /= counts.sum(axis=2, keepdims=True) + 1
        local = counts.reshape(2, -1).take(cells * math.prod(BINS) + new, axis=1)
        lasting = self._remembered.take(new, axis=1)
        own, around = np.log((local + FLOORS) * (lasting + FLOORS)) / 2
        odds = (own - around).clip(-MOST_ODDS, MOST_ODDS).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(odds, (0, 0), 0.8))


def motion_odds(before: Array, after: Array, sources: Array, depth: Array) -> Array:
    """Count against the pixels that moved as the ground round the object did, and not as it did.

    Nothing counts for a pixel, since ground that has just been uncovered fits neither motion.
    `depth` is NaN outside the frame.
    """
    errors = []
    for region in depth > RIM, (depth < -RIM) & (depth > -GROUND):
        samples = flow_samples(sources, region)
        warp = cv2.findHomography(*samples, cv2.RANSAC, 0.7, maxIters=100)[0] if samples else None
        if warp is None:
            return np.zeros_like(depth)
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        moved = cv2.warpPerspective(before, warp, depth.shape, flags=flags, borderMode=border)
        error = cv2.absdiff(moved, after).mean(axis=2, dtype=np.float32)
        errors.append(cv2.GaussianBlur(error, (0, 0), 1.5) + NOISE)
    return np.asarray(MOTION_WEIGHT * np.log(errors[1] / errors[0]).clip(-2, 0))


def flow_samples(sources: Array, region: Array) -> tuple[Array, Array] | None:
    """Some of a region's points and their sources, each (count, 2); None if there are too few."""
    y, x = np.argwhere(region[::STRIDE, ::STRIDE]).T * STRIDE
    return (np.c_[x, y].astype(np.float32), sources[y, x]) if len(x) >= FEWEST_SAMPLES else None


def _histograms(cells: Array, colours: Array, depth: Array) -> Array:
    """How many pixels of positive depth have each colour round each cell: (cells, colours)."""
    shape = CELLS, CELLS, *BINS
    places = (cells * math.prod(BINS) + colours).ravel()
    counts = np.bincount(places, depth.clip(0, 1).ravel(), math.prod(shape)).astype(np.float32)
    blurred = ndimage.gaussian_filter(counts.reshape(shape), 0.5, mode="constant", truncate=2)
    return np.asarray(blurred).reshape(CELLS**2, -1)
