"""Searching every frame of an input, with the pipeline that the node runs."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Progress, no_progress
from gabor_ica_detector.offline.inputs import Stills, open_input
from gabor_ica_detector.offline.recordings import Recording, typestore
from gabor_ica_detector.offline.results import Result
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.stream.messages import stamp_of
from gabor_ica_detector.stream.pipeline import Pipeline

Publish = Callable[[str, Any, int], None]
"""Called with a topic, a message, and the time of the recorded message that led to it."""

_WAITING_FRAMES = 20
"""More than the pipeline lets wait for depth."""


class Run:
    """The results of one input, in order. Bad frames are passed over, and go to `problems`."""

    def __init__(
        self,
        setup: Setup,
        source: Path,
        progress: Progress = no_progress,
        publishers: Sequence[Publish] = (),
    ) -> None:
        self._setup, self._source = setup, source
        self._progress, self._publishers = progress, publishers
        self._waiting = _Waiting()
        self._time = 0
        compressed = setup.parameters.node.transport == "compressed"
        self.input = open_input(setup.home / source, setup.topics, compressed)
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.frames = 0
        """How many have been met, also bad ones and those that `max_rate` passed over."""
        if isinstance(self.input, Stills) and publishers:
            raise InputError(
                f"{source} has no stamps, and gives no bag: for annotated pictures, use --draw DIR"
            )
        if isinstance(self.input, Stills) and setup.live:
            raise InputError(f"{source} has no stamps: --live plays only a bag or a video")

    def __iter__(self) -> Iterator[Result]:
        if isinstance(self.input, Stills):
            yield from self._search_stills(self.input)
        else:
            with self._pipeline(self.input) as pipeline:
                yield from self._play(self.input, pipeline)

    def _count_frame(self, total: int) -> None:
        self.frames += 1
        self._progress(str(self._source), self.frames / max(total, self.frames))

    def _search_stills(self, stills: Stills) -> Iterator[Result]:
        detector = self._setup.detector
        for path, image_id in stills.pictures:
            self._count_frame(len(stills.pictures))
            try:
                pixels = read_image(path, bit_depth=self._setup.parameters.stream.bit_depth)
            except InputError as error:
                self.problems.append(str(error))
                continue
            found = detector.detect(pixels)
            name = str(self._as_given(path))
            yield Result(name, found, [""] * len(found), image_id=image_id, pixels=pixels)

    def _as_given(self, picture: Path) -> Path:
        """Take a worker's `home` off a picture's path again."""
        home = self._setup.home
        relative = not self._source.is_absolute() and picture.is_relative_to(home)
        return picture.relative_to(home) if relative else picture

    def _pipeline(self, recording: Recording) -> AbstractContextManager[Any]:
        setup, topic = self._setup, recording.topics.topic
        if setup.live is None:
            stream, types = setup.parameters.stream, typestore().types
            return nullcontext(Pipeline(setup.detector, stream, types, self._publish, topic))
        # A turned box does not tell the upright one, which is what is compared.
        values = setup.parameters.ros_values() | recording.transports | {"oriented_boxes": False}
        return setup.live(setup.home / setup.library, values, topic, publish=self._publish)

    def _play(self, recording: Recording, pipeline: Any) -> Iterator[Result]:
        topics, plane = recording.topics, self._setup.parameters.stream.table_plane
        patience = _WAITING_FRAMES if topics.info_topic and (topics.depth_topic or plane) else 0
        name, counts = str(self._source), Counter[str]()
        failures: dict[str, list[str]] = {}
        for event in recording.events:
            self._time, number = event.time, counts[event.role]
            counts[event.role] += 1
            if event.role == "image":
                self._count_frame(recording.frames)
            try:
                frame = getattr(pipeline, f"on_{event.role}")(event.read())
            except InputError as error:
                failures.setdefault(event.role, []).append(f"number {number}: {error}")
                continue
            if frame:
                found, ids, pixels = frame.detections, frame.ids, frame.pixels
                self._waiting.results.append(
                    Result(name, found, ids, number, frame.stamp, pixels=pixels)
                )
            yield from self._waiting.finished(patience)
        pipeline.finish()
        yield from self._waiting.finished(0)
        self.problems += recording.problems + [
            f"{name}: {len(errors)} of {counts[role]} {role} messages cannot be read; "
            f"the first is {errors[0]}"
            for role, errors in failures.items()
        ]
        if problem := getattr(pipeline, "problem", ""):
            self.notes.append(f"{name} gives no 3D results at its end: {problem}")

    def _publish(self, topic: str, message: Any) -> None:
        for publish in self._publishers:
            publish("/" + topic.lstrip("/"), message, self._time)
        if topic == "detections_3d":
            self._waiting.places.append(message)


class _Waiting:
    """Results, and the 3D messages that come for some of them when their depth has come."""

    def __init__(self) -> None:
        self.results: deque[Result] = deque()
        self.places: deque[Any] = deque()

    def finished(self, patience: int) -> Iterator[Result]:
        """Yield the results that are placed or passed by, and leave at most `patience`."""
        while self.places:
            message = self.places.popleft()
            stamps = [result.stamp for result in self.results]
            if stamp_of(message) in stamps:
                for _ in range(stamps.index(stamp_of(message))):
                    yield self.results.popleft()
                yield _with_positions(self.results.popleft(), message)
        while len(self.results) > patience:
            yield self.results.popleft()


def _with_positions(result: Result, message: Any) -> Result:
    """Find each 3D entry's detection by its label, score and id."""
    keys = [
        (one.label, one.score, track)
        for one, track in zip(result.detections, result.ids, strict=True)
    ]
    index = -1
    for entry in message.detections:
        best = entry.results[0]
        index = keys.index((best.hypothesis.class_id, best.hypothesis.score, entry.id), index + 1)
        point = best.pose.pose.position
        result.positions[index] = point.x, point.y, point.z
    return result
