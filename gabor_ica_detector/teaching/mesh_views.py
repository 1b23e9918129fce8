"""Pictures of a mesh, from which any method can be taught."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.meshes import find_meshes, is_mesh, read_mesh
from gabor_ica_detector.formats.reading import descendants
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.mesh_settings import MeshSettings
from gabor_ica_detector.model.options import unknown
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.settings import SMALLEST_SIZE
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.rendering import render_from, view_directions

VIEWS = 64  # as many as the cascade matches against; far more lower its accuracy
PLAIN_VIEWS = 128  # of a mesh without colours, each in another colour
SIDE = 112  # pixels
AMBIENT = 0.45  # the share of the light that has no direction
_NAME = "{} (mesh view {})"


@dataclass(frozen=True)
class MeshSource:
    """The meshes of a library that is being taught or edited."""

    meshes: dict[str, Mesh]
    fresh: set[str]
    """The labels whose mesh is new or changed."""
    files: set[Path]
    """The source's files that belong to meshes, and so are no pictures to learn from."""
    has_pictures: bool
    """False if the source holds meshes and nothing else."""

    @classmethod
    def read(
        cls, source: object, old: dict[str, Mesh], removed: set[str], settings: MeshSettings
    ) -> MeshSource:
        """Add the meshes under `source`, if it is a path, to the `old` that are not `removed`."""
        place = Path(source) if isinstance(source, str | os.PathLike) else None
        paths = find_meshes(place) if place else {}
        meshes, files = {label: old[label] for label in old if label not in removed}, set()
        for label in set(settings.seen_from).difference(meshes, paths):
            raise SettingError(unknown("mesh", label, {*meshes, *paths}))
        for label, path in paths.items():
            meshes[label], own = read_mesh(path, settings.mesh_unit, settings.mesh_colours)
            files |= own
        for label, cone in settings.seen_from.items():
            meshes[label] = replace(meshes[label], cone=cone)
        others = descendants(place) if place and paths and place.is_dir() else []
        files = {file for file in others if file.resolve() in files or is_mesh(file)}
        has_pictures = not paths or any(is_image(file) and file not in files for file in others)
        return cls(meshes, {*paths, *settings.seen_from}, files, has_pictures)

    def replaces(self, view: View) -> bool:
        """Whether a view was rendered from a mesh that has now changed."""
        return view.label in self.fresh and view.name.startswith(_NAME.format(view.label, "")[:-1])

    def pictures(self) -> Iterator[Picture]:
        """Render the fresh meshes."""
        for label, mesh in self.meshes.items():
            if label in self.fresh:
                yield from mesh_pictures(label, mesh)


def mesh_pictures(label: str, mesh: Mesh) -> Iterator[Picture]:
    """Render a mesh from the directions in which it is seen."""
    random = np.random.default_rng(0)
    count = PLAIN_VIEWS if mesh.colours is None else VIEWS
    for number, direction in enumerate(view_directions(count, mesh.cone), 1):
        rendering = render_from(mesh, direction, 2 * SIDE)
        light = np.append(random.normal(0, 0.4, 2), -1)
        # Half of the colours are greys, as most machined and moulded parts are.
        plain = random.uniform(40, 230) * (1 - (random.random() < 0.5) * random.uniform(0, 0.9, 3))
        shaded = rendering.shaded(light / np.linalg.norm(light), AMBIENT, plain)
        cover, shaded = (
            cv2.resize(layer.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            for layer in (rendering.mask, shaded)
        )
        pixels = (shaded / cover.clip(0.25)[..., None]).clip(0, 255).astype(np.uint8)
        mask = (cover >= 0.5) * np.uint8(255)
        x, y, width, height = cv2.boundingRect(mask)
        # A sheet seen edge-on, or a rod end-on, shows too little.
        if min(width, height) >= 2 and max(width, height) >= SMALLEST_SIZE:
            note = Annotation(label, (x, y, x + width, y + height), mask)
            yield Picture(_NAME.format(label, number), pixels, (note,), in_scene=False)
