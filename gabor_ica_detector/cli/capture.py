"""Collect labelled frames from a bag, a video or a live topic, in a folder that teach reads.

Without --box, a window opens in which to drag boxes and click anchors.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.cli.console import ERROR, show, tell, tell_report
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.options import Option

if TYPE_CHECKING:
    from gabor_ica_detector.model.picture import Annotation
    from gabor_ica_detector.model.types import Array

_FRAME = Option("--frame", tuple[int, ...], (), low=0)
_EVERY = Option("--every", int, 15, low=1)
_COUNT = Option("--count", int, 1, low=1)


@dataclass(frozen=True)
class _Choice:
    """Which frames to take: those `wanted`, or else one in `every`, and at most `count`."""

    wanted: set[int]
    every: int
    count: int | None

    def takes(self, number: int) -> bool:
        return number in self.wanted if self.wanted else number % self.every == 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", type=Path, metavar="SOURCE", help="a bag, a video or pictures")
    add("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to add to")
    add("--topic", default="", help="the image topic of a bag; with no SOURCE, a live topic")
    add("--label", action="append", default=[], help="of all boxes, or once for each box")
    add("--box", action="append", default=[], metavar="X0,Y0,X1,Y1", help="may be repeated")
    add("--anchor", action="append", default=[], metavar="X,Y", help="once for each box")
    add("--frame", action="append", default=[], metavar="N,...", help="take these frames, from 0")
    add("--every", metavar="N", help=f"else take one frame in N (default: {_EVERY.default})")
    add("--count", metavar="N", help="most frames to take (default: one with --box, else all)")


def run(arguments: argparse.Namespace) -> int:
    from gabor_ica_detector.formats.captures import save_capture

    if not (arguments.source or arguments.topic):
        raise SettingError("capture needs a SOURCE, or the --topic of a live camera")
    marks, problems, saved = _given_marks(arguments), list[str](), []

    def save(name: str, pixels: Array, marks: list[Annotation]) -> None:
        saved.append(save_capture(arguments.output, name, pixels, marks))
        show(str(saved[-1]))

    with closing(_frames(arguments, problems)) as frames:
        if marks:
            for name, pixels in frames:
                save(name, pixels, marks)
        else:
            from gabor_ica_detector.cli.capture_window import mark_frames

            mark_frames(frames, next(iter(arguments.label), ""), save, live=not arguments.source)
    tell_report([], problems)
    tell(f"captured {len(saved)} frame{'s' * (len(saved) != 1)} in {arguments.output}")
    return ERROR if problems else 0


def _given_marks(arguments: argparse.Namespace) -> list[Annotation]:
    from gabor_ica_detector.model.picture import Annotation

    boxes = [_numbers("--box", text, "x0,y0,x1,y1") for text in arguments.box]
    anchors = [_numbers("--anchor", text, "x,y") for text in arguments.anchor]
    labels = arguments.label * len(boxes) if len(arguments.label) == 1 else arguments.label
    if boxes and (len(labels) != len(boxes) or not all(map(str.strip, labels))):
        raise SettingError("give one --label for all boxes, or one for each --box")
    if len(anchors) not in (0, len(boxes)):
        raise SettingError("give one --anchor for each --box, or none")
    return [
        Annotation(labels[index], box, anchor=anchors[index] if anchors else None)
        for index, box in enumerate(boxes)
    ]


def _numbers(flag: str, text: str, form: str) -> Any:
    values = Option(flag, tuple[float, ...], ()).convert(text)
    if len(values) != form.count(",") + 1:
        raise SettingError(f"{flag} takes {form}, not {text}")
    return values


def _given_choice(arguments: argparse.Namespace) -> _Choice:
    from gabor_ica_detector.formats.sources import is_recording

    if not (arguments.source or arguments.box):  # The window follows a live camera until closed.
        return _Choice(set(), 1, None)
    wanted = {number for text in arguments.frame for number in _FRAME.convert(text)}
    stills = arguments.source and not is_recording(arguments.source)
    every = _EVERY.convert(arguments.every or (1 if stills else _EVERY.default))
    if arguments.count:
        return _Choice(wanted, every, _COUNT.convert(arguments.count))
    once = arguments.box and not (wanted or arguments.every)
    return _Choice(wanted, every, 1 if once else None)


def _frames(
    arguments: argparse.Namespace, problems: list[str]
) -> Generator[tuple[str, Array], None, None]:
    """Yield the name and the pixels of each frame that was asked for."""
    from gabor_ica_detector.offline.inputs import named_frames

    choice, source, topic = _given_choice(arguments), arguments.source, arguments.topic
    number, taken = -1, 0
    with closing(
        named_frames(source, topic, problems) if source else _live_frames(topic)
    ) as frames:
        for number, (name, decode) in enumerate(frames):
            if choice.takes(number):
                try:
                    yield name, decode()
                except InputError as error:
                    problems.append(f"{name}: {error}")
                taken += 1
                if taken in (choice.count, len(choice.wanted)):
                    return
    if choice.wanted:
        problems.append(f"{source} has {number + 1} frames, so no frame {max(choice.wanted)}")


def _live_frames(topic: str) -> Generator[tuple[str, Callable[[], Array]], None, None]:
    from gabor_ica_detector.ros import require_ros

    require_ros()
    from gabor_ica_detector.ros.grabbing import grab_frames

    for stamp, pixels in grab_frames(topic):
        yield f"{topic.strip('/').replace('/', '_')}-{stamp}", pixels.copy
