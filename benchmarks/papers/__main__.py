"""Repeat the experiments of both papers: print their tables as Markdown, and draw their plots."""

from __future__ import annotations

import argparse
from pathlib import Path

import eth80
import queries
import separation

from gabor_ica_detector.kernels.thread_limits import single_threaded

PARTS = {"separation": separation.run, "queries": queries.run, "eth80": eth80.run}


def main() -> None:
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="holds eth80/, backgrounds/ and tasks/tools/")
    add("--plots", type=Path, default=Path("build/papers"), help="default: %(default)s")
    add("--only", choices=PARTS, action="append", help="run this part (may be repeated)")
    add("--seeds", type=int, default=1, metavar="N", help="teach N times, and give the means")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    for needed in "eth80", "backgrounds", "tasks/tools":
        if not (arguments.data / needed).is_dir():
            parser.error(f"{arguments.data} has no {needed}/")
    arguments.plots.mkdir(parents=True, exist_ok=True)
    with single_threaded():
        for name in arguments.only or PARTS:
            PARTS[name](arguments.data, arguments.plots, range(arguments.seeds))


if __name__ == "__main__":
    main()
