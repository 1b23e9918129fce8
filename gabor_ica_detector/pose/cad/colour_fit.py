"""Refine poses on a colour crop along correspondence lines, and measure how they fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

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

LINE = 12  # samples across an edge
REGION_GAIN, EDGE_GAIN = 4.0, 3.0  # the log odds that a perfect step of each kind gives a place
EDGE_SCALE = 0.01  # of a crop's side: how far either side of an edge its colours are read
NO_MATCH = 4.0  # the odds that a line does not show its edge


class ColourEvidence(NamedTuple):
    """How a pose fits a crop. Each is from 0 to 1, or from -1 if it is a difference."""

    region: Array
    """How much more the colours just inside the contour are the part's than those outside."""
    contour: Array
    """The strength of the edges along the contour."""
    edges: Array
    """By how much the inner edges are stronger than the rest of the surface."""
    filled: Array
    """The share of the surface in the foreground's colours."""
    visible: Array
    """The share of the surface that is in the frame, and not in the background's colours."""
    colour: Array
    """The likeness of the surface's colours to the mesh's."""
    pattern: Array
    """Their correlation."""
    patterned: Array
    """How much of a pattern the mesh has there."""
    shading: Array
    """The share of the changes in brightness that one distant lamp explains."""


MEASURES = len(ColourEvidence._fields)


@leaf
def _nearest(crop: Crop, x: float, y: float) -> tuple[int, int]:
    last = len(crop.foreground) - 1.0
    return int(min(max(y + 0.5, 0.0), last)), int(min(max(x + 0.5, 0.0), last))


@kernel
def refine(
    crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int, strides: Array
) -> None:
    """Take a step for each of `strides`: the pixels between the samples of a line."""
    system, line = np.zeros((7, 6)), np.zeros((1, LINE, 4))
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
            line[0, sample, 0], line[0, sample, 1], line[0, sample, 2] = triple(crop.image, v, u, 0)
            line[0, sample, 3] = region * crop.foreground[v, u]
        offset, weight = _locate_edge(line)
        constrain(system, pose, point, motion, offset * stride * point[2] / crop.lens[0], weight)


@leaf
def _locate_edge(line: Array) -> tuple[float, float]:
    """The expected place of the edge, in samples from the line's middle, and its weight."""
    total = first = second = 0.0
    for at in range(2, LINE - 1):
        place = at - LINE / 2
        region = (line[0, at - 2, 3] + line[0, at - 1, 3] - line[0, at, 3] - line[0, at + 1, 3]) / 2
        edge = colours.contrast(triple(line, 0, at - 1, 0), triple(line, 0, at, 0))
        odds = (
            1 + (REGION_GAIN * region + EDGE_GAIN * edge - place * place / 10) / 16
        ) ** 16  # exp
        total, first, second = total + odds, first + odds * place, second + odds * place * place
    mean = first / total
    return mean, total / (total + 5 * NO_MATCH) / (0.7 + second / total - mean * mean) / (
        1 + mean * mean / 4
    )


@leaf
def _edge_strength(image: Array, x: float, y: float, right: float, down: float) -> float:
    """From 0 to 1, how much of an edge there is with this normal, whose length sets the scale."""
    a, b = colours.pixel(image, x - right, y - down), colours.pixel(image, x + right, y + down)
    along = minus(
        colours.pixel(image, x - down, y + right), colours.pixel(image, x + down, y - right)
    )
    across, level = minus(a, b), (a[0] + a[1] + a[2] + b[0] + b[1] + b[2]) / 6 + 2 * colours.DARK
    return dot(across, across) / (dot(across, across) + 3 * dot(along, along) + (0.12 * level) ** 2)


@leaf
def inner_edges(
    image: Array, lens: Lens, views: Viewpoints, view: int, pose: Array, points: int, scale: float
) -> float:
    """By how much a pose's inner edges are stronger than its surface, at `scale` pixels."""
    lead = 0.0
    for at in range(points):
        point, right, down, _ = edge_at(views.edges, view, at, pose)
        x, y = projected(lens, point)
        lead += _edge_strength(image, x, y, scale * right, scale * down)
        x, y = projected(lens, moved(pose, triple(views.surface, view, at, 0)))
        lead -= _edge_strength(image, x, y, scale * right, scale * down)
    return float(lead / points * views.edges[view, 0, STRENGTH])


@kernel
def measure(crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int) -> Array:
    """(poses, MEASURES): the fields of `ColourEvidence`, from so many surface points."""
    result, moments = np.zeros((len(poses), MEASURES)), np.zeros(colours.MOMENTS)
    scale = EDGE_SCALE * len(crop.image)
    for number, pose in enumerate(poses):
        view = allowed_view(views.directions, pose, radius)
        if view >= 0:
            contour = _contour(crop, views.contour, view, pose, points // 2, scale)
            edges = inner_edges(crop.image, crop.lens, views, view, pose, points // 4, scale)
            surface = _surface(crop, views.surface, view, pose, points, moments)
            row = (*contour, edges, *surface, *colours.compare(moments))
            for column, value in enumerate(row):
                result[number, column] = value
    return result


@leaf
def _contour(
    crop: Crop, rows: Array, view: int, pose: Array, points: int, scale: float
) -> tuple[float, float]:
    """The `region` and `contour` of a pose."""
    region = contour = 0.0
    for at in range(points):
        point, right, down, _ = edge_at(rows, view, at, pose)
        x, y = projected(crop.lens, point)
        contour += _edge_strength(crop.image, x, y, scale * right, scale * down)
        for offset in (scale, 3 * scale):
            region += crop.foreground[_nearest(crop, x - offset * right, y - offset * down)]
            region -= crop.foreground[_nearest(crop, x + offset * right, y + offset * down)]
    return region / (2 * points), contour / points


@leaf
def _surface(
    crop: Crop, rows: Array, view: int, pose: Array, points: int, moments: Array
) -> tuple[float, float, float]:
    """The `filled`, `visible` and `colour` of a pose. `moments` gets the sums of the colours."""
    filled = visible = colour = 0.0
    moments[:] = 0.0
    for at in range(points):
        y, x = _nearest(crop, *projected(crop.lens, moved(pose, triple(rows, view, at, 0))))
        own, seen = crop.foreground[y, x], colours.opponent(triple(crop.image, y, x, 0))
        expected = colours.opponent(triple(rows, view, at, COLOUR))
        filled += own
        visible += own > 0.25 and crop.in_frame[y, x]
        colour += colours.likeness(seen, expected)
        colours.accumulate(
            moments, turned(pose, triple(rows, view, at, NORMAL)), seen, expected, 0.05 + own
        )
    return filled / points, visible / points, colour / points
