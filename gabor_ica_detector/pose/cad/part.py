"""All that is learned from one mesh, and its place among a library's arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import pdist

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.library import LibraryContents, nest, section
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.pose.cad.pair_features import PairTable, learn_pairs, stances_of
from gabor_ica_detector.pose.cad.resting import rests_of
from gabor_ica_detector.pose.cad.symmetry import Symmetries, find_symmetries
from gabor_ica_detector.pose.cad.templates import PALETTE, Templates, templates_of
from gabor_ica_detector.pose.cad.vectors import view_of
from gabor_ica_detector.pose.cad.viewpoints import COLOUR, Viewpoints, sample_viewpoints
from gabor_ica_detector.teaching.lighting import LUMA
from gabor_ica_detector.teaching.rendering import view_directions

PREFIX = "cad"
VOTED_RESTS = 16  # stable poses for which the resting votes are looked up


@dataclass(frozen=True, eq=False)
class Part:
    """A mesh, and what finds its pose."""

    mesh: Mesh
    viewpoints: Viewpoints
    pairs: PairTable
    symmetries: Symmetries

    @classmethod
    def learn(cls, mesh: Mesh) -> Part:
        """Sample a mesh's viewpoints, and learn its pairs and symmetries from them."""
        viewpoints = sample_viewpoints(mesh)
        all_round = sample_viewpoints(replace(mesh, cone=())) if mesh.cone else viewpoints
        return cls(
            mesh, viewpoints, learn_pairs(mesh, viewpoints), find_symmetries(mesh, all_round)
        )

    @cached_property
    def extremes(self) -> Array:
        """(n, 3) vertices that reach furthest in many directions, and so bound any projection."""
        vertices = self.mesh.vertices
        directions = view_directions(200).astype(np.float32)
        rows = [(vertices @ direction).argmax() for direction in directions]
        return np.asarray(vertices[np.unique(rows)], float)

    @cached_property
    def diameter(self) -> float:
        """The greatest distance between two of its points, in metres."""
        return float(pdist(self.extremes).max())

    @cached_property
    def rests(self) -> Array:
        """Its stable poses, as `rests_of` gives them."""
        middle = self.viewpoints.surface[:, :16, :3].mean(axis=(0, 1), dtype=float)
        return rests_of(self.extremes, middle)

    @cached_property
    def stances(self) -> Array:
        """Its reference points in its likeliest stable poses, as `stances_of` gives them."""
        return stances_of(self.pairs, self.rests[:VOTED_RESTS])

    @cached_property
    def equal_poses(self) -> Array:
        """(n, 4, 4) motions that leave it as it looks."""
        return self.symmetries.all_exact()

    @cached_property
    def templates(self) -> Templates:
        """What finds its pose from colour. They are quicker to make than to store."""
        palette = np.zeros((0, 3))
        if self.mesh.colours is not None:
            paint = self.viewpoints.surface[:, :8, COLOUR:].reshape(-1, 3).astype(float)
            palette = kmeans(
                paint,
                paint[
                    np.argsort(paint.sum(axis=1))[
                        len(paint) // (2 * PALETTE) :: len(paint) // PALETTE
                    ]
                ][:PALETTE],
            )[0]
        return templates_of(self.viewpoints, palette)

    @cached_property
    def usual_diagonal(self) -> float:
        """The median diagonal of its box in a picture, in metres at its own range."""
        return float(np.median(self.templates.boxes[:, 2]))

    def in_grey(self) -> Part:
        """The part as a camera without colour sees it."""
        if self.mesh.colours is None:
            return self
        surface, colours = self.viewpoints.surface.copy(), self.pairs.colours.copy()
        for paint in (surface[..., COLOUR:], colours):
            paint[:] = (paint @ LUMA)[..., None]
        viewpoints = self.viewpoints._replace(surface=surface)
        return replace(self, viewpoints=viewpoints, pairs=self.pairs._replace(colours=colours))

    def outline(self, pose: Array) -> Array:
        """The (n, 3) corners of its outer border at a pose, in the optical frame."""
        view = view_of(self.viewpoints.directions, pose)
        return np.asarray(self.viewpoints.outline[view] @ pose[:3, :3].T + pose[:3, 3])

    def anchor(self, pose: Array) -> Array:
        """The (3,) point of the surface that shows at a pose nearest its silhouette's centroid."""
        view = view_of(self.viewpoints.directions, pose)
        points = self.viewpoints.surface[view, :, :3] @ pose[:3, :3].T + pose[:3, 3]
        flat = points[:, :2] / points[:, 2:]
        return np.asarray(points[np.square(flat - flat.mean(axis=0)).sum(axis=1).argmin()])

    def to_arrays(self) -> Arrays:
        """Name its arrays for a library."""
        return (
            nest("viewpoints", self.viewpoints._asdict())
            | nest("pairs", self.pairs._asdict())
            | nest("symmetries", self.symmetries._asdict())
        )

    @classmethod
    def from_arrays(cls, mesh: Mesh, arrays: Arrays) -> Part:
        """Read what `to_arrays` wrote."""
        return cls(
            mesh,
            Viewpoints(**section(arrays, "viewpoints")),
            PairTable(**section(arrays, "pairs")),
            Symmetries(**section(arrays, "symmetries")),
        )


def parts_of(library: LibraryContents) -> dict[str, Part]:
    """A fitted library's parts, by label."""
    return {
        label: Part.from_arrays(mesh, section(library.arrays, f"{PREFIX}/{label}"))
        for label, mesh in library.meshes.items()
    }


def learn_parts(meshes: dict[str, Mesh], base: LibraryContents | None, workers: Workers) -> Arrays:
    """The arrays that `parts_of` reads. What a fitted `base` has learned of a mesh is kept."""
    known = {part.mesh: part for part in parts_of(base).values()} if base else {}
    parts = workers.map(lambda mesh: known.get(mesh) or Part.learn(mesh), meshes.values())
    arrays: Arrays = {}
    for label, part in zip(meshes, parts, strict=True):
        arrays |= nest(f"{PREFIX}/{label}", part.to_arrays())
    return arrays
