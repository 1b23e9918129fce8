"""The sizes to look for in a frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import SMALLEST_SIZE, SizeSettings
from gabor_ica_detector.model.types import Array

BARE_SMALLEST = 40
TOLERANCE = 1.04  # a box this much outside a set range still counts as inside


@dataclass(frozen=True, eq=False)
class Search:
    """Object sizes, each the longer side of a box in pixels."""

    smallest: float
    largest: float
    limits: Array
    """For each label, the least and greatest size that the user allows: 0 and infinity if any."""
    usual: Array
    """For each label, the sizes that its views had in their frames; 0 and infinity if unknown."""
    least_score: float = 0.0
    """Nothing below this is wanted. It must not change the score of anything above."""

    @classmethod
    def between(cls, smallest: float, largest: float, labels: int) -> Search:
        """Search a range, with no limits on what is reported."""
        anything = np.tile([0, math.inf], (labels, 1))
        return cls(smallest, largest, anything, anything)

    def allows(self, sizes: Array, slack: float = TOLERANCE) -> Array:
        """Whether each label may have each of these sizes: (sizes, labels)."""
        sizes = np.asarray(sizes)[:, None]
        return (sizes * slack >= self.limits[:, 0]) & (sizes <= self.limits[:, 1] * slack)

    def strangeness(self, sizes: Array, labels: Array) -> Array:
        """The log of the factor by which each size lies outside its label's usual ones."""
        low, high = self.usual[labels].T
        return np.asarray(np.log(np.maximum(np.maximum(low / sizes, sizes / high), 1)))


class SizeRanges:
    """The sizes that a library was taught, narrowed or widened by the user's settings."""

    def __init__(self, library: LibraryContents, settings: SizeSettings) -> None:
        self._limits = np.zeros((len(library.labels), 2))
        for chosen in (library.settings, settings):
            for limits, label in zip(self._limits, library.labels, strict=True):
                for sizes in (
                    (chosen.min_size, chosen.max_size),
                    chosen.label_sizes.get(label, (0, 0)),
                ):
                    limits[:] = np.where(sizes, sizes, limits)
        sides = {frame.name: max(frame.shape) / frame.scale for frame in library.backdrops}
        seen = [view for view in library.views if view.backdrop is not None]
        self._bare = len(seen) < len(library.views)
        self._taught = np.array(
            [(view.size, view.size / sides[view.backdrop or ""]) for view in seen]
        )
        self._usual = np.tile([[0.0], [math.inf]], (len(library.labels), 1, 2))
        owners = np.array([library.labels.index(view.label) for view in seen], int)
        bare = {view.label for view in library.views if view.backdrop is None}
        for index, label in enumerate(library.labels):
            if label not in bare:
                own = self._taught[owners == index]
                self._usual[index] = own.min(axis=0), own.max(axis=0)

    def search(self, frame_side: int) -> Search:
        """The search of a frame whose longer side is this.

        A frame of another resolution may show the objects at their taught size in pixels, or as
        the same share of the frame, so the default range holds both.
        """
        smallest, largest = (BARE_SMALLEST, frame_side) if self._bare else (math.inf, 0)
        if len(self._taught):
            sizes = self._taught * (1, frame_side)
            smallest = min(smallest, np.percentile(sizes, 5, axis=0).min() * 2 / 3)
            largest = max(largest, 1.7 * sizes.max())
        least, most = self._limits.T
        lows = np.where(least, least, np.minimum(smallest, np.where(most, most / 2, math.inf)))
        highs = np.where(most, most, np.maximum(largest, 2 * least))
        return Search(
            max(SMALLEST_SIZE, float(lows.min())),
            min(frame_side, float(highs.max())),
            np.c_[least, np.where(most, most, math.inf)],
            np.c_[
                np.where(least, 0, (self._usual[:, 0] * (1, frame_side)).min(axis=1)),
                np.where(most, math.inf, (self._usual[:, 1] * (1, frame_side)).max(axis=1)),
            ],
        )
