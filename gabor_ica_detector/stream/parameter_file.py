"""Which sections of a ROS parameter file apply to a node, by the rule that rclpy follows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from gabor_ica_detector.formats.reading import MAX_YAML_BYTES, check_file, read_bytes, reading
from gabor_ica_detector.stream.parameters import OPTIONS, WIRING

NODE_NAME = "gabor_ica_detector"

_MOST_KEYS = 100_000
"""YAML's aliases can make a small file stand for a huge one."""


class FileParameters(NamedTuple):
    """What a parameter file gives to one node."""

    values: dict[str, Any]
    """By their names in ROS, in which nested keys are joined by dots."""
    applies: bool
    """Whether any section does."""
    warning: str
    """Names the sections that seem meant for the node but do not apply to it, or is empty."""


def read_parameter_file(path: str | Path, node: str = NODE_NAME) -> FileParameters:
    """Merge the sections that match a node's full name, such as `/left/gabor_ica_detector`."""
    path, node = Path(path), f"/{node.strip('/')}"
    check_file(path, MAX_YAML_BYTES)
    sections: dict[str, dict[str, Any]] = {}
    with reading(path, "YAML"):
        # ROS merges keys that are repeated, where a YAML loader keeps only the last.
        loader = yaml.SafeLoader(read_bytes(path))
        for count, (keys, leaf) in enumerate(_leaves(loader.get_single_node(), ())):
            if count > _MOST_KEYS:
                raise ValueError(f"it has over {_MOST_KEYS:,} keys")
            if "ros__parameters" in keys:
                at = keys.index("ros__parameters")
                section = sections.setdefault("/".join(key.strip("/") for key in keys[:at]), {})
                if name := ".".join(keys[at + 1 :]):
                    section[name] = loader.construct_object(leaf, deep=True)
    ours = [name for name in sections if _matches(name, node)]
    values = {key: value for name in ours for key, value in sections[name].items()}
    strays = [name for name in sections if name not in ours and _has_our_names(sections[name])]
    warning = ""
    if not ours:
        others = ", ".join(f"/{name}" for name in sections) or "no ros__parameters"
        warning = f"no section of {path} names the node {node}: it has {others}"
    elif strays and ours == ["**"]:
        warning = f"in {path}, only /** applies to the node {node}, and /{strays[0]} does not"
    return FileParameters(values, bool(ours), warning)


def _leaves(tree: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each value that is not a mapping with items, and the keys that lead to it."""
    if isinstance(tree, yaml.MappingNode) and tree.value:
        for key, branch in tree.value:
            yield from _leaves(branch, (*keys, str(key.value)))
    else:
        yield keys, tree


def _matches(section: str, node: str) -> bool:
    """In a section's name, `*` stands for one part of a node's name, and `**` for any number."""
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = [wildcards.get(part, f"/{re.escape(part)}") for part in section.split("/")]
    return re.fullmatch("".join(parts), node) is not None


def _has_our_names(section: dict[str, Any]) -> bool:
    ours = [name for name in section if name.partition(".")[0] in (*OPTIONS, *WIRING)]
    return 2 * len(ours) > len(section)
