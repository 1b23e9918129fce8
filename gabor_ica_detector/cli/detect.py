"""Find the taught objects, and print one line of JSON for each frame."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gabor_ica_detector.cli.console import ERROR, progress_bar, tell_report
from gabor_ica_detector.cli.options import (
    add_parameters,
    check_outputs,
    given_settings,
    given_setup,
)
from gabor_ica_detector.model.options import build
from gabor_ica_detector.offline.jobs import Jobs

if TYPE_CHECKING:
    from gabor_ica_detector.stream.results import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="pictures, videos, bags, folders of them, or a COCO file's pictures",
    )
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="write a bag (a folder, .mcap, .db3), COCO results (.json), JSON lines (.jsonl) or an "
        "annotated video (.mp4, .avi); {name} stands for each input's name (may be repeated)",
    )
    add("--draw", type=Path, metavar="DIR", help="write annotated pictures here")
    add("--camera", type=Path, metavar="YAML", help="the pictures' ROS calibration, for poses")
    add(
        "--depth",
        type=Path,
        metavar="PATH",
        help="the picture's aligned depth, or a folder with one of each picture's name",
    )
    add(
        "--depth-unit",
        type=float,
        default=0.001,
        metavar="METRES",
        help="of 16-bit depth pictures (default: %(default)s); float ones are in metres",
    )
    add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    from gabor_ica_detector.offline import batch, outputs
    from gabor_ica_detector.offline.inputs import find_inputs
    from gabor_ica_detector.offline.rig import Rig

    setup, jobs = given_setup(arguments), build(Jobs, given_settings(arguments, Jobs))
    inputs = find_inputs(arguments.inputs)
    if arguments.camera or arguments.depth:
        given = arguments.camera, arguments.depth, arguments.depth_unit
        setup = replace(setup, rig=Rig.load(*given, inputs, setup.parameters.stream))
    # Results without pixels can come back from workers, and so share a file.
    shared = [path for path in arguments.output if batch.is_shared(path)]
    searches = batch.plan(inputs, [p for p in arguments.output if p not in shared], arguments.draw)
    written = [*shared, *(path for search in searches for path in search.outputs)]
    check_outputs(
        written, [*inputs, arguments.library, arguments.params, arguments.camera, arguments.depth]
    )
    _ = setup.detector  # A bad library or label is reported once, and not for each input.

    failed, frames = False, 0
    # Lines on a terminal show the progress themselves.
    printing = not (sys.stdout.isatty() and (arguments.output or arguments.draw))
    with ExitStack() as stack:
        sinks = [stack.enter_context(outputs.file_sink(path, setup, inputs)) for path in shared]
        progress = stack.enter_context(progress_bar(hidden=printing and sys.stdout.isatty()))

        def sink(result: Result) -> None:
            nonlocal frames
            frames += 1
            if printing:
                print(result.to_json(), flush=True)
            for write in sinks:
                write(result)

        reports = batch.search_all(setup, searches, jobs, sink, progress)
        for report in stack.enter_context(closing(reports)):
            failed |= bool(report.problems)
            tell_report(report.notes, report.problems)
        if failed and not frames:
            sys.exit(ERROR)  # Unwinding leaves the files of an earlier run as they are.
    return ERROR if failed else 0
