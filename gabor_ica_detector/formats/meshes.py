"""CAD and scan files, read through trimesh."""

from __future__ import annotations

import importlib.util
import io
import json
import logging
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, cast

import numpy as np
from PIL import Image

from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import check_file, descendants, reading
from gabor_ica_detector.formats.values import label_text
from gabor_ica_detector.geometry.triangles import cluster_vertices, subdivide
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.mesh_settings import UNITS
from gabor_ica_detector.model.types import Array

STEP_SUFFIXES = (".step", ".stp")
METRIC_SUFFIXES = (".glb", ".gltf", *STEP_SUFFIXES)  # trimesh gives these in metres
SUFFIXES = (".stl", ".ply", ".obj", *METRIC_SUFFIXES)
MAX_MESH_BYTES = 512 * 2**20
MAX_TRIANGLES = 5_000_000
SMALLEST, LARGEST = 0.002, 3.0  # metres along a part's longest side; any other is a wrong unit

# Shares of the bounding box's diagonal.
COLOUR_DETAIL = 1 / 80  # the longest edge of a triangle whose colour varies
WELD = 1e-6  # vertices this close are one
SIMPLIFIED = 1 / 400  # and this close, or more, in a mesh of over KEPT_TRIANGLES
KEPT_TRIANGLES = 100_000
UNPAINTED = 180  # the grey of a body without colour, among others that have one

# Without a handler, Python prints a traceback for each fault that `_Assets` reports as an error.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


def is_mesh(path: Path) -> bool:
    """Tell whether a file is named as a mesh."""
    return path.suffix.lower() in SUFFIXES


def find_meshes(source: Path) -> dict[str, Path]:
    """By label: `source` itself, or its `<label>.stl` and `<label>/<any>.stl`, in any format."""
    if not source.is_dir():
        return {label_text(source.stem): source} if is_mesh(source) else {}
    found: dict[str, Path] = {}
    for path in filter(is_mesh, descendants(source)):
        label = label_text(
            path.stem if path.parent == source else path.relative_to(source).parts[0]
        )
        if found.setdefault(label, path) != path:
            raise InputError(f"{found[label]} and {path} are both meshes of {label!r}: keep one")
    return found


def read_mesh(path: Path, unit: str = "", colours: bool = True) -> tuple[Mesh, set[Path]]:
    """Read and simplify a mesh. Also return the other files that belong to it, such as textures.

    `unit` is one of UNITS, for a format that has none.
    """
    import trimesh  # a second to import, which only teaching from meshes should pay

    check_file(path, MAX_MESH_BYTES)
    suffix, assets = path.suffix.lower(), _Assets(path)
    if suffix in STEP_SUFFIXES and not importlib.util.find_spec("cascadio"):
        raise InputError(
            f"{path}: STEP needs an extra: in the source folder, pip install '.[step]'"
        )
    with reading(path, "a mesh"):
        file = io.BytesIO(_tidied(path.read_bytes(), suffix))
        try:
            scene = trimesh.load_scene(file, suffix[1:], resolver=cast(Any, assets), process=False)
        except Exception as error:
            assets.check()
            if suffix in STEP_SUFFIXES:  # trimesh's error names only its own scratch file
                raise ValueError("OpenCASCADE cannot convert it") from error
            raise
        if colours:
            assets.check()
        bodies = list(_bodies(scene, path))
        low, high = _bounds(bodies, path)
        scale = _scale(path, high - low, unit)
        diagonal = float(np.linalg.norm(high - low))
        painted = [
            _painted(corners - (low + high) / 2, body if colours else None, diagonal, suffix)
            for corners, body in bodies
        ]
    corners = np.concatenate([corners for corners, _ in painted])
    paint = np.concatenate([paint for _, paint in painted])
    vertices, faces, kept = cluster_vertices(corners, WELD * diagonal)
    cell = SIMPLIFIED * diagonal
    while len(faces) > KEPT_TRIANGLES:
        vertices, faces, kept = cluster_vertices(corners, cell)
        cell *= max(1.1, (len(faces) / KEPT_TRIANGLES) ** 0.5)
    if not len(faces):
        raise InputError(f"{path} is damaged: none of its triangles has an area")
    paint = np.ascontiguousarray(paint[kept, ::-1])
    mesh = Mesh(
        (vertices * scale).astype(np.float32),
        faces,
        None if _is_default_grey(paint) else paint,
        (low + high) / 2 * scale,
    )
    return mesh, assets.used


def _tidied(content: bytes, suffix: str) -> bytes:
    """trimesh wants text in UTF-8, and passes over lines with a tab or a byte-order mark."""
    binary_stl = len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    if suffix in (".obj", ".mtl") or (suffix == ".stl" and not binary_stl):
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
        return text.replace("\t", " ").encode()
    if suffix == ".gltf":  # trimesh takes JSON that it cannot parse for a missing file
        return json.dumps(json.loads(content)).encode()
    if suffix == ".ply":
        header, end, body = content.partition(b"end_header")
        return header.decode(errors="replace").encode() + end + body
    return content


