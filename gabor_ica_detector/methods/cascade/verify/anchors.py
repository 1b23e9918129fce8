"""Each view's anchor: its own mark, one carried from a neighbour, or a point on the object."""

from __future__ import annotations

import math

import cv2
import numpy as np
from scipy.sparse.csgraph import dijkstra

from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.methods.cascade.verify.padded_view import PAD, PaddedView
from gabor_ica_detector.methods.cascade.verify.pose_graph import Link
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.plain_backdrop import without_holes

SAME_MARK = 0.06  # radii: marks so close are one point, clicked twice
# Shares of the greatest depth inside the outline: that of a centroid which is on the object, and
# that of the point which stands in for one that is not.
ON_OBJECT, WELL_INSIDE = 0.25, 0.8
UNLINKED = 1.0  # the variance of going between any two views of a face, by their reference


def place_anchors(
    views: list[View],
    padded_views: list[PaddedView],
    references: Array,
    maps: Array,
    symmetry: Array,
    links: list[Link],
) -> Array:
    """Return each view's anchor, (views, 2), in the unit coordinates of its face's reference."""
    depths = [padded.depth for padded in padded_views]
    for first in np.unique(references):
        solid = np.pad(without_holes(views[first]), PAD)
        depths[first] = cv2.distanceTransform(solid, cv2.DIST_L2, 3)
    marks = _marks(views, padded_views, references, maps, symmetry)
    anchors = np.array(list(map(_default, padded_views, depths)))
    for first in set(references.tolist()).difference(references[list(marks)].tolist()):
        # The centroid moves smoothly from view to view, but a point that stands in for it may not.
        if not np.allclose(anchors[first], _centroid(padded_views[first])):
            marks[first] = anchors[first]

    variances = np.where(references == references[:, None], UNLINKED, 0)
    warps = maps @ np.linalg.inv(maps)[:, None]
    for first, second, warp, variance in links:
        variances[first, second] = variances[second, first] = variance
        if symmetry[first] == 1:  # Otherwise the link may turn the mark to an equivalent place.
            warps[first, second], warps[second, first] = warp, np.linalg.inv(warp)
    if marks:
        ways, parents, _ = dijkstra(
            variances, indices=list(marks), min_only=True, return_predecessors=True
        )
        for index in np.argsort(ways)[: np.isfinite(ways).sum()].tolist():
            if index in marks:
                anchors[index] = marks[index]
                continue
            parent = parents[index]
            anchors[index] = project(anchors[parent, None], warps[parent, index])[0]
            depth = _depth_at(padded_views[parent], depths[parent], anchors[parent])
            if depth > 1 and _depth_at(padded_views[index], depths[index], anchors[index]) < 0.5:
                anchors[index] = _nearest(padded_views[index], depths[index], anchors[index], depth)
    return np.linalg.solve(maps, np.c_[anchors, np.ones(len(views))][..., None])[:, :2, 0]


def _marks(
    views: list[View],
    padded_views: list[PaddedView],
    references: Array,
    maps: Array,
    symmetry: Array,
) -> dict[int, Array]:
    """The marks in their views' unit coordinates. One near its face's first is moved onto that."""
    marks: dict[int, Array] = {}
    firsts: dict[int, complex] = {}
    for index, (view, padded) in enumerate(zip(views, padded_views, strict=True)):
        if view.anchor is None:
            continue
        own = project(padded.to_unit(np.add([view.anchor], PAD)), np.linalg.inv(maps[index]))
        if (first := firsts.get(references[index])) is None:
            firsts[references[index]] = complex(*own[0])
        else:
            period = 2 * math.pi / symmetry[index]
            turn = np.angle(first * complex(*own[0]).conjugate())
            own = project(own, similarity(1, round(turn / period) * period))
            if abs(complex(*own[0]) - first) < SAME_MARK:
                own = np.array([[first.real, first.imag]])
        marks[index] = project(own, maps[index])[0]
    return marks


def _centroid(padded: PaddedView) -> Array:
    return padded.to_unit(np.argwhere(padded.mask).mean(axis=0)[::-1] + 0.5)


def _default(padded: PaddedView, depths: Array) -> Array:
    """The centroid or, if that is in the air, the nearest point well inside the object."""
    centroid = _centroid(padded)
    if _depth_at(padded, depths, centroid) >= ON_OBJECT * depths.max():
        return centroid
    return _nearest(padded, depths, centroid, math.inf)


def _depth_at(padded: PaddedView, depths: Array, point: Array) -> float:
    return float(padded.read(depths, point[None, None])[0, 0])


def _nearest(padded: PaddedView, depths: Array, point: Array, depth: float) -> Array:
    """The nearest point that is `depth` pixels inside the outline, or else well inside it."""
    deep = depths >= min(depth, WELL_INSIDE * depths.max())
    places = padded.to_unit(np.argwhere(deep)[:, ::-1] + 0.5)
    return np.asarray(places[np.hypot(*(places - point).T).argmin()])
