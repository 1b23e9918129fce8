"""The settings of teaching from meshes."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import option

UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}
"""Metres in each unit that a mesh file may be written in."""


@dataclass(frozen=True)
class MeshSettings:
    """How mesh files are read. They apply to one source, and are not kept for the next."""

    mesh_unit: str = option(
        "", "unit of STL, PLY and OBJ files: mm, cm, m or in", choices=("", *UNITS)
    )
    mesh_colours: bool = option(True, "use the meshes' colours; false: find them by shape alone")
    seen_from: dict[str, tuple[float, ...]] = option(
        {}, "the camera lies within so many degrees of a direction in the mesh: label=x,y,z,degrees"
    )

    def __post_init__(self) -> None:
        for label, cone in self.seen_from.items():
            if len(cone) != 4 or not any(cone[:3]) or not 0 < cone[3] <= 180:
                raise SettingError(
                    f"seen_from of {label!r} must be a direction x,y,z and 0 to 180 degrees, "
                    f"not {cone}"
                )
