"""Rendered RGB-D frames of parts dropped in a bin or on a table, with a depth camera's faults."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from gabor_ica_detector.demo.solids import block
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.rigid import rigid
from gabor_ica_detector.teaching.rendering import looking_from, render

SHAPE = 480, 640
DROPS = 10  # places and attitudes tried for each part; it stays at the lowest
HEIGHT_CELLS = 128  # along a side of the map of the pile's height
FAR = 100.0  # metres from which a view is as good as orthographic


@dataclass(frozen=True)
class Stage:
    """Where the parts are dropped, and what looks at them. Lengths are in metres."""

    side: float = 0.22
    wall: float = 0.08
    """The bin's height; 0 for a table."""
    distance: float = 0.5
    tilt: float = 10.0
    """Degrees between the optical axis and the vertical."""
    focal: float = 800.0
    overhead: float = 0.0
    """From 0 for a lamp near the camera, to 1 for one over the parts."""
    noise: float = 0.001
    """The standard deviation of the depth at `distance`. It grows as the square of the range."""


class Pile(NamedTuple):
    """One frame and its truth."""

    image: Array
    depth: Array
    """float32 metres, in whole millimetres; 0 where the camera has none."""
    matrix: Array
    poses: Array
    """(parts, 4, 4), from each mesh file's frame to the optical frame."""
    visible: Array
    """(parts,) the share of each silhouette that shows."""


def draw_pile(
    meshes: Sequence[Mesh],
    stage: Stage,
    seed: int,
    floor: Array | None = None,
    ups: Sequence[Array] = (),
) -> Pile:
    """Drop each mesh in turn. `floor` is a BGR picture that covers the ground.

    The first meshes are set down with the (3,) directions `ups`, of their own frames, upwards.
    """
    random = np.random.default_rng(seed)
    view = Rotation.from_euler("zx", [random.uniform(-180, 180), 180 - stage.tilt], degrees=True)
    camera = rigid((0, 0, stage.distance), view)
    matrix = np.array([[stage.focal, 0, 319.5], [0, stage.focal, 239.5], [0, 0, 1]])
    poses = [camera @ pose for pose in _drop(meshes, ups, stage.side, random)]
    paint = random.uniform(70, 200) * random.uniform(0.75, 1, 3)  # of the parts without colours
    furniture = _furniture(stage, random.uniform(50, 200) * random.uniform(0.5, 1, 3))

    depth, owner = np.full(SHAPE, np.inf, np.float32), np.full(SHAPE, -1)
    albedo, normals, areas = np.zeros((*SHAPE, 3)), np.zeros((*SHAPE, 3)), []
    for number, (mesh, pose) in enumerate(zip([*meshes, furniture], [*poses, camera], strict=True)):
        drawn = render(mesh, pose, matrix, SHAPE)
        areas.append(drawn.mask.sum())
        at = np.nonzero(drawn.mask & (drawn.depth < depth))
        depth[at], owner[at] = drawn.depth[at], number
        normals[at] = mesh.normals[drawn.faces[at]] @ pose[:3, :3].T
        albedo[at] = paint if mesh.colours is None else mesh.colours[drawn.faces[at]]
    if floor is not None:
        albedo[owner == len(meshes)] = cv2.resize(floor, SHAPE[::-1])[owner == len(meshes)]
    depth[owner < 0] = 0
    rays = np.dstack([*np.indices(SHAPE)[::-1], np.ones(SHAPE)]) @ np.linalg.inv(matrix).T
    facing = np.sum(normals * rays, axis=2) / np.linalg.norm(rays, axis=2)
    normals[facing > 0] *= -1
    shown = np.bincount(owner[owner >= 0], minlength=len(areas)) / np.maximum(areas, 1)
    towards_lamp = stage.overhead * camera[:3, 2] - (0, 0, 1 - stage.overhead)
    return Pile(
        _photograph(albedo, normals, depth, towards_lamp, random),
        _sense(depth, np.abs(facing), stage, random),
        matrix,
        np.array([pose @ rigid(-mesh.centre) for pose, mesh in zip(poses, meshes, strict=True)]),
        shown[:-1],
    )


