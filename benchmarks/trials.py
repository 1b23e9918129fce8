"""What the benchmark scripts share: tasks, libraries that are taught once, scores and tables."""

from __future__ import annotations

import argparse
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.evaluation.accuracy import LOWEST_SCORE, Evaluation, read_labels
from gabor_ica_detector.evaluation.metrics import FrameResult
from gabor_ica_detector.model.settings import DetectSettings

Find = Callable[[np.ndarray], list[gid.Detection]]
DECIMAL = re.compile(r"\d+\.\d+")


class Task:
    """A folder with `test.json`, and `teach.json` or `teach/`."""

    def __init__(self, folder: Path, arguments: argparse.Namespace, seed: int) -> None:
        self._settings = {
            "transform": arguments.transform,
            "effort": arguments.effort,
            "seed": seed,
        }
        self.name, self._arguments = folder.name, arguments
        self.source = (
            folder / "teach.json" if (folder / "teach.json").exists() else folder / "teach"
        )
        self._labels = read_labels(folder / "test.json")

    def pictures(self) -> Iterator[gid.Picture]:
        """The test frames."""
        return (self._labels[at] for at in range(0, len(self._labels), self._arguments.every))

    def library(self, variant: str = "default", source: Any = None, **settings: Any) -> gid.Library:
        """Teach a variant, or load it if an earlier run has."""
        name = ", ".join([self.name, variant, *map(str, self._settings.values())])
        path = self._arguments.libraries / f"{name}.gica"
        if not path.exists():
            source = source or (None if "base" in settings else self.source)
            gid.teach(source, **self._settings | settings).save(path)
        return gid.Library.load(path)

    def score(
        self, finders: Sequence[Find], pictures: Iterable[gid.Picture] | None = None
    ) -> list[dict[str, Any]]:
        """Summarise each finder's results. They take turns, so that their time ratios hold."""
        outcomes: list[list[FrameResult]] = [[] for _ in finders]
        for number, picture in enumerate(self.pictures() if pictures is None else pictures):
            for turn in np.roll(range(len(finders)), number):
                start = time.perf_counter()
                found = finders[turn](picture.pixels)
                seconds = time.perf_counter() - start
                outcomes[turn].append(
                    FrameResult(picture.name, picture.annotations, found, seconds)
                )
        return [Evaluation(self._labels, own, DetectSettings()).summary for own in outcomes]


def ranking(library: gid.Library, **settings: Any) -> Find:
    """A detector with the low threshold that AP needs."""
    return gid.Detector(library, min_score=LOWEST_SCORE, **settings).detect


def mean_cell(cells: Sequence[str]) -> str:
    """The first cell, with each decimal number replaced by its mean over all of them."""
    columns = zip(*(DECIMAL.findall(cell) for cell in cells), strict=True)
    return DECIMAL.sub(
        lambda number: (
            f"{np.mean(np.array(next(columns), float)):.{len(number[0].split('.')[1])}f}"
        ),
        cells[0],
    )


def run(description: str | None, experiments: dict[str, Callable[[Task], dict[str, str]]]) -> None:
    """Print a Markdown table for each chosen experiment: a row a variant, a column a task."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("experiments", nargs="+", choices=list(experiments))
    add("--data", type=Path, required=True, help="holds tasks/")
    add("--tasks", help="comma-separated (default: all)")
    add("--libraries", type=Path, default=Path("build/libraries"), help="default: %(default)s")
    add("--effort", type=float, default=1.0, help="of teaching (default: %(default)s)")
    add("--transform", default="gabor", help="default: %(default)s")
    add("--seeds", type=int, default=1, metavar="N", help="teach N times, and give the means")
    add("--every", type=int, default=1, metavar="N", help="test one frame in N")
    arguments = parser.parse_args()
    known = sorted(path.parent.name for path in arguments.data.glob("tasks/*/test.json"))
    names = arguments.tasks.split(",") if arguments.tasks else known
    if not names or not set(names) <= set(known):
        parser.error(f"the tasks under {arguments.data} are: {', '.join(known) or 'none'}")
    if min(arguments.every, arguments.seeds) < 1:
        parser.error("--every and --seeds must be at least 1")
    arguments.libraries.mkdir(parents=True, exist_ok=True)
    for name in arguments.experiments:
        columns = []
        for folder in (arguments.data / "tasks" / task for task in names):
            runs = [
                experiments[name](Task(folder, arguments, seed)) for seed in range(arguments.seeds)
            ]
            columns.append({row: mean_cell([own[row] for own in runs]) for row in runs[0]})
        print(f"\n| {name} | {' | '.join(names)} |\n|---|" + "--:|" * len(names))
        for row in columns[0]:
            print(f"| {row} | {' | '.join(column[row] for column in columns)} |", flush=True)
