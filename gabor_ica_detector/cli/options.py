"""Command-line options, made from the declared settings."""

from __future__ import annotations

import argparse
import os
import typing
from collections.abc import Container, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import Option, checked, describe
from gabor_ica_detector.model.settings import DetectSettings
from gabor_ica_detector.offline.bag_topics import Topics
from gabor_ica_detector.offline.jobs import Jobs
from gabor_ica_detector.ros.settings import NodeSettings
from gabor_ica_detector.stream.settings import StreamSettings

if TYPE_CHECKING:
    from gabor_ica_detector.offline.setup import Setup


def add_settings(
    parser: argparse.ArgumentParser, title: str, owner: type, without: Container[str] = ()
) -> None:
    """Add an option for each field of `owner`. One that is not given stays out of the result."""
    group = parser.add_argument_group(title)
    for option in describe(owner):
        if option.name in without:
            continue
        details: dict[str, Any] = {"help": help_text(option).replace("%", "%%")}
        if option.kind is bool:
            details["action"] = argparse.BooleanOptionalAction
        else:
            details["metavar"] = _placeholder(option)
            details["action"] = "append" if repeats(option) else "store"
        group.add_argument(flag(option), default=argparse.SUPPRESS, **details)


def given_settings(arguments: argparse.Namespace, *owners: type) -> dict[str, Any]:
    """Return the checked values that the command line gives to the fields of `owners`."""
    given = [option for owner in owners for option in describe(owner) if option.name in arguments]
    return checked(given, {option.name: getattr(arguments, option.name) for option in given})


def add_parameters(parser: argparse.ArgumentParser, stream: bool = True) -> None:
    """Add the node's parameter file and its settings; with `stream`, those of recordings too."""
    parser.add_argument(
        "--params",
        "--params-file",
        type=Path,
        metavar="YAML",
        help="the node's parameter file, which the options override",
    )
    parser.add_argument(
        "--node-name",
        default="/gabor_ica_detector",
        metavar="NAME",
        help="the node's full name, which chooses that file's sections (default: %(default)s)",
    )
    add_settings(parser, "detection", DetectSettings)
    if stream:
        add_settings(parser, "bags and videos", StreamSettings)
        add_settings(parser, "topics of a bag", Topics)
        add_settings(parser, "many inputs", Jobs)


def given_setup(arguments: argparse.Namespace) -> Setup:
    """Return the library, parameters and topics of a command that used `add_parameters`."""
    from gabor_ica_detector.offline.setup import Setup

    overrides = given_settings(arguments, DetectSettings, StreamSettings, Topics)
    overrides["node_name"] = arguments.node_name
    setup = Setup.build(arguments.library, arguments.params, overrides)
    checked(describe(NodeSettings), setup.parameters.wiring)  # The node would refuse these.
    return setup


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    from gabor_ica_detector.formats.atomic import check_writable

    used = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in used:
            raise SettingError(f"{path} is an input or another output, and would be overwritten")
        used.add(os.path.realpath(path))
        check_writable(path)


def flag(option: Option) -> str:
    """Return an option's name on the command line."""
    return "--" + option.name.replace("_", "-")


def repeats(option: Option) -> bool:
    """Tell whether an option is given once for each of its items."""
    return typing.get_origin(option.kind) is dict or option.kind == tuple[str, ...]


def help_text(option: Option) -> str:
    """Describe an option with its choices and its default."""
    remarks = [" or ".join(option.choices)] if option.choices else []
    if repeats(option):
        remarks.append("may be repeated")
    elif option.default:
        remarks.append(f"default: {option.default}")
    return option.help + (f" ({'; '.join(remarks)})" if remarks else "")


def _placeholder(option: Option) -> str:
    if typing.get_origin(option.kind) is dict:
        return "NAME=VALUE"
    return {int: "N", float: "X", tuple[float, ...]: "X,..."}.get(option.kind, "NAME")
