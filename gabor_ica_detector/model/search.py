"""The sizes to look for in a frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import SMALLEST_SIZE, SizeSettings
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import view_scarcity

BARE_SMALLEST = 40  # pixels: the least size searched for if a view came with no camera frame
BARE_SPREAD, BARE_DEVIATION = 1.15, 0.5  # such a view's usual sizes, and the cap on its deviation
SCARCITY_SPREAD = 0.7  # a label of one view is usual at sizes this much further from it
TOLERANCE = 1.04  # a box this much outside a set range still counts as inside


@dataclass(frozen=True, eq=False)
class Search:
    """Object sizes, each the longer side of a box in pixels."""

    smallest: float
    largest: float
    limits: Array
    """For each label, the least and greatest size that the user allows: 0 and infinity if any."""
    usual: Array
    """For each label, the least and greatest taught size, and the cap on `size_deviation`."""
    least_score: float = 0.0
    """Nothing below this is wanted. It must not change the score of anything above."""

    @classmethod
    def between(cls, smallest: float, largest: float, labels: int) -> Search:
        """Search a range, with no limits on what is reported."""
        anything = np.tile([0, math.inf, 0], (labels, 1))
        return cls(smallest, largest, anything[:, :2], anything)

    def allows(self, sizes: Array, slack: float = TOLERANCE) -> Array:
        """Whether each label may have each of these sizes: (sizes, labels)."""
        sizes = np.asarray(sizes)[:, None]
        return (sizes * slack >= self.limits[:, 0]) & (sizes <= self.limits[:, 1] * slack)

    def size_deviation(self, sizes: Array, labels: Array) -> Array:
        """The log of the factor by which each size lies outside its label's usual ones."""
        low, high, most = self.usual[labels].T
        return np.asarray(np.log(np.maximum(low / sizes, sizes / high).clip(1)).clip(0, most))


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
        self._rendered = np.array([label in library.meshes for label in library.labels])
        self._sizes = np.array([view.size for view in library.views])
        self._sides = np.array(
            [view.picture_side if view.backdrop else np.nan for view in library.views]
        )
        self._labels = np.array([library.labels.index(view.label) for view in library.views])

    def search(self, frame_side: int) -> Search:
        """The search of a frame whose longer side is this.

        A frame of another resolution may show the objects at their taught size in pixels, or as
        the same share of the frame, so the default range holds both.
        """
        bare = np.isnan(self._sides)
        sizes = np.c_[
            self._sizes, np.where(bare, self._sizes, self._sizes * frame_side / self._sides)
        ]
        smallest, largest = (BARE_SMALLEST, frame_side) if bare.any() else (math.inf, 0)
        if not bare.all():
            smallest = min(smallest, np.percentile(sizes[~bare], 5, axis=0).min() * 2 / 3)
            largest = max(largest, 1.7 * sizes[~bare].max())
        least, most = self._limits.T
        lows = np.where(least, least, np.minimum(smallest, np.where(most, most / 2, math.inf)))
        highs = np.where(most, most, np.maximum(largest, 2 * least))
        limits = np.c_[least, np.where(most, most, math.inf)]
        taught = [
            _usual(sizes[self._labels == label], bare[self._labels == label].any(), frame_side)
            for label in range(len(limits))
        ]
        usual = np.where(np.c_[least, most, 0 * least], (0, math.inf, 0), taught)
        usual[self._rendered] = 0, math.inf, 0  # A rendering's size says nothing.
        return Search(
            max(SMALLEST_SIZE, float(lows.min())),
            min(frame_side, float(highs.max())),
            limits,
            usual,
        )


def _usual(sizes: Array, bare: bool, frame_side: int) -> tuple[float, float, float]:
    """A bare picture's size is a hint if it could have been cut from such a frame, else nothing."""
    if not bare:
        spread = 1 + SCARCITY_SPREAD * view_scarcity(len(sizes))
        return sizes.min() / spread, sizes.max() * spread, math.inf
    return (
        sizes.min() / BARE_SPREAD,
        sizes.max() * BARE_SPREAD,
        BARE_DEVIATION * (sizes.max() < frame_side / 2),
    )
