"""Give each entry the spacing at which it stands farthest from the other objects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.learning.merit import NEAREST_SHARE, merit
from gabor_ica_detector.model.types import Array

MOST_OTHERS = 1000  # entries that each is measured against, which keeps the work linear
MOST_SWEEPS = 30


class SpacingChoice(NamedTuple):
    """The optimiser's result."""

    spacings: Array
    """For each entry, an index into the spacings that were offered."""
    merit: float
    sweeps: int
    """Passes over the entries, with the last one, which found nothing new."""


class SpacingOptimiser:
    """The paper's iterative optimisation.

    `vectors` is (entries, spacings, features), and an entry may take its first `counts`.

    An entry's merit is its mean distance to the nearest `share` of the other labels' entries.
    Those are sampled at their own present spacings or, if `same`, at the spacing being tried.
    It is 0 for the first `narrow` spacings, unless the entry has no other.
    """

    def __init__(
        self,
        vectors: Array,
        labels: Array,
        counts: Array,
        share: float = NEAREST_SHARE,
        same: bool = False,
        narrow: int = 0,
    ) -> None:
        self._vectors, self._labels, self._counts = vectors, labels, counts
        self._share, self._same, self._narrow = share, same, narrow
        self._norms = np.einsum("ijk,ijk->ij", vectors, vectors)
        self._others = np.arange(len(vectors))
        if len(vectors) > MOST_OTHERS:
            self._others = np.random.default_rng(0).permutation(len(vectors))[:MOST_OTHERS]

    def run(self, rng: np.random.Generator) -> SpacingChoice:
        """Sweep from a random start until a state comes again, and return the best one seen."""
        state = rng.integers(0, self._counts)
        seen: set[bytes] = set()
        best, best_total = state, -np.inf
        while state.tobytes() not in seen and len(seen) < MOST_SWEEPS:
            seen.add(state.tobytes())
            total = self._sweep(state, self._others)
            if total >= best_total:
                best, best_total = state.copy(), total
        rest = np.setdiff1d(np.arange(len(state)), self._others)
        return SpacingChoice(
            best, self._sweep(best, self._others, False) + self._sweep(best, rest), len(seen)
        )

    def total(self, state: Array) -> float:
        """The merit figure of a library: the sum of its entries' merits."""
        return self._sweep(state, np.arange(len(state)), False)

    def _sweep(self, state: Array, entries: Array, move: bool = True) -> float:
        """Let each entry in turn take its best spacing in `state`, and sum their merits."""
        others, total = self._others, 0.0
        slots = {entry: slot for slot, entry in enumerate(others.tolist())}
        chosen = (others, slice(None) if self._same else state[others])
        vectors, norms = self._vectors[chosen], self._norms[chosen]
        labels = self._labels[others]
        for entry in entries.tolist():
            own, count = self._vectors[entry], self._counts[entry]
            if self._same:
                squares = norms.T - 2 * (vectors.transpose(1, 0, 2) @ own[..., None])[..., 0]
            else:
                squares = norms - 2 * own @ vectors.T
            squares = squares[:count, labels != self._labels[entry]]
            # A lone object has only a blank picture to differ from.
            squares = (squares if squares.size else 0) + self._norms[entry, :count, None]
            merits = merit(np.sqrt(np.maximum(squares, 0)), self._share)
            merits[: min(self._narrow, count - 1)] = 0
            if move:
                state[entry] = merits.argmax()
            if entry in slots and not self._same:
                vectors[slots[entry]] = own[state[entry]]
                norms[slots[entry]] = self._norms[entry, state[entry]]
            total += float(merits[state[entry]])
        return total
