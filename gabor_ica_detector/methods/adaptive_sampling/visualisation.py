"""A picture of the stars that the objects were given."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.geometry.transforms import similarity
from gabor_ica_detector.methods.adaptive_sampling.entries import lengths_of
from gabor_ica_detector.methods.adaptive_sampling.search import StarSearch
from gabor_ica_detector.methods.adaptive_sampling.star import star
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array

TILE, LENGTH = 150, 130  # pixels of a tile, and of the object in it
MOST_LABELS = 100


def star_sheet(library: LibraryContents, search: StarSearch) -> Array:
    """A row for each label's first view: its star at each stored scale, at the middle turn."""
    options, catalogue, rows = search.scanner.options, search.catalogue, []
    _, firsts = np.unique(catalogue.labels, return_index=True)
    for index in catalogue.views[firsts[:MOST_LABELS]]:
        view, tiles = library.views[index], []
        spacings = search.entries.spacings[catalogue.views == index].reshape(options.scales, -1)
        scale = LENGTH / (view.size * view.scale)
        corner = TILE / 2 - scale * np.reshape(view.box, (2, 2)).mean(axis=0)
        shown = np.where(view.mask[..., None], view.image, np.uint8(200))
        warp = similarity(scale, 0, *corner)[:2]
        for length, turns in zip(lengths_of(options), spacings, strict=True):
            tile = cv2.warpAffine(shown, warp, (TILE, TILE), borderValue=(200, 200, 200))
            spacing = turns[len(turns) // 2]
            for point in star(options.rings) * spacing * LENGTH / length + TILE / 2:
                for radius, colour in (4, (255, 255, 255)), (3, (30, 30, 220)):
                    cv2.circle(tile, point.astype(int).tolist(), radius, colour, -1, cv2.LINE_AA)
            cv2.putText(tile, f"D={spacing}", (2, 12), 0, 0.4, (0, 0, 0), 1, cv2.LINE_AA)
            tiles.append(tile)
        rows.append(np.hstack(tiles))
    return np.vstack(rows)
