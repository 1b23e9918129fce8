"""The node's parameters as ROS and people write them, sorted into settings."""

from __future__ import annotations

import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gabor_ica_detector.model.options import Option, build, describe, unknown
from gabor_ica_detector.model.settings import DetectSettings
from gabor_ica_detector.stream.settings import StreamSettings

OPTIONS: dict[str, Option] = {
    entry.name: entry for group in (DetectSettings, StreamSettings) for entry in describe(group)
}
"""The parameters that decide the results, in the node and over a bag alike."""

WIRING = (
    *("library", "autostart", "transport", "depth_transport", "reliability", "queue_size"),
    *("on_demand", "detect_timeout", "allow_teaching", "teach_history", "teach_effort"),
)
"""The names of the others, which `ros.settings.NodeSettings` declares."""

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


@dataclass(frozen=True)
class Parameters:
    """The node's parameters, sorted by who reads them."""

    detect: DetectSettings
    stream: StreamSettings
    wiring: dict[str, Any] = field(default_factory=dict)
    """Those that only the node reads, and checks."""
    unknown: tuple[str, ...] = ()
    """A line for each name that is not ours. A file may serve several nodes, so it is no error."""

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> Parameters:
        """Check values as ROS or YAML gives them, or raise SettingError."""
        known: dict[str, Any] = {}
        wiring: dict[str, Any] = {}
        warnings = []
        for name, value in values.items():
            head, _, key = name.partition(".")
            if key and head in OPTIONS and isinstance(OPTIONS[head].default, dict):
                # ROS flattens a YAML mapping to dotted names.
                known[head] = {**OPTIONS[head].convert(known.get(head, {})), key: _listed(value)}
            elif name in OPTIONS:
                # ROS cannot type an empty list, so people write [""], or nothing.
                if typing.get_origin(OPTIONS[name].kind):
                    value = _listed(value)
                if value is not None and (value not in ("", [""]) or OPTIONS[name].kind is str):
                    known[name] = value
            elif name in WIRING:
                wiring |= {} if value is None else {name: value}
            elif head not in _ROS_OWN:
                warnings.append(unknown("parameter", name, [*OPTIONS, *WIRING]))
        groups: list[Any] = [
            build(group, {name: known[name] for name in known.keys() & group.__dataclass_fields__})
            for group in (DetectSettings, StreamSettings)
        ]
        return cls(groups[0], groups[1], wiring, tuple(warnings))

    def ros_values(self) -> dict[str, Any]:
        """Return every value in a type that a ROS parameter can have, which `build` reads back."""
        values = {**self.wiring, **vars(self.detect), **vars(self.stream)}
        return {name: _ros_value(value) for name, value in values.items()}


def _listed(value: Any) -> Any:
    """ROS's tools pass a list that mixes whole and real numbers on as its text: split that."""
    if isinstance(value, str) and (inner := re.fullmatch(r"\s*\[(.*)\]\s*", value)):
        items = re.findall(r'"[^"]*"|\'[^\']*\'|[^,\s][^,]*', inner[1])
        return [item.strip().strip("\"'") for item in items]
    return value


def _ros_value(value: Any) -> Any:
    if isinstance(value, dict):
        return [
            f"{key}={','.join(map(str, item)) if isinstance(item, tuple) else item}"
            for key, item in value.items()
        ]
    return list(value) if isinstance(value, tuple) else value
