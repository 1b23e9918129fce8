"""A part's surface, as a library keeps it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gabor_ica_detector.model.types import Array, Arrays


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles that need be neither closed nor wound one way."""

    vertices: Array
    """(n, 3) float32, in metres from `centre`."""
    faces: Array
    """(m, 3) int32 rows of `vertices`."""
    colours: Array | None
    """(m, 3) BGR uint8 for each face, or None if the part may have any colour."""
    centre: Array
    """(3,) float64: the middle of the bounding box in the file's own frame, in metres."""
    cone: tuple[float, ...] = ()
    """The directions from which it is seen, as an axis x, y, z and degrees off it; empty: all."""

    @cached_property
    def size(self) -> Array:
        """The sides of the bounding box along the file's axes, in metres."""
        return np.asarray(np.ptp(self.vertices, axis=0), float)

    @cached_property
    def radius(self) -> float:
        """The distance from `centre` to the furthest vertex, in metres."""
        return float(np.linalg.norm(self.vertices, axis=1).max())

    @cached_property
    def normals(self) -> Array:
        """(m, 3) unit normals of the faces, which may point either in or out."""
        a, b, c = self.vertices[self.faces.T].astype(float)
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
        return np.asarray(normals, np.float32)

    def to_arrays(self) -> Arrays:
        """Name its arrays for a library."""
        arrays = {"vertices": self.vertices, "faces": self.faces, "centre": self.centre}
        arrays["cone"] = np.array(self.cone, float)
        return arrays if self.colours is None else arrays | {"colours": self.colours}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Mesh:
        """Read what `to_arrays` wrote, or raise ValueError."""
        vertices, faces = arrays["vertices"].reshape(-1, 3), arrays["faces"].reshape(-1, 3)
        if not (np.isfinite(vertices).all() and 0 <= faces.min() <= faces.max() < len(vertices)):
            raise ValueError("a mesh has faces without vertices")
        colours = arrays["colours"].reshape(faces.shape) if "colours" in arrays else None
        cone = tuple(arrays["cone"].tolist())
        return cls(vertices, faces, colours, arrays["centre"].reshape(3), cone)
