"""Shape-based matching: look for further copies of a part round one that has been found.

The networks see a part together with its surroundings, and lose some where parts touch or overlap.
But one good match gives the template and the scale, and then every place and angle can be tried,
as LINE-2D does (Hinterstoisser et al., 2012). Edges that found parts explain are left out.
"""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.kernels.pyramid import cut
from gabor_ica_detector.kernels.simd import WIDTH, highest, load, maximum, splat, store
from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.masks import depth_at
from gabor_ica_detector.model.types import Array

# A tile is measured in cells of 2x2 pixels, at the scale where the part has a radius of RADIUS.
RADIUS = 12.5
PLACES = 48  # the side of the square of centres that are tried
STRETCH = 3 * WIDTH  # centres of a row that are scored together
MARGIN = 16
SIDE = PLACES + 2 * MARGIN
DIRECTIONS, ANGLES, POINTS = 8, 48, 40  # of edges over a half turn; of the part; of its template
FAINT = 0.25  # of the seed's contrast: an edge of this strength counts half
EXPLAINED = 0.6  # what a point scores on a part that is already found; on an edge it scores 1
LEAST_SCORE = 0.66
LEAST_EDGES = 24  # cells with an unexplained edge, without which a stretch is not searched
MOST_PEAKS, MOST_AT_ONE_PLACE = 20, 2
PEAK_CELLS, PEAK_ANGLES = 3, 3  # the half-widths of a peak


@kernel
def search_tile(
    pixels: Array,
    octaves: Array,
    edges: Array,
    x: float,
    y: float,
    radius: float,
    contrast: float,
    max_angle: float,
    found: Array,
    templates: Array,
    placed: Array,
    boxes: Array,
    depths: Array,
) -> Array:
    """Return (count, 2, 3) poses of a template's `edges`, within about two radii of (x, y).

    `radius` and `contrast` are the seed's. `found` lists the rows of `templates`, `placed` (from
    `place_masks`) and `boxes` whose edges are explained.
    """
    cell = radius / RADIUS
    left, top = x - cell * SIDE / 2, y - cell * SIDE / 2
    explained = np.zeros((SIDE, SIDE), np.bool_)
    for row in found:
        rows, columns = _span(boxes[row, 1::2], top, cell), _span(boxes[row, ::2], left, cell)
        template = templates[row]
        for down in range(*rows):
            for across in range(*columns):
                here_x, here_y = left + (across + 0.5) * cell, top + (down + 0.5) * cell
                if depth_at(depths, template, placed, row, here_x, here_y) > -0.8 * cell:
                    explained[down, across] = True
    warp = np.zeros((2, 3))
    warp[0, 0], warp[1, 1], warp[0, 2], warp[1, 2] = cell / 2, cell / 2, left, top
    patch = np.empty((3, 2 * SIDE + 2, 2 * SIDE + WIDTH), np.float32)
    cut(pixels, octaves, warp, np.int64(-1), np.int64(-1), patch)
    field = np.empty((2, SIDE, SIDE), np.float32)
    worthwhile = _near_edges(_orientations(patch, explained, FAINT * contrast, field))
    if not worthwhile.any():
        return np.empty((0, 2, 3))
    peaks = _peaks(*_scores(_responses(field, explained), worthwhile, edges, max_angle))
    poses = np.empty((len(peaks), 2, 3))
    for at in range(len(peaks)):
        angle = 2 * math.pi * peaks[at, 0] / ANGLES
        poses[at, 0, 0] = poses[at, 1, 1] = radius * math.cos(angle)
        poses[at, 1, 0], poses[at, 0, 1] = radius * math.sin(angle), -radius * math.sin(angle)
        poses[at, 0, 2] = left + (MARGIN + peaks[at, 2] + 0.5) * cell
        poses[at, 1, 2] = top + (MARGIN + peaks[at, 1] + 0.5) * cell
    return poses


@inner
def _span(ends: Array, origin: float, cell: float) -> tuple[int, int]:
    return max(int((ends[0] - origin) / cell) - 1, 0), min(int((ends[1] - origin) / cell) + 2, SIDE)


