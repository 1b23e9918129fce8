"""Refine poses on a depth picture by projective point-to-plane ICP, and measure how they fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colours, depth_map
from gabor_ica_detector.pose.cad.depth_map import PLANE, DepthMap, uncertainty
from gabor_ica_detector.pose.cad.vectors import (
    Lens,
    Vector,
    across_edge,
    allowed_view,
    biweight,
    constrain,
    dot,
    minus,
    moved,
    nearest_view,
    projected,
    step,
    triple,
    turned,
)
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, NORMAL, Viewpoints

SHAPE_ERROR = 0.035  # radii by which a real part may differ from its mesh
BACKGROUND = 2.8  # radii: a flat region that is wider cannot be the part's
CONTOUR_WEIGHT = 0.5  # of a contour point, against a surface point
SEARCH_STEPS = 5  # either way along a contour point's normal


class Frame(NamedTuple):
    """A colour picture with its depth."""

    image: Array
    lens: Lens
    scene: DepthMap


class DepthEvidence(NamedTuple):
    """How a pose fits a frame. Each is from 0 to 1, but for `pattern`."""

    confirmed: Array
    """The share of the surface at which the depth and its normal agree."""
    closeness: Array
    """How closely they agree there."""
    seen_through: Array
    """The share behind which the camera sees something."""
    hidden: Array
    """The share that lies well behind something, or outside the frame."""
    unknown: Array
    """The share without depth."""
    background: Array
    """The share of the confirmed surface that belongs to a larger plane."""
    depth_edge: Array
    """The share of the contour at which the confirmed surface ends."""
    goes_on: Array
    """The share of the contour beyond which it goes on."""
    colour_edge: Array
    """The mean contrast across the contour that is not hidden."""
    colour: Array
    """The likeness of the confirmed surface's colours."""
    pattern: Array
    """Their correlation, from -1 to 1."""
    patterned: Array
    """How much of a pattern the mesh has there."""
    relief: Array
    """How much the confirmed surface's normals vary: 0 for one plane."""


MEASURES = len(DepthEvidence._fields)


@inner
def cell_at(scene: DepthMap, x: float, y: float) -> tuple[int, int]:
    """The row and column nearest a place on the grid; the row is -1 outside it."""
    if 0 <= x + 0.5 < scene.cells.shape[1] and 0 <= y + 0.5 < scene.cells.shape[0]:
        return int(y + 0.5), int(x + 0.5)
    return -1, 0


@inner
def tolerance(scene: DepthMap, pose: Array, radius: float) -> float:
    """How far, in metres, the depth may lie from a part that is at this pose."""
    return SHAPE_ERROR * radius + uncertainty(scene, max(pose[2, 3], radius))


