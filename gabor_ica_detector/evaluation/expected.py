"""What a replay is compared with: a recorded run, or labelled frames."""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.annotations.kinds import Kind, find_annotations, json_kind
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.reading import (
    descendants,
    first_line,
    read_json,
    read_text,
    reading,
)
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.offline.inputs import is_coco
from gabor_ica_detector.offline.names import NAME, named
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.stream.messages import OUTPUTS, read_detections, read_pose
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import stamp_of

_CAPTURED = re.compile(r"(?:[0-9a-f]{8}-)?(.+)-\d{6}\.png")
"""The name that `capture` gives to a frame, which holds the name of its recording."""
_LAST_NUMBER = re.compile(r"(\d+)(?:[._](\d{9}))?\D*$")


class Truth(NamedTuple):
    """A labelled picture."""

    name: str
    objects: list[Annotation]


def expected_path(written: str, name: str, several: bool) -> Path:
    """Return what `--expect` stands for, for the input of this name."""
    path = Path(written)
    if NAME in written:
        return named(path, name)
    own = path / f"{name}.jsonl"
    if path.is_dir():
        holds_runs = own.exists() or not (
            is_bag(path) or find_annotations(path, descendants(path))[0]
        )
    else:
        holds_runs = not path.exists() and (written.endswith("/") or (several and not path.suffix))
    if several and not holds_runs:
        raise SettingError(
            f"{path} is for one bag: for several, give a folder of recorded runs, or use {NAME}"
        )
    return own if holds_runs else path


def is_recorded_run(path: Path) -> bool:
    """Tell whether a file holds the lines that `detect` prints, whatever its suffix."""
    first = first_line(path) if path.is_file() else ""
    return first.startswith("{") and '"detections":' in first and '"images":' not in first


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


def read_truth(path: Path, crowds: str = "auto") -> list[Truth]:
    """Read labelled frames. A COCO file needs no pictures."""
    if is_coco(path) and json_kind(document := read_json(path)) is Kind.COCO:
        records = read_coco(path, document, locate=False, crowds=crowds)
    else:
        records = read_pictures(path, masks=False, split="val", crowds=crowds).records
    if not records:
        raise InputError(f"{path} has no labelled frames")
    return [
        Truth(
            record.path.name,
            [Annotation(one.label, one.box, crowd=one.crowd) for one in record.shapes],
        )
        for record in records
    ]


def of_recording(truths: Sequence[Truth], name: str, file: Path) -> list[Truth]:
    """Of frames that were captured from several recordings, keep those of one."""
    origins = [match and match[1] for match in (_CAPTURED.fullmatch(one.name) for one in truths)]
    recordings = sorted(set(filter(None, origins)))
    if len(recordings) < 2:
        return list(truths)
    if name not in recordings:
        raise InputError(f"{file} has frames of {', '.join(recordings)}, but none of {name}")
    return [one for one, origin in zip(truths, origins, strict=True) if origin == name]


def pair_pictures(names: Sequence[str], results: Sequence[Result]) -> list[Result | None]:
    """Find the result for each labelled picture by its name. Namesakes are paired in order."""
    waiting: dict[str, deque[Result]] = defaultdict(deque)
    for result in results:
        waiting[Path(result.source).name].append(result)
    return [waiting[name].popleft() if waiting[name] else None for name in names]


def pair_frames(
    names: Sequence[str], results: Sequence[Result], frames: int, file: Path
) -> list[Result | None]:
    """Find each labelled picture's frame of a recording, or None where that was not searched.

    A name ends in the frame's number or its stamp, or else there is one picture for each frame.
    """
    endings = [_LAST_NUMBER.search(Path(name).stem) for name in names]
    numbers = [int(found[1] + (found[2] or "")) for found in endings if found]
    numbered, one_each = len(set(numbers)) == len(names), len(names) == frames
    by_stamp = {result.stamp: result for result in results}
    by_frame = {result.frame: result for result in results}
    if numbered and max(numbers) < frames:
        return [by_frame.get(number) for number in numbers]
    if one_each and not (numbered and by_stamp.keys() >= set(numbers)):
        places = np.argsort(np.argsort(numbers)).tolist() if numbered else range(frames)
        return [by_frame.get(place) for place in places]
    if numbered and any(number in by_stamp for number in numbers if number >= frames):
        return [by_stamp.get(number) for number in numbers]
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
    spatial = [name for name in bag.topics if name == f"{topics[0]}_3d"]
    results, newest = [], {}
    for raw in bag.messages(topics + spatial):
        message = bag.deserialize(raw, typestore())
        stamp = stamp_of(message)
        if raw.topic in topics:
            newest[stamp] = Result(str(path), *read_detections(message), stamp=stamp)
            results.append(newest[stamp])
        elif stamp in newest:
            with reading(f"{path}, on {raw.topic},", "a recorded run"):
                _add_poses(newest[stamp], message)
    if bag.problems:
        raise InputError(bag.problems[0])
    return results


def _add_poses(result: Result, message: Any) -> None:
    """A `Detection3DArray` lists the detections that have a pose, in their order."""
    result.pose_frame = message.header.frame_id
    unmatched = iter(enumerate(result.detections))
    for entry in message.detections:
        best, pose = entry.results[0].hypothesis, entry.results[0].pose
        for index, found in unmatched:
            if (found.label, found.score, result.ids[index]) == (
                best.class_id,
                best.score,
                entry.id,
            ):
                result.detections[index] = dataclasses.replace(found, pose=read_pose(pose.pose))
                break
        # Version 0.2 gave only a turn about the optical axis, and no covariance.
        turn = pose.pose.orientation
        result.oriented &= bool(turn.x or turn.y or any(pose.covariance))
