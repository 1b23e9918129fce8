"""Refine poses on a depth picture by projective point-to-plane ICP, and measure how they fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colours, depth_map
from gabor_ica_detector.pose.cad.colour_fit import inner_edges
from gabor_ica_detector.pose.cad.depth_map import PLANE, DepthMap, uncertainty
from gabor_ica_detector.pose.cad.vectors import (
    Lens,
    Vector,
    allowed_view,
    biweight,
    constrain,
    dot,
    edge_at,
    minus,
    moved,
    nearest_view,
    plus,
    projected,
    step,
    triple,
    turned,
)
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, NORMAL, STRENGTH, Viewpoints

SHAPE_ERROR = 0.035  # radii by which a real part may differ from its mesh
BACKGROUND = 2.8  # radii: a flat region that is wider cannot be the part's
EDGE_WEIGHT = 0.5  # of a point on an edge, against a surface point
SEARCH_STEPS = 5  # either way along a contour point's normal


class Frame(NamedTuple):
    """A colour picture with its depth."""

    image: Array
    lens: Lens
    scene: DepthMap
    planes: Array
    """As `support.planes_in` gives them."""


class DepthEvidence(NamedTuple):
    """How a pose fits a frame. Each is from 0 to 1, or from -1 if it is a difference."""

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
    relief: Array
    """How much the confirmed surface's normals vary: 0 for one plane."""
    colour: Array
    """The likeness of the confirmed surface's colours."""
    pattern: Array
    """Their correlation, from -1 to 1."""
    patterned: Array
    """How much of a pattern the mesh has there."""
    shading: Array
    """The share of the changes in brightness that one distant lamp explains."""
    look: Array
    """How the brightness correlates with the mesh's under light from above and ahead."""
    depth_edge: Array
    """The share of the contour at which the confirmed surface ends."""
    goes_on: Array
    """The share of the contour beyond which it goes on."""
    colour_edge: Array
    """The mean contrast across the contour that is not hidden."""
    edges: Array
    """By how much the inner edges are stronger in the colours than the rest of the surface."""
    silhouette: Array
    """Its area over the part's largest. A pose that hides most of the part explains little."""
    resolution: Array
    """The part's own share of the `tolerance`, of which the rest is the camera's noise."""


MEASURES = len(DepthEvidence._fields)


@leaf
def cell_at(scene: DepthMap, x: float, y: float) -> tuple[int, int]:
    """The row and column nearest a place on the grid; the row is -1 outside it."""
    if 0 <= x + 0.5 < scene.cells.shape[1] and 0 <= y + 0.5 < scene.cells.shape[0]:
        return int(y + 0.5), int(x + 0.5)
    return -1, 0


@leaf
def tolerance(scene: DepthMap, pose: Array, radius: float) -> float:
    """How far, in metres, the depth may lie from a part that is at this pose."""
    return SHAPE_ERROR * radius + uncertainty(scene, max(pose[2, 3], radius), 1.0)


@kernel
def refine(
    frame: Frame, views: Viewpoints, radius: float, poses: Array, points: int, reaches: Array
) -> None:
    """Take a step for each of `reaches`: the radii within which points and edges are matched.

    A reach of 0 is as near as the depth's noise allows, and also matches the edges of the colours.
    """
    system = np.zeros((7, 6))
    for pose in poses:
        for share in reaches:
            view = nearest_view(views.directions, pose)[0]
            reach = max(share * radius, tolerance(frame.scene, pose, radius))
            _match_surface(
                system, frame.scene, views.surface[view : view + 1, :points], pose, reach
            )
            _match_edges(system, frame, views, view, pose, points, reach, radius, share == 0)
            step(system, pose, radius, 0.004 * points)


