"""Rendered frames of parts among strangers, with the faults of real RGB-D cameras."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from random_parts import Random, as_made, random_colour
from scipy.spatial import ConvexHull

from gabor_ica_detector.demo.piles import SHAPE, Pile, Stage, draw_pile
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array

BINS, HEAPS = 0.12, 0.18  # shares of the frames; the rest are tables on which most parts stand


def random_frame(
    meshes: dict[str, Mesh], strangers: Sequence[Mesh], photos: Sequence[Array], seed: int
) -> tuple[Pile, list[str]]:
    """A frame, and the label of each of its poses, which is empty for a stranger.

    About a third of the labels are absent. A photo may cover the ground.
    """
    random = np.random.default_rng(seed)
    kind = random.random()
    labels = [label for label in meshes if random.random() < 0.65] + [""] * random.integers(4, 14)
    labels = random.permutation(labels).tolist()
    if kind < BINS:
        labels = [str(random.choice(list(meshes)))] * 14
    chosen = [meshes.get(label) or strangers[random.integers(len(strangers))] for label in labels]
    made = [as_made(mesh, random) for mesh in chosen]
    extent = float(np.linalg.norm([mesh.radius for mesh in made]))
    standing = 0 if kind < BINS + HEAPS else len(made) - random.integers(3)
    side = extent * (random.uniform(1.8, 2.6) if standing else random.uniform(1.3, 1.8))
    distance = max(0.5, side * random.uniform(1.1, 2))
    stage = Stage(
        side=side,
        wall=side / 3 * (kind < BINS),
        distance=distance,
        tilt=random.uniform(15, 65) if standing else random.uniform(0, 30),
        focal=distance / side * random.uniform(330, 640),
        overhead=random.uniform(0.4, 1),
        noise=random.uniform(0.0005, 0.0016) * distance,
    )
    ups = [_standing(mesh, random) for mesh in made[:standing]]
    pile = draw_pile(made, stage, seed, _ground(photos, random), ups)
    image = _exposed(pile.image, random)
    return pile._replace(image=image, depth=_matched(pile.depth, image, random)), labels


def _standing(mesh: Mesh, random: Random) -> Array:
    """The upward direction of a part that is set on a stable face of its hull."""
    hull = ConvexHull(mesh.vertices)
    corners, normals = mesh.vertices[hull.simplices], hull.equations[:, :3]
    middle = mesh.vertices[mesh.faces].mean(axis=(0, 1))
    sides = np.cross(corners - middle, np.roll(corners, 1, axis=1) - middle)
    turns = np.einsum("fij,fj->fi", sides, normals)
    stable = np.abs(np.sign(turns).sum(axis=1)) == 3  # the middle is over the triangle
    areas = np.abs(turns.sum(axis=1)) * (stable + 1e-9)
    return -normals[random.choice(len(areas), p=areas / areas.sum())]


def _ground(photos: Sequence[Array], random: Random) -> Array:
    ground = np.full((*SHAPE, 3), random_colour(random), np.uint8)
    if random.random() < 0.65:
        ground = cv2.resize(photos[random.integers(len(photos))], SHAPE[::-1])
    for _ in range(random.choice([0, 20, 120])):
        corners = random.uniform(0, 640, 2) + random.normal(0, random.uniform(5, 40), (4, 2))
        cv2.fillPoly(ground, [corners.astype(np.int32)], random_colour(random).tolist())
    return ground


def _blotches(across: int, random: Random) -> Array:
    """Noise of unit size over the frame, in about so many blotches from side to side."""
    noise = random.normal(size=(across * 3 // 4, across)).astype(np.float32)
    return cv2.resize(noise, SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


def _exposed(image: Array, random: Random) -> Array:
    """Shadows, a white balance, a tone curve, blur, noise and compression."""
    shadows = 1 - random.uniform(0, 0.4) * (2 * _blotches(12, random) - 1).clip(0, 1)
    light = image / np.float32(255) * shadows[..., None] * random.lognormal(0, 0.06, 3)
    light = cv2.GaussianBlur(light ** random.uniform(0.8, 1.5), (0, 0), random.uniform(0.2, 1))
    light = light * random.uniform(230, 400) + random.normal(0, random.uniform(1, 6), image.shape)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(random.integers(75, 98))
    encoded = cv2.imencode(".jpg", light.clip(0, 255).astype(np.uint8), quality)[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def _matched(depth: Array, image: Array, random: Random) -> Array:
    """Depth as block matching gives it: rounded, warped, in steps, with holes, and askew."""
    if random.random() < 0.2:  # an industrial scanner does none of this
        return depth
    known = (depth > 0).astype(np.float32)
    filled = np.where(known, depth, cv2.dilate(depth, np.ones((7, 7), np.uint8)))
    if random.random() < 0.4:  # what is in front grows
        filled = cv2.erode(filled, np.ones((3, 3), np.uint8))
    for _ in range(random.integers(1, 4)):  # and what is thin is lost
        filled = cv2.medianBlur(filled, 5)
    smooth = cv2.bilateralFilter(filled, -1, 0.012, random.uniform(1, 3))
    warp = _blotches(6, random) + _blotches(40, random) + 0.7 * _blotches(120, random)
    smooth = smooth * (1 + random.uniform(0.0003, 0.0014) * warp + random.normal(0, 0.002))
    step = random.uniform(0.001, 0.003)  # of the disparity, per metre
    stepped = 1 / (step * np.round(1 / (step * smooth.clip(0.01))))
    dark = cv2.blur(image.max(axis=2), (5, 5)) < random.uniform(-15, 35)
    lost = dark | (_blotches(40, random) > random.uniform(1.8, 3.5)) | (smooth < 0.02)
    lost |= cv2.blur(known, (3, 3)) < random.uniform(0.3, 0.95)
    askew = np.rint(random.normal(0, 1.3, 2)).astype(int)
    return np.roll((stepped * ~lost).round(3), askew, (0, 1)).astype(np.float32)
