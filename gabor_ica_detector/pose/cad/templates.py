"""Pose hypotheses from colour: every viewpoint at every turn, slid over a crop's response maps.

As in LINE-2D (Hinterstoisser et al., 2012), a template is a list of places in the maps.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from gabor_ica_detector.kernels import simd
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colours
from gabor_ica_detector.pose.cad.crops import FILL, Crop
from gabor_ica_detector.pose.cad.vectors import dot, minus, triple
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, NORMAL, STRENGTH, Viewpoints
from gabor_ica_detector.teaching.rendering import looking_from

SIDE = 64  # cells of the maps, whose crop has twice as many pixels
TURNS = 24
SCALES = (0.87, 1.0, 1.15)  # of a template's box, against the detection's
SHIFT = 3  # cells either way
SHORTLIST = 200  # templates that are matched in full
CONTOUR, EDGES, SURFACE = 32, 16, 16  # points of a template
# The maps: contours by outward direction, inner edges by orientation, colours, and one of zeros.
DIRECTIONS, PALETTE = 12, 4
FIRST_EDGE, FIRST_COLOUR = DIRECTIONS, DIRECTIONS * 3 // 2
MAPS = FIRST_COLOUR + PALETTE + 1
NO_EDGE = 0.3  # the response of an inner edge that a view does not have


class Templates(NamedTuple):
    """One row for each viewpoint and turn."""

    places: Array
    """(scales, rows, points) int32 indices into the maps, at the first shift."""
    rotations: Array
    """(rows, 3, 3)."""
    boxes: Array
    """(rows, 4): the x and y of the box's middle and its diagonal in metres, and its log aspect."""
    palette: Array
    """(PALETTE, 3) BGR, or (0, 3) for a mesh without colours."""


