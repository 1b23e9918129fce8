"""The settings of a stream of frames and of the node, and the file that holds them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.reading import read_yaml
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import Option, build, describe, option, unknown
from gabor_ica_detector.model.settings import DetectSettings, bit_depth_option

NODE_NAME = "gabor_ica_detector"

_TRANSPORTS = ("raw", "compressed")
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


@dataclass(frozen=True)
class StreamSettings:
    """How frames become messages, in the node and over a bag alike."""

    decoder: str = option("builtin", "what decodes raw images", choices=("builtin", "cv_bridge"))
    bit_depth: int = bit_depth_option(live=True)
    max_rate: float = option(
        0.0, "most frames to search a second, by their stamps; 0: all", low=0, high=1000, live=True
    )
    oriented_boxes: bool = option(False, "publish boxes that turn with the object", live=True)
    tracking: bool = option(False, "follow objects across frames, and give each an id", live=True)
    track_confirm: int = option(
        2, "frames running that show an object before it is reported", low=1, high=100, live=True
    )
    track_keep: float = option(
        0.5, "share of its lowest score that a tracked object needs", low=0, high=1, live=True
    )
    track_hold: float = option(
        0.05, "seconds that a missed object's predicted box is reported", low=0, high=10, live=True
    )
    track_memory: float = option(
        1.0, "seconds that a hidden object keeps its id", low=0, high=3600, live=True
    )
    geometry: str = option(
        "auto",
        "whether images are distorted; auto: rectified if the topic's name says rect",
        choices=("auto", "raw", "rectified"),
        live=True,
    )
    depth_tolerance: float = option(
        0.05, "most seconds between a frame and its depth image", low=0, high=10, live=True
    )
    table_plane: tuple[float, ...] = option(
        (),
        "range without depth: a,b,c,d of ax+by+cz+d=0 in the optical frame, in metres",
        live=True,
    )
    publish_tf: bool = option(True, "publish a TF frame for each object placed in 3D", live=True)
    tf_prefix: str = option("", "start of TF frame names; the node's namespace if unset", live=True)

    def __post_init__(self) -> None:
        plane = self.table_plane
        if plane and (len(plane) != 4 or not any(plane[:3]) or not plane[3]):
            raise SettingError(
                f"table_plane must be a,b,c,d of a plane that misses the camera, not {plane}"
            )


@dataclass(frozen=True)
class NodeSettings:
    """How the node is wired. A run over a bag has no use for them."""

    library: str = option("", "library file, read by configure and by ~/reload", live=True)
    autostart: bool = option(True, "configure and activate at start")
    transport: str = option("raw", "compressed: read image/compressed", choices=_TRANSPORTS)
    depth_transport: str = option(
        "raw", "compressed: read depth/compressedDepth", choices=_TRANSPORTS
    )
    reliability: str = option(
        "auto",
        "reliability of the inputs; auto: that of their publishers",
        choices=("auto", "reliable", "best_effort"),
    )
    allow_teaching: bool = option(False, "take labelled boxes on ~/teach")
    teach_history: float = option(
        256.0, "megabytes of recent frames that ~/teach can refer to", low=1, high=65536
    )
    teach_effort: float = option(
        0.0, "effort of teaching on ~/teach; 0: the library's own", low=0, high=20, live=True
    )


_GROUPS = (NodeSettings, DetectSettings, StreamSettings)
OPTIONS: dict[str, Option] = {entry.name: entry for group in _GROUPS for entry in describe(group)}
"""Every parameter of the node."""


@dataclass(frozen=True)
class Parameters:
    """The node's parameters, checked and sorted by who reads them."""

    node: NodeSettings
    detect: DetectSettings
    stream: StreamSettings
    unknown: tuple[str, ...] = ()
    """A line for each name that is not ours. A file may serve several nodes, so it is no error."""

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Parameters:
        """Check values as ROS or YAML gives them, or raise SettingError."""
        known: dict[str, Any] = {}
        warnings = []
        for name, value in values.items():
            head, _, key = name.partition(".")
            if key and head in OPTIONS and isinstance(OPTIONS[head].default, dict):
                # ROS flattens a YAML mapping to dotted names.
                known[head] = {**OPTIONS[head].convert(known.get(head, {})), key: value}
            elif name in OPTIONS:
                # ROS cannot type an empty list, so people write [""], or nothing.
                if value is not None and (value not in ("", [""]) or OPTIONS[name].kind is str):
                    known[name] = value
            elif head not in _ROS_OWN:
                warnings.append(unknown("parameter", name, OPTIONS))
        groups: list[Any] = [
            build(group, {name: known[name] for name in known.keys() & group.__dataclass_fields__})
            for group in _GROUPS
        ]
        return cls(groups[0], groups[1], groups[2], tuple(warnings))

    def ros_values(self) -> dict[str, Any]:
        """Return every value in a type that a ROS parameter can have, which `build` reads back."""
        values = {**vars(self.node), **vars(self.detect), **vars(self.stream)}
        return {name: _ros_value(value) for name, value in values.items()}


def read_parameter_file(path: str | Path) -> dict[str, Any]:
    """Return the values that a ROS parameter file gives to a node of our name, or its only one."""
    sections = dict(_sections(read_yaml(Path(path))))
    named = [name for name in sections if name.endswith(f"/{NODE_NAME}")]
    ours = [name for name in sections if name in named or name.endswith("*")]
    if not ours and len(sections) != 1:
        raise SettingError(f"{path} has no ros__parameters under {NODE_NAME} or /**")
    # A name that starts with a wildcard fits any namespace.
    placed = [name for name in named or ours if not name.startswith("/*")]
    homes = set(map(_namespace, placed))
    if len(homes) > 1:
        raise SettingError(f"{path} has parameters for several detectors: {', '.join(placed)}")
    home = homes.pop() if homes else "/"
    chosen = [name for name in ours if home.startswith(_namespace(name))] or sections
    return {str(key): value for name in chosen for key, value in sections[name].items()}


def _namespace(name: str) -> str:
    """What a node's full name has before any wildcard or its last part, as `/left/`."""
    return name.partition("*")[0].rpartition("/")[0] + "/"


def _sections(tree: Any, name: str = "") -> list[tuple[str, dict[Any, Any]]]:
    """List each node's full name and parameters. Namespaces may be written as nested keys."""
    if not isinstance(tree, dict):
        return []
    if isinstance(values := tree.get("ros__parameters"), dict):
        return [(name, values)]
    return [
        section
        for key, branch in tree.items()
        for section in _sections(branch, f"{name}/{str(key).strip('/')}")
    ]


def _ros_value(value: Any) -> Any:
    if isinstance(value, dict):
        return [
            f"{key}={','.join(map(str, item)) if isinstance(item, tuple) else item}"
            for key, item in value.items()
        ]
    return list(value) if isinstance(value, tuple) else value
