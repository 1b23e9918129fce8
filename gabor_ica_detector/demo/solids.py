"""Machined parts to try CAD teaching on, each made of overlapping bodies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh import creation


def block(size: Sequence[float], at: Sequence[float] = (0, 0, 0)) -> Any:
    """A cuboid with its middle `at` a point."""
    return creation.box(size).apply_translation(at)


def tube(
    bore: float, diameter: float, length: float, at: Sequence[float] = (0, 0, 0), axis: int = 2
) -> Any:
    """A tube along x, y or z; a rod if its bore is 0."""
    body = creation.annulus(bore / 2, diameter / 2, length, sections=48)
    turn = trimesh.geometry.align_vectors((0, 0, 1), np.eye(3)[axis])
    return body.apply_transform(turn).apply_translation(at)


def solids() -> dict[str, Any]:
    """trimesh meshes by label, in millimetres."""
    bodies = {
        "bracket": [
            block((60, 36, 6), (0, 0, 3)),
            block((6, 36, 34), (-27, 0, 17)),
            block((22, 5, 16), (-15, 9, 13)),
            tube(9, 18, 12, (16, -6, 12)),
        ],
        "tee": [
            tube(14, 20, 56, axis=0),
            tube(14, 20, 20, (0, 0, 18)),
            *(tube(14, 26, 8, (x, 0, 0), 0) for x in (-26, 26)),
            tube(14, 26, 8, (0, 0, 26)),
        ],
        "lever": [
            tube(12, 26, 16, (-28, 0, 3)),
            block((46, 12, 6), (3, 2, -2)),
            tube(7, 16, 6, (30, 4, -2)),
        ],
        "bush": [tube(14, 24, 30, (0, 0, 15)), tube(14, 44, 6, (0, 0, 3))],
    }
    return {label: trimesh.util.concatenate(parts) for label, parts in bodies.items()}


def write_solids(folder: Path, labels: Sequence[str]) -> Path:
    """Write `<label>.stl` files, in millimetres, and return their folder."""
    folder.mkdir(parents=True, exist_ok=True)
    meshes = solids()
    for label in labels:
        meshes[label].export(folder / f"{label}.stl")
    return folder
