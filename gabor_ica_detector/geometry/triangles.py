"""Making triangle meshes finer and coarser."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.types import Array


def subdivide(triangles: Array, longest: float, most: int) -> Array:
    """Bisect longest edges until none exceeds `longest`, or there are `most` triangles.

    `triangles` is (n, 3, 3 + k): each corner's position, then values that are interpolated.
    A triangle whose values do not vary is left whole.
    """
    done: list[Array] = []
    while len(triangles) and len(triangles) + sum(map(len, done)) < most:
        edges = np.linalg.norm(triangles[..., :3] - triangles[:, [1, 2, 0], :3], axis=2)
        varies = (triangles[:, 1:, 3:] != triangles[:, :1, 3:]).any(axis=(1, 2))
        split = varies & (edges.max(axis=1) > longest)
        done.append(triangles[~split])
        rows, first = np.flatnonzero(split), edges[split].argmax(axis=1)
        a, b, c = (triangles[rows, (first + corner) % 3] for corner in range(3))
        middle = (a + b) / 2
        triangles = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    return np.concatenate([*done, triangles])


def cluster_vertices(corners: Array, cell: float) -> tuple[Array, Array, Array]:
    """Merge the vertices in each cube of side `cell` (Rossignac and Borrel, 1993).

    `corners` is (n, 3, 3), spanning under 2**21 cells. Returns the vertices, the int32 faces
    that have not collapsed, and the row of `corners` that each came from.
    """
    points = corners.reshape(-1, 3)
    keys = ((points - points.min(axis=0)) / cell + 0.5).astype(np.int64) @ (1 << 42, 1 << 21, 1)
    _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
    vertices = np.column_stack([np.bincount(index, axis) for axis in points.T]) / counts[:, None]
    faces = index.reshape(-1, 3)
    kept = np.flatnonzero((faces != faces[:, [1, 2, 0]]).all(axis=1))
    used, faces = np.unique(faces[kept], return_inverse=True)
    return vertices[used], faces.reshape(-1, 3).astype(np.int32), kept
