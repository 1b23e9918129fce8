"""The table of commands, and how any of them ends.

A command's module has `add_arguments(parser)` and `run(arguments)`, which may return an exit
status. It imports NumPy and the like inside `run`, so that help is printed at once.
"""

from __future__ import annotations

import argparse
import io
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from gabor_ica_detector import __version__
from gabor_ica_detector.cli.console import CRASH, ERROR, showing_warnings, tell
from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.options import unknown

COMMANDS = {
    "teach": "learn objects from labelled pictures, and save a library",
    "detect": "find the taught objects in pictures, videos or bags",
    "evaluate": "measure a library on labelled pictures",
    "replay": "compare a run over a bag with a recorded run or with ground truth",
    "capture": "collect views from a bag, a video or a live topic",
    "inspect": "show what a library has learned",
    "upgrade": "fit a library of an older format again, and save it",
    "distances": "draw the distance map of an adaptive-sampling library over a picture",
    "plugins": "list the installed transforms and compressors",
    "demo": "teach drawn parts, and find them with the ROS 2 node",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(**details)
        # Before Python 3.14, a list such as `-0.2,0,1,-0.8` would be taken for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(ERROR, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding on SIGTERM, as on Ctrl-C, removes the outputs that are not finished.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        with showing_warnings():
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except DetectorError as error:
        tell(f"gabor-ica: {error}")
        return ERROR
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Python would try again to flush the output as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        tell(f"gabor-ica: {error}")
        return ERROR
    except Exception as error:  # Python's own status would be 1, which means a regression.
        if not _is_out_of_memory(error):
            traceback.print_exc()
            return CRASH
        tell(
            "gabor-ica: out of memory: use smaller or fewer pictures, or fewer --jobs or --threads"
        )
        return ERROR
    finally:
        signal.signal(signal.SIGTERM, previous)


def _is_out_of_memory(error: Exception) -> bool:
    """OpenCV, the loader and `threading` each say so with an exception of another kind."""
    said = "Insufficient memory|bad_alloc|failed to map segment|can't start new thread"
    return isinstance(error, MemoryError) or bool(re.search(said, str(error)))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Read a command line, importing only the command that it names."""
    if argv and argv[0] in COMMANDS:
        return _parse_command(argv[0], argv[1:])
    parser = _Parser(
        prog="gabor-ica", description="Teach objects from a few views, and find them in frames."
    )
    if argv and not argv[0].startswith("-"):
        parser.error(unknown("command", argv[0], COMMANDS))
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(argv or ["--help"])
    parser.error("the command must come first")


def _parse_command(name: str, words: Sequence[str]) -> argparse.Namespace:
    command = import_module(f"gabor_ica_detector.cli.{name}")
    parser = _Parser(prog=f"gabor-ica {name}", description=command.__doc__)
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    arguments, others = parser.parse_known_intermixed_args(words)
    if flags := [word.partition("=")[0] for word in others if word.startswith("-")]:
        parser.error(unknown("option", flags[0], re.findall(r"--[\w-]+", parser.format_usage())))
    if others:
        parser.error(f"too many arguments: {' '.join(others)}")
    return arguments


if __name__ == "__main__":
    sys.exit(main())
