"""A sparse viewpoint model (Stoiber et al., ICG, 2022): what a mesh shows from each direction.

A pose is refined and scored on the points of its nearest viewpoint, so no frame needs rendering.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.rendering import Rendering, render_from, view_directions

VIEWPOINTS = 400  # 10 degrees apart over the sphere
SIDE = 144  # pixels of a rendering
SURFACE_POINTS, CONTOUR_POINTS, EDGE_POINTS, OUTLINE_POINTS = 192, 96, 48, 64
NORMAL, COLOUR = 3, 6  # a point's row: x, y, z, then its normal, then its blue, green and red
STRENGTH = COLOUR  # an inner edge has this, from 0 to 1, in place of a colour
GOLDEN = (5**0.5 - 1) / 2


class Viewpoints(NamedTuple):
    """Points in the mesh's centred frame, in metres. Any first few of a view are well spread."""

    directions: Array
    """(views, 3) unit vectors towards the camera."""
    areas: Array
    """(views,) square metres of the silhouette."""
    surface: Array
    """(views, SURFACE_POINTS, 9), spread evenly over the silhouette."""
    contour: Array
    """(views, CONTOUR_POINTS, 9) on its borders, those of holes too, with outward normals."""
    edges: Array
    """(views, EDGE_POINTS, 9) on creases, steps and printed edges within it."""
    outline: Array
    """(views, OUTLINE_POINTS, 3): the outer border, in order."""


def sample_viewpoints(mesh: Mesh) -> Viewpoints:
    """Render the mesh from the directions in which it is seen, and sample each rendering."""
    cone = mesh.cone
    share = (1 - np.cos(np.radians(cone[3]))) / 2 if cone else 1
    rows = []
    for direction in view_directions(max(24, round(share * VIEWPOINTS)), cone):
        rendering = render_from(mesh, direction, SIDE)
        if rendering.mask.sum() >= 16:  # not a sheet seen edge-on
            rows.append((direction, *_sample(rendering)))
    return Viewpoints(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def _sample(rendering: Rendering) -> tuple[float, Array, Array, Array, Array]:
    mask, pose = rendering.mask.astype(np.uint8), rendering.pose
    pixel = pose[2, 3] / rendering.matrix[0, 0]
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.2)
    normals = cv2.blur(rendering.normals(), (3, 3))
    colours = cv2.GaussianBlur(rendering.albedo(), (0, 0), 1.2) / cover.clip(1e-3)[..., None]

    def rows(x: Array, y: Array, normal: Array, values: Array, outwards: float = 0.0) -> Array:
        normal = normal / np.linalg.norm(normal, axis=1, keepdims=True).clip(1e-9)
        points = rendering.points(x, y) + outwards * pixel * normal - pose[:3, 3]
        return np.hstack([points @ pose[:3, :3], normal @ pose[:3, :3], values])

    core = cv2.erode(mask, None)
    x, y = _spread(core if core.sum() > mask.sum() / 2 else mask, SURFACE_POINTS)
    surface = rows(x, y, normals[y, x], colours[y, x])

    borders = [
        line[:, 0] for line in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    ]
    outer = max(borders, key=len)
    border = np.concatenate([line for line in borders if len(line) >= min(12, len(outer))])
    x, y = border[(np.arange(CONTOUR_POINTS) * GOLDEN % 1 * len(border)).astype(int)].T
    down, across = np.gradient(-cover)
    outward = np.dstack([across, down, np.zeros_like(down)])
    contour = rows(x, y, outward[y, x], colours[y, x], 0.5)  # a border pixel's centre is inside

    if len(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]) > 1:
        outer = cv2.convexHull(border)[:, 0]  # of bodies that lie apart
    x, y = _corners(outer).T
    outline = rows(x, y, outward[y, x], colours[y, x], 0.5)[:, :3]

    layers = np.dstack([normals * 0.7, np.log(colours + 20), rendering.depth / (12 * pixel)])
    x, y, normal, strength = _inner_edges(layers.astype(np.float32), mask)
    edges = rows(x, y, normal, np.outer(strength, (1, 0, 0)))
    return mask.sum() * pixel**2, surface, contour, edges, outline


def _spread(mask: Array, count: int) -> tuple[Array, Array]:
    """The x and y of pixels of a mask, in the order of the R2 low-discrepancy sequence."""
    left, top, width, height = cv2.boundingRect(mask)
    steps = np.arange(2 * count * width * height // int(mask.sum()))
    places = np.outer(steps, (0.7548776662, 0.5698402910)) % 1 * (width, height)
    x, y = (places.astype(int) + np.array([left, top])).T
    kept = np.resize(np.flatnonzero(mask[y, x]), count)
    return x[kept], y[kept]


def _corners(border: Array) -> Array:
    """OUTLINE_POINTS corners of a closed line of pixels; the last is repeated to fill them."""
    tolerance = 0.7
    while len(corners := cv2.approxPolyDP(border, tolerance, True)[:, 0]) > OUTLINE_POINTS:
        tolerance *= 1.3
    return np.asarray(corners[np.arange(OUTLINE_POINTS).clip(max=len(corners) - 1)])


def _inner_edges(layers: Array, mask: Array) -> tuple[Array, Array, Array, Array]:
    """The x, y, normal and strength of EDGE_POINTS pixels at which some layer changes most."""
    across, down = (cv2.Sobel(layers, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    best = (across**2 + down**2).argmax(axis=2)[..., None]
    inside = cv2.erode(mask, None, iterations=3)
    across, down = (np.take_along_axis(d, best, 2)[..., 0] * inside / 4 for d in (across, down))
    whole = [(d.clip(-1, 1) * 1000).astype(np.int16) for d in (across, down)]
    y, x = np.nonzero(cv2.Canny(*whole, 130, 200, L2gradient=True))
    if not len(x):
        y, x = np.argwhere(mask)[:1].T
    strength = np.hypot(across[y, x], down[y, x]).clip(0, 0.5) * 2
    total = np.cumsum(strength)
    kept = np.searchsorted(total, np.arange(EDGE_POINTS) * GOLDEN % 1 * total[-1])
    x, y = x[kept], y[kept]
    normal = np.column_stack([across[y, x], down[y, x], np.zeros(EDGE_POINTS)])
    return x, y, normal, np.full(EDGE_POINTS, min(1, total[-1] / SIDE))