@inner
def _orientations(patch: Array, explained: Array, faint: float, out: Array) -> Array:
    """Set each cell's doubled edge angle, as a vector of length 0 to 1.

    Return the integral image of the strong ones.
    """
    _, rows, stride = patch.shape
    sums, counts = np.empty((3, 2 * SIDE), np.float32), np.zeros((SIDE + 1, SIDE + 1), np.int64)
    noise = np.float32(4 * faint * faint + 1)
    for row in range(SIDE):
        for column in range(0, 2 * SIDE, WIDTH):
            xx = xy = yy = splat(0)
            for line in range(6):
                at = (line // 2 * rows + 2 * row + line % 2 + 1) * stride + column + 1
                across = load(patch, at + 1) - load(patch, at - 1)
                down = load(patch, at + stride) - load(patch, at - stride)
                xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
            store(sums, column, xx - yy)
            store(sums, 2 * SIDE + column, xy * 2)
            store(sums, 4 * SIDE + column, xx + yy)
        count = 0
        for column in range(SIDE):
            power = sums[2, 2 * column] + sums[2, 2 * column + 1]
            gain = np.float32(not explained[row, column]) / (power + noise)
            for part in range(2):
                out[part, row, column] = (
                    sums[part, 2 * column] + sums[part, 2 * column + 1]
                ) * gain
            count += power * gain > 0.6
            counts[row + 1, column + 1] = counts[row, column + 1] + count
    return counts


@inner
def _near_edges(counts: Array) -> Array:
    """Whether a part would reach enough strong cells, from each STRETCH of each row of centres."""
    out, reach = np.empty((PLACES, PLACES // STRETCH), np.bool_), math.ceil(RADIUS)
    for row in range(PLACES):
        for part in range(out.shape[1]):
            top, left = MARGIN + row - reach, MARGIN + part * STRETCH - reach
            bottom, right = top + 2 * reach + 1, left + 2 * reach + STRETCH
            count = (
                counts[bottom, right]
                - counts[bottom, left]
                - counts[top, right]
                + counts[top, left]
            )
            out[row, part] = count >= LEAST_EDGES
    return out


@inner
def _responses(field: Array, explained: Array) -> Array:
    """For each direction, how well the best edge within one cell runs that way."""
    area = SIDE * SIDE
    own, out = (
        np.zeros(area + 2 * SIDE + 2 * WIDTH, np.float32),
        np.empty(DIRECTIONS * area, np.float32),
    )
    floor = np.empty(area, np.float32)
    for at in range(area):
        floor[at] = EXPLAINED * explained[at // SIDE, at % SIDE]
    for direction in range(DIRECTIONS):
        angle = 2 * math.pi * direction / DIRECTIONS
        cos, sin = math.cos(angle), math.sin(angle)
        for at in range(0, area, WIDTH):
            along = maximum(load(field, at) * cos + load(field, area + at) * sin, 0)
            store(own, SIDE + 1 + at, along * along)
        for at in range(0, area, WIDTH):
            best = load(floor, at)
            for neighbour in range(9):
                best = maximum(best, load(own, at + neighbour // 3 * SIDE + neighbour % 3))
            store(out, direction * area + at, best)
    return out


@inner
def _scores(
    responses: Array, worthwhile: Array, edges: Array, max_angle: float
) -> tuple[Array, Array]:
    """The mean response of the template's points at each (angle, row, column), flattened.

    Also return the indices of those above LEAST_SCORE. The others may be left unset.
    """
    out, offsets = np.empty(ANGLES * PLACES**2, np.float32), np.empty(POINTS, np.int64)
    passing, passed = np.empty(len(out), np.int32), 0
    normals = np.empty(POINTS)
    for point in range(POINTS):
        normals[point] = math.atan2(edges[icp.NORMAL_Y, point], edges[icp.NORMAL_X, point])
    for turn in range(ANGLES):
        angle = 2 * math.pi * turn / ANGLES
        if min(angle, 2 * math.pi - angle) > max_angle + math.pi / ANGLES:
            continue
        cos, sin = RADIUS * math.cos(angle), RADIUS * math.sin(angle)
        for point in range(POINTS):
            u, v = edges[icp.X, point], edges[icp.Y, point]
            across = min(max(round(cos * u - sin * v), -MARGIN), MARGIN)
            down = min(max(round(sin * u + cos * v), -MARGIN), MARGIN)
            direction = round((normals[point] + angle) * DIRECTIONS / math.pi) % DIRECTIONS
            offsets[point] = (direction * SIDE + MARGIN + down) * SIDE + MARGIN + across
        for row in range(PLACES):
            for column in range(0, PLACES, STRETCH):
                if not worthwhile[row, column // STRETCH]:
                    continue
                first = second = third = splat(0)
                for offset in offsets:
                    start = offset + row * SIDE + column
                    first += load(responses, start)
                    second += load(responses, start + WIDTH)
                    third += load(responses, start + 2 * WIDTH)
                if highest(maximum(maximum(first, second), third)) <= LEAST_SCORE * POINTS:
                    continue
                at = (turn * PLACES + row) * PLACES + column
                store(out, at, first * (1 / POINTS))
                store(out, at + WIDTH, second * (1 / POINTS))
                store(out, at + 2 * WIDTH, third * (1 / POINTS))
                for index in range(at, at + STRETCH):
                    passing[passed] = index
                    passed += out[index] > LEAST_SCORE
    return out, passing[:passed]


@inner
def _peaks(scores: Array, passing: Array) -> Array:
    """The (count, 3) angles, rows and columns of the best `passing` not beside a better one."""
    peaks, count, passed = np.empty((MOST_PEAKS, 3), np.int64), 0, len(passing)
    while passed and count < MOST_PEAKS:
        best = passing[0]
        for at in passing[:passed]:
            best = at if scores[at] > scores[best] else best
        turn, row, column = best // PLACES**2, best // PLACES % PLACES, best % PLACES
        peaks[count, 0], peaks[count, 1], peaks[count, 2] = turn, row, column
        count, here, kept = count + 1, 0, 0
        for peak in range(count):
            here += max(abs(peaks[peak, 1] - row), abs(peaks[peak, 2] - column)) <= PEAK_CELLS
        for at in passing[:passed]:
            beside = max(abs(at // PLACES % PLACES - row), abs(at % PLACES - column)) <= PEAK_CELLS
            alike = (at // PLACES**2 - turn + PEAK_ANGLES) % ANGLES <= 2 * PEAK_ANGLES
            if not (beside and (alike or here >= MOST_AT_ONE_PLACE)):
                passing[kept], kept = at, kept + 1
        passed = kept
    return peaks[:count]
