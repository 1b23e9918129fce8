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
    from gabor_ica_detector.model.detection import Detection
    from gabor_ica_detector.model.picture import Picture

    Results = dict[int, tuple[list[Detection], list[str]]]
    """The detections and ids of each answered frame, by its number."""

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
    share = _report(pictures, results, seconds)
    _draw(pictures, results, folder)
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


def _report(pictures: list[Picture], results: Results, seconds: float) -> float:
    """Print a sample of the detections and the totals, and return the share of parts found."""
    import numpy as np

    from gabor_ica_detector.matching.boxes import overlaps

    for number in list(results)[::20]:
        for found, id_ in zip(*results[number], strict=True):
            name, box = (
                f"{found.label} {id_ and '#'}{id_}",
                " ".join(f"{x:4.0f}" for x in found.box),
            )
            print(f"frame {number:3}  {name:11} score {found.score:.2f}  box {box}")
    hits = [
        any(
            found.label == part.label
            and overlaps(np.array([found.box]), np.array([part.box])) > 0.5
            for found in detections
        )
        for number, (detections, _) in results.items()
        for part in pictures[number].annotations
    ]
    wrong = sum(len(detections) for detections, _ in results.values()) - sum(hits)
    print(
        f"{len(results)} of {len(pictures)} frames answered, {len(results) / seconds:.1f} a second"
    )
    print(f"{sum(hits)} of {len(hits)} parts found, {wrong} false alarms")
    return sum(hits) / len(hits)


def _draw(pictures: list[Picture], results: Results, folder: Path) -> None:
    from gabor_ica_detector.demo.scene import RATE
    from gabor_ica_detector.formats.drawing import draw_detections
    from gabor_ica_detector.formats.images import write_image
    from gabor_ica_detector.formats.video import video_writer
    from gabor_ica_detector.stream.timing import SECOND

    with video_writer(folder / "detections.mp4") as write:
        for number, result in results.items():
            drawn = draw_detections(pictures[number].pixels, *result)
            write(drawn, number * SECOND // RATE)
    write_image(folder / "detections.png", drawn)
    print(f"see {folder / 'detections.png'} and {folder / 'detections.mp4'}")