def _drop(
    meshes: Sequence[Mesh], ups: Sequence[Array], side: float, random: np.random.Generator
) -> list[Array]:
    """Poses on a floor at z = 0. Each part is lowered until it touches what lies there."""
    heights, poses = np.zeros((HEIGHT_CELLS, HEIGHT_CELLS)), []
    focal, middle = FAR * HEIGHT_CELLS / side, (HEIGHT_CELLS - 1) / 2
    matrix = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
    from_below, from_above = rigid((0, 0, FAR)), rigid((0, 0, FAR)) @ np.diag([1, 1, -1, 1])
    for number, mesh in enumerate(meshes):
        tried, turns = [], Rotation.from_quat(random.normal(size=(DROPS, 4)))
        if number < len(ups):
            spins = Rotation.from_rotvec(np.outer(random.uniform(0, 2 * np.pi, DROPS), (0, 0, 1)))
            turns = spins * Rotation.from_matrix(looking_from(-ups[number]))
        for turn in turns:
            pose = rigid(
                (*random.uniform(-1, 1, 2) * max(0, side / 2 - 0.9 * mesh.radius), 0), turn
            )
            below = render(mesh, from_below @ pose, matrix, heights.shape)
            pose[2, 3] = (heights - below.depth + FAR)[below.mask].max(initial=0)
            tried.append(pose)
        poses.append(min(tried, key=lambda pose: pose[2, 3]))
        above = render(mesh, from_above @ poses[-1], matrix, heights.shape)
        heights = np.maximum(heights, (FAR - above.depth) * above.mask)
    return poses


def _furniture(stage: Stage, colour: Array) -> Mesh:
    """The ground, in tiles of which those behind the camera are not drawn, and any walls."""
    tile, reach = stage.distance / 2, stage.side / 2 + 0.004
    bodies = [
        block((tile, tile, 0.01), (x * tile, y * tile, -0.005))
        for x in range(-4, 5)
        for y in range(-4, 5)
    ]
    for offset in (-reach, reach) if stage.wall else ():
        bodies.append(block((0.008, 2 * reach, stage.wall), (offset, 0, stage.wall / 2)))
        bodies.append(block((2 * reach, 0.008, stage.wall), (0, offset, stage.wall / 2)))
    vertices = np.concatenate([body.triangles for body in bodies]).reshape(-1, 3).astype(np.float32)
    faces = np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)
    return Mesh(vertices, faces, np.tile(colour.astype(np.uint8), (len(faces), 1)), np.zeros(3))


def _photograph(
    albedo: Array, normals: Array, depth: Array, towards_lamp: Array, random: np.random.Generator
) -> Array:
    """Light the scene with one lamp, darken its hollows, and add highlights, blur and noise."""
    lamp = np.append(random.normal(0, 0.6, 2), 0) + towards_lamp
    lamp /= np.linalg.norm(lamp)
    halfway = (lamp - (0, 0, 1)) / np.linalg.norm(lamp - (0, 0, 1))
    hollow = ((depth - cv2.GaussianBlur(depth, (0, 0), 9)) / depth.clip(0.01) * 25).clip(0, 0.5)
    ambient = random.uniform(0.3, 0.6)
    light = (ambient + (1.1 - ambient) * (normals @ lamp).clip(0)) * (1 - hollow)
    gloss = random.uniform(0, 60) * (normals @ halfway).clip(0) ** 30
    image = (albedo * light[..., None] + gloss[..., None]) * random.uniform(0.9, 1.1, 3)
    image = cv2.GaussianBlur(image, (0, 0), 0.7) + random.normal(0, 2.5, image.shape)
    return np.asarray(image.clip(0, 255), np.uint8)


def _sense(depth: Array, facing: Array, stage: Stage, random: np.random.Generator) -> Array:
    """Ragged edges, noise in blotches and in pixels, and holes on steep faces and in shadows."""

    def blotches(sigma: float) -> Array:
        noise = cv2.GaussianBlur(random.normal(size=SHAPE).astype(np.float32), (0, 0), sigma)
        return np.asarray(noise / noise.std())

    y, x = np.indices(SHAPE, np.float32)
    lost = facing < 0.2 + 0.05 * blotches(2)
    # Where the projector, a tenth of the distance to one side, does not reach.
    column = x + 0.1 * stage.distance * stage.focal / depth.clip(0.01) * (depth > 0)
    lost |= column < np.maximum.accumulate(column, axis=1) - 1
    ragged = x + 0.7 * blotches(1.5), y + 0.7 * blotches(1.5)
    depth = cv2.remap(depth * ~lost, *ragged, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    noise = 0.7 * (blotches(2) + random.normal(size=SHAPE))
    return np.asarray(
        (depth + noise * stage.noise * (depth / stage.distance) ** 2).round(3), np.float32
    )
