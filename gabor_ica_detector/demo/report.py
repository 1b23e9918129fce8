"""What the demo found, as text, a picture and a clip."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gabor_ica_detector.demo.scene import RATE
from gabor_ica_detector.formats.drawing import draw_detections
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.video import video_writer
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.stream.timing import SECOND

Results = dict[int, tuple[list[Detection], list[str]]]
"""The detections and ids of each answered frame, by its number."""

_SHOWN_EVERY = 20


def print_results(pictures: list[Picture], results: Results, seconds: float) -> float:
    """Print a sample of the detections and the totals, and return the share of parts found."""
    for number in list(results)[::_SHOWN_EVERY]:
        for found, id_ in zip(*results[number], strict=True):
            name = f"{found.label} #{id_}" if id_ else found.label
            box = " ".join(f"{edge:4.0f}" for edge in found.box)
            print(f"frame {number:3}  {name:11} score {found.score:.2f}  box {box}")
    hits = [
        any(_shows(found, part) for found in detections)
        for number, (detections, _) in results.items()
        for part in pictures[number].annotations
    ]
    wrong = sum(len(detections) for detections, _ in results.values()) - sum(hits)
    rate = len(results) / seconds
    print(f"{len(results)} of {len(pictures)} frames answered, {rate:.1f} a second")
    print(f"{sum(hits)} of {len(hits)} parts found, {wrong} false alarms")
    return sum(hits) / len(hits)


def draw_results(pictures: list[Picture], results: Results, folder: Path) -> None:
    """Write the answered frames as a clip, and the last of them as a picture."""
    clip, picture = folder / "detections.mp4", folder / "detections.png"
    with video_writer(clip) as write:
        for number, result in results.items():
            drawn = draw_detections(pictures[number].pixels, *result)
            write(drawn, number * SECOND // RATE)
    write_image(picture, drawn)
    print(f"see {picture} and {clip}")


def _shows(found: Detection, part: Annotation) -> bool:
    overlap = iou(np.array([found.box]), np.array([part.box])).item()
    return found.label == part.label and overlap > 0.5
