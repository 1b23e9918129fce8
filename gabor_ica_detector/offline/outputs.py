"""The files that `detect` can write, told apart by their suffixes."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.annotations.coco import category_ids
from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.video import CODECS, video_writer
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.offline.inputs import is_coco
from gabor_ica_detector.offline.names import frame_name
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.stream.results import Result

Sink = Callable[[Result], None]

_KINDS = {".json": "coco", ".jsonl": "lines", "": "bag", ".mcap": "bag", ".db3": "bag"}
_KINDS |= dict.fromkeys(CODECS, "video")


def output_kind(path: Path) -> str:
    """Return `coco`, `lines`, `bag` or `video`."""
    if (suffix := path.suffix.lower()) not in _KINDS:
        suffixes = ", ".join(filter(None, _KINDS))
        raise SettingError(
            f"{path}: an output ends in {suffixes}, or has no suffix for a bag folder; "
            "for annotated pictures, use --draw DIR"
        )
    return _KINDS[suffix]


def file_sink(path: Path, setup: Setup, inputs: Sequence[Path]) -> AbstractContextManager[Sink]:
    """Open any output but a bag, which takes messages."""
    path, kind = setup.home / path, output_kind(path)
    if kind == "coco":
        coco_files = [setup.home / one for one in inputs if is_coco(one)]
        return _coco_sink(path, _categories(setup.detector.library.labels, coco_files))
    return lines_sink(path) if kind == "lines" else _video_sink(path)


def _categories(labels: Sequence[str], coco_files: Sequence[Path]) -> dict[str, Any]:
    """Give each label the id that a COCO file gives it, or else the next one."""
    ids: dict[str, Any] = {}
    for file in coco_files:
        ids = category_ids(file) | ids
    start = max([0, *(number for number in ids.values() if isinstance(number, int))]) + 1
    return ids | dict(zip([name for name in labels if name not in ids], itertools.count(start)))


@contextmanager
def lines_sink(path: Path) -> Iterator[Sink]:
    """Write a line of JSON for each frame."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        yield lambda result: print(result.to_json(), file=file)


@contextmanager
def _coco_sink(path: Path, categories: Mapping[str, Any]) -> Iterator[Sink]:
    """Write COCO results. Frames that no COCO file lists are numbered from 1."""
    numbers, separators = itertools.count(1), itertools.chain(["\n"], itertools.repeat(",\n"))

    def write(result: Result) -> None:
        number = next(numbers)
        for found in result.detections:
            x0, y0, x1, y1 = found.box
            entry = {
                "image_id": number if result.image_id is None else result.image_id,
                "category_id": categories[found.label],
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": found.score,
                "label": found.label,
                "source": result.source,
            }
            entry |= {} if result.stamp is None else {"stamp": result.stamp}
            file.write(next(separators) + json.dumps(entry, default=float))

    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("[")
        yield write
        file.write("\n]\n")


@contextmanager
def _video_sink(path: Path) -> Iterator[Sink]:
    """Write the annotated frames as a video."""
    with video_writer(path) as write:
        yield lambda result: write(result.annotated(), result.stamp)


def picture_sink(folder: Path, name: str) -> Sink:
    """Write annotated pictures. A recording's frames are named by `name` and their number."""
    written: set[Path] = set()

    def write(result: Result) -> None:
        path = picture_path(folder, name, result)
        if result.frame is None:
            # A COCO file may list pictures of one name in several folders.
            path = path.with_stem(f"{path.stem}-{len(written)}") if path in written else path
            written.add(path)
        write_image(path, result.annotated())

    return write


def picture_path(folder: Path, name: str, result: Result) -> Path:
    """Name a frame's annotated picture: a recording's by `name`, a picture's as the picture."""
    if result.frame is not None:
        return folder / f"{frame_name(name, result.frame)}.jpg"
    source = Path(result.source)
    writable = source.suffix.lower() in (".jpg", ".jpeg", ".png")
    return folder / (source.name if writable else f"{source.name}.jpg")