def templates_of(views: Viewpoints, palette: Array) -> Templates:
    """Project every other viewpoint at each turn."""
    angles = np.arange(TURNS) * 2 * np.pi / TURNS
    turns = Rotation.from_rotvec(np.outer(angles, (0, 0, 1))).as_matrix()
    rotations = (
        turns
        @ np.array([looking_from(way) for way in views.directions[::2].astype(float)])[:, None]
    )
    flat = rotations[..., :2, :].astype(np.float32)
    rows = np.hstack(
        [views.contour[::2, :CONTOUR], views.edges[::2, :EDGES], views.surface[::2, :SURFACE]]
    )
    points, normals = (flat @ rows[:, None, :, at : at + 3].swapaxes(2, 3) for at in (0, NORMAL))
    outlines = flat @ views.outline[::2, None].swapaxes(2, 3)
    low, high = outlines.min(axis=3), outlines.max(axis=3)
    middles, sides = (low + high) / 2, (high - low).clip(1e-6)
    diagonals = np.linalg.norm(sides, axis=2, keepdims=True)

    maps = (
        np.rint(np.arctan2(normals[:, :, 1], normals[:, :, 0]) * DIRECTIONS / (2 * np.pi)).astype(
            int
        )
        % DIRECTIONS
    )
    edges, surface = np.s_[..., CONTOUR:-SURFACE], np.s_[..., -SURFACE:]
    present = np.arange(EDGES) < EDGES * rows[:, None, CONTOUR:-SURFACE, STRENGTH]
    maps[edges] = np.where(present, FIRST_EDGE + maps[edges] % (DIRECTIONS // 2), MAPS - 1)
    maps[surface] = FIRST_COLOUR
    if len(palette):
        gaps = np.linalg.norm(rows[:, -SURFACE:, None, COLOUR:] - palette, axis=3)
        maps[surface] += gaps.argmin(axis=2)[:, None]
    centred = (points - middles[..., None]) / diagonals[..., None] * FILL * SIDE
    places = []
    for scale in SCALES:
        cells = (
            np.rint(scale * centred + (SIDE - 1) / 2 - SHIFT)
            .clip(0, SIDE - simd.WIDTH)
            .astype(np.int32)
        )
        places.append(
            ((maps * SIDE + cells[:, :, 1]) * SIDE + cells[:, :, 0]).reshape(-1, rows.shape[1])
        )
    boxes = np.dstack([middles, diagonals, np.log(sides[..., 0] / sides[..., 1])]).reshape(-1, 4)
    return Templates(np.array(places, np.int32), rotations.reshape(-1, 3, 3), boxes, palette)


def best_matches(templates: Templates, crop: Crop, rows: Array, bonus: Array, count: int) -> Array:
    """The (count, 4, 4) poses, in the crop's optical frame, that match best, the best first.

    Only the templates in `rows` are tried, each with its `bonus`, in points that match.
    """
    image, foreground = (
        cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        for layer in (crop.image, crop.foreground)
    )
    like = colours.likenesses(templates.palette, image[::2, ::2].reshape(-1, 3))
    maps = _response_maps(image, foreground, like)
    rough = 2 * _slide(maps, templates.places[1], rows) + bonus
    shortlist = np.argpartition(-rough, min(SHORTLIST, len(rows)) - 1)[:SHORTLIST]
    rows = rows[shortlist]
    scores, shifts = _best_shifts(maps, templates.places, rows)
    best = np.argsort(-scores - bonus[shortlist])[:count]
    rows, (scales, right, down) = rows[best], shifts[best].T
    metres = templates.boxes[rows, 2] / (np.take(SCALES, scales) * FILL * SIDE)  # of a cell
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3] = templates.rotations[rows]
    poses[:, :2, 3] = (np.column_stack([right, down]) - SHIFT) * metres[:, None] - templates.boxes[
        rows, :2
    ]
    poses[:, 2, 3] = metres * crop.lens[0] * SIDE / len(crop.image)
    return poses


@kernel
def _response_maps(image: Array, foreground: Array, like: Array) -> Array:
    """(MAPS, SIDE, SIDE): from 0 to 1, how well each kind of point would lie on each cell.

    `like` has the likeness of each colour of the palette to every other cell of every other row.
    """
    maps, cells = np.zeros((MAPS, SIDE, SIDE), np.float32), np.zeros((5, SIDE, SIDE), np.float32)
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            across = minus(triple(image, y, x + 1, 0), triple(image, y, x - 1, 0))
            down = minus(triple(image, y + 1, x, 0), triple(image, y - 1, x, 0))
            xx, xy, yy = dot(across, across), dot(across, down), dot(down, down)
            brightness = (image[y, x, 0] + image[y, x, 1] + image[y, x, 2]) / 3 + 2 * colours.DARK
            scale = 1 / (xx + yy + (0.15 * brightness) ** 2)
            out_x = foreground[y, x - 1] - foreground[y, x + 1]
            out_y = foreground[y - 1, x] - foreground[y + 1, x]
            outward = 1 / math.sqrt(out_x**2 + out_y**2 + 0.1)
            for layer, value in enumerate(
                (xx * scale, xy * scale, yy * scale, out_x * outward, out_y * outward)
            ):
                cells[layer, y, x] = value
    area = SIDE * SIDE
    for way in range(DIRECTIONS):
        c, s = math.cos(2 * math.pi * way / DIRECTIONS), math.sin(2 * math.pi * way / DIRECTIONS)
        for at in range(0, area, simd.WIDTH):
            edge = c * c * simd.load(cells, at) + s * s * simd.load(cells, 2 * area + at)
            edge += 2 * c * s * simd.load(cells, area + at)
            region = c * simd.load(cells, 3 * area + at) + s * simd.load(cells, 4 * area + at)
            region = simd.maximum(region, 0.0)
            simd.store(maps, way * area + at, 0.4 * edge * edge + 0.8 * region * region * region)
            simd.store(maps, (FIRST_EDGE + way % (DIRECTIONS // 2)) * area + at, 0.6 * edge * edge)
    for at in range(max(1, len(like))):
        for y in range(SIDE):
            for x in range(SIDE):
                own = like[at, y // 2 * SIDE // 2 + x // 2] if len(like) else 1.0
                maps[FIRST_COLOUR + at, y, x] = 0.5 * (foreground[y, x] + own)
    source, spread = maps, maps.copy()  # an edge a cell away counts nearly as much
    for stride in (1, SIDE):
        for at in range(SIDE, FIRST_COLOUR * area, simd.WIDTH):
            beside = simd.maximum(simd.load(source, at - stride), simd.load(source, at + stride))
            simd.store(spread, at, simd.maximum(simd.load(source, at), 0.8 * beside))
        source, spread = spread, source
    maps[MAPS - 1] = 0.6 * NO_EDGE
    return maps


@kernel
def _slide(maps: Array, places: Array, rows: Array) -> Array:
    """Each row's best sum at one scale, roughly: of every other point and shift down."""
    scores, lanes = np.empty(len(rows), np.float32), np.empty(simd.WIDTH, np.float32)
    for number, row in enumerate(rows):
        above = level = below = simd.splat(0.0)
        for point in range(0, places.shape[1], 2):
            at = places[row, point] + SHIFT * SIDE
            above += simd.load(maps, at - 2 * SIDE)
            level += simd.load(maps, at)
            below += simd.load(maps, at + 2 * SIDE)
        simd.store(lanes, 0, simd.maximum(level, simd.maximum(above, below)))
        scores[number] = lanes[0]
        for lane in range(1, simd.WIDTH):
            scores[number] = max(scores[number], lanes[lane])
    return scores


@kernel
def _best_shifts(maps: Array, places: Array, rows: Array) -> tuple[Array, Array]:
    """Each row's best sum of responses, and (rows, 3): its scale and its shifts right and down."""
    scores, shifts = np.zeros(len(rows), np.float32), np.zeros((len(rows), 3), np.int64)
    lanes = np.empty(simd.WIDTH, np.float32)
    for number, row in enumerate(rows):
        for scale in range(len(places)):
            own = places[scale, row]
            for down in range(2 * SHIFT + 1):
                even = odd = simd.splat(0.0)
                for point in range(0, len(own), 2):
                    even += simd.load(maps, simd.peek(own, point) + down * SIDE)
                    odd += simd.load(maps, simd.peek(own, point + 1) + down * SIDE)
                simd.store(lanes, 0, even + odd)
                for right in range(simd.WIDTH):
                    if lanes[right] > scores[number]:
                        scores[number] = lanes[right]
                        shifts[number, 0], shifts[number, 1], shifts[number, 2] = scale, right, down
    return scores, shifts
