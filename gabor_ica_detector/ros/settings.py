"""The settings that only the node has. This module needs no ROS."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gabor_ica_detector.model.options import Option, build, describe, option
from gabor_ica_detector.stream.parameters import OPTIONS, Parameters
from gabor_ica_detector.stream.settings import StreamSettings

_TRANSPORTS = ("raw", "compressed")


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
    queue_size: int = option(1, "frames that may wait while one is searched", low=1, high=1000)
    on_demand: bool = option(False, "search a frame only when ~/detect is called")
    detect_timeout: float = option(
        5.0, "seconds that ~/detect waits for its inputs", low=0.01, high=3600, live=True
    )
    allow_teaching: bool = option(False, "take labelled boxes on ~/teach")
    teach_history: float = option(
        256.0, "megabytes of recent frames that ~/teach can refer to", low=1, high=65536
    )
    teach_effort: float = option(
        0.0, "effort of teaching on ~/teach; 0: the library's own", low=0, high=20, live=True
    )


NODE_OPTIONS: dict[str, Option] = {entry.name: entry for entry in describe(NodeSettings)} | OPTIONS
"""Every parameter of the node."""


@dataclass(frozen=True)
class NodeParameters(Parameters):
    """The parameters, with the node's own checked too."""

    node: NodeSettings = NodeSettings()

    @classmethod
    def build(cls, values: Mapping[str, Any]) -> NodeParameters:
        """Check values as ROS or YAML gives them, or raise SettingError."""
        shared = Parameters.build(values)
        node = build(NodeSettings, shared.wiring)
        return cls(shared.detect, shared.stream, vars(node), shared.unknown, node)

    @property
    def pipeline_settings(self) -> StreamSettings:
        """Tracks follow pixels, and between two calls on demand the camera may have moved."""
        if self.node.on_demand:
            return replace(self.stream, tracking=False)
        return self.stream