@leaf
def _match_surface(system: Array, scene: DepthMap, rows: Array, pose: Array, reach: float) -> None:
    for at in range(rows.shape[1]):
        point = moved(pose, triple(rows, 0, at, 0))
        y, x = cell_at(scene, *projected(scene.lens, point))
        if y < 0 or scene.cells[y, x, 2] == 0:
            continue
        normal = turned(pose, triple(rows, 0, at, NORMAL))
        gap = minus(triple(scene.cells, y, x, 0), point)
        facing = dot(normal, triple(scene.cells, y, x, depth_map.NORMAL))
        if facing > 0.5 and abs(gap[2]) < 3 * reach:
            distance = dot(gap, normal)
            constrain(system, pose, point, normal, distance, biweight(distance / reach))


@leaf
def _match_edges(
    system: Array,
    frame: Frame,
    views: Viewpoints,
    view: int,
    pose: Array,
    points: int,
    reach: float,
    radius: float,
    by_colour: bool,
) -> None:
    """Depth says roughly where the contour is. Colour, whose edges are sharper, says exactly."""
    for at in range(points // 2):
        point, right, down, motion = edge_at(views.contour, view, at, pose)
        gap = _depth_edge(frame.scene, point, right, down, reach, radius)
        if gap < math.inf:
            if by_colour:
                gap = _colour_edge(frame, point, right, down, gap)[0]
            constrain(system, pose, point, motion, gap, EDGE_WEIGHT * biweight(gap / (2 * reach)))
    for at in range(int(by_colour * points // 4 * views.edges[view, 0, STRENGTH])):
        point, right, down, motion = edge_at(views.edges, view, at, pose)
        gap, weight = _colour_edge(frame, point, right, down, 0.0)
        constrain(system, pose, point, motion, gap, EDGE_WEIGHT * weight)


@leaf
def _depth_edge(
    scene: DepthMap, point: Vector, right: float, down: float, reach: float, radius: float
) -> float:
    """How far out, in metres, the part's surface ends near a contour point; or infinity."""
    cells = scene.cells
    x, y = projected(scene.lens, point)
    metres = point[2] / scene.lens[0]  # of a cell
    stride = max(1.0, 1.5 * reach / metres / SEARCH_STEPS)
    near = reach + 0.15 * radius
    found, inside, last = math.inf, False, 0.0
    for at in range(-SEARCH_STEPS, SEARCH_STEPS + 1):
        row, column = cell_at(scene, x + at * stride * right, y + at * stride * down)
        if row < 0:
            return math.inf
        z = cells[row, column, 2]
        ends = z == 0 or z > point[2] + near or cells[row, column, PLANE] > BACKGROUND * radius
        ends |= inside and z > last + reach + 2 * stride * metres
        if inside and ends and abs(at - 0.5) < abs(found):
            found = at - 0.5
        inside, last = not ends and z > point[2] - 2 * near, z
    return found * stride * metres


@leaf
def _colour_edge(
    frame: Frame, point: Vector, right: float, down: float, gap: float
) -> tuple[float, float]:
    """How far out, in metres, the colours change near `gap`, and from 0 to 1 how clearly."""
    x, y = projected(frame.lens, point)
    metres, spread = point[2] / frame.lens[0], max(1.0, 0.5 * frame.lens[0] / frame.scene.lens[0])
    x, y, right, down = (
        x + gap / metres * right,
        y + gap / metres * down,
        spread * right,
        spread * down,
    )
    before = colours.pixel(frame.image, x - 5 * right, y - 5 * down)
    middle = colours.pixel(frame.image, x - 4 * right, y - 4 * down)
    weights = offsets = 0.0
    for at in range(-4, 5):
        after = colours.pixel(frame.image, x + (at + 1) * right, y + (at + 1) * down)
        weight = colours.contrast(before, after) ** 4 * (1 - at * at / 25)
        weights, offsets, before, middle = weights + weight, offsets + at * weight, middle, after
    return gap + offsets / (weights + 0.3) * spread * metres, weights / (weights + 1)


@leaf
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
def measure(
    frame: Frame, views: Viewpoints, radius: float, poses: Array, points: int, looks: int
) -> Array:
    """(poses, MEASURES): the fields of `DepthEvidence`.

    Each is the mean over the `looks` nearest viewpoints, with so many surface points of each.
    """
    result, moments = np.zeros((len(poses), MEASURES)), np.zeros(colours.MOMENTS)
    largest = np.float64(views.areas.max())
    for number, pose in enumerate(poses):
        cosine, scale = 2.0, max(1.0, 0.025 * radius * frame.lens[0] / pose[2, 3])
        for _ in range(looks if allowed_view(views.directions, pose, radius) >= 0 else 0):
            view, cosine = nearest_view(views.directions, pose, cosine)
            row = _surface(frame, views.surface, view, pose, radius, points, moments)
            contour = _contour(frame, views.contour, view, pose, radius, points // 2)
            edges = inner_edges(frame.image, frame.lens, views, view, pose, points // 4, scale)
            sizes = (
                views.areas[view] / largest,
                SHAPE_ERROR * radius / tolerance(frame.scene, pose, radius),
            )
            for column, value in enumerate(
                (*row, *colours.compare(moments), *contour, edges, *sizes)
            ):
                result[number, column] += value / looks
    return result


@leaf
def _surface(
    frame: Frame, surface: Array, view: int, pose: Array, radius: float, points: int, moments: Array
) -> tuple[float, ...]:
    """The fields from `confirmed` to `colour`. `moments` gets the sums of the colours."""
    scene, reach = frame.scene, tolerance(frame.scene, pose, radius)
    blur = 0.015 * radius * frame.lens[0] / pose[2, 3]
    confirmed = close = touching = through = hidden = unknown = background = colour = 0.0
    facing, moments[:] = (0.0, 0.0, 0.0), 0.0
    for at in range(points):
        point = moved(pose, triple(surface, view, at, 0))
        normal = turned(pose, triple(surface, view, at, NORMAL))
        weight, behind = agreement(scene, point, normal, reach)
        unknown += math.isnan(behind)
        through += behind > 1.3
        hidden += behind < -2
        if abs(behind) < 1.3:
            touching, close = touching + 1, close + weight / (1 + (behind / 0.35) ** 2)
        if weight > 0:
            confirmed, facing = confirmed + weight, plus(facing, normal, weight)
            y, x = cell_at(scene, *projected(scene.lens, point))
            background += weight * (scene.cells[y, x, PLANE] > BACKGROUND * radius)
            u, v = projected(frame.lens, point)
            seen = colours.opponent(colours.mean_pixel(frame.image, u, v, blur, blur))
            expected = colours.opponent(triple(surface, view, at, COLOUR))
            colour += weight * colours.likeness(seen, expected)
            colours.accumulate(moments, normal, seen, expected, weight)
    some = confirmed + 1e-9
    return (
        confirmed / points,
        close / (touching + 1e-9),
        through / points,
        hidden / points,
        unknown / points,
        background / some,
        1 - math.sqrt(dot(facing, facing)) / some,
        colour / some,
    )


@leaf
def _contour(
    frame: Frame, contour: Array, view: int, pose: Array, radius: float, points: int
) -> Vector:
    """The `depth_edge`, `goes_on` and `colour_edge` of a pose."""
    scene, cells, reach = frame.scene, frame.scene.cells, tolerance(frame.scene, pose, radius)
    margin = max(
        3.0, 0.08 * radius * scene.lens[0] / max(pose[2, 3], radius)
    )  # cells; normals blur over 2
    pixels = 0.35 * margin * frame.lens[0] / scene.lens[0]
    ends = goes_on = change = shown = 0.0
    for at in range(points):
        point, right, down, _ = edge_at(contour, view, at, pose)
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
            elif outside[2] > point[2] - reach or cells[v, u, PLANE] > BACKGROUND * radius:
                ends += 1  # the table that it stands on is nearer, but hides nothing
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
