"""List the installed methods, transforms and compressors, their options, and any broken ones."""

from __future__ import annotations

import argparse

from gabor_ica_detector.cli.console import print_table, tell
from gabor_ica_detector.model.options import Option, describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.plugins.registry import discover

    registry = discover()
    rows = [("kind", "name", "package", "options")]
    for plugin in registry.plugins:
        options = [f"{plugin.name}.{_line(option)}" for option in describe(plugin.factory)]
        rows.append((plugin.kind, plugin.name, plugin.package, options[0] if options else ""))
        rows += [("", "", "", line) for line in options[1:]]
    print_table(rows, text_columns=4)
    for problem in registry.problems:
        tell(f"problem: {problem}")


def _line(option: Option) -> str:
    """Give an option's default as `--options` takes it."""
    default = option.default if isinstance(option.default, tuple) else [option.default]
    choices = f" ({' or '.join(option.choices)})" if option.choices else ""
    return f"{option.name}={','.join(map(str, default))}  {option.help}{choices}"
