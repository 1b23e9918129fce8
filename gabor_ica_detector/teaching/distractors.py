"""Distractors, which fill a workplace: boxes, tins, bowls, balls, signs and screens."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.sprites import Sprite

ROUND = 20  # sides of a turned solid


def solid(side: int, colour: Array, rng: np.random.Generator) -> Sprite:
    """A prism or a turned solid of one colour, seen from above one side."""
    corners = int(rng.choice([3, 4, 4, 4, 6, ROUND, ROUND, ROUND]))
    rings = _rings(corners, rng) * 0.47 * side + side / 2
    after = np.roll(rings, -1, axis=1)
    walls = np.stack([rings[:-1], after[:-1], after[1:], rings[1:]], axis=2).reshape(-1, 4, 3)
    lids = [] if corners == ROUND and rng.random() < 0.5 else [rings[-1]]
    faces = [rings[0], *walls[np.argsort(walls[..., 2].sum(axis=1))], *lids]  # far to near

    three = np.array([face[:3] for face in faces])
    normals = np.cross(three[:, 1] - three[:, 0], three[:, 2] - three[:, 1])
    normals *= np.sign(normals[:, 2:]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9)
    lamp = rng.normal((0, -0.6, 0.7), 0.5)
    shades = 1 + rng.uniform(0.15, 0.7) * (normals @ lamp / np.linalg.norm(lamp) - 0.6)
    canvas = np.zeros((side, side, 4), np.uint8)
    for face, paint in zip(faces, np.outer(shades, colour).tolist(), strict=True):
        cv2.fillConvexPoly(canvas, face[:, :2].astype(np.int32), [*paint, 255])
    return Sprite(canvas[..., :3].copy(), canvas[..., 3].copy())


def _rings(corners: int, rng: np.random.Generator) -> Array:
    """A solid's cross sections, bottom to top: (rings, corners, 3), x and y within ±1, z nearer."""
    radii, depth = np.ones(2), 1.0 if corners == ROUND else rng.uniform(0.4, 1)
    if corners == ROUND and rng.random() < 0.7:  # a slice of a ball, often up to its equator
        top = rng.choice([np.pi / 2, rng.uniform(np.pi / 2, 2.9)])
        radii = np.sin(np.linspace(rng.uniform(0.3, np.pi / 2), top, 6))
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    plan = np.outer(radii, np.cos(angles) + 1j * depth * np.sin(angles)) * np.exp(7j * rng.random())
    heights = np.linspace(0, np.exp(rng.normal(0.2, 0.6)), len(radii))[:, None]
    tilted = (heights + 1j * plan.imag) * np.exp(-1j * rng.uniform(0.27, 1.42))
    points = np.stack([plan.real, tilted.imag, tilted.real], axis=-1)
    points -= (points.min(axis=(0, 1)) + points.max(axis=(0, 1))) / 2
    return np.asarray(points / abs(points[..., :2]).max())


def framed(colours: Array, surface: Array, rng: np.random.Generator) -> Sprite:
    """Rectangles within rectangles, dark and light in turn. Some show the square `surface`."""
    size = len(surface) * np.array([1, rng.uniform(0.3, 1)])
    border = size.min() * rng.uniform(0.06, 0.25)
    layers = [[(0 * size, size)], [(0 * size + border, size - border)]]
    for _ in range(rng.integers(3)):
        insets = border + (size - 2 * border) * rng.uniform(0.05, 0.45, (3, 2, 2))
        layers.append([(near, size - far) for near, far in insets])

    image = surface[: int(size[0]), : int(size[1])].copy()
    dark, _, light = np.array_split(colours[np.argsort(colours.sum(axis=1))], 3)
    for turn, layer in enumerate(layers, int(rng.integers(2))):
        for near, far in layer:
            region = np.s_[int(near[0]) : int(far[0]), int(near[1]) : int(far[1])]
            paint = rng.choice(light if turn % 2 else dark)
            image[region] = surface[region] if rng.random() < 0.15 else paint
    return Sprite(image, np.full(image.shape[:2], 255, np.uint8))
