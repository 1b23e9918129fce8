"""Random parts, and real copies of them that differ from their meshes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from trimesh import Trimesh, creation, transformations

from gabor_ica_detector.demo.solids import block, tube
from gabor_ica_detector.geometry.triangles import cluster_vertices, subdivide
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array

Random = np.random.Generator
BARE, PAINTED, PRINTED = range(3)


def random_part(number: int) -> Mesh:
    """A part that is 7 to 22 cm across; bare, painted or printed."""
    random = np.random.default_rng(number)
    make, finishes = KINDS[number % len(KINDS)]
    finish = finishes[number // len(KINDS) % len(finishes)]
    corners = np.concatenate([body.triangles for body in make(random)])
    corners -= (corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2
    corners /= np.linalg.norm(corners, axis=2).max()
    corners = subdivide(np.dstack([corners, corners]), 0.06 if finish == PRINTED else 0.15, 25_000)
    vertices, faces, _ = cluster_vertices(corners[..., :3], 1e-5)
    middles, colours = vertices[faces].mean(axis=1), None
    if finish != BARE:
        palette = np.array([random_colour(random) for _ in range(4)])
        inks = _waves(middles, 4, random, 4) + random.uniform(0, 0.8) * _waves(
            middles, 14, random, 4
        )
        inks[:, 0] += random.uniform(0, 0.6) if finish == PRINTED else random.uniform(1.4, 4)
        baked = 1 + 0.1 * _waves(middles, 3, random, 1)  # a scan's own light
        colours = (palette[inks.argmax(axis=1)] * baked).clip(0, 255).astype(np.uint8)
    radius = np.exp(random.uniform(np.log(0.035), np.log(0.11)))
    return Mesh((vertices * radius).astype(np.float32), faces, colours, np.zeros(3))


def as_made(mesh: Mesh, random: Random) -> Mesh:
    """A part's real copy: scans and drawings are off by a few percent, and by more in colour."""
    points, error = (
        mesh.vertices / mesh.radius,
        np.exp(random.uniform(np.log(0.005), np.log(0.035))),
    )
    warp = _waves(points, 2.5, random) + 0.35 * _waves(points, 9, random)
    points = points * random.normal(1, 0.6 * error, 3) + error * warp
    middles = points[mesh.faces].mean(axis=1)
    colours = random_colour(random) + 0 * middles if mesh.colours is None else mesh.colours
    grey = colours.mean(axis=1, keepdims=True)
    colours = (grey + (colours - grey) * random.uniform(0.6, 1.9)) * random.lognormal(0, 0.12, 3)
    stains = _waves(middles, 3, random, 1) + _waves(middles, 12, random, 1)
    colours = colours * random.lognormal(0, 0.35) * (1 + random.uniform(0, 0.3) * stains)
    if random.random() < 0.2:  # a label that the mesh lacks
        spot = middles[random.integers(len(middles))]
        colours[np.abs(middles - spot).max(axis=1) < 0.25] = random_colour(random)
    return replace(
        mesh,
        vertices=(points * mesh.radius).astype(np.float32),
        colours=colours.clip(0, 255).astype(np.uint8),
    )


def random_colour(random: Random) -> Array:
    """(3,) BGR, more often dull than vivid."""
    return random.uniform(50, 240) * (1 - random.uniform(0, 1) * random.uniform(0, 1, 3) ** 0.7)


def _waves(points: Array, frequency: float, random: Random, count: int = 3) -> Array:
    """(n, count) smooth noise of about unit size at (n, 3) points."""
    phases = points @ random.normal(0, frequency, (3, 3 * count)) + random.uniform(0, 7, 3 * count)
    return np.sin(phases).reshape(-1, count, 3).sum(axis=2) / 2


def _machined(random: Random) -> list[Any]:
    bodies = []
    for axis in random.integers(3, size=3):
        at, (bore, diameter) = random.uniform(-0.3, 0.3, 3), np.sort(random.uniform(0, 0.7, 2))
        round_one = tube(bore, diameter + 0.05, random.uniform(0.2, 1), at, axis)
        bodies.append(block(random.uniform(0.15, 1, 3), at) if random.random() < 0.5 else round_one)
    return bodies


def _lump(random: Random) -> list[Any]:
    ball = creation.icosphere(3, 0.5)
    points = ball.vertices * (1 + 0.3 * _waves(ball.vertices, 4, random, 1))
    return [Trimesh(points * random.uniform(0.45, 1, 3), ball.faces)]


def _figure(random: Random) -> list[Any]:
    """A lump with limbs, on a foot."""
    bodies = [*_lump(random), block((*random.uniform(0.25, 0.6, 2), 0.3), (0, 0, -0.35))]
    for _ in range(random.integers(2, 5)):
        limb = creation.icosphere(2, 0.5).apply_scale(random.uniform(0.15, (0.4, 0.4, 0.8)))
        turn = transformations.random_rotation_matrix(random.random(3))
        bodies.append(limb.apply_translation((0, 0, 0.4)).apply_transform(turn))
    return bodies


def _carton(random: Random) -> list[Any]:
    return [block(random.uniform((0.2, 0.5, 0.8), (0.6, 0.9, 1)))]


def _bottle(random: Random) -> list[Any]:
    """Or a can, or a pen."""
    radii = random.uniform(0.1, 0.4) * np.cumprod(random.uniform((1, 1, 0.4), 1.01))
    profile = [(0, 0), *zip(radii, (0, random.uniform(0.5, 0.9), 1), strict=True), (0, 1)]
    return [creation.revolve(profile, sections=40).apply_scale((1, random.choice([0.6, 1]), 1))]


def _vessel(random: Random) -> list[Any]:
    """A round or square cup or tray with thin walls and a handle."""
    height, foot = random.uniform(0.4, 1), random.uniform(0.3, 0.5)
    profile = [(0, 0), (foot, 0), (0.5, height), (0.46, height), (foot - 0.04, 0.04), (0, 0.04)]
    handle = tube(0.35, 0.45, 0.1, (0.62, 0, height - 0.25), 1)
    return [creation.revolve(profile, sections=random.choice([4, 40])), handle]


KINDS = (
    (_machined, (BARE, PAINTED, BARE)),
    (_figure, (PAINTED, PAINTED, BARE)),
    (_carton, (PRINTED, PRINTED, PAINTED)),
    (_lump, (PAINTED, BARE, PRINTED)),
    (_bottle, (PRINTED, PRINTED, PAINTED)),
    (_figure, (PAINTED, PRINTED, PAINTED)),
    (_vessel, (PAINTED, BARE, PAINTED)),
)
