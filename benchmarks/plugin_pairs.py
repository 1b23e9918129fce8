"""Accuracy and time of each pair of a transform and a compressor, as a Markdown table.

The pairs take turns on each frame, so their time ratios hold on a noisy machine.
"""

from __future__ import annotations

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.evaluation.accuracy import LOWEST_SCORE, Evaluation, read_labels
from gabor_ica_detector.evaluation.scoring import Outcome

Pair = tuple[str, str]


def measure(task: Path, pairs: list[Pair], arguments: argparse.Namespace) -> list[list[float]]:
    """Each pair's AP50, AP, median milliseconds and seconds of teaching on one task."""
    source = task / "teach.json" if (task / "teach.json").exists() else task / "teach"
    detectors, teaching = [], []
    for transform, compressor in pairs:
        start = time.perf_counter()
        plugins = {"transform": transform, "compressor": compressor}
        library = gid.teach(source, method=arguments.method, effort=arguments.effort, **plugins)
        teaching.append(time.perf_counter() - start)
        detectors.append(gid.Detector(library, min_score=LOWEST_SCORE))

    pictures = read_labels(task / "test.json")
    outcomes: list[list[Outcome]] = [[] for _ in pairs]
    for number, index in enumerate(range(0, len(pictures), arguments.every)):
        picture = pictures[index]
        for turn in np.roll(range(len(pairs)), number):
            start = time.perf_counter()
            found = detectors[turn].detect(picture.pixels)
            seconds = time.perf_counter() - start
            outcomes[turn].append(Outcome(picture.name, picture.annotations, found, seconds))
    summaries = [Evaluation(pictures, own, detectors[0].settings).summary for own in outcomes]
    return [
        [100 * summary["ap50"], 100 * summary["ap"], summary["median_ms"], seconds]
        for summary, seconds in zip(summaries, teaching, strict=True)
    ]


def main() -> None:
    """Print a row for each task and pair, and then the means."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="holds tasks/")
    add("--tasks", help="comma-separated (default: all)")
    add("--method", default="cascade", help="default: %(default)s")
    add("--transforms", default="gabor,gaussian-derivative,fourier", help="default: %(default)s")
    add("--compressors", default="ica,pca", help="default: %(default)s")
    add("--effort", type=float, default=1.0, help="of teaching (default: %(default)s)")
    add("--every", type=int, default=1, metavar="N", help="test one frame in N")
    arguments = parser.parse_args()
    known = sorted(path.parent.name for path in arguments.data.glob("tasks/*/test.json"))
    tasks = arguments.tasks.split(",") if arguments.tasks else known
    if not tasks or not set(tasks) <= set(known):
        parser.error(f"the tasks under {arguments.data} are: {', '.join(known) or 'none'}")
    if arguments.every < 1:
        parser.error("--every must be at least 1")
    names = arguments.transforms.split(","), arguments.compressors.split(",")
    pairs = list(itertools.product(*names))

    def show(task: str, rows: list[list[float]]) -> None:
        for pair, row in zip(pairs, rows, strict=True):
            print("|", " | ".join([task, *pair, *(f"{cell:.1f}" for cell in row)]), "|", flush=True)

    print("| task | transform | compressor | AP50 | AP | median ms | teach s |")
    print("|---|---|---|--:|--:|--:|--:|")
    results = []
    for task in tasks:
        results.append(measure(arguments.data / "tasks" / task, pairs, arguments))
        show(task, results[-1])
    show("mean", np.mean(results, axis=0).tolist())


if __name__ == "__main__":
    main()
