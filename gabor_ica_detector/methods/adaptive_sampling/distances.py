"""The distance map: every pixel's nearest entry, by the paper's dense search."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.methods.adaptive_sampling.method import AdaptiveSampling
from gabor_ica_detector.methods.adaptive_sampling.search import StarSearch
from gabor_ica_detector.methods.adaptive_sampling.sections import sections_of
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.frame import check_frame
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.options import build
from gabor_ica_detector.model.search import Search, SizeRanges
from gabor_ica_detector.model.settings import SizeSettings
from gabor_ica_detector.model.types import Array


class DistanceMap(NamedTuple):
    """Two arrays of the frame's height and width."""

    distances: Array
    """To the nearest entry, by the method's `distance`. Infinite in the margin."""
    labels: Array
    """That entry's index in the library's labels, or -1 in the margin."""

    def picture(self) -> Array:
        """Grey uint8, darker where nearer, inside a black margin."""
        inside = self.labels >= 0
        if not inside.any():
            return np.zeros(inside.shape, np.uint8)
        least, most = np.percentile(self.distances[inside], (0, 99))
        shades = np.clip((self.distances - least) / (most - least + 1e-12), 0, 1)
        return np.where(inside, 255 * shades, 0).astype(np.uint8)


def distance_map(library: LibraryContents, frame: Array, **sizes: Any) -> DistanceMap:
    """Search a BGR or grey uint8 frame with an `adaptive-sampling` library, at every pixel.

    The keywords are `min_size` and `max_size`.
    """
    recipe = recipe_for(library.settings, library.arrays, library.packages)
    if not isinstance(recipe.method, AdaptiveSampling):
        raise SettingError(
            f"only adaptive-sampling has a distance map, not {library.settings.method}: "
            "teach with --method adaptive-sampling"
        )
    check_frame(frame)
    search = SizeRanges(library, build(SizeSettings, sizes)).search(max(frame.shape[:2]))
    searcher = recipe.method.search(library.arrays, recipe.plugins)
    return _mapped(searcher, frame, search)


def _mapped(searcher: StarSearch, frame: Array, search: Search) -> DistanceMap:
    """Compare every pixel of every level with every entry, and keep each frame pixel's least."""
    reader = searcher.scanner(frame, search, SERIAL)
    levels, sections = reader.levels, sections_of(searcher.entries)

    def nearest(level: int) -> tuple[Array, Array]:
        squares = np.full(levels.level(level).shape[:2], np.inf, np.float32)
        labels = np.full(squares.shape, -1, np.int32)
        for section in sections:
            places, entries, found = section.scan(reader, level, 1)
            places = places - levels.tops[level] * levels.width
            nearer = found < squares.flat[places]
            squares.flat[places[nearer]] = found[nearer]
            labels.flat[places[nearer]] = searcher.catalogue.labels[entries[nearer]]
        rows, columns = (
            ((np.arange(side) + 0.5) / levels.steps[level]).astype(int) for side in frame.shape[:2]
        )
        return squares[np.ix_(rows, columns)], labels[np.ix_(rows, columns)]

    squares, labels = map(np.array, zip(*map(nearest, range(len(levels.steps))), strict=True))
    best = squares.argmin(axis=0)[None]
    return DistanceMap(np.sqrt(squares.min(axis=0)), np.take_along_axis(labels, best, 0)[0])
