"""Teach three drawn parts, and find them in a moving scene with the real ROS 2 node."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from gabor_ica_detector.cli.console import progress_bar, tell
from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.ros import require_ros

if TYPE_CHECKING:
    from gabor_ica_detector.demo.report import Results
    from gabor_ica_detector.model.picture import Picture

_FRAMES = 120
_EFFORT = 0.3
_LEAST_FOUND = 0.8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo-output"),
        metavar="DIR",
        help="where to leave the parts, the library, a picture and a clip (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    import gabor_ica_detector as gid
    from gabor_ica_detector.demo.parts import write_parts
    from gabor_ica_detector.demo.report import draw_results, print_results
    from gabor_ica_detector.demo.scene import draw_frames, write_tables

    folder = arguments.output
    parts, tables = write_parts(folder / "parts"), write_tables(folder / "background")
    tell(f"Teaching the parts in {parts}, from one picture each. A first run also compiles.")
    with progress_bar() as progress:
        library = gid.teach(parts, background=tables, effort=_EFFORT, progress=progress)
    library.save(folder / "parts.gica")
    pictures = list(draw_frames(_FRAMES))
    try:
        require_ros()
    except DetectorError:
        tell("There is no ROS 2 here, so the same frames go straight to the detector.")
        results, seconds = _without_ros(folder / "parts.gica", pictures)
    else:
        tell("Starting detector_node, and a 30 Hz camera over DDS on localhost.")
        results, seconds = _with_ros(folder / "parts.gica", pictures)
    share = print_results(pictures, results, seconds)
    draw_results(pictures, results, folder)
    return 0 if share >= _LEAST_FOUND else 1


def _without_ros(path: Path, pictures: list[Picture]) -> tuple[Results, float]:
    import gabor_ica_detector as gid

    detector = gid.Detector(gid.Library.load(path))
    start = time.monotonic()
    found = [detector.detect(picture.pixels) for picture in pictures]
    seconds = time.monotonic() - start
    return {number: (each, [""] * len(each)) for number, each in enumerate(found)}, seconds


def _with_ros(path: Path, pictures: list[Picture]) -> tuple[Results, float]:
    from gabor_ica_detector.demo.scene import RATE
    from gabor_ica_detector.ros.live import LiveNode
    from gabor_ica_detector.stream.messages import read_detections

    with LiveNode(path, {"tracking": True, "track_confirm": 1}) as node:
        answers = node.play((picture.pixels for picture in pictures), RATE)
        results = {answer.number: read_detections(answer.message) for answer in answers}
    return results, len(pictures) / RATE