class _Assets:
    """A trimesh resolver that stays in the mesh's folder, and keeps the errors trimesh hides."""

    def __init__(self, mesh: Path) -> None:
        self._mesh, self._folder = mesh, mesh.parent.resolve()
        self._errors: list[InputError] = []
        self.used: set[Path] = set()

    def get(self, name: str) -> bytes:
        try:
            return self._read(name.strip())
        except InputError as error:
            self._errors.append(error)
            raise

    __getitem__ = get

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]

    def _read(self, name: str) -> bytes:
        written = PureWindowsPath(name)  # takes both kinds of slash
        path = (self._folder / written.as_posix()).resolve()
        if written.anchor and (self._folder / written.name).exists():
            path = (self._folder / written.name).resolve()  # a path of its author's machine
        elif written.drive:
            path = Path(name)
        if not path.is_relative_to(self._folder):
            raise InputError(f"{self._mesh} refers to {name!r}, which is outside its folder")
        if not path.exists():
            raise InputError(
                f"{self._mesh} needs {name!r}, which is missing: put it beside the mesh, or set "
                "mesh_colours to false"
            )
        check_file(path, MAX_MESH_BYTES)
        self.used.add(path)
        with reading(path, "a texture or material"):
            content = path.read_bytes()
            if is_image(path):
                Image.open(io.BytesIO(content)).load()
        if path.suffix.lower() == ".mtl":  # its bump and gloss maps are no pictures of the part
            self.used |= {
                file for file in descendants(self._folder) if file.name.encode() in content
            }
        return _tidied(content, path.suffix.lower())


def _bodies(scene: Any, path: Path) -> Iterator[tuple[Array, Any]]:
    """Each placed body's (n, 3, 3) triangle corners, and the trimesh object with its colours."""
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    bodies = [(place, scene.geometry[name]) for place, name in placed]
    bodies = [(place, body) for place, body in bodies if len(getattr(body, "faces", ()))]
    if sum(len(body.faces) for _, body in bodies) > MAX_TRIANGLES:
        raise InputError(f"{path} has more than the limit of {MAX_TRIANGLES:,} triangles")
    for place, body in bodies:
        if len(body.faces) < body.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0):
            raise InputError(f"{path} is damaged: it has fewer faces than its header says")
        yield (np.asarray(body.vertices) @ place[:3, :3].T + place[:3, 3])[body.faces], body


def _bounds(bodies: list[tuple[Array, Any]], path: Path) -> tuple[Array, Array]:
    if not bodies:
        raise InputError(f"{path} has no triangles: it is damaged, or only points or lines")
    low = np.min([corners.min(axis=(0, 1)) for corners, _ in bodies], axis=0)
    high = np.max([corners.max(axis=(0, 1)) for corners, _ in bodies], axis=0)
    if not np.isfinite(high - low).all():
        raise InputError(f"{path} is damaged: a vertex is not a finite number")
    return low, high


def _scale(path: Path, sides: Array, unit: str) -> float:
    """Metres in one of the file's units."""
    if path.suffix.lower() in METRIC_SUFFIXES and (sides.max() <= LARGEST or not unit):
        unit = "m"
    sizes = "; ".join(
        f"{' x '.join(f'{side * metres * 1000:.4g}' for side in sides)} mm if {name}"
        for name, metres in UNITS.items()
    )
    if not unit:
        raise InputError(f"{path} does not say its unit: set mesh_unit. The part is {sizes}")
    if not SMALLEST <= sides.max() * UNITS[unit] <= LARGEST:
        raise InputError(
            f"{path}, read in {unit}, is not {SMALLEST * 1000:g} mm to {LARGEST:g} m long: check "
            f"mesh_unit. The part is {sizes}"
        )
    return UNITS[unit]


def _painted(corners: Array, body: Any, diagonal: float, suffix: str) -> tuple[Array, Array]:
    """Triangles small enough to have one colour each, and their (n, 3) RGB uint8 colours."""
    visual: Any = getattr(body, "visual", None)
    kind, tint, image, values = visual and visual.kind, np.ones(3), None, None
    paint = np.full(3, float(UNPAINTED))
    if kind == "face":
        paint = visual.face_colors[:, :3]
    elif kind == "vertex":
        values = visual.vertex_colors[:, :3]
    elif kind == "texture":
        material = visual.material
        if suffix in METRIC_SUFFIXES:
            image = material.baseColorTexture
            if material.baseColorFactor is not None:  # glTF's factors are linear, not sRGB
                tint = (material.baseColorFactor[:3] / 255) ** (1 / 2.2)
            paint, values = np.full(3, 255.0), visual.vertex_attributes.get("color")
            if values is not None:
                values = values[:, :3] * (
                    255 / np.iinfo(values.dtype).max if values.dtype.kind == "u" else 255
                )
        else:
            image, paint = material.image, material.main_color[:3]
        # trimesh makes up a texture of 2x2 pixels for a mesh that has only texture coordinates.
        if image is not None and visual.uv is not None and max(image.size) > 2:
            values = visual.uv
        else:
            image = None
    if values is not None:
        rows = np.dstack([corners, np.asarray(values, float)[body.faces]])
        rows = subdivide(rows, COLOUR_DETAIL * diagonal, 4 * KEPT_TRIANGLES)
        corners, paint = rows[..., :3], rows[..., 3:].mean(axis=1)
        if image is not None:
            paint = _texels(image, paint)
    return corners, np.broadcast_to(paint * tint, (len(corners), 3)).round().astype(np.uint8)


def _texels(image: Image.Image, uv: Array) -> Array:
    """The RGB colours at (n, 2) texture coordinates, which repeat, and count v from the bottom."""
    image = image.convert("RGB")
    image.thumbnail((768, 768), Image.Resampling.BOX)  # about a texel to a triangle: no aliasing
    x, y = (np.nan_to_num(uv) % 1 * image.size).astype(int).clip(0, np.subtract(image.size, 1)).T
    return np.asarray(image)[::-1][y, x]


def _is_default_grey(paint: Array) -> bool:
    """Exporters give a part without colour one light, nearly neutral colour."""
    return bool((paint == paint[0]).all() and paint[0].min() >= 96 and np.ptp(paint[0]) <= 40)
