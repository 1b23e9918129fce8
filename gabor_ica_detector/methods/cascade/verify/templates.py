"""What the verify stage keeps of each view, in unit coordinates: centre 0, radius 1."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.matching.ellipses import ellipse_of
from gabor_ica_detector.matching.pyramid import Pyramid, build_pyramid, cut
from gabor_ica_detector.methods.cascade.verify import align, polar
from gabor_ica_detector.methods.cascade.verify.align import EDGES
from gabor_ica_detector.methods.cascade.verify.evidence import DOT_STEP, DOTS
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import hull_of

HULL_CORNERS, OUTLINE_CORNERS = 32, 64
STENCIL, STENCIL_REACH = 32, 1.4  # a view's mask as a small bitmap, and the radii that it spans
FINE_STEP = 0.04  # the detail that edge points see, in radii
PAD = 12


class Template(NamedTuple):
    """One view's arrays or, stacked, those of many."""

    edges: Array
    dots: Array
    descriptor: Array
    shape: Array
    """The last two numbers of its ellipse, its log radius, and the angle of its long side."""
    hull: Array
    outline: Array
    stencil: Array
    centroid: Array


class Stage(NamedTuple):
    """A view set out as if it were a frame."""

    pyramid: Pyramid
    mask: Array
    ellipse: Array
    hull: Array

    @property
    def pose(self) -> Array:
        """The 3x3 map from unit coordinates to the stage."""
        radius = math.exp(self.ellipse[2])
        return np.array([[radius, 0, self.ellipse[0]], [0, radius, self.ellipse[1]], [0, 0, 1]])


def stage_of(view: View) -> Stage:
    """Pad a view by PAD. One with no surroundings gets a plain backdrop that shows its outline."""
    image = cv2.copyMakeBorder(view.image, PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE)
    mask, hull = np.pad(view.mask, PAD), hull_of(view) + PAD
    if view.backdrop is None:
        rim = cv2.subtract(mask, cv2.erode(mask, np.ones((5, 5))))
        image[mask == 0] = 235 if np.mean(cv2.mean(image, rim)[:3]) < 128 else 20
    return Stage(build_pyramid(image), mask, ellipse_of(hull), hull)


