"""What a library holds, as a table and as pictures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gabor_ica_detector.formats.drawing import draw_anchor, draw_box, draw_caption
from gabor_ica_detector.formats.text import listing
from gabor_ica_detector.model.faces import faces_of
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import Array, Point
from gabor_ica_detector.model.view import View
from gabor_ica_detector.pose.cad.part import parts_of

MAX_SHOWN = 60
"""The most views of one label on its sheet. They are spread evenly over all of them."""

_TILE, _ACROSS, _CAPTION = 128, 4, 20
_PAPER, _MARK = (235, 235, 235), (80, 220, 60)


def label_table(library: LibraryContents) -> list[list[str]]:
    """Return a heading, and a row for each label."""
    rows = [["label", "views", "with a given outline", "with an anchor", "size in pixels"]]
    for label, views in _by_label(library).items():
        counts = len(views), sum(v.traced for v in views), sum(v.anchor is not None for v in views)
        sizes = [view.size for view in views]
        rows.append([label, *map(str, counts), f"{min(sizes):.0f} to {max(sizes):.0f}"])
    return rows


def mesh_table(library: LibraryContents) -> list[list[str]]:
    """Return a heading, and a row for each mesh; nothing if there is none, or it is not fitted."""
    rows = []
    for label, part in parts_of(library).items() if library.arrays else ():
        mesh = part.mesh
        size = " x ".join(f"{1000 * side:.1f}" for side in mesh.size)
        cone = ",".join(f"{value:g}" for value in mesh.cone) or "anywhere"
        colours = "any" if mesh.colours is None else "its own"
        rows.append([label, size, str(len(mesh.faces)), colours, cone, str(part.symmetries)])
    return rows and [["mesh", "size in mm", "triangles", "colours", "seen from", "symmetry"], *rows]


def face_table(library: LibraryContents) -> list[list[str]]:
    """Return a heading, and a row for each face; nothing if the method registers no views."""
    anchored = {view.label for view in library.views if view.anchor is not None}
    rows = []
    for face in (face for face in faces_of(library) if face.reference.label not in library.meshes):
        label, names = face.reference.label, [view.name for view in face.anchors]
        anchor = "marked" if face.marked else "missing" if label in anchored else "default"
        rows.append([label, names[0], str(len(names)), anchor, listing(names[1:])])
    return rows and [["label", "face", "views", "anchor", "registered to it"], *rows]


def facts(library: LibraryContents) -> list[str]:
    """Return lines on how the library was made."""
    # A setting that is 0 or empty by default says nothing until it is set.
    usual = vars(TeachSettings())
    values = {name: value for name, value in vars(library.settings).items() if value or usual[name]}
    values |= values.pop("options", {})
    settings = [f"{name}={value}" for name, value in values.items()]
    plugins = [f"{name} ({package})" for name, package in library.packages.items()]
    size = sum(array.nbytes for array in library.arrays.values()) / 1e6
    return [
        f"revision {library.revision}; {len(library.backdrops)} backdrops; "
        f"{size:.1f} MB of fitted arrays",
        f"settings: {', '.join(settings)}",
        f"plugins: {', '.join(plugins) or 'none'}",
        *(f"note: {note}" for note in library.notes),
    ]


def view_sheets(library: LibraryContents) -> Iterator[tuple[str, Array]]:
    """Yield a picture for each label: each view with its marks, beside its cut-out.

    A cut-out has the anchor that detections get from it, and its caption its face's number.
    """
    placed: dict[View, tuple[int, Point]] = {}
    numbers = Counter[str]()
    for face in faces_of(library):
        numbers[face.reference.label] += 1
        placed |= {view: (numbers[view.label], point) for view, point in face.anchors.items()}
    for label, views in _by_label(library).items():
        chosen = np.linspace(0, len(views) - 1, min(len(views), MAX_SHOWN)).round().astype(int)
        yield label, _sheet([_pair(views[index], placed.get(views[index])) for index in chosen])


def _by_label(library: LibraryContents) -> dict[str, list[View]]:
    views: dict[str, list[View]] = {}
    for view in library.views:
        views.setdefault(view.label, []).append(view)
    return views


def _pair(view: View, placed: tuple[int, Point] | None) -> Array:
    scale = (_TILE - 4) / max(view.mask.shape)
    width, height = (max(1, round(scale * side)) for side in view.mask.shape[::-1])
    image, mask = (
        cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA)
        for layer in (view.image, view.mask)
    )
    squares = np.add.outer(np.arange(height) // 8, np.arange(width) // 8) % 2
    cut_out = np.where(mask[..., None] > 127, image, (170 + 50 * squares)[..., None])
    x0, y0, x1, y1 = (scale * value for value in view.box)
    draw_box(image, (x0, y0, x1, y1), _MARK, thin=True)
    if view.anchor:
        draw_anchor(image, (scale * view.anchor[0], scale * view.anchor[1]), _MARK)
    pair = np.full((_CAPTION + _TILE, 2 * _TILE + 8, 3), _PAPER, np.uint8)
    pair[_CAPTION : _CAPTION + height, 4 : 4 + 2 * width] = np.hstack([image, cut_out])
    caption = view.name[-30:]
    if placed:
        face, (x, y) = placed
        draw_anchor(pair, (4 + width + scale * x, _CAPTION + scale * y), _MARK)
        caption = f"{view.name[-21:]}, face {face}"
    draw_caption(pair, caption, (2, 0), _PAPER)
    return pair


def _sheet(tiles: Sequence[Array]) -> Array:
    across = min(_ACROSS, len(tiles))
    tiles = [*tiles, *[np.full_like(tiles[0], _PAPER)] * (-len(tiles) % across)]
    return np.vstack([np.hstack(tiles[n : n + across]) for n in range(0, len(tiles), across)])
