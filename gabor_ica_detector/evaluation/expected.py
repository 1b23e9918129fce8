"""What a replay is compared with: a recorded run, or labelled frames."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gabor_ica_detector.evaluation.runner.inputs import typestore
from gabor_ica_detector.evaluation.runner.results import Result
from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.annotations.scenes import Scene
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.reading import read_json, read_text, reading
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.stream.messages import OUTPUTS, read_detections, stamp_of

_LAST_NUMBER = re.compile(r"(\d+)(?:[._](\d{9}))?\D*$")


def is_recorded_run(path: Path) -> bool:
    """Tell whether a file holds the lines that `detect` prints, whatever its suffix."""
    if not path.is_file():
        return False
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        first = next((line for line in file if line.strip()), "")
    return first.lstrip().startswith("{") and '"detections"' in first and '"images"' not in first


def read_run(path: Path) -> list[Result]:
    """Read lines of JSON, or the detections in a bag."""
    if is_bag(path):
        return _read_bag(path)
    results = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            with reading(f"{path}, line {number},", "a recorded frame"):
                results.append(Result.from_json(line))
    return results


def read_truth(path: Path) -> list[tuple[str, list[Annotation]]]:
    """Return each labelled picture's name and objects. A COCO file needs no pictures."""
    with reading(path, "ground truth"):
        if path.suffix.lower() == ".json" and "images" in (document := read_json(path)):
            records = read_coco(path, document, locate=False)
        else:
            entries = read_pictures(path, masks=False, split="val").entries
            records = [entry.record for entry in entries if isinstance(entry, Scene)]
    if not records:
        raise InputError(f"{path} has no labelled frames")
    return [
        (
            record.path.name,
            [Annotation(one.label, one.box, crowd=one.crowd) for one in record.shapes],
        )
        for record in records
    ]


def pair_truth(
    names: Sequence[str], results: Sequence[Result], frames: int, file: Path
) -> list[Result | None]:
    """Find the frame of each labelled picture, or None where that frame was not searched.

    Pictures are paired by name. For a recording, a name ends in the frame's stamp or its number,
    or else there is one picture for each frame.
    """
    if results and results[0].stamp is None:
        by_name = {Path(result.source).name: result for result in results}
        return [by_name.get(name) for name in names]
    endings = [_LAST_NUMBER.search(Path(name).stem) for name in names]
    numbers = [int(found[1] + (found[2] or "")) if found else -1 for found in endings]
    by_stamp = {result.stamp: result for result in results}
    by_frame = {result.frame: result for result in results}
    if len(set(numbers)) == len(names) and min(numbers) >= 0:
        if max(numbers) < frames:
            return [by_frame.get(number) for number in numbers]
        if len(names) == frames and not all(number in by_stamp for number in numbers):
            return [by_frame.get(int(place)) for place in np.argsort(np.argsort(numbers))]
        if any(number in by_stamp for number in numbers if number >= frames):
            return [by_stamp.get(number) for number in numbers]
    elif len(names) == frames:
        return [by_frame.get(place) for place in range(frames)]
    raise InputError(
        f"{file}: its {len(names)} pictures cannot be paired with {frames} frames; end each name "
        "with its frame's number, from 0, or its stamp in nanoseconds"
    )


def _read_bag(path: Path) -> list[Result]:
    from gabor_ica_detector.formats.bags.reader import Bag

    bag = Bag(path)
    topics = [name for name, topic in bag.topics.items() if topic.kind == OUTPUTS["detections"]]
    if len(topics) != 1:
        raise InputError(f"{path} must have one Detection2DArray topic, and has {len(topics)}")
    results = []
    for raw in bag.messages(topics):
        message = bag.deserialize(raw, typestore())
        detections, ids = read_detections(message)
        results.append(Result(str(path), detections, ids, stamp=stamp_of(message)))
    if bag.problems:
        raise InputError(bag.problems[0])
    return results
