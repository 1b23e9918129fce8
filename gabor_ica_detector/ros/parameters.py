"""Declares the settings as ROS parameters, and checks changes to them."""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.options import Option
from gabor_ica_detector.ros.settings import NODE_OPTIONS, NodeParameters
from gabor_ica_detector.stream.parameter_file import read_parameter_file

LAUNCH_PREFIX = "launch_arguments."
"""The launch files put this before a name, and such a value wins over any file's. ROS merges
sections of one name before it applies them, so a later `/**` loses to an earlier named section."""


def declare_parameters(node: Node, apply: Callable[[NodeParameters], None]) -> NodeParameters:
    """Declare every setting and return the values at start, or raise SettingError.

    `apply` is called with the whole set after each change. It may refuse with a DetectorError.
    """
    for flag, path in itertools.pairwise(sys.argv):
        if flag == "--params-file":
            with contextlib.suppress(DetectorError):  # ROS has read it, and that is what counts.
                if warning := read_parameter_file(path, node.get_fully_qualified_name()).warning:
                    node.get_logger().warning(warning)
    namespace = node.get_namespace().lstrip("/")
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    for name in [name for name in given if name.startswith(LAUNCH_PREFIX)]:
        given[name.removeprefix(LAUNCH_PREFIX)] = given.pop(name)
    if isinstance(simulated := given.get("use_sim_time"), bool):
        node.set_parameters([Parameter("use_sim_time", value=simulated)])
    parameters = NodeParameters.build({"tf_prefix": namespace and f"{namespace}/", **given})
    values = parameters.ros_values()
    for name, value in values.items():
        descriptor = _descriptor(NODE_OPTIONS[name])
        if value != []:
            node.declare_parameter(name, value, descriptor, ignore_override=True)
            continue
        # rclpy takes an empty list for bytes, so it is declared with an item and then emptied.
        sample = [0.0] if NODE_OPTIONS[name].kind == tuple[float, ...] else [""]
        kind = node.declare_parameter(name, sample, descriptor, ignore_override=True).type_
        node.set_parameters([Parameter(name, kind, [])])

    def on_set(changed: list[Parameter]) -> SetParametersResult:
        changes: dict[str, Any] = {item.name: item.value for item in changed if item.name in values}
        if unset := [name for name, value in changes.items() if value is None]:
            return SetParametersResult(successful=False, reason=f"{unset[0]} needs a value")
        try:
            apply(NodeParameters.build({**values, **changes}))
        except DetectorError as error:
            return SetParametersResult(successful=False, reason=str(error))
        values.update(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return parameters


def _descriptor(option: Option) -> ParameterDescriptor:
    # Types are checked by the option, which takes 1 for 1.0 and one label for a list of them.
    descriptor = ParameterDescriptor(
        description=option.help, read_only=not option.live, dynamic_typing=True
    )
    if option.choices:
        descriptor.additional_constraints = f"one of {', '.join(option.choices)}"
    elif option.kind is int and math.isfinite(option.high - option.low):
        whole = IntegerRange(from_value=int(option.low), to_value=int(option.high))
        descriptor.integer_range = [whole]
    elif option.kind is float and math.isfinite(option.high - option.low):
        real = FloatingPointRange(from_value=float(option.low), to_value=float(option.high))
        descriptor.floating_point_range = [real]
    return descriptor
