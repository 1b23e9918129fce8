"""Teach three drawn parts, find them with the real ROS 2 node, and give a robot a grasp."""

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
    from gabor_ica_detector.stream.results import Result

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
        help="where to leave the parts, the library and the results (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    import gabor_ica_detector as gid
    from gabor_ica_detector.demo.grasp import report_grasp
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
        results, seconds, grasps = _without_ros(folder / "parts.gica", pictures)
    else:
        tell("Starting detector_node, and a 30 Hz camera over DDS on localhost.")
        results, seconds, grasps = _with_ros(folder / "parts.gica", pictures)
    share = print_results(pictures, results, seconds)
    draw_results(pictures, results, folder)
    grasped = report_grasp(grasps, library, folder)
    return 0 if share >= _LEAST_FOUND and grasped else 1


def _without_ros(path: Path, pictures: list[Picture]) -> tuple[Results, float, Result]:
    import gabor_ica_detector as gid
    from gabor_ica_detector.demo.grasp import search_workcell
    from gabor_ica_detector.demo.workcell import BASE_FRAME
    from gabor_ica_detector.offline.recordings import typestore
    from gabor_ica_detector.stream.pipeline import Listener, Pipeline
    from gabor_ica_detector.stream.settings import StreamSettings

    detector = gid.Detector(gid.Library.load(path))
    start = time.monotonic()
    found = [detector.detect(picture.pixels) for picture in pictures]
    seconds = time.monotonic() - start
    results = {number: (each, [""] * len(each)) for number, each in enumerate(found)}
    settings = StreamSettings(target_frame=BASE_FRAME)
    pipeline = Pipeline(detector, settings, typestore().types, Listener())
    return results, seconds, search_workcell(pipeline)


def _with_ros(path: Path, pictures: list[Picture]) -> tuple[Results, float, Result]:
    from gabor_ica_detector.demo.grasp import search_workcell
    from gabor_ica_detector.demo.scene import RATE
    from gabor_ica_detector.demo.workcell import BASE_FRAME
    from gabor_ica_detector.ros.live import LiveNode
    from gabor_ica_detector.stream.messages import read_detections

    with LiveNode(path, {"tracking": True, "track_confirm": 1}) as node:
        answers = node.play((picture.pixels for picture in pictures), RATE)
        results = {answer.number: read_detections(answer.message) for answer in answers}
    with LiveNode(path, {"target_frame": BASE_FRAME}, has_depth=True) as node:
        return results, len(pictures) / RATE, search_workcell(node)
