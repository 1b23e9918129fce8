"""Searching several inputs, and writing what belongs to each."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from gabor_ica_detector.evaluation.runner.inputs import input_name, typestore
from gabor_ica_detector.evaluation.runner.jobs import Jobs, run_tasks
from gabor_ica_detector.evaluation.runner.outputs import (
    Sink,
    coco_categories,
    file_sink,
    output_kind,
    picture_sink,
)
from gabor_ica_detector.evaluation.runner.results import Result
from gabor_ica_detector.evaluation.runner.running import Run, Setup
from gabor_ica_detector.formats.images import is_image
from gabor_ica_detector.model.errors import DetectorError, SettingError
from gabor_ica_detector.model.types import Progress

NAME = "{name}"
"""In a path, this stands for the name of each input."""


@dataclass(frozen=True)
class Search:
    """One input, and the outputs that are its alone."""

    source: Path
    outputs: Sequence[Path] = ()
    draw: Path | None = None


@dataclass
class Report:
    """How the search of one input went."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """Kept only by a worker, which cannot pass them on as they come."""


def is_shared(output: Path) -> bool:
    """Tell whether an output collects the results of all inputs."""
    return output_kind(output) in ("coco", "lines") and NAME not in str(output)


def plan(inputs: Sequence[Path], outputs: Sequence[Path], draw: Path | None) -> list[Search]:
    """Give each input its own outputs, or raise SettingError if two would share one."""
    names = distinct_names(inputs)
    for output in outputs:
        if len(inputs) > 1 and NAME not in str(output):
            example = output.with_suffix("") / f"{NAME}{output.suffix}"
            raise SettingError(f"{output} can hold one input only: write -o '{example}'")
    # Pictures from different folders may have the same name.
    homes = {os.path.abspath(path if path.is_dir() else path.parent) for path in inputs}
    stems = [path.name for path in inputs if is_image(path)]
    apart = len(homes) > 1 and (len(set(stems)) < len(inputs))
    return [
        Search(
            path,
            [named(output, name) for output in outputs],
            draw / name if draw and apart else draw,
        )
        for path, name in zip(inputs, names, strict=True)
    ]


def distinct_names(inputs: Sequence[Path]) -> list[str]:
    """Name each input. Namesakes are told apart by their folders, then by their suffixes."""
    names = [input_name(path) for path in inputs]
    for longer in (
        lambda path, name: f"{path.parent.name}-{name}",
        lambda path, name: f"{name}{path.suffix.replace('.', '-')}",
        lambda path, name: "-".join(path.parts[1:]),
    ):
        counts = Counter(names)
        names = [
            longer(Path(os.path.abspath(path)), name) if counts[name] > 1 else name
            for path, name in zip(inputs, names, strict=True)
        ]
    return names


def named(path: Path, name: str) -> Path:
    """Put an input's name in a path."""
    return Path(str(path).replace(NAME, name))


def search_all(
    setup: Setup, searches: Sequence[Search], jobs: Jobs, sink: Sink, progress: Progress
) -> Iterator[Report]:
    """Give every frame's result to `sink` in the order of the inputs, and report on each input."""
    if jobs.here:
        for index, one in enumerate(searches):
            yield _search(setup, one, Path(), sink, part_of(progress, index, len(searches)))
        return
    tasks = [functools.partial(_search_apart, setup, one, Path.cwd()) for one in searches]
    outputs = [path for one in searches for path in one.outputs]
    reports = run_tasks(
        tasks, jobs, lambda n, why: Report([f"{searches[n].source}: {why}"]), outputs
    )
    with closing(reports):
        for index, report in enumerate(reports):
            for result in report.results:
                sink(result)
            progress(str(searches[index].source), (index + 1) / len(searches))
            yield report


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """Return the progress function of one of `count` equal parts."""
    return lambda step, share: progress(step, (index + share) / count)


def _search_apart(setup: Setup, search: Search, home: Path) -> Report:
    results: list[Result] = []
    setup = dataclasses.replace(setup, library=home / setup.library)
    report = _search(setup, search, home, lambda one: results.append(one.without_pixels()), None)
    return dataclasses.replace(report, results=results)


def _search(
    setup: Setup, search: Search, home: Path, sink: Sink, progress: Progress | None
) -> Report:
    """Relative paths start at `home`: a cluster's worker has a working folder of its own."""
    name, publishers, sinks = str(search.source), [], [sink]
    try:
        with ExitStack() as stack:
            for output in search.outputs:
                if output_kind(output) != "bag":
                    categories = coco_categories(
                        setup.detector().library.labels, [home / search.source]
                    )
                    sinks.append(stack.enter_context(file_sink(home / output, categories)))
                else:
                    from gabor_ica_detector.formats.bags.writer import bag_writer

                    publishers.append(stack.enter_context(bag_writer(home / output, typestore())))
            if search.draw:
                sinks.append(picture_sink(home / search.draw, input_name(search.source)))
            run = Run(setup, search.source, home, publishers)
            for result in run:
                for write in sinks:
                    write(result)
                if progress:
                    progress(name, run.share)
    except DetectorError as error:
        return Report([str(error)])
    return Report(run.problems, run.notes)
