"""Search bags, and compare the results with a recorded run or with ground truth.

Exits with 1 on a regression, and with 2 if an input cannot be read in full.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from gabor_ica_detector.cli.console import ERROR, progress_bar, show, tell_report
from gabor_ica_detector.cli.options import (
    add_parameters,
    add_settings,
    check_outputs,
    given_settings,
    given_setup,
)
from gabor_ica_detector.evaluation.runner.jobs import Jobs, run_tasks
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add("inputs", nargs="+", type=Path, metavar="BAG", help="bags, videos or folders of pictures")
    add(
        "--expect",
        required=True,
        type=Path,
        metavar="GOLDEN",
        help="a recorded run or labelled frames; for several bags, a folder or a path with {name}",
    )
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--draw", type=Path, metavar="DIR", help="write pictures of the frames that differ")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--update", action="store_true", help="record this run as GOLDEN")
    either("--live", action="store_true", help="play the bag through the real node, over DDS")
    add_settings(parser, "tolerances", Tolerances)
    add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    from gabor_ica_detector.evaluation.replay import Replay
    from gabor_ica_detector.evaluation.runner.batch import distinct_names, part_of
    from gabor_ica_detector.evaluation.runner.inputs import find_inputs
    from gabor_ica_detector.evaluation.verdict import Verdict, junit
    from gabor_ica_detector.formats.atomic import write_file

    setup, jobs = given_setup(arguments), build(Jobs, given_settings(arguments, Jobs))
    tolerances = build(Tolerances, given_settings(arguments, Tolerances))
    inputs = find_inputs(arguments.inputs)
    names = distinct_names(inputs)
    expects = [_expected(arguments, name, several=len(inputs) > 1) for name in names]
    check_outputs([arguments.junit], [*inputs, *expects, arguments.library, arguments.params])
    if arguments.live:
        from gabor_ica_detector.ros import require_ros

        require_ros()
        from gabor_ica_detector.ros.live import LiveNode

        setup = dataclasses.replace(setup, live=LiveNode)

    home, draw = Path() if jobs.here else Path.cwd(), arguments.draw
    replays = [
        Replay(
            setup,
            path,
            expect,
            tolerances,
            arguments.update,
            draw / name if draw and len(inputs) > 1 else draw,
            home,
        )
        for path, expect, name in zip(inputs, expects, names, strict=True)
    ]
    verdicts = []
    coming: Iterator[Verdict]
    with progress_bar() as progress:
        if jobs.here:
            coming = (one(part_of(progress, n, len(replays))) for n, one in enumerate(replays))
        else:
            coming = run_tasks(
                replays,
                jobs,
                lambda n, why: Verdict(str(inputs[n]), problems=[f"{inputs[n]}: {why}"]),
                expects if arguments.update else [],
            )
        for verdict in coming:
            verdicts.append(verdict)
            progress(verdict.source, len(verdicts) / len(replays))
            show("\n".join(verdict.lines()))
            tell_report(verdict.notes, verdict.problems)
    if arguments.junit:
        write_file(arguments.junit, junit(verdicts))
    if any(verdict.problems for verdict in verdicts):
        return ERROR
    return 0 if all(verdict.passed for verdict in verdicts) else 1


def _expected(arguments: argparse.Namespace, name: str, several: bool) -> Path:
    from gabor_ica_detector.evaluation.runner.batch import NAME, named

    expect: Path = arguments.expect
    if NAME in str(expect):
        return named(expect, name)
    if several and (expect.is_file() or (expect.suffix and not expect.is_dir())):
        raise SettingError(f"{expect} is one file: for several bags give a folder, or use {NAME}")
    inside = expect / f"{name}.jsonl"
    return (
        inside if several or inside.exists() or (arguments.update and expect.is_dir()) else expect
    )
