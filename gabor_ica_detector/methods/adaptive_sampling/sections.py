"""The fitted library: one section of entries for each spacing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.learning.neighbours import NeighbourTable
from gabor_ica_detector.methods.adaptive_sampling.star import StarReader
from gabor_ica_detector.model.types import Array

RUN = 1024  # places that are compared at once


class Signatures(NamedTuple):
    """Vectors as they are compared, each with the spacing that it was sampled at."""

    spacings: Array
    codes: Array


class Section:
    """The signatures of one spacing. A query meets only those that were sampled as it was."""

    def __init__(self, signatures: Signatures, spacing: int) -> None:
        self.spacing, self.members = spacing, np.flatnonzero(signatures.spacings == spacing)
        self._table = NeighbourTable(signatures.codes[self.members])

    def nearest(
        self, reader: StarReader, places: Array, barred: Array | None = None
    ) -> tuple[Array, Array]:
        """The nearest signature and its squared distance, at places that the star fits round."""
        flat = places.ravel()
        indices, squares = np.empty(len(flat), int), np.empty(len(flat), np.float32)
        for start in range(0, len(flat), RUN):
            run = slice(start, start + RUN)
            queries = reader.vectors(flat[run], self.spacing)
            indices[run], squares[run] = self._table.nearest(queries, barred)
        return self.members[indices].reshape(places.shape), squares.reshape(places.shape)

    def scan(self, reader: StarReader, level: int, stride: int) -> tuple[Array, Array, Array]:
        """A grid of places over a level, less a margin of half the star, and `nearest` of it."""
        (rows, columns), margin = reader.levels.shapes[level], reader.rings * self.spacing
        ys, xs = (np.arange(margin, length - margin, stride) for length in (rows, columns))
        places = reader.levels.places(level, ys[:, None], xs)
        return places, *self.nearest(reader, places)


def sections_of(signatures: Signatures) -> list[Section]:
    """Divide signatures by their spacing, the narrowest first."""
    spacings = np.unique(signatures.spacings).tolist()
    return [Section(signatures, spacing) for spacing in spacings]
