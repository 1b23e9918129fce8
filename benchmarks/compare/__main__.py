"""Measure the product and its peers: teaching time, COCO AP and time per frame.

The methods take turns on each decoded frame, so their time ratios hold on a noisy machine.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np
from peers import PEERS, Method
from product import Product
from scoring import Found, average_precision, operating_point
from tasks import Task, image_paths, load_task, read_image

METHODS = ["product", *PEERS]
WARM_UP = 2
COLUMNS = {  # key: heading, decimals
    "teach_s": ("teach s", 1),
    "ap50": ("AP50", 1),
    "ap": ("AP", 1),
    "median_ms": ("median ms", 1),
    "p95_ms": ("p95 ms", 1),
    "precision": ("precision", 1),
    "recall": ("recall", 1),
    "f1": ("F1", 1),
    "false_alarms": ("false alarms/frame", 2),
}

Rows = dict[str, dict[str, float]]  # by method, then by column


def run_task(task: Task, names: list[str], threads: int, empty: Path, transform: str) -> Rows:
    """Teach every method, then run them in turn on each of the task's frames."""
    methods: dict[str, Method] = {}
    rows: Rows = {}
    for name in names:
        start = time.perf_counter()
        methods[name] = (
            Product(task.teach, threads, transform)
            if name == "product"
            else PEERS[name](task.teach)
        )
        rows[name] = {"teach_s": time.perf_counter() - start}

    _, first = next(task.frames())
    for name in names * WARM_UP:
        methods[name].detect(first.copy())

    found: dict[str, Found] = {name: {} for name in names}
    times: dict[str, list[float]] = {name: [] for name in names}
    for index, (frame_id, frame) in enumerate(task.frames()):
        shift = index % len(names)  # nobody always goes first
        for name in names[shift:] + names[:shift]:
            pixels = frame.copy()
            start = time.perf_counter()
            found[name][frame_id] = methods[name].detect(pixels)
            times[name].append(1000 * (time.perf_counter() - start))

    for name, method in methods.items():
        rows[name] |= average_precision(task.truth, found[name])
        rows[name]["median_ms"] = float(np.median(times[name]))
        rows[name]["p95_ms"] = float(np.percentile(times[name], 95))
        if isinstance(method, Product):
            rows[name] |= default_threshold(method, task, empty)
    return rows


def default_threshold(product: Product, task: Task, empty: Path) -> dict[str, float]:
    """Score the product as it comes, on the test frames and on all the empty photos."""
    found = {frame_id: product.detect_default(frame) for frame_id, frame in task.frames()}
    row = operating_point(task.truth, found)
    if empty.is_dir():
        alarms = [len(product.detect_default(read_image(path))) for path in image_paths(empty)]
        row["false_alarms"] = float(np.mean(alarms))
    return row


def mean_rows(results: list[Rows]) -> Rows:
    """Average each column over the tasks."""
    return {
        name: {key: float(np.mean([rows[name][key] for rows in results])) for key in row}
        for name, row in results[0].items()
    }


def print_rows(task: str, rows: Rows, keys: list[str]) -> None:
    """Print one Markdown table line per method."""
    for name, row in rows.items():
        cells = [f"{row[key]:.{COLUMNS[key][1]}f}" if key in row else "" for key in keys]
        print("|", " | ".join([task, name, *cells]), "|", flush=True)


def parse_arguments() -> argparse.Namespace:
    """Read and check the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tasks/, and perhaps empty/")
    parser.add_argument("--tasks", help="comma-separated (default: all)")
    parser.add_argument("--methods", default=",".join(METHODS), help="default: %(default)s")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="test one frame in N")
    parser.add_argument("--threads", type=int, default=1, metavar="N")
    parser.add_argument("--transform", default="", help="the product's; default: its own")
    parser.add_argument("--json", type=Path, metavar="OUT", help="also write the results here")
    args = parser.parse_args()
    known = sorted(path.parent.name for path in args.data.glob("tasks/*/test.json"))
    if not known:
        parser.error(f"no tasks under {args.data}")
    args.tasks = list(dict.fromkeys(args.tasks.split(","))) if args.tasks else known
    args.methods = list(dict.fromkeys(args.methods.split(",")))
    for asked, choices in ((args.tasks, known), (args.methods, METHODS)):
        if unknown := [name for name in asked if name not in choices]:
            parser.error(f"unknown: {', '.join(unknown)} (choose from {', '.join(choices)})")
    if min(args.every, args.threads) < 1:
        parser.error("--every and --threads must be at least 1")
    return args


def main() -> None:
    """Run the benchmark and print a Markdown table."""
    args = parse_arguments()
    cv2.setNumThreads(args.threads)
    keys = list(COLUMNS) if "product" in args.methods else list(COLUMNS)[:5]
    print("|", " | ".join(["task", "method", *(COLUMNS[key][0] for key in keys)]), "|")
    print("|---|---|" + "--:|" * len(keys))
    results = {}
    for name in args.tasks:
        task = load_task(args.data / "tasks" / name, args.every)
        results[name] = run_task(
            task, args.methods, args.threads, args.data / "empty", args.transform
        )
        print_rows(name, results[name], keys)
    mean = mean_rows(list(results.values()))
    print_rows("mean", mean, keys)
    if args.json:
        report = {"every": args.every, "threads": args.threads, "tasks": results, "mean": mean}
        args.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
