"""The faces of a library's labels: sets of views that share one angle and one anchor."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array, Arrays, Point
from gabor_ica_detector.model.view import View


class Face(NamedTuple):
    """Views that are registered to each other."""

    anchors: dict[View, Point]
    """Each view, with the anchor that detections get from it, in its `image`."""

    @property
    def reference(self) -> View:
        """The view that names the face, and from whose pose its angle counts."""
        return next(iter(self.anchors))

    @property
    def marked(self) -> bool:
        """Whether its anchor is one that the user marked."""
        return any(view.anchor is not None for view in self.anchors)


def face_arrays(views: Array, references: Array, anchors: Array) -> Arrays:
    """Store, for rising indices of views, their references' indices and (count, 2) anchors."""
    return {"faces/views": np.c_[views, references], "faces/anchors": anchors}


def faces_of(library: LibraryContents) -> list[Face]:
    """List the faces; there are none if the library's method registers no views."""
    faces: dict[int, Face] = {}
    rows = (library.arrays.get(f"faces/{name}", np.zeros(0)) for name in ("views", "anchors"))
    for (view, reference), (x, y) in zip(*(part.tolist() for part in rows), strict=True):
        faces.setdefault(reference, Face({})).anchors[library.views[view]] = x, y
    return list(faces.values())
