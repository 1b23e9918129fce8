"""Shape-based matching: look for further copies of a part round one that has been found.

The networks see a part together with its surroundings, and lose some where parts touch or overlap.
But one good match gives the template and the scale, and then every place and angle can be tried,
as LINE-2D does (Hinterstoisser et al., 2012). Edges that found parts explain are left out.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.byte_simd import MOST_WEIGHT, shifted_sums, store_bytes
from gabor_ica_detector.kernels.compilation import inner, kernel, leaf
from gabor_ica_detector.kernels.pyramid import cut
from gabor_ica_detector.kernels.simd import WIDTH, highest, load, maximum, peek, splat, store
from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.masks import depth_at
from gabor_ica_detector.model.types import Array

# A tile is measured in cells of 2x2 pixels, at the scale where the part has a radius of RADIUS.
RADIUS = 12.5
PLACES = 48  # the side of the square of centres that are tried round a lone seed
STRETCH = 3 * WIDTH  # centres of a row that are scored together
MARGIN = 16  # cells round the centres
BAND = 16  # rows of cells whose pixels are cut out together, to stay in the cache
DIRECTIONS, ANGLES, POINTS = 8, 48, 40  # of edges over a half turn; of the part; of its template
PERFECT = POINTS * MOST_WEIGHT  # the greatest sum of responses
FAINT = 0.25  # of the seed's contrast: an edge of this strength counts half
EXPLAINED = 0.6  # what a point scores on a part that is already found; on an edge it scores 1
LEAST_SCORE = 0.66
LEAST_EDGES = 24  # cells with an unexplained edge, without which a stretch is not searched
MOST_PEAKS, MOST_AT_ONE_PLACE = 20, 2  # the first is for each square of PLACES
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
    columns: int,
    rows: int,
    max_angle: float,
    found: Array,
    templates: Array,
    placed: Array,
    boxes: Array,
    depths: Array,
) -> Array:
    """Return (count, 2, 3) poses of a template's `edges`, in a `Tile` round (x, y).

    `columns` is a multiple of STRETCH. `found` lists the rows of
    `templates`, `placed` (from `place_masks`) and `boxes` whose edges are explained.
    """
    cell, width, height = radius / RADIUS, columns + 2 * MARGIN, rows + 2 * MARGIN
    left, top = x - cell * width / 2, y - cell * height / 2
    explained = np.zeros((height, width), np.uint8)
    for row in found:
        template, box = templates[row], boxes[row]
        for down in range(*_span(box[1] - top, box[3] - top, cell, height)):
            for across in range(*_span(box[0] - left, box[2] - left, cell, width)):
                here_x, here_y = left + (across + 0.5) * cell, top + (down + 0.5) * cell
                depth = depth_at(depths, template, placed, row, here_x, here_y)
                explained[down, across] |= depth > -0.8 * cell
    warp = np.zeros((2, 3))
    warp[0, 0], warp[1, 1], warp[0, 2], warp[1, 2] = cell / 2, cell / 2, left, top
    field = np.empty((2, height, width), np.float32)
    counts = _orientations((pixels, octaves), warp, explained, FAINT * contrast, field)
    stretches = _near_edges(counts)
    if not len(stretches):
        return np.empty((0, 2, 3))
    responses, most = _responses(field, explained), MOST_PEAKS * (1 + (columns - 1) // PLACES)
    poses, count, first = np.empty((most * (1 + rows // PLACES), 2, 3)), 0, 0
    for end in range(1, len(stretches) + 1):  # in strips of PLACES rows, as NMS is quadratic
        if end < len(stretches) and stretches[end] < stretches[first] + PLACES * width:
            continue
        peaks = _peaks(*_scores(responses, width, stretches[first:end], edges, max_angle), most)
        for at in range(len(peaks)):
            angle, pose = 2 * math.pi * peaks[at, 0] / ANGLES, poses[count + at]
            pose[0, 0] = pose[1, 1] = radius * math.cos(angle)
            pose[1, 0], pose[0, 1] = radius * math.sin(angle), -radius * math.sin(angle)
            pose[0, 2] = left + (MARGIN + peaks[at, 2] + 0.5) * cell
            pose[1, 2] = top + (MARGIN + peaks[at, 1] + 0.5) * cell
        count, first = count + len(peaks), end
    return poses[:count]


@leaf
def _span(start: float, end: float, cell: float, cells: int) -> tuple[int, int]:
    return max(int(start / cell) - 1, 0), min(int(end / cell) + 2, cells)


@inner
def _orientations(frame: Any, warp: Array, explained: Array, faint: float, out: Array) -> Array:
    """Set each cell's doubled edge angle, as a vector of length 0 to 1.

    Return the integral image of the strong ones. `warp` maps the tile's pixels to the frame's.
    """
    height, width = explained.shape
    stride, noise = 2 * width + WIDTH, np.float32(4 * faint * faint + 1)
    patch = np.empty((3, 2 * BAND + 2, stride), np.float32)
    sums, strong = np.empty(6 * width, np.float32), np.empty(width, np.uint8)
    counts = np.zeros((height + 1, width + 1), np.int32)
    for row in range(height):
        if row % BAND == 0:
            cut(frame[0], frame[1], warp, np.int64(-1), 2 * row - 1, patch)
        for column in range(0, 2 * width, WIDTH):
            xx = xy = yy = splat(0)
            for line in range(6):
                at = (line >> 1) * (2 * BAND + 2) + 2 * (row % BAND) + (line & 1) + 1
                at = at * stride + column + 1
                across = load(patch, at + 1) - load(patch, at - 1)
                down = load(patch, at + stride) - load(patch, at - stride)
                xx, xy, yy = xx + across * across, xy + across * down, yy + down * down
            store(sums, column, xx - yy)
            store(sums, 2 * width + column, xy * 2)
            store(sums, 4 * width + column, xx + yy)
        for column in range(width):
            plus, cross, power = 2 * column, 2 * (width + column), 2 * (2 * width + column)
            energy = peek(sums, power) + peek(sums, power + 1)
            gain = np.float32(1 - explained[row, column]) / (energy + noise)
            out[0, row, column] = (peek(sums, plus) + peek(sums, plus + 1)) * gain
            out[1, row, column] = (peek(sums, cross) + peek(sums, cross + 1)) * gain
            strong[column] = energy * gain > np.float32(0.6)
        count = 0
        for column in range(width):
            count += strong[column]
            counts[row + 1, column + 1] = counts[row, column + 1] + count
    return counts


@inner
def _near_edges(counts: Array) -> Array:
    """The first cell of each STRETCH of centres from which a part reaches enough strong cells."""
    height, width, reach = len(counts) - 1, counts.shape[1] - 1, math.ceil(RADIUS)
    out, kept = np.empty(height * width // STRETCH, np.int64), 0
    for row in range(height - 2 * MARGIN):
        for column in range(0, width - 2 * MARGIN, STRETCH):
            top, left = MARGIN + row - reach, MARGIN + column - reach
            bottom, right = top + 2 * reach + 1, left + 2 * reach + STRETCH
            count = counts[bottom, right] - counts[bottom, left] - counts[top, right]
            out[kept] = row * width + column
            kept += count + counts[top, left] >= LEAST_EDGES
    return out[:kept]


@inner
def _responses(field: Array, explained: Array) -> Array:
    """(DIRECTIONS, cells): how well the best edge within a cell runs each way, to MOST_WEIGHT."""
    area, width = explained.size, explained.shape[1]
    own, floor = np.zeros(area + 2 * width + 2 * WIDTH, np.float32), np.empty(area, np.float32)
    out = np.zeros((DIRECTIONS, area + WIDTH), np.uint8)
    for at in range(area):
        floor[at] = np.float32(EXPLAINED) * np.float32(peek(explained, at))
    for direction in range(DIRECTIONS):
        angle = 2 * math.pi * direction / DIRECTIONS
        cos, sin = math.cos(angle), math.sin(angle)
        for at in range(0, area, WIDTH):
            along = maximum(load(field, at) * cos + load(field, area + at) * sin, 0)
            store(own, width + 1 + at, along * along)
        for at in range(0, area, WIDTH):
            best = load(floor, at)
            for neighbour in range(9):
                best = maximum(best, load(own, at + neighbour // 3 * width + neighbour % 3))
            store_bytes(out, direction * (area + WIDTH) + at, best * MOST_WEIGHT)
    return out


@inner
def _scores(
    responses: Array, width: int, stretches: Array, edges: Array, max_angle: float
) -> tuple[Array, Array]:
    """The sums of the points' responses that pass LEAST_SCORE, and their (angle, row, column).

    Only those count that beat their neighbours in the stretch.
    """
    most = ANGLES * len(stretches) * STRETCH // 2
    scores, places, passed = np.empty(most, np.float32), np.empty((most, 3), np.int16), 0
    offsets, normals = np.empty(POINTS, np.int64), np.empty(POINTS)
    sums = np.zeros(STRETCH + 2, np.float32)
    for point in range(POINTS):
        normals[point] = math.atan2(edges[icp.NORMAL_Y, point], edges[icp.NORMAL_X, point])
    for turn in range(ANGLES):
        angle = 2 * math.pi * turn / ANGLES
        if min(angle, 2 * math.pi - angle) > max_angle + math.pi / ANGLES:
            continue
        cos, sin = RADIUS * math.cos(angle), RADIUS * math.sin(angle)
        for point in range(POINTS):
            u, v = edges[icp.X, point], edges[icp.Y, point]
            across = MARGIN + min(max(round(cos * u - sin * v), -MARGIN), MARGIN)
            down = MARGIN + min(max(round(sin * u + cos * v), -MARGIN), MARGIN)
            direction = round((normals[point] + angle) * DIRECTIONS / math.pi) % DIRECTIONS
            offsets[point] = direction * responses.shape[1] + down * width + across
        for start in stretches:
            first, second, third = shifted_sums(responses, start, offsets)
            if highest(maximum(maximum(first, second), third)) <= LEAST_SCORE * PERFECT:
                continue
            store(sums, 1, first)
            store(sums, 1 + WIDTH, second)
            store(sums, 1 + 2 * WIDTH, third)
            for at in range(STRETCH):
                if sums[at + 2] <= sums[at + 1] > max(sums[at], LEAST_SCORE * PERFECT):
                    scores[passed], places[passed, 0] = sums[at + 1], turn
                    places[passed, 1], places[passed, 2] = start // width, start % width + at
                    passed += 1
    return scores[:passed], places


@inner
def _peaks(scores: Array, places: Array, most: int) -> Array:
    """Up to `most` of the best `places` that are not beside a better one. Both are overwritten."""
    peaks, count, left = np.empty((most, 3), np.int64), 0, len(scores)
    while left and count < most:
        best = 0
        for at in range(left):
            best = at if scores[at] > scores[best] else best
        turn, row, column = places[best, 0], places[best, 1], places[best, 2]
        peaks[count, 0], peaks[count, 1], peaks[count, 2] = turn, row, column
        count, here, kept = count + 1, 0, 0
        for peak in range(count):
            here += max(abs(peaks[peak, 1] - row), abs(peaks[peak, 2] - column)) <= PEAK_CELLS
        for at in range(left):
            beside = max(abs(places[at, 1] - row), abs(places[at, 2] - column)) <= PEAK_CELLS
            alike = (places[at, 0] - turn + PEAK_ANGLES) % ANGLES <= 2 * PEAK_ANGLES
            if not (beside and (alike or here >= MOST_AT_ONE_PLACE)):
                scores[kept] = scores[at]
                for axis in range(3):
                    places[kept, axis] = places[at, axis]
                kept += 1
        left = kept
    return peaks[:count]
