"""Collect labelled frames from a bag, a video or a live topic, in a folder that teach reads.

Without --box, a window opens in which to drag boxes and click anchors. With --box and --every or
--count, the objects are followed from the first frame, and the views that differ are saved.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gabor_ica_detector.cli.console import ERROR, show, tell, tell_report
from gabor_ica_detector.cli.options import add_settings, given_settings
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.options import Option
from gabor_ica_detector.model.settings import SourceSettings

if TYPE_CHECKING:
    from gabor_ica_detector.model.picture import Annotation
    from gabor_ica_detector.model.types import Array

_FRAME = Option("--frame", tuple[int, ...], (), low=0)
_EVERY = Option("--every", int, 15, low=1)
_COUNT = Option("--count", int, 1, low=1)


class _Frame(NamedTuple):
    """A frame of the source, counted from 0 and not yet decoded."""

    number: int
    name: str
    decode: Callable[[], Array]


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
    add("--every", metavar="N", help=f"take one frame in N (default: {_EVERY.default})")
    add("--count", metavar="N", help="most frames to take (default: one with --box, else all)")
    add_settings(parser, "frames", SourceSettings, without=["crowds"])


def run(arguments: argparse.Namespace) -> int:
    from gabor_ica_detector.formats.captures import save_capture

    if not (arguments.source or arguments.topic):
        raise SettingError("capture needs a SOURCE, or the --topic of a live camera")
    marks, problems, saved = _given_marks(arguments), list[str](), []

    def save(name: str, pixels: Array, marks: list[Annotation]) -> None:
        saved.append(save_capture(arguments.output, name, pixels, marks))
        show(str(saved[-1]))

    choice = _given_choice(arguments)
    with closing(_frames(arguments, problems)) as frames:
        if not marks:
            from gabor_ica_detector.cli.capture_window import mark_frames

            label, live = next(iter(arguments.label), ""), not arguments.source
            shown = _chosen(frames, _Choice(set(), 1, None) if live else choice, problems)
            start = mark_frames(shown, label, save, live)
        else:
            start = None
            follows = len(choice.wanted) < 2 and (arguments.every or arguments.count)
            for name, pixels in _chosen(frames, choice, problems):
                save(name, pixels, marks)
                if follows:
                    start = pixels, marks
                    break
        if start:
            more = choice.count and max(0, choice.count - len(saved))
            for view in islice(_followed(frames, *start, choice.every, problems), more):
                save(*view)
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

    wanted = {number for text in arguments.frame for number in _FRAME.convert(text)}
    stills = arguments.source and not is_recording(arguments.source)
    every = _EVERY.convert(arguments.every or (1 if stills else _EVERY.default))
    if arguments.count:
        return _Choice(wanted, every, _COUNT.convert(arguments.count))
    once = arguments.box and not (wanted or arguments.every)
    return _Choice(wanted, every, 1 if once else None)


def _frames(arguments: argparse.Namespace, problems: list[str]) -> Generator[_Frame, None, None]:
    from gabor_ica_detector.offline.inputs import named_frames

    source, topic = arguments.source, arguments.topic
    bits = SourceSettings(**given_settings(arguments, SourceSettings)).bit_depth
    named = named_frames(source, topic, bits, problems) if source else _live_frames(topic, bits)
    with closing(named):
        for number, (name, decode) in enumerate(named):
            yield _Frame(number, name, decode)


def _decoded(frame: _Frame, problems: list[str]) -> Array | None:
    try:
        return frame.decode()
    except InputError as error:
        problems.append(f"{frame.name}: {error}")
        return None


def _chosen(
    frames: Iterator[_Frame], choice: _Choice, problems: list[str]
) -> Iterator[tuple[str, Array]]:
    """Yield the name and the pixels of each frame that was asked for."""
    count, taken = 0, 0
    for frame in frames:
        count += 1
        if choice.takes(frame.number):
            if (pixels := _decoded(frame, problems)) is not None:
                yield frame.name, pixels
            taken += 1
            if taken in (choice.count, len(choice.wanted)):
                return
    if choice.wanted:
        problems.append(f"the source has {count} frames, so no frame {max(choice.wanted)}")


def _followed(
    frames: Iterator[_Frame], first: Array, marks: list[Annotation], every: int, problems: list[str]
) -> Iterator[tuple[str, Array, list[Annotation]]]:
    """Follow the marks through every frame. Yield one in `every`, if it shows a new view of any.

    They get no anchors: teaching carries those from view to view.
    """
    from gabor_ica_detector.formats.images import in_colour
    from gabor_ica_detector.teaching.following import Follower

    followers = [Follower(in_colour(first), mark) for mark in marks]
    for follower in followers:
        follower.keep()
    for step, frame in enumerate(frames, 1):
        if (pixels := _decoded(frame, problems)) is None:
            continue
        for mark, follower in zip(marks, followers, strict=True):
            if not follower.follow(in_colour(pixels)):
                tell(
                    f"lost {mark.label!r} in frame {frame.number} ({frame.name}): to go on, give "
                    "a later --frame and its --box"
                )
                return
        if step % every == 0 and any(one.is_whole() and one.is_new() for one in followers):
            for follower in followers:
                follower.keep()
            pairs = zip(marks, followers, strict=True)
            yield frame.name, pixels, [replace(old, box=one.box, anchor=None) for old, one in pairs]


def _live_frames(
    topic: str, bit_depth: int
) -> Generator[tuple[str, Callable[[], Array]], None, None]:
    from gabor_ica_detector.ros import require_ros

    require_ros()
    from gabor_ica_detector.ros.grabbing import grab_frames

    for stamp, pixels in grab_frames(topic, bit_depth=bit_depth):
        yield f"{topic.strip('/').replace('/', '_')}-{stamp}", pixels.copy
