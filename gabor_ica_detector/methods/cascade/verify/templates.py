"""Templates: what verification keeps of each view, in unit coordinates: centre 0, radius 1."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.methods.cascade.verify import retrieval
from gabor_ica_detector.methods.cascade.verify.edge_points import edge_points
from gabor_ica_detector.methods.cascade.verify.evidence import COLOUR_POINTS, COLOUR_STEP
from gabor_ica_detector.methods.cascade.verify.icp import fine_step
from gabor_ica_detector.methods.cascade.verify.masks import depth_map
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.methods.cascade.verify.point_states import INSIDE_STEPS
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

HULL_CORNERS, OUTLINE_CORNERS = 32, 64


class Template(NamedTuple):
    """One view's arrays or, stacked, those of many."""

    edges: Array
    colour_points: Array
    descriptor: Array
    shape: Array
    """The last two numbers of its ellipse, its log radius, and the angle of its long side."""
    hull: Array
    outline: Array
    depths: Array
    """Its mask, with `mask_map`, as `masks.depth_map` gives them."""
    mask_map: Array
    detail: Array
    """See `PaddedView.detail`."""
    perimeter: Array
    outer: Array
    """(EDGES,): whether each edge point lies on the outline, and not on a hole or on print."""
    rim_colours: Array
    """(3, EDGES): the BGR just inside each edge point."""
    nearest: Array
    """For each edge point the nearest colour point, and then the reverse."""
    contrasts: Array
    """(COLOUR_POINTS,): the strongest edge near each colour point, as a distance in BGR."""

    @property
    def points(self) -> tuple[Array, ...]:
        """What the kernels of matching take of a stack."""
        return self.edges, self.rim_colours, self.colour_points, self.contrasts, self.detail


def template_of(view: View, padded: PaddedView) -> Template:
    """Choose a view's points and describe it."""
    contours = cv2.findContours(padded.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outline = _grown(max(contours, key=cv2.contourArea))
    edges, colour_points = edge_points(view, padded, contours), _colour_points(padded)
    return Template(
        edges,
        colour_points,
        _descriptor(padded),
        np.r_[padded.ellipse[3:], padded.ellipse[2], _long_side(padded.hull)],
        padded.to_unit(_with_corners(padded.hull, HULL_CORNERS)),
        padded.to_unit(_with_corners(outline, OUTLINE_CORNERS)),
        *depth_map(padded),
        np.array(padded.detail),
        np.array(padded.perimeter),
        _on_contour(padded, edges, outline),
        *_surroundings(padded, edges, colour_points),
    )


def _on_contour(padded: PaddedView, edges: Array, contour: Array) -> Array:
    """Whether each edge point lies within two steps of a (count, 2) contour in pixels."""
    gaps = np.linalg.norm(edges[:2].T[:, None] - padded.to_unit(contour), axis=2).min(axis=1)
    return np.asarray(gaps * padded.radius < 2 * fine_step(padded.radius, padded.detail))


def _surroundings(padded: PaddedView, edges: Array, colour_points: Array) -> tuple[Array, ...]:
    """`Template.rim_colours`, `Template.nearest` and `Template.contrasts`."""
    step = fine_step(padded.radius, padded.detail)
    image = padded.reduced(step, 0.3)
    inside = edges[:2] - edges[2:4] * (INSIDE_STEPS * step / padded.radius)
    steps = [cv2.Sobel(image, -1, *order, ksize=1) for order in ((1, 0), (0, 1))]
    contrast = cv2.dilate(np.linalg.norm(steps, axis=3).max(axis=0), np.ones((3, 3)))
    gaps = np.hypot(*(edges[:2, :, None] - colour_points[:2, None]))
    return (
        np.ascontiguousarray(padded.read(image, inside.T[None], step)[0].T),
        np.r_[gaps.argmin(axis=1), gaps.argmin(axis=0)].astype(np.uint8),
        padded.read(contrast, colour_points[:2].T[None], step)[0],
    )


def _long_side(hull: Array) -> float:
    """The clockwise angle, within a quarter turn of zero, of the hull's smallest rectangle."""
    _, (width, height), degrees = cv2.minAreaRect(hull.astype(np.float32))
    period = 90 if abs(width - height) < 0.04 * width else 180
    return math.radians((degrees + 90 * (height > width) + period / 2) % period - period / 2)


def _grown(contour: Array) -> Array:
    """Move a contour from the centres of the rim's pixels to their outer sides."""
    points = contour.reshape(-1, 2) + 0.5
    tangents = np.roll(points, -2, axis=0) - np.roll(points, 2, axis=0)
    normals = tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]
    return np.asarray(points + 0.5 * normals)


