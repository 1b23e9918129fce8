"""Search bags, and compare the results with a recorded run or with ground truth.

Exits with 1 on a regression, and with 2 if an input cannot be read in full.
"""

from __future__ import annotations

import argparse
import dataclasses
from contextlib import closing
from pathlib import Path

from gabor_ica_detector.cli.console import ERROR, progress_bar, show, tell_report
from gabor_ica_detector.cli.options import (
    add_parameters,
    add_settings,
    check_outputs,
    given_settings,
    given_setup,
)
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.model.options import build
from gabor_ica_detector.model.settings import SourceSettings
from gabor_ica_detector.offline.jobs import Jobs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add("inputs", nargs="+", type=Path, metavar="BAG", help="bags, videos or folders of pictures")
    add(
        "--expect",
        required=True,
        metavar="GOLDEN",
        help="a recorded run or labelled frames; for several bags, a folder or a path with {name}",
    )
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--draw", type=Path, metavar="DIR", help="write pictures of the frames that differ")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--update", action="store_true", help="record this run as GOLDEN")
    either("--live", action="store_true", help="play the bag through the real node, over DDS")
    add_settings(parser, "tolerances", Tolerances)
    add_settings(parser, "labelled frames", SourceSettings, without=["bit_depth"])
    add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    from gabor_ica_detector.evaluation.expected import expected_path
    from gabor_ica_detector.evaluation.replay import Replay, replay_all
    from gabor_ica_detector.evaluation.verdict import junit
    from gabor_ica_detector.formats.atomic import write_file
    from gabor_ica_detector.offline.inputs import find_inputs
    from gabor_ica_detector.offline.names import distinct_names

    setup, jobs = given_setup(arguments), build(Jobs, given_settings(arguments, Jobs))
    tolerances = build(Tolerances, given_settings(arguments, Tolerances))
    crowds = build(SourceSettings, given_settings(arguments, SourceSettings)).crowds
    inputs = find_inputs(arguments.inputs)
    names, several = distinct_names(inputs), len(inputs) > 1
    expects = [expected_path(arguments.expect, name, several) for name in names]
    check_outputs([arguments.junit], [*inputs, *expects, arguments.library, arguments.params])
    if arguments.live:
        from gabor_ica_detector.ros import require_ros

        require_ros()
        from gabor_ica_detector.ros.live import LiveNode

        setup = dataclasses.replace(setup, live=LiveNode)

    replays = []
    for path, expect, name in zip(inputs, expects, names, strict=True):
        draw = arguments.draw / name if arguments.draw and several else arguments.draw
        replays.append(Replay(setup, path, expect, tolerances, arguments.update, draw, crowds))
    verdicts = []
    with progress_bar() as progress, closing(replay_all(replays, jobs, progress)) as coming:
        for verdict in coming:
            verdicts.append(verdict)
            show("\n".join(verdict.lines()))
            tell_report(verdict.notes, verdict.problems)
    if arguments.junit:
        write_file(arguments.junit, junit(verdicts))
    if any(verdict.problems for verdict in verdicts):
        return ERROR
    return 0 if all(verdict.passed for verdict in verdicts) else 1
