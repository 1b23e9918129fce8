"""Frames with true 6D poses, in the BOP challenge's scene-wise layout.

A scene is a folder with `scene_gt.json`, `scene_camera.json`, `rgb/` or `gray/`, and perhaps
`depth/` and `scene_gt_info.json`. Its lengths are in millimetres.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.formats.depth_images import read_depth
from gabor_ica_detector.formats.images import image_paths
from gabor_ica_detector.formats.reading import children, read_json, reading
from gabor_ica_detector.formats.values import numbers
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

MILLIMETRE = 0.001
LEAST_VISIBLE = 0.1  # of an object that has to be found
_TRUTH = "scene_gt.json"


class TruePose(NamedTuple):
    """One object in a frame."""

    label: str
    """`obj_000001` and so on, as its mesh is named."""
    pose: Array
    """(4, 4), from the mesh's frame to the optical frame, in metres."""
    target: bool
    """False if it need not be found."""


class BopFrame(NamedTuple):
    """One picture, not yet decoded."""

    image: Path
    depth_path: Path | None
    depth_unit: float
    matrix: Array
    truth: list[TruePose]

    def depth(self) -> Array | None:
        """Read its depth, in metres."""
        path, unit = self.depth_path, self.depth_unit
        return read_depth(path, unit, unit) if path else None


@dataclass(frozen=True)
class BopSet:
    """The frames of some scenes."""

    frames: list[BopFrame] = field(default_factory=list)
    symmetries: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """By label, if the set states them: (n, 4, 4) motions from the identity on, and (0 or 1, 6):
    the direction and a point of an axis."""
    files: list[Path] = field(default_factory=list)
    """The JSON files that were read."""

    def read(self, path: Path) -> Any:
        """Parse one of its JSON files."""
        self.files.append(path)
        return read_json(path)


def read_bop(folder: Path) -> BopSet | None:
    """Read a scene, a folder of scenes, or a data set's `test`. Return None for anything else."""
    if not (scenes := _scenes(folder)):
        return None
    result, root = BopSet(), scenes[0].resolve().parent.parent
    targets = None
    listed = root / "test_targets_bop19.json"
    if listed.is_file() and scenes[0].resolve().parent.name.startswith("test"):
        with reading(listed, "a list of BOP targets"):
            targets = {
                (one["scene_id"], one["im_id"], one["obj_id"]) for one in result.read(listed)
            }
    for scene in scenes:
        _read_scene(scene, targets, result)
    if not result.frames:
        raise InputError(f"{folder} has no frames with true poses")
    for path in (root / "models_eval/models_info.json", root / "models/models_info.json"):
        if path.is_file() and not result.symmetries:
            with reading(path, "BOP's list of models"):
                for number, entry in result.read(path).items():
                    result.symmetries[_label(number)] = _symmetries(entry)
    return result


def _scenes(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    if (folder / _TRUTH).is_file():
        return [folder]
    if scenes := [path for path in children(folder) if (path / _TRUTH).is_file()]:
        return scenes
    tests = [path for path in children(folder) if path.name.startswith("test") and path.is_dir()]
    splits = {path: scenes for path in tests if (scenes := _scenes(path))}
    if len(splits) > 1:
        raise InputError(f"{folder} has several test sets: give one, such as {next(iter(splits))}")
    return next(iter(splits.values()), [])


def _read_scene(scene: Path, targets: set[tuple[int, int, int]] | None, result: BopSet) -> None:
    truths, cameras = result.read(scene / _TRUTH), result.read(scene / "scene_camera.json")
    details = scene / "scene_gt_info.json"
    shown = result.read(details) if details.is_file() else None
    images, depths = (
        _numbered(scene / "rgb") or _numbered(scene / "gray"),
        _numbered(scene / "depth"),
    )
    with reading(scene, "a BOP scene"):
        for key in sorted(truths, key=int):
            truth = []
            for index, entry in enumerate(truths[key]):
                pose = np.eye(4)
                pose[:3, :3] = np.reshape(numbers(entry["cam_R_m2c"], 9), (3, 3))
                pose[:3, 3] = MILLIMETRE * np.array(numbers(entry["cam_t_m2c"], 3))
                target = shown is None or shown[key][index]["visib_fract"] >= LEAST_VISIBLE
                if targets is not None:
                    target &= (int(scene.resolve().name), int(key), entry["obj_id"]) in targets
                truth.append(TruePose(_label(entry["obj_id"]), pose, target))
            if not any(one.target for one in truth):
                continue
            if int(key) not in images:
                raise InputError(f"{scene} has no picture in rgb/ or gray/ for frame {key}")
            depth = depths.get(int(key))
            unit = MILLIMETRE * numbers([cameras[key]["depth_scale"]])[0] if depth else 0.0
            matrix = np.reshape(numbers(cameras[key]["cam_K"], 9), (3, 3))
            result.frames.append(BopFrame(images[int(key)], depth, unit, matrix, truth))


def _numbered(folder: Path) -> dict[int, Path]:
    paths = image_paths(folder) if folder.is_dir() else []
    return {int(path.stem): path for path in paths if path.stem.isdecimal()}


def _label(number: Any) -> str:
    return f"obj_{int(number):06}"


def _symmetries(entry: dict[str, Any]) -> tuple[Array, Array]:
    given = [numbers(motion, 16) for motion in entry.get("symmetries_discrete", ())]
    motions = np.reshape([np.eye(4).ravel(), *given], (-1, 4, 4))
    motions[:, :3, 3] *= MILLIMETRE
    axes = np.reshape(
        [
            numbers([*one["axis"], *one["offset"]], 6)
            for one in entry.get("symmetries_continuous", ())[:1]
        ],
        (-1, 6),
    )
    directions = axes[:, :3] / np.linalg.norm(axes[:, :3], axis=1, keepdims=True)
    return motions, np.hstack([directions, MILLIMETRE * axes[:, 3:]])