def _with_corners(polygon: Array, count: int) -> Array:
    """Simplify a polygon to at most `count` corners, and repeat the last to fill up."""
    points, tolerance = polygon.astype(np.float32), 0.2
    while len(points) > count:
        points = cv2.approxPolyDP(polygon.astype(np.float32), tolerance, True).reshape(-1, 2)
        tolerance *= 1.3
    return np.pad(points, ((0, count - len(points)), (0, 0)), mode="edge")


def _colour_points(padded: PaddedView) -> Array:
    """Pairs of nearby points, spread over the inside, with their colours."""
    rng, pairs, depth = np.random.default_rng(0), COLOUR_POINTS // 2, padded.depth
    least = min(1 + padded.detail * padded.radius, float(np.quantile(depth[depth > 0], 0.4)))
    inside = padded.to_unit(np.argwhere(depth >= least)[:, ::-1] + 0.5)
    first = inside[((np.arange(pairs) + rng.random(pairs)) / pairs * len(inside)).astype(int)]
    turns = np.exp(7j * rng.random((pairs, 6))) * 2 * COLOUR_STEP * padded.detail
    tries = first[:, None] + np.stack([turns.real, turns.imag], axis=-1)
    second = tries[np.arange(pairs), np.minimum(padded.read(depth, tries), least).argmax(axis=1)]
    points, detail = np.r_[first, second], COLOUR_STEP * padded.detail * padded.radius
    step = max(1.0, detail / 2)
    colours = padded.read(padded.reduced(step, 0.3 * detail / step), points[None], step)[0]
    return np.c_[points, colours].T.astype(np.float32, order="C")


def _descriptor(padded: PaddedView) -> Array:
    """The weights whose product with a polar description says how like this view it is."""
    raw = np.empty((retrieval.SECTORS, retrieval.CHANNELS, retrieval.RINGS), np.float32)
    retrieval.describe(*padded.pyramid, padded.ellipse[0], padded.ellipse[1], padded.radius, raw)
    edges, light, colours = np.split(raw, [2, 3], axis=1)
    soft = cv2.GaussianBlur(padded.mask.astype(np.float32) / 255, (0, 0), 0.06 * padded.radius)
    halo = cv2.blur(soft, (int(0.5 * padded.radius) + 1,) * 2)
    inside, close = (padded.read(mask, retrieval.sample_points())[:, None] for mask in (soft, halo))
    # Outer rings are longer, and count a little more.
    area = np.sqrt(np.arange(retrieval.RINGS) + 0.5)

    near = np.minimum(6 * inside, 1)
    edges = edges * near * area
    edges += 0.3 * (np.roll(edges, 1, 2) + np.roll(edges, -1, 2)) * near
    light = _centred(light, inside**3 * area)
    colours = _centred(colours * inside, np.minimum(inside + 4 * close, 1) * area)
    # Each kind has a weight, and a strength below which it fades rather than being normalised.
    parts = (edges, 1.0, 0.5), (light, 2.0, 0.8), (colours, 0.8, 2.0)
    scaled = [weight * part / (np.linalg.norm(part) + least) for part, weight, least in parts]
    return np.concatenate(scaled, axis=1).ravel().astype(np.float16)


def _centred(values: Array, weights: Array) -> Array:
    mean = (values * weights).sum((0, 2), keepdims=True) / (weights.sum() + 1e-6)
    return np.asarray((values - mean) * weights)
