"""Measure a library on labelled pictures: AP, precision, recall, timing, or its 6D poses."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from gabor_ica_detector.cli.console import print_table, progress_bar
from gabor_ica_detector.cli.options import (
    add_parameters,
    add_settings,
    check_outputs,
    given_settings,
    given_setup,
)
from gabor_ica_detector.model.settings import SourceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add(
        "truth",
        type=Path,
        metavar="LABELS",
        help="labelled pictures, in any form that teach reads, or a BOP folder with poses",
    )
    add("--json", nargs="?", const="-", metavar="FILE", help="write JSON; with no FILE, print it")
    add("--html", type=Path, metavar="FILE", help="write a page with curves and the worst errors")
    add("--no-depth", action="store_true", help="leave out a BOP folder's depth pictures")
    add_settings(parser, "labelled pictures", SourceSettings)
    add_parameters(parser, stream=False)


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.evaluation.accuracy import Evaluation, evaluate, read_labels
    from gabor_ica_detector.evaluation.pose_accuracy import PoseEvaluation, evaluate_poses
    from gabor_ica_detector.evaluation.pose_report import pose_report
    from gabor_ica_detector.evaluation.report import report
    from gabor_ica_detector.formats.atomic import write_file
    from gabor_ica_detector.formats.bop import read_bop

    json_file = Path(arguments.json) if arguments.json not in (None, "-") else None
    setup = given_setup(arguments)
    reading = given_settings(arguments, SourceSettings)
    reading["bit_depth"] = setup.parameters.stream.bit_depth  # which --params may give
    outputs, inputs = (
        [json_file, arguments.html],
        {arguments.library, arguments.truth, arguments.params},
    )
    evaluation: Evaluation | PoseEvaluation
    with progress_bar() as progress:
        if bop := read_bop(arguments.truth):
            check_outputs(outputs, inputs | set(bop.files))
            evaluation = evaluate_poses(setup.detector, bop, not arguments.no_depth, progress)
        else:
            pictures = read_labels(arguments.truth, **reading)
            check_outputs(outputs, inputs | {one.file for one in pictures.records})
            evaluation = evaluate(setup.detector, pictures, progress)

    summary = json.dumps(evaluation.summary, indent=2)
    if json_file:
        write_file(json_file, summary + "\n")
    if arguments.html:
        title = f"{arguments.library.name} on {arguments.truth.absolute().name}"
        if isinstance(evaluation, PoseEvaluation):
            write_file(arguments.html, pose_report(evaluation, title))
        else:
            write_file(arguments.html, report(evaluation, title))
    if arguments.json == "-":
        print(summary)
    else:
        print_table(evaluation.table())
        print("", *evaluation.remarks(), sep="\n")
