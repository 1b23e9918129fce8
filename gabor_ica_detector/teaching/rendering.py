"""Draw meshes on the processor, with a z-buffer."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array

VIEW_DISTANCE = 10.0  # radii from the camera to a part in its own views: a usual perspective


@dataclass(frozen=True, eq=False)
class Rendering:
    """What each pixel shows of a mesh."""

    mesh: Mesh
    pose: Array
    """(4, 4), from the mesh's centred frame to the optical frame."""
    matrix: Array
    """(3, 3) camera matrix. Whole coordinates are pixel centres, as in OpenCV."""
    depth: Array
    """(height, width) float32 metres; 0 off the mesh."""
    faces: Array
    """(height, width) int32; -1 off the mesh."""

    @property
    def mask(self) -> Array:
        """True on the mesh."""
        return self.faces >= 0

    def points(self, x: Array, y: Array) -> Array:
        """(n, 3) points of the optical frame at these whole pixels."""
        rays = np.column_stack([x, y, np.ones(len(x))]) @ np.linalg.inv(self.matrix).T
        return np.asarray(rays * self.depth[y, x, None])

    def normals(self) -> Array:
        """(height, width, 3) unit normals in the optical frame, on the camera's side; else 0."""
        y, x = np.nonzero(self.mask)
        own = self.mesh.normals[self.faces[y, x]] @ self.pose[:3, :3].T
        own[np.einsum("ij,ij->i", own, self.points(x, y)) > 0] *= -1
        normals = np.zeros((*self.depth.shape, 3), np.float32)
        normals[y, x] = own
        return normals

    def albedo(self, plain: Array | float = 160.0) -> Array:
        """(height, width, 3) float32 BGR without shading, `plain` for a mesh without colours."""
        colours = self.mesh.colours
        albedo, mask = np.zeros((*self.depth.shape, 3), np.float32), self.mask
        albedo[mask] = plain if colours is None else colours[self.faces[mask]]
        return albedo

    def shaded(self, light: Array, ambient: float, plain: Array | float = 160.0) -> Array:
        """The albedo under a distant lamp in the unit direction `light`, with `ambient` fill."""
        diffuse = (self.normals() @ light.astype(np.float32)).clip(0)
        return np.asarray(self.albedo(plain) * (ambient + (1.1 - ambient) * diffuse)[..., None])


def render(mesh: Mesh, pose: Array, matrix: Array, shape: tuple[int, int]) -> Rendering:
    """Draw both sides of each triangle that is wholly in front of the camera."""
    nearness, faces = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)
    _rasterise(mesh.vertices, mesh.faces, matrix @ pose[:3], nearness, faces)
    depth = np.divide(1, nearness, out=np.zeros_like(nearness), where=faces >= 0)
    return Rendering(mesh, pose, matrix, depth, faces)


def render_from(mesh: Mesh, direction: Array, side: int) -> Rendering:
    """Draw a mesh from a unit direction in its frame, in the middle of a square that it fits."""
    pose = np.eye(4)
    pose[:3, :3], pose[2, 3] = looking_from(direction), VIEW_DISTANCE * mesh.radius
    focal, middle = (side / 2 - 4) * math.sqrt(VIEW_DISTANCE**2 - 1), (side - 1) / 2
    matrix = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
    return render(mesh, pose, matrix, (side, side))


def looking_from(direction: Array) -> Array:
    """The (3, 3) rotation into a camera that lies in this unit direction, with the part's z up."""
    x, y, z = map(float, direction)
    a, b, c = (-y, x, 0.0) if abs(z) < 0.999 else (z, 0.0, -x)  # up, crossed with the direction
    rows = np.array([(a, b, c), (b * z - c * y, c * x - a * z, a * y - b * x)])
    return np.vstack([rows / math.hypot(a, b, c), (-x, -y, -z)])


def view_directions(count: int, cone: tuple[float, ...] = ()) -> Array:
    """(count, 3) unit vectors on a Fibonacci spiral over the sphere, or over a cone.

    A cone is its axis x, y, z and its half angle in degrees.
    """
    *axis, degrees = cone or (0, 0, 1, 180)
    steps = np.arange(count) + 0.5
    height = 1 - (1 - math.cos(math.radians(degrees))) * steps / count
    turn, across = steps * math.pi * (3 - math.sqrt(5)), np.sqrt(1 - height**2)
    spiral = np.column_stack([across * np.cos(turn), across * np.sin(turn), -height])
    return np.asarray(spiral @ looking_from(np.divide(axis, np.linalg.norm(axis))))


@kernel
def _rasterise(
    vertices: Array, faces: Array, projection: Array, nearness: Array, shown: Array
) -> None:
    """Keep the greatest inverse depth at each pixel in `nearness`, and its face in `shown`."""
    height, width = nearness.shape
    flat = np.empty((len(vertices), 3))
    for at in range(len(vertices)):
        for row in range(3):
            flat[at, row] = projection[row, 3]
            for axis in range(3):
                flat[at, row] += projection[row, axis] * vertices[at, axis]
        flat[at, 2] = 1 / flat[at, 2]
        flat[at, 0] *= flat[at, 2]
        flat[at, 1] *= flat[at, 2]
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = (
            flat[a, 0],
            flat[a, 1],
            flat[b, 0],
            flat[b, 1],
            flat[c, 0],
            flat[c, 1],
        )
        left, right = max(0.0, np.ceil(min(ax, bx, cx))), min(width - 1.0, max(ax, bx, cx))
        top, bottom = max(0.0, np.ceil(min(ay, by, cy))), min(height - 1.0, max(ay, by, cy))
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if (
            left > right
            or top > bottom
            or area == 0
            or min(flat[a, 2], flat[b, 2], flat[c, 2]) <= 0
        ):
            continue
        scale = 1 / area
        for y in range(int(top), int(bottom) + 1):
            for x in range(int(left), int(right) + 1):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) * scale
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) * scale
                if min(u, v, 1 - u - v) >= -1e-6:
                    near = flat[a, 2] * (1 - u - v) + flat[b, 2] * u + flat[c, 2] * v
                    if near > nearness[y, x]:
                        nearness[y, x], shown[y, x] = near, face
