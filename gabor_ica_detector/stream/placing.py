"""Where one detection lies in 3D, from aligned depth or from a table's plane."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Array, Point
from gabor_ica_detector.stream.camera import Camera

_GRID = 40
"""Depth is read at this many points a side, over the box and its surroundings."""
_MARGIN = 0.2
"""The width of those surroundings, in box sides."""
_GAP = 0.015
"""A jump in depth of this share of the range parts two surfaces."""
_LEAST_SHARE = 0.1
"""Of the outline, that a surface must cover to be taken for the object."""
_NEIGHBOURS = 15


class Placed(NamedTuple):
    """An object in the optical frame, in metres. Turns are about +z, so clockwise on screen."""

    anchor: Array
    turn: float
    centre: Array
    size: tuple[float, float]
    box_turn: float


def box_of(found: Detection, oriented: bool) -> OrientedBox:
    """Return the oriented box if it is wanted and known, or else the upright one."""
    if oriented and found.oriented_box:
        return found.oriented_box
    x0, y0, x1, y1 = found.box
    return OrientedBox((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0.0)


def corners_of(box: OrientedBox) -> Array:
    """Return the (4, 2) corners of a box."""
    return cv2.boxPoints(((box.x, box.y), (box.width, box.height), -math.degrees(box.angle)))


def anchor_range(found: Detection, depth: Array, size: tuple[int, int]) -> float | None:
    """Return the object's depth at its anchor, in the units of `depth`, or None if unread.

    `depth` is aligned with a frame of `size`, at any resolution. The readings in the outline are
    split into surfaces. The object is the one that is most inside the outline and least around
    it, which sets it apart from the background and from anything in front of it.
    """
    corner, far = np.array(found.box[:2]), np.array(found.box[2:])
    extent = np.maximum(far - corner, 1) * (1 + 2 * _MARGIN)
    start, pitch = (corner + far - extent) / 2, extent / _GRID
    xs, ys = (start + (np.arange(_GRID)[:, None] + 0.5) * pitch).T
    height, width = depth.shape
    rows = np.floor(ys * (height / size[1])).astype(int)
    columns = np.floor(xs * (width / size[0])).astype(int)
    framed = ((rows >= 0) & (rows < height))[:, None] & ((columns >= 0) & (columns < width))
    # What wraps round from outside the frame is masked.
    samples = depth[rows[:, None] % height, columns % width].astype(float)
    valid = framed & np.isfinite(samples) & (samples > 0)

    outline = np.array(found.outline) if found.outline else corners_of(box_of(found, True))
    mask = np.zeros((_GRID, _GRID), np.uint8)
    cv2.fillPoly(mask, [((outline - start) / pitch).astype(np.int32)], 1)
    inside, around = (mask > 0) & framed, (mask == 0) & framed
    readings = np.sort(samples[inside & valid])
    if not readings.size:
        return None

    # Taking one reading in several keeps stray pixels on an edge from joining two surfaces.
    step = max(readings.size // 50, 1)
    coarse = readings[::step].tolist()
    gaps = [(low, high) for low, high in itertools.pairwise(coarse) if high - low > _GAP * low]
    edges = [coarse[0], *itertools.chain(*gaps), coarse[-1]]
    count = np.count_nonzero
    best, best_lead = None, -math.inf
    for low, high in zip(edges[::2], edges[1::2], strict=True):
        surface = valid & (samples >= low * (1 - _GAP / 2)) & (samples <= high * (1 + _GAP / 2))
        share = count(surface & inside) / count(inside)
        lead = share - count(surface & around) / (count(around) or 1)
        # What fills the surroundings but little of the outline is the background, seen past an
        # object that the sensor cannot read.
        if share >= _LEAST_SHARE and lead > max(best_lead, -0.5):
            best, best_lead = surface & inside, lead
    if best is None:
        return None
    x, y = _anchor(found)
    distances = ((xs - x) ** 2 + ((ys - y) ** 2)[:, None])[best]
    nearest = samples[best][np.argsort(distances, kind="stable")[:_NEIGHBOURS]]
    return float(statistics.median(nearest.tolist()))


def place(found: Detection, camera: Camera, plane: Sequence[float]) -> Placed | None:
    """Put a detection on the plane ax + by + cz + d = 0, or return None if it is not in view."""
    box = box_of(found, True)
    anchor, centre = np.array(_anchor(found)), np.array([box.x, box.y])
    along, across = _heading(box.angle), _heading(box.angle + math.pi / 2)
    half_width, half_height = along * box.width / 2, across * box.height / 2
    pixels = [anchor, anchor + _heading(found.angle or 0.0), centre]
    pixels += [centre - half_width, centre + half_width, centre - half_height, centre + half_height]
    rays, normal = camera.rays(np.array(pixels)), np.array(plane[:3])
    with np.errstate(all="ignore"):
        ranges = -(plane[3] + camera.origin @ normal) / (rays @ normal)
    if not (np.isfinite(ranges) & (ranges > 0)).all():
        return None
    grip, ahead, middle, left, right, bottom, top = camera.origin + rays * ranges[:, None]
    size = math.dist(left, right), math.dist(bottom, top)
    return Placed(grip, _turn(ahead - grip), middle, size, _turn(right - left))


def _anchor(found: Detection) -> Point:
    box = box_of(found, False)
    return found.anchor or (box.x, box.y)


def _heading(angle: float) -> Array:
    return np.array([math.cos(angle), -math.sin(angle)])


def _turn(direction: Array) -> float:
    return math.atan2(direction[1], direction[0])
