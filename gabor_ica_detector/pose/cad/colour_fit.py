"""Refine poses on a colour crop along correspondence lines, and measure how they fit."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import colours
from gabor_ica_detector.pose.cad.crops import Crop
from gabor_ica_detector.pose.cad.vectors import (
    across_edge,
    allowed_view,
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
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, NORMAL, STRENGTH, Viewpoints

LINE = 12  # samples across an edge
REGION_GAIN, EDGE_GAIN = 4.0, 3.0  # the log odds that a perfect step of each kind gives a place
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
    colour: Array
    """The likeness of the surface's colours to the mesh's."""
    pattern: Array
    """Their correlation."""
    patterned: Array
    """How much of a pattern the mesh has there."""
    shading: Array
    """The share of the changes in brightness that one distant lamp explains."""
    visible: Array
    """The share of the surface that is in the frame, and not in the background's colours."""


MEASURES = len(ColourEvidence._fields)


@inner
def _nearest(crop: Crop, x: float, y: float) -> tuple[int, int]:
    last = len(crop.foreground) - 1.0
    return int(min(max(y + 0.5, 0.0), last)), int(min(max(x + 0.5, 0.0), last))


@kernel
def refine(
    crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int, strides: Array
) -> None:
    """Take a step for each of `strides`: the pixels between the samples of a line."""
    system, line = np.zeros((7, 6)), np.zeros((1, LINE, 4))
    image, foreground = crop.image, crop.foreground
    for pose in poses:
        for stride in strides:
            view = nearest_view(views.directions, pose)[0]
            for at in range(points + int(points // 2 * views.edges[view, 0, STRENGTH])):
                rows, row = (views.contour, at) if at < points else (views.edges, at - points)
                point = moved(pose, triple(rows, view, row, 0))
                right, down, motion = across_edge(
                    point, turned(pose, triple(rows, view, row, NORMAL))
                )
                x, y = projected(crop.lens, point)
                for sample in range(LINE):
                    offset = (sample - (LINE - 1) / 2) * stride
                    v, u = _nearest(crop, x + offset * right, y + offset * down)
                    line[0, sample, 0], line[0, sample, 1], line[0, sample, 2] = triple(
                        image, v, u, 0
                    )
                    line[0, sample, 3] = foreground[v, u] if at < points else 0.0
                offset, weight = _locate_edge(line)
                constrain(
                    system, pose, point, motion, offset * stride * point[2] / crop.lens[0], weight
                )
            step(system, pose, radius, 0.0004 * points)


@inner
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


@inner
def _edge_strength(image: Array, x: float, y: float, right: float, down: float) -> float:
    """From 0 to 1, how much of an edge there is with this normal, whose length sets the scale."""
    a, b = colours.pixel(image, x - right, y - down), colours.pixel(image, x + right, y + down)
    along = minus(
        colours.pixel(image, x - down, y + right), colours.pixel(image, x + down, y - right)
    )
    across, level = minus(a, b), (a[0] + a[1] + a[2] + b[0] + b[1] + b[2]) / 6 + 2 * colours.DARK
    return dot(across, across) / (dot(across, across) + 3 * dot(along, along) + (0.12 * level) ** 2)


@kernel
def measure(crop: Crop, views: Viewpoints, radius: float, poses: Array, points: int) -> Array:
    """(poses, MEASURES): the fields of `ColourEvidence`, from so many surface points."""
    result, moments = np.zeros((len(poses), MEASURES)), np.zeros(colours.MOMENTS)
    image, foreground, reach = crop.image, crop.foreground, 1.3 * len(crop.image) / 128
    lamp = np.zeros((5, 5))
    for number, pose in enumerate(poses):
        view = allowed_view(views.directions, pose, radius)
        if view < 0:
            continue
        region = contour = edges = busy = filled = colour = visible = 0.0
        for at in range(points // 2):
            point = moved(pose, triple(views.contour, view, at, 0))
            right, down, _ = across_edge(
                point, turned(pose, triple(views.contour, view, at, NORMAL))
            )
            x, y = projected(crop.lens, point)
            contour += _edge_strength(image, x, y, reach * right, reach * down)
            for offset in (reach, 3 * reach):
                region += foreground[_nearest(crop, x - offset * right, y - offset * down)]
                region -= foreground[_nearest(crop, x + offset * right, y + offset * down)]
        for at in range(points // 4):
            point = moved(pose, triple(views.edges, view, at, 0))
            right, down, _ = across_edge(point, turned(pose, triple(views.edges, view, at, NORMAL)))
            x, y = projected(crop.lens, point)
            edges += _edge_strength(image, x, y, reach * right, reach * down)
            x, y = projected(crop.lens, moved(pose, triple(views.surface, view, at, 0)))
            busy += _edge_strength(image, x, y, reach * right, reach * down)
        moments[:], lamp[:] = 0.0, 0.0
        for at in range(points):
            x, y = projected(crop.lens, moved(pose, triple(views.surface, view, at, 0)))
            own = foreground[_nearest(crop, x, y)]
            seen = colours.opponent(colours.pixel(image, x, y))
            expected = colours.opponent(triple(views.surface, view, at, COLOUR))
            filled += own
            visible += own > 0.25 and crop.in_frame[_nearest(crop, x, y)]
            colour += colours.likeness(seen, expected)
            colours.accumulate(moments, seen, expected, 0.2 + own)
            row = (
                1.0,
                *turned(pose, triple(views.surface, view, at, NORMAL)),
                math.log(seen[2] / expected[2]),
            )
            for first in range(5):
                for second in range(5):
                    lamp[first, second] += own * row[first] * row[second]
        pattern, patterned = colours.correlation(moments)
        values = (
            region / points,
            contour / (points // 2),
            (edges - busy) / (points // 4) * views.edges[view, 0, STRENGTH],
            filled / points,
            colour / points,
            pattern,
            patterned,
            _explained(lamp),
            visible / points,
        )
        for column, value in enumerate(values):
            result[number, column] = value
    return result


@inner
def _explained(products: Array) -> float:
    """R squared of the last variable on the others, from their (5, 5) products; the first is 1."""
    count, variance = products[0, 0] + 1e-9, 0.0
    for pivot in range(4):
        scale = 1 / (products[pivot, pivot] + (0.01 * count if pivot else 1e-9))
        for row in range(pivot + 1, 5):
            for column in range(pivot + 1, 5):
                products[row, column] -= products[row, pivot] * products[pivot, column] * scale
        if pivot == 0:
            variance = products[4, 4]
    return (variance - products[4, 4]) / (variance + 0.002 * count)
