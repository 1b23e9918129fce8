"""Searching several inputs, and writing what belongs to each."""

from __future__ import annotations

import functools
import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from gabor_ica_detector.formats.bags.layout import check_new
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.model.errors import DetectorError, SettingError
from gabor_ica_detector.model.types import Progress
from gabor_ica_detector.offline.inputs import Stills
from gabor_ica_detector.offline.jobs import Jobs, run_tasks
from gabor_ica_detector.offline.names import NAME, distinct_names, named
from gabor_ica_detector.offline.outputs import Sink, file_sink, output_kind, picture_sink
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.offline.runner import Run
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.stream.results import Result


@dataclass(frozen=True)
class InputTask:
    """One input, and the outputs that are its alone."""

    source: Path
    name: str
    outputs: Sequence[Path]
    draw: Path | None


@dataclass
class InputReport:
    """How the search of one input went."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """Kept only by a worker, which cannot pass them on as they come."""


def is_shared(output: Path) -> bool:
    """Tell whether an output collects the results of all inputs."""
    return output_kind(output) in ("coco", "lines") and NAME not in str(output)


def plan(inputs: Sequence[Path], outputs: Sequence[Path], draw: Path | None) -> list[InputTask]:
    """Give each input its own outputs, or raise SettingError if two would share one."""
    for output in outputs:
        if len(inputs) > 1 and NAME not in str(output):
            example = output.with_suffix("") / f"{NAME}{output.suffix}"
            raise SettingError(f"{output} can hold one input only: write -o '{example}'")
    apart = _may_share_names(inputs)
    searches = []
    for path, name in zip(inputs, distinct_names(inputs), strict=True):
        own = [named(output, name) for output in outputs]
        for output in own:
            if output_kind(output) == "bag":
                check_new(output)
        searches.append(InputTask(path, name, own, draw / name if draw and apart else draw))
    return searches


def search_all(
    setup: Setup, searches: Sequence[InputTask], jobs: Jobs, sink: Sink, progress: Progress
) -> Generator[InputReport, None, None]:
    """Give every frame's result to `sink` in the order of the inputs, and report on each input."""
    if jobs.here:
        tasks = [functools.partial(_search, setup, one, sink) for one in searches]
    else:
        tasks = [functools.partial(_search_apart, setup.for_workers(), one) for one in searches]

    def failed(index: int, reason: str) -> InputReport:
        return InputReport([f"{searches[index].source}: {reason}"])

    outputs = [path for one in searches for path in one.outputs]
    with closing(run_tasks(tasks, jobs, failed, outputs, progress)) as reports:
        for report in reports:
            for result in report.results:
                sink(result)
            yield report


def _may_share_names(inputs: Sequence[Path]) -> bool:
    """Tell whether pictures from different folders could be drawn under one name."""
    homes = {os.path.abspath(path if path.is_dir() else path.parent) for path in inputs}
    pictures = {path.name for path in inputs if is_image(path)}
    return len(homes) > 1 and len(pictures) < len(inputs)


def _search_apart(setup: Setup, task: InputTask, progress: Progress) -> InputReport:
    results: list[Result] = []
    report = _search(setup, task, lambda one: results.append(one.without_pixels()), progress)
    return InputReport(report.problems, report.notes, results)


def _search(setup: Setup, task: InputTask, sink: Sink, progress: Progress) -> InputReport:
    home, publishers, sinks = setup.home, [], [sink]
    try:
        with ExitStack() as stack:
            for output in task.outputs:
                if output_kind(output) == "bag":
                    from gabor_ica_detector.formats.bags.writer import bag_writer

                    publishers.append(stack.enter_context(bag_writer(home / output, typestore())))
                else:
                    sinks.append(stack.enter_context(file_sink(output, setup, [task.source])))
            run = Run(setup, task.source, progress, publishers)
            if task.draw:
                _check_drawing(run, home / task.draw)
                sinks.append(picture_sink(home / task.draw, task.name))
            for result in run:
                for write in sinks:
                    write(result)
    except DetectorError as error:
        return InputReport([str(error)])
    return InputReport(run.problems, run.notes)


def _check_drawing(run: Run, folder: Path) -> None:
    if isinstance(run.input, Stills) and folder.exists():
        for picture, _ in run.input.pictures:
            if folder.samefile(picture.parent):
                raise SettingError(f"{picture} would be drawn over: give --draw another folder")
