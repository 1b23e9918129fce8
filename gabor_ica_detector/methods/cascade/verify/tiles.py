"""Where to search for copies: a small tile round a lone seed, and a large one over a crowd."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.nms import ellipse_nms
from gabor_ica_detector.methods.cascade.verify.copies import MARGIN, PLACES, RADIUS, STRETCH
from gabor_ica_detector.model.types import Array

TILE_DISTANCE = 1.4  # between ellipses: a small tile serves the seeds within about 1.7 radii
FEWEST_IN_CROWD = 6
CROWD_SCALE = 0.08  # the log of the greatest ratio of a seed's radius to its crowd's first
# In radii: the side of the squares by which a frame's crowds are split, to stay in the cache; and
# how far beyond its seeds a crowd is searched.
CROWD_SIDE, CROWD_REACH = 24.0, 4.0


class Tile(NamedTuple):
    """A rectangle of centres to try, in cells of `radius` / RADIUS pixels."""

    seed: int
    x: float
    y: float
    """The rectangle's middle, in the frame."""
    radius: float
    contrast: float
    columns: int = PLACES
    rows: int = PLACES


def plan_tiles(
    centres: Array, radii: Array, contrasts: Array, templates: Array, size: Array
) -> list[Tile]:
    """Cover the surroundings of seeds at (count, 2) `centres`, in a frame of `size` (x, y).

    A crowd shares one tile if that is less work than the small ones, whose margins overlap. It has
    the least of their contrasts, so that dim copies are found too.
    """
    circles = np.c_[centres, np.log(radii), np.zeros((len(radii), 2))]
    small = ellipse_nms(circles, templates, TILE_DISTANCE, len(radii))
    tiles: list[Tile] = []
    waiting, served = small, np.zeros(len(radii), bool)
    while len(waiting) >= FEWEST_IN_CROWD:
        first = waiting[0]
        squares = centres // (CROWD_SIDE * radii[first])
        crowd = (templates == templates[first]) & (squares == squares[first]).all(axis=1) & ~served
        crowd &= abs(circles[:, 2] - circles[first, 2]) < CROWD_SCALE
        if (count := crowd[waiting].sum()) >= FEWEST_IN_CROWD:
            radius = radii[crowd].mean()
            (x, y), columns, rows = _rectangle_over(centres[crowd], radius, size)
            area = (columns + 2 * MARGIN) * (rows + 2 * MARGIN)
            if area < count * (PLACES + 2 * MARGIN) ** 2:
                tiles.append(Tile(first, x, y, radius, contrasts[crowd].min(), columns, rows))
                served |= crowd
        waiting = waiting[~crowd[waiting]]
    alone = small[~served[small]].tolist()
    return tiles + [
        Tile(at, centres[at, 0], centres[at, 1], radii[at], contrasts[at]) for at in alone
    ]


def _rectangle_over(centres: Array, radius: float, size: Array) -> tuple[Array, int, int]:
    low = (centres.min(axis=0) - CROWD_REACH * radius).clip(0, size)
    high = (centres.max(axis=0) + CROWD_REACH * radius).clip(0, size)
    columns, rows = (high - low) * RADIUS / radius
    return (low + high) / 2, STRETCH * (1 + int(columns) // STRETCH), 1 + int(rows)
