"""Random parts, and frames of them that differ from their meshes as real ones do."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
import trimesh

from gabor_ica_detector.demo.piles import SHAPE, Pile, Stage, draw_pile
from gabor_ica_detector.demo.solids import block, tube
from gabor_ica_detector.geometry.triangles import cluster_vertices, subdivide
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array


def random_part(number: int) -> Mesh:
    """A machined part, a lump, a carton or a can, 6 to 16 cm long; bare, painted or printed."""
    random = np.random.default_rng(number)
    kind, finish = number % 5, number % 3
    if kind < 2:
        bodies = [
            block(random.uniform(0.15, 1, 3), random.uniform(-0.3, 0.3, 3))
            if random.random() < 0.5
            else tube(
                *np.sort(random.uniform(0, 0.7, 2)),
                random.uniform(0.2, 1),
                random.uniform(-0.3, 0.3, 3),
                axis,
            )
            for axis in random.integers(3, size=3)
        ]
    elif kind < 4:
        bodies = [trimesh.creation.icosphere(4, 0.5)]
        points = np.array(bodies[0].vertices)
        bumps = np.sin(points @ random.normal(0, 4, (3, 6)) + random.uniform(0, 6, 6)).mean(axis=1)
        bodies[0].vertices = points * (1 + 0.9 * bumps[:, None]) * random.uniform(0.5, 1, 3)
    else:
        bodies, finish = [block(random.uniform(0.3, 1, 3)) if number % 2 else tube(0, 0.6, 1)], 2
    corners = np.concatenate([body.triangles for body in bodies])
    corners -= (corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2
    corners /= np.linalg.norm(corners, axis=2).max()
    if finish == 2:
        corners = subdivide(np.dstack([corners, corners]), 0.07, 30_000)[..., :3]
    vertices, faces, _ = cluster_vertices(corners, 1e-5)
    waves = np.sin(vertices[faces].mean(axis=1) @ random.normal(0, 5, (3, 4)) + np.arange(4))
    palette = np.array([_colour(random) for _ in range(4)], np.uint8)
    colours = None if finish == 0 else palette[waves.argmax(axis=1) * (finish == 2)]
    return Mesh(
        (vertices * random.uniform(0.03, 0.08)).astype(np.float32), faces, colours, np.zeros(3)
    )


def random_frame(meshes: list[Mesh], seed: int) -> Pile:
    """The parts on a cluttered table, a little off in size and colour, with the depth askew."""
    random = np.random.default_rng(seed)
    real = [_as_made(mesh, random) for mesh in meshes]
    distance = random.uniform(0.6, 1.0)
    stage = Stage(
        side=random.uniform(0.25, 0.5),
        wall=0,
        distance=distance,
        tilt=random.uniform(10, 55),
        focal=distance * random.uniform(650, 1200),
        noise=random.uniform(0.0007, 0.0022),
    )
    floor = np.full((*SHAPE, 3), _colour(random), np.uint8)
    for _ in range(random.choice([5, 60, 300])):
        corners = random.uniform(0, 640, 2) + random.normal(0, random.uniform(5, 60), (4, 2))
        cv2.fillPoly(floor, [corners.astype(np.int32)], _colour(random).tolist())
    pile = draw_pile(real, stage, seed, floor)
    depth = np.roll(pile.depth, random.integers(-2, 3, 2), (0, 1))
    depth = cv2.medianBlur(depth, 5) if seed % 2 else depth  # many cameras smooth theirs
    if seed % 3 == 0:  # and block matching fattens what is in front, and widens holes
        depth = cv2.erode(depth, np.ones((3, 3), np.uint8))
    ripple = cv2.resize(random.normal(size=(24, 32)), SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
    depth = depth * (1 + ripple * random.uniform(0, 0.0025)).astype(np.float32)
    image = 255 * (pile.image / 255) ** random.uniform(0.8, 1.5) * random.uniform(0.9, 1.6)
    return pile._replace(image=image.clip(0, 255).astype(np.uint8), depth=depth)


def _colour(random: np.random.Generator) -> Array:
    return random.uniform(50, 240) * (1 - random.uniform(0, 1) * random.uniform(0, 1, 3))


def _as_made(mesh: Mesh, random: np.random.Generator) -> Mesh:
    """A part's real copy: scans and drawings are off by a few percent, and by more in colour."""
    warp = np.sin(mesh.vertices / mesh.radius @ random.normal(0, 3, (3, 3)) + np.arange(3))
    vertices = mesh.vertices * random.normal(1, 0.015, 3) + 0.015 * mesh.radius * warp
    colours = (
        np.tile(_colour(random), (len(mesh.faces), 1)) if mesh.colours is None else mesh.colours
    )
    grey = colours.mean(axis=1, keepdims=True)
    colours = (grey + (colours - grey) * random.uniform(0.6, 1.9)) * random.lognormal(0, 0.15, 3)
    colours = (
        (colours * random.lognormal(0, 0.4) * (1 + 0.25 * warp[mesh.faces[:, 0], :1]))
        .clip(0, 255)
        .astype(np.uint8)
    )
    return replace(mesh, vertices=vertices.astype(np.float32), colours=colours)