def template_of(view: View, stage: Stage) -> Template:
    """Choose a view's points and describe it."""
    rng = np.random.default_rng(0)
    centre, radius = stage.ellipse[:2], math.exp(stage.ellipse[2])
    contours = cv2.findContours(stage.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outer = max(contours, key=cv2.contourArea)
    moments = cv2.moments(stage.mask, binaryImage=True)
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    grid = (np.indices((STENCIL, STENCIL)).T + 0.5) * 2 / STENCIL - 1
    return Template(
        _edges(view, stage, contours),
        _dots(stage, rng),
        _descriptor(stage),
        np.r_[stage.ellipse[3:], stage.ellipse[2], _long_side(stage.hull)],
        (_with_corners(stage.hull, HULL_CORNERS) - centre) / radius,
        (_with_corners(_grown(outer), OUTLINE_CORNERS) - centre) / radius,
        _read(stage.mask, grid * STENCIL_REACH * radius + centre) > 127,
        (centroid - centre) / radius,
    )


def _long_side(hull: Array) -> float:
    """The clockwise angle, within a quarter turn of zero, of the hull's smallest rectangle."""
    _, (width, height), degrees = cv2.minAreaRect(hull.astype(np.float32))
    period = 90 if abs(width - height) < 0.04 * width else 180
    return math.radians((degrees + 90 * (height > width) + period / 2) % period - period / 2)


def _read(image: Array, points: Array) -> Array:
    """Interpolate a picture at (rows, columns, 2) points."""
    return np.asarray(cv2.remap(image, (points - 0.5).astype(np.float32), None, cv2.INTER_LINEAR))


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


def _spread(points: Array, worth: Array, count: int) -> Array:
    """Index points one by one, each the best by worth times distance from those before."""
    places = points[:, 0] + 1j * points[:, 1]
    gaps, chosen = np.full(len(points), 1e6), []
    for _ in range(count):
        chosen.append(int((gaps * worth).argmax()))
        gaps = np.minimum(gaps, abs(places - places[chosen[-1]]))
    return np.array(chosen, int)


def _edges(view: View, stage: Stage, contours: tuple[Array, ...]) -> Array:
    """Points on the outline and on the strongest edges inside it, mixed evenly."""
    centre, radius = stage.ellipse[:2], math.exp(stage.ellipse[2])
    step = max(align.LEAST_STEP, FINE_STEP * radius)
    rim = np.concatenate(contours).reshape(-1, 2)
    rim = rim[:: 1 + len(rim) // 400]
    soft = cv2.GaussianBlur(stage.mask.astype(np.float32), (0, 0), max(1.6, 0.8 * step))
    outward = -np.stack(
        [cv2.Sobel(soft, -1, *order)[rim[:, 1], rim[:, 0]] for order in ((1, 0), (0, 1))], 1
    )
    length = np.hypot(*outward.T)[:, None] + 1e-6
    rim_points = np.c_[
        rim + 0.5 + 0.5 * outward / length,
        outward / length,
        np.ones(len(rim)),
        np.zeros(len(rim)),
        np.ones(len(rim)),
    ]
    inner_points, strength = _inner_edges(stage, step)
    most = EDGES * (0.45 if view.traced else 0.7)
    inner = int(min(most, strength.sum() * step / (0.1 * radius), len(strength)))
    order = np.argsort(
        np.r_[
            (np.arange(EDGES - inner) + 0.4) / (EDGES - inner),
            (np.arange(inner) + 0.6) / max(inner, 1),
        ]
    )
    chosen = (
        rim_points[_spread(rim_points, length[:, 0] ** 0.5, EDGES - inner)],
        inner_points[_spread(inner_points, strength**2, inner)],
    )
    edges = np.concatenate(chosen)[order].T.astype(np.float32, order="C")
    edges[:2] = (edges[:2] - centre[:, None]) / radius

    # Put each point where the search itself finds the edge, so that a perfect match has no bias.
    found = np.empty((align.PROBE_ROWS, EDGES), np.float32)
    align.probe(
        *stage.pyramid, edges, EDGES, stage.pose[:2], step, 1 if view.backdrop is None else 2, found
    )
    edges[:2] += edges[2:4] * found[align.OFFSET] * (found[align.AGREEMENT] > 0.3) / radius
    edges[align.WEIGHT] = np.clip(found[align.AGREEMENT] * 1.3, 0.15, 1)
    return edges


def _inner_edges(stage: Stage, step: float) -> tuple[Array, Array]:
    """Candidate points as rows of a view's edges, in pixels, and their strengths from 0 to 1."""
    rows, columns = (math.ceil(side / step / 8) * 8 for side in stage.mask.shape)
    planes = np.empty((3, rows, columns), np.float32)
    cut(*stage.pyramid, np.array([[step, 0, 0], [0, step, 0]]), 0, 0, planes)
    image = cv2.GaussianBlur(cv2.merge(list(planes)), (0, 0), 0.7)
    across, down = cv2.Sobel(image, -1, 1, 0) / 8, cv2.Sobel(image, -1, 0, 1) / 8
    peaks = cv2.Canny(
        (4 * across).astype(np.int16), (4 * down).astype(np.int16), 8, 12, L2gradient=True
    )
    points = np.argwhere(peaks)[:, ::-1]
    depth = cv2.distanceTransform(stage.mask, cv2.DIST_L2, 3)
    spots = np.minimum(((points + 0.5) * step).astype(int), np.array(depth.shape[::-1]) - 1)
    x, y = points[depth[spots[:, 1], spots[:, 0]] > 2 * step + 0.5].T
    tensor = ((across + 1j * down) ** 2).sum(axis=2)
    smooth = (
        cv2.blur(np.dstack([tensor.real, tensor.imag, abs(tensor)]), (3, 3))[y, x]
        if len(x)
        else np.zeros((0, 3))
    )
    angle, power = np.arctan2(smooth[:, 1], smooth[:, 0]) / 2, abs(tensor[y, x])
    straight = np.hypot(smooth[:, 0], smooth[:, 1]) / (smooth[:, 2] + 1e-6)
    strength = straight * power / (power + (0.025 * image[y, x].sum(axis=1) + 6) ** 2)
    rise = (
        across[y, x].sum(axis=1) * np.cos(angle) + down[y, x].sum(axis=1) * np.sin(angle)
    ) / np.sqrt(3 * power + 1e-6)
    ones = np.ones(len(x))
    points = np.c_[
        (x + 0.5) * step,
        (y + 0.5) * step,
        np.cos(angle),
        np.sin(angle),
        ones,
        np.sign(rise) * (abs(rise) > 0.7),
        0 * ones,
    ]
    return points[strength > 0.12], strength[strength > 0.12]


def _dots(stage: Stage, rng: np.random.Generator) -> Array:
    """Pairs of nearby points, spread over the inside, with their colours."""
    centre, radius = stage.ellipse[:2], math.exp(stage.ellipse[2])
    depth = cv2.distanceTransform(stage.mask, cv2.DIST_L2, 3)
    least = min(1 + 0.04 * radius, float(np.quantile(depth[depth > 0], 0.4)))
    inside = np.argwhere(depth >= least)[:, ::-1] + 0.5
    first = inside[
        ((np.arange(DOTS // 2) + rng.random(DOTS // 2)) / (DOTS // 2) * len(inside)).astype(int)
    ]
    turns = np.exp(7j * rng.random((DOTS // 2, 6))) * 2 * DOT_STEP * radius
    tries = first[:, None] + np.stack([turns.real, turns.imag], axis=-1)
    second = tries[np.arange(len(tries)), np.minimum(_read(depth, tries), least).argmax(axis=1)]
    points = np.r_[first, second]
    step = max(1.0, DOT_STEP * radius / 2)
    rows, columns = (math.ceil(side / step / 8) * 8 for side in depth.shape)
    planes = np.empty((3, rows, columns), np.float32)
    cut(*stage.pyramid, np.array([[step, 0, 0], [0, step, 0]]), 0, 0, planes)
    colours = _read(
        cv2.GaussianBlur(cv2.merge(list(planes)), (0, 0), 0.3 * DOT_STEP * radius / step),
        points[None] / step,
    )[0]
    return np.c_[(points - centre) / radius, colours].T.astype(np.float32, order="C")


def _descriptor(stage: Stage) -> Array:
    """The weights whose product with a polar description says how like this view it is."""
    centre, radius = stage.ellipse[:2], math.exp(stage.ellipse[2])
    raw = np.empty((polar.SECTORS, polar.CHANNELS, polar.RINGS), np.float32)
    polar.describe(*stage.pyramid, centre[0], centre[1], radius, raw)
    edges, light, colours = (
        raw[:, :2],
        raw[:, 2:3],
        raw[:, 3:],
    )
    soft = cv2.GaussianBlur(stage.mask.astype(np.float32) / 255, (0, 0), 0.06 * radius)
    inside = _read(soft, polar.sample_points() * radius + centre)[:, None]
    area = np.sqrt(np.arange(polar.RINGS) + 0.5)  # outer rings are longer, but matter no more
    core, near = inside**3 * area, np.minimum(6 * inside, 1) * area
    edges = edges * near
    edges = edges + 0.3 * (np.roll(edges, 1, 2) + np.roll(edges, -1, 2)) * near / area
    light = (light - (light * core).sum() / (core.sum() + 1e-6)) * core
    around = (
        np.minimum(
            inside
            + _read(
                cv2.blur(soft, (int(0.5 * radius) + 1,) * 2),
                polar.sample_points() * radius + centre,
            )[:, None]
            * 4,
            1,
        )
        * area
    )
    colours = colours * inside
    colours = (
        colours - (colours * around).sum((0, 2), keepdims=True) / (around.sum() + 1e-6)
    ) * around
    parts = (edges, 1.0, 0.5), (light, 2.0, 0.8), (colours, 0.8, 2.0)
    scaled = [weight * part / (np.linalg.norm(part) + least) for part, weight, least in parts]
    return np.concatenate(scaled, axis=1).ravel().astype(np.float16)