@kernel
def refine(
    frame: Frame, views: Viewpoints, radius: float, poses: Array, points: int, reaches: Array
) -> None:
    """Take a step for each of `reaches`: the radii within which points and edges are matched."""
    scene, system = frame.scene, np.zeros((7, 6))
    cells, surface, contour = scene.cells, views.surface, views.contour
    for pose in poses:
        for share in reaches:
            view = nearest_view(views.directions, pose)[0]
            reach = max(share * radius, tolerance(scene, pose, radius))
            for at in range(points):
                point = moved(pose, triple(surface, view, at, 0))
                y, x = cell_at(scene, *projected(scene.lens, point))
                if y < 0 or cells[y, x, 2] == 0:
                    continue
                normal = turned(pose, triple(surface, view, at, NORMAL))
                gap = minus(triple(cells, y, x, 0), point)
                facing = dot(normal, triple(cells, y, x, depth_map.NORMAL))
                if facing > 0.5 and abs(gap[2]) < 3 * reach:
                    distance = dot(gap, normal)
                    constrain(system, pose, point, normal, distance, biweight(distance / reach))
            for at in range(points // 2):
                point = moved(pose, triple(contour, view, at, 0))
                right, down, motion = across_edge(
                    point, turned(pose, triple(contour, view, at, NORMAL))
                )
                gap, weight = _find_edge(frame, point, right, down, reach, radius)
                if weight > 0:
                    constrain(system, pose, point, motion, gap, CONTOUR_WEIGHT * weight)
            step(system, pose, radius, 0.004 * points)


@inner
def _find_edge(
    frame: Frame, point: Vector, right: float, down: float, reach: float, radius: float
) -> tuple[float, float]:
    """How far out, in metres, the part's surface ends near a contour point, and how surely.

    Depth says roughly where. Colour, whose edges are sharper, says exactly where.
    """
    scene, cells = frame.scene, frame.scene.cells
    x, y = projected(scene.lens, point)
    metres = point[2] / scene.lens[0]  # of a cell
    stride = max(1.0, 1.5 * reach / metres / SEARCH_STEPS)
    near = reach + 0.15 * radius
    found, inside, last = math.inf, False, 0.0
    for at in range(-SEARCH_STEPS, SEARCH_STEPS + 1):
        row, column = cell_at(scene, x + at * stride * right, y + at * stride * down)
        if row < 0:
            return 0.0, 0.0
        z = cells[row, column, 2]
        ends = z == 0 or z > point[2] + near or cells[row, column, PLANE] > BACKGROUND * radius
        ends |= inside and z > last + reach + 2 * stride * metres
        if inside and ends and abs(at - 0.5) < abs(found):
            found = at - 0.5
        inside, last = not ends and z > point[2] - 2 * near, z
    if found == math.inf:
        return 0.0, 0.0
    gap = found * stride * metres
    x, y = projected(frame.lens, point)
    metres, spread = point[2] / frame.lens[0], max(1.0, 0.5 * frame.lens[0] / scene.lens[0])
    weights, offsets = 0.3, 0.0
    for at in range(-4, 5):
        offset = gap / metres + at * spread
        u, v = x + offset * right, y + offset * down
        change = colours.contrast(
            colours.pixel(frame.image, u - spread * right, v - spread * down),
            colours.pixel(frame.image, u + spread * right, v + spread * down),
        )
        weights, offsets = weights + change**4, offsets + at * spread * change**4
    gap += offsets / weights * metres
    return gap, biweight(gap / (2 * reach))


@inner
def agreement(scene: DepthMap, point: Vector, normal: Vector, reach: float) -> tuple[float, float]:
    """From 0 to 1 how well the depth confirms a surface point, and how far behind it that lies.

    The distance is in units of `reach`: NaN without depth, and minus infinity outside the frame.
    """
    y, x = cell_at(scene, *projected(scene.lens, point))
    if y < 0:
        return 0.0, -math.inf
    if scene.cells[y, x, 2] == 0:
        return 0.0, math.nan
    gap = minus(triple(scene.cells, y, x, 0), point)
    behind = math.copysign(max(abs(dot(gap, normal)), abs(gap[2]) / 3), gap[2]) / reach
    facing = dot(normal, triple(scene.cells, y, x, depth_map.NORMAL))
    return max(0.0, 1 - behind**2) * min(1.0, max(0.0, (facing - 0.4) / 0.45)), behind


@kernel
def measure(frame: Frame, views: Viewpoints, radius: float, poses: Array, points: int) -> Array:
    """(poses, MEASURES): the fields of `DepthEvidence`, from so many surface points."""
    scene, surface = frame.scene, views.surface
    result, moments = np.zeros((len(poses), MEASURES)), np.zeros(colours.MOMENTS)
    for number, pose in enumerate(poses):
        view, reach = allowed_view(views.directions, pose, radius), tolerance(scene, pose, radius)
        if view < 0:
            continue
        blur = 0.015 * radius * frame.lens[0] / max(pose[2, 3], radius)
        confirmed = touching = through = hidden = unknown = background = colour = 0.0
        facing, moments[:] = (0.0, 0.0, 0.0), 0.0
        for at in range(points):
            point = moved(pose, triple(surface, view, at, 0))
            normal = turned(pose, triple(surface, view, at, NORMAL))
            weight, behind = agreement(scene, point, normal, reach)
            unknown += math.isnan(behind)
            through += behind > 1.3
            hidden += behind < -2
            touching += abs(behind) < 1.3
            if weight > 0:
                confirmed += weight
                facing = (
                    facing[0] + weight * normal[0],
                    facing[1] + weight * normal[1],
                    facing[2] + weight * normal[2],
                )
                y, x = cell_at(scene, *projected(scene.lens, point))
                background += weight * (scene.cells[y, x, PLANE] > BACKGROUND * radius)
                u, v = projected(frame.lens, point)
                seen = colours.opponent(colours.mean_pixel(frame.image, u, v, blur, blur))
                expected = colours.opponent(triple(surface, view, at, COLOUR))
                colour += weight * colours.likeness(seen, expected)
                colours.accumulate(moments, seen, expected, weight)
        some = confirmed + 1e-9
        shares = (
            confirmed / points,
            confirmed / (touching + 1e-9),
            through / points,
            hidden / points,
            unknown / points,
            background / some,
        )
        row = shares + _contour(frame, views.contour, view, pose, radius, points // 2)
        row = row + (colour / some,) + colours.correlation(moments)  # noqa: RUF005
        for column, value in enumerate(row + (1 - math.sqrt(dot(facing, facing)) / some,)):  # noqa: RUF005
            result[number, column] = value
    return result


@inner
def _contour(
    frame: Frame, contour: Array, view: int, pose: Array, radius: float, points: int
) -> Vector:
    """The `depth_edge`, `goes_on` and `colour_edge` of a pose."""
    scene, cells, reach = frame.scene, frame.scene.cells, tolerance(frame.scene, pose, radius)
    margin = max(2.0, 0.08 * radius * scene.lens[0] / max(pose[2, 3], radius))  # cells
    pixels = 0.5 * margin * frame.lens[0] / scene.lens[0]
    ends = goes_on = change = shown = 0.0
    for at in range(points):
        point = moved(pose, triple(contour, view, at, 0))
        right, down, _ = across_edge(point, turned(pose, triple(contour, view, at, NORMAL)))
        x, y = projected(scene.lens, point)
        row, column = cell_at(scene, x - 0.7 * margin * right, y - 0.7 * margin * down)
        v, u = cell_at(scene, x + margin * right, y + margin * down)
        if row < 0 or v < 0:
            continue
        inside, outside = triple(cells, row, column, 0), triple(cells, v, u, 0)
        if 0 < inside[2] < point[2] - 0.3 * radius - reach:
            continue
        x, y = projected(frame.lens, point)
        shown += 1
        change += colours.contrast(
            colours.pixel(frame.image, x - pixels * right, y - pixels * down),
            colours.pixel(frame.image, x + pixels * right, y + pixels * down),
        )
        if inside[2] == 0 or outside[2] == 0:
            ends += 0.6 * (inside[2] < point[2] + 2 * reach)  # cameras lose depth at edges
        elif inside[2] < point[2] + 0.15 * radius + reach:
            normal = triple(cells, row, column, depth_map.NORMAL)
            bend = dot(normal, triple(cells, v, u, depth_map.NORMAL))
            if abs(dot(minus(outside, inside), normal)) < 0.7 * reach and bend > 0.85:
                goes_on += 1
            elif outside[2] > point[2] - reach:
                ends += 1
    return ends / points, goes_on / points, change / (shown + 1e-9)


@kernel
def match_range(scene: DepthMap, views: Viewpoints, poses: Array) -> None:
    """Slide each pose along its ray, until half of its surface lies before the depth."""
    gaps = np.empty(32)
    for pose in poses:
        view, count = nearest_view(views.directions, pose)[0], 0
        for at in range(len(gaps)):
            point = moved(pose, triple(views.surface, view, at, 0))
            y, x = cell_at(scene, *projected(scene.lens, point))
            if y >= 0 and scene.cells[y, x, 2] > 0:
                gap, place = scene.cells[y, x, 2] - point[2], count
                while place and gaps[place - 1] > gap:  # an insertion sort
                    gaps[place], place = gaps[place - 1], place - 1
                gaps[place], count = gap, count + 1
        if count:
            scale = 1 + gaps[count // 2] / pose[2, 3]
            for axis in range(3):
                pose[axis, 3] *= scale
