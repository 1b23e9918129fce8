"""Refine poses on a colour crop along correspondence lines, and measure how they fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels import simd
from gabor_ica_detector.kernels.compilation import kernel, leaf
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colours
from gabor_ica_detector.pose.cad.crops import Crop
from gabor_ica_detector.pose.cad.vectors import (
    Lens,
    allowed_view,
    constrain,
    dot,
    edge_at,
    minus,
    moved,
    nearest_view,
    projected,
    step,
    triple,
    turned,
)
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, NORMAL, STRENGTH, Viewpoints

LINE = simd.WIDTH + 3  # samples across an edge
REGION_GAIN, EDGE_GAIN = 5.0, 3.0  # the log odds that a perfect step of each kind gives a place
EDGE_SCALE = 0.01  # of a crop's side: how far either side of an edge its colours are read
FAINT_CONTOUR, FAINT_INNER = 0.12, 0.06  # of the brightness: the step of a half-strong edge
NO_MATCH = 20.0  # the odds that a line does not show its edge


class ColourEvidence(NamedTuple):
    """How a pose fits a crop. Each is from 0 to 1, or from -1 if it is a difference."""

    inside: Array
    """How much the colours just inside the contour are the foreground's."""
    outside: Array
    """And those just outside it."""
    contour: Array
    """The strength of the edges along the contour."""
    clutter: Array
    """And of those a little way off it, which any contour there would have."""
    edges: Array
    """By how much the inner edges are stronger than the rest of the surface."""
    visible: Array
    """The share of the surface that is in the frame, and not in the background's colours."""
    colour: Array
    """The likeness of the surface's colours to the mesh's."""
    pattern: Array
    """Their correlation, once what a lamp could explain is taken out."""
    patterned: Array
    """How much of a pattern the mesh has there."""
    shading: Array
    """The share of the changes in brightness that one distant lamp explains."""
    look: Array
    """How the brightness correlates with the mesh's under light from above and ahead."""
    silhouette: Array
    """Its area over the part's largest."""


MEASURES = len(ColourEvidence._fields)


@leaf
def _nearest(crop: Crop, x: float, y: float) -> tuple[np.uint64, np.uint64]:
    last = len(crop.foreground) - 1.0
    row, column = int(min(max(y + 0.5, 0.0), last)), int(min(max(x + 0.5, 0.0), last))
    return np.uint64(row), np.uint64(column)  # unsigned, so that indexing tests no sign


