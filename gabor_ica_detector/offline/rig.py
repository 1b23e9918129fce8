"""The camera that took some pictures: its calibration, and where their depth is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from gabor_ica_detector.formats.depth_images import is_depth_file, read_depth
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.formats.reading import children
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.depth import checked_depth
from gabor_ica_detector.stream.settings import StreamSettings


@dataclass(frozen=True, eq=False)
class Rig:
    """What `detect --camera --depth` gives to pictures."""

    camera: Camera
    depths: dict[str, list[Path]] | None
    """The depth files by the stem of their picture's name."""
    unit: float
    """Metres in one step of a 16-bit depth picture."""

    @classmethod
    def load(
        cls,
        camera: Path | None,
        depth: Path | None,
        unit: float,
        inputs: list[Path],
        settings: StreamSettings,
    ) -> Rig:
        """Read the calibration, and list `depth`: a folder, or the file of the only input."""
        if camera is None:
            raise SettingError("--depth needs --camera, the calibration that it is aligned with")
        if not 0 < unit < math.inf:
            raise SettingError(f"--depth-unit must be a positive number of metres, not {unit}")
        if settings.target_frame:
            raise SettingError(
                "pictures have no TF, so poses are in the optical frame: give --target-frame ''"
            )
        depths: dict[str, list[Path]] = {}
        if depth and depth.is_dir():
            for file in filter(is_depth_file, children(depth.absolute())):
                depths.setdefault(file.stem, []).append(file)
        elif depth and len(inputs) == 1 and is_image(inputs[0]):
            depths[inputs[0].stem] = [depth.absolute()]
        elif depth:
            raise SettingError(f"--depth {depth} must be a folder, unless the input is one picture")
        return cls(
            Camera.load(camera, settings.geometry == "rectified"), depths if depth else None, unit
        )

    def of(self, picture: Path, pixels: Array) -> tuple[Camera, Array | None]:
        """A picture's camera, and its depth in metres; or raise InputError."""
        size = pixels.shape[1], pixels.shape[0]
        try:
            camera = self.camera.for_size(size)
            if self.depths is None:
                return camera, None
            if len(files := self.depths.get(picture.stem, [])) != 1:
                raise InputError(f"--depth has {len(files) or 'no'} files named {picture.stem}.*")
            return camera, checked_depth(read_depth(files[0], self.unit), size)
        except InputError as error:
            raise InputError(f"{picture}: {error}") from error