@kernel
def refine(
    crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int, strides: Array
) -> None:
    """Take a step for each of `strides`: the pixels between the samples of a line."""
    system, line = np.zeros((7, 6)), np.zeros((4, LINE), np.float32)
    for pose in poses:
        for stride in strides:
            view = nearest_view(views.directions, pose)[0]
            inner = int(points // 2 * views.edges[view, 0, STRENGTH])
            _match_lines(
                system, crop, views.contour[view : view + 1, :points], pose, stride, 1.0, line
            )
            _match_lines(
                system, crop, views.edges[view : view + 1, :inner], pose, stride, 0.0, line
            )
            step(system, pose, radius, 0.0004 * points)


@leaf
def _match_lines(
    system: Array, crop: Crop, rows: Array, pose: Array, stride: float, region: float, line: Array
) -> None:
    """Look for each edge along its normal. `region` is 1 if the foreground ends there, else 0."""
    for at in range(rows.shape[1]):
        point, right, down, motion = edge_at(rows, 0, at, pose)
        x, y = projected(crop.lens, point)
        for sample in range(LINE):
            offset = (sample - (LINE - 1) / 2) * stride
            v, u = _nearest(crop, x + offset * right, y + offset * down)
            for channel in range(3):
                line[channel, sample] = crop.image[v, u, channel]
            line[3, sample] = region * crop.foreground[v, u]
        offset, weight = _locate_edge(line)
        constrain(system, pose, point, motion, offset * stride * point[2] / crop.lens[0], weight)


@leaf
def _locate_edge(line: Array) -> tuple[float, float]:
    """The expected place of the edge, in samples from the line's middle, and its weight.

    `line` is (4, LINE): blue, green, red and foreground. Each lane tries one place.
    """
    gap, level = simd.splat(0.0), simd.splat(2 * colours.DARK)
    for channel in range(3):
        before, after = simd.load(line, channel * LINE + 1), simd.load(line, channel * LINE + 2)
        gap, level = gap + (before - after) * (before - after), level + (before + after) * (1 / 6)
    edge = gap / (gap + colours.HALF_CONTRAST**2 * level * level)
    region = simd.load(line, 3 * LINE) + simd.load(line, 3 * LINE + 1)
    region -= simd.load(line, 3 * LINE + 2) + simd.load(line, 3 * LINE + 3)
    place = simd.ramp() - (simd.WIDTH - 1) / 2
    odds = 1 + (REGION_GAIN / 2 * region + EDGE_GAIN * edge - 0.1 * place * place) * (1 / 16)
    for _ in range(4):  # the sixteenth power stands for the exponential
        odds *= odds
    total = simd.total(odds)
    mean = simd.total(odds * place) / total
    variance = simd.total(odds * place * place) / total - mean * mean
    return mean, total / ((total + NO_MATCH) * (0.7 + variance) * (1 + mean * mean / 4))


@leaf
def _edge_strength(
    image: Array, x: float, y: float, right: float, down: float, faint: float
) -> float:
    """From 0 to 1, how much of an edge there is with this normal, whose length sets the scale."""
    a, b = colours.pixel(image, x - right, y - down), colours.pixel(image, x + right, y + down)
    along = minus(
        colours.pixel(image, x - down, y + right), colours.pixel(image, x + down, y - right)
    )
    across, level = minus(a, b), (a[0] + a[1] + a[2] + b[0] + b[1] + b[2]) / 6 + 2 * colours.DARK
    return dot(across, across) / (
        dot(across, across) + 3 * dot(along, along) + (faint * level) ** 2
    )


@leaf
def inner_edges(
    image: Array, lens: Lens, views: Viewpoints, view: int, pose: Array, points: int, scale: float
) -> float:
    """By how much a pose's inner edges are stronger than its surface, at `scale` pixels."""
    lead = 0.0
    for at in range(points):
        point, right, down, _ = edge_at(views.edges, view, at, pose)
        x, y = projected(lens, point)
        lead += _edge_strength(image, x, y, scale * right, scale * down, FAINT_INNER)
        x, y = projected(lens, moved(pose, triple(views.surface, view, at, 0)))
        lead -= _edge_strength(image, x, y, scale * right, scale * down, FAINT_INNER)
    return float(lead / points * views.edges[view, 0, STRENGTH])


@kernel
def measure(crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int) -> Array:
    """(poses, MEASURES): the fields of `ColourEvidence`, from so many surface points."""
    result, moments = np.zeros((len(poses), MEASURES)), np.zeros(colours.MOMENTS)
    scale = max(1.0, EDGE_SCALE * len(crop.image))
    largest = np.float64(views.areas.max())
    for number, pose in enumerate(poses):
        view = allowed_view(views.directions, pose, radius)
        if view >= 0:
            contour = _contour(crop, views.contour, view, pose, points // 2, scale)
            edges = inner_edges(crop.image, crop.lens, views, view, pose, points // 4, scale)
            surface = _surface(crop, views.surface, view, pose, points, moments)
            row = (
                *contour,
                edges,
                *surface,
                *colours.compare(moments),
                views.areas[view] / largest,
            )
            for column, value in enumerate(row):
                result[number, column] = value
    return result


@leaf
def _contour(
    crop: Crop, rows: Array, view: int, pose: Array, points: int, scale: float
) -> tuple[float, float, float, float]:
    """The fields from `inside` to `clutter`."""
    inside = outside = contour = clutter = 0.0
    for at in range(points):
        point, right, down, _ = edge_at(rows, view, at, pose)
        x, y = projected(crop.lens, point)
        contour += _edge_strength(crop.image, x, y, scale * right, scale * down, FAINT_CONTOUR)
        for offset in (scale, 3 * scale):
            inside += crop.foreground[_nearest(crop, x - offset * right, y - offset * down)]
            outside += crop.foreground[_nearest(crop, x + offset * right, y + offset * down)]
        aside = 3 * scale if at % 2 else -3 * scale
        x, y = x + aside * right, y + aside * down
        clutter += _edge_strength(crop.image, x, y, scale * right, scale * down, FAINT_CONTOUR)
    return inside / (2 * points), outside / (2 * points), contour / points, clutter / points


@leaf
def _surface(
    crop: Crop, rows: Array, view: int, pose: Array, points: int, moments: Array
) -> tuple[float, float]:
    """The `visible` and `colour` of a pose. `moments` gets the sums of the colours."""
    visible = colour = 0.0
    moments[:] = 0.0
    for at in range(points):
        y, x = _nearest(crop, *projected(crop.lens, moved(pose, triple(rows, view, at, 0))))
        own, seen = crop.foreground[y, x], colours.opponent(triple(crop.image, y, x, 0))
        expected = colours.opponent(triple(rows, view, at, COLOUR))
        visible += own > 0.25 and crop.in_frame[y, x]
        colour += colours.likeness(seen, expected)
        colours.accumulate(
            moments, turned(pose, triple(rows, view, at, NORMAL)), seen, expected, 0.05 + own
        )
    return visible / points, colour / points
