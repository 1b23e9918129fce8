"""Searching every frame of an input, with the pipeline that the node runs."""

from __future__ import annotations

import functools
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.evaluation.runner.inputs import Recording, Stills, open_input, typestore
from gabor_ica_detector.evaluation.runner.results import Result
from gabor_ica_detector.evaluation.runner.topics import Topics
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.model.errors import InputError, LibraryError, SettingError
from gabor_ica_detector.model.options import build, unknown
from gabor_ica_detector.stream.messages import stamp_of
from gabor_ica_detector.stream.pipeline import Pipeline
from gabor_ica_detector.stream.settings import OPTIONS, Parameters, read_parameter_file

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector

logger = logging.getLogger(__name__)

Publish = Callable[[str, Any, int], None]
"""Called with a topic, a message, and the time of the recorded message that led to it."""

_WAITING_FRAMES = 20
"""More than the pipeline lets wait for depth."""


@dataclass(frozen=True)
class Setup:
    """All that decides the results, in a form that can be sent to another process."""

    library: Path
    parameters: Parameters
    topics: Topics = field(default_factory=Topics)
    live: Callable[..., Any] | None = None
    """`ros.live.LiveNode`, to have the real node search recordings."""

    @classmethod
    def build(
        cls, library: str | Path, params: str | Path | None, settings: Mapping[str, Any]
    ) -> Setup:
        """Read the node's parameter file, if there is one, and override it with `settings`."""
        parameters = Parameters.build(read_parameter_file(params) if params else {})
        for line in parameters.unknown:
            logger.warning("%s: %s", params, line)
        values = vars(parameters.node) | vars(parameters.detect) | vars(parameters.stream)
        topics = {name: settings[name] for name in settings.keys() & vars(Topics())}
        for name in settings.keys() - topics:
            if name not in OPTIONS:
                raise SettingError(unknown("setting", name, [*OPTIONS, *vars(Topics())]))
            value = OPTIONS[name].convert(settings[name])
            values[name] = values[name] | value if isinstance(value, dict) else value
        return cls(Path(library), Parameters.build(values), build(Topics, topics))

    def detector(self) -> Detector:
        """Return the detector. A process loads each version of a library once."""
        with reading(self.library, "a library", LibraryError):
            status = self.library.stat()
        loaded = _load(self.library, (status.st_ino, status.st_ctime_ns, status.st_size))
        return loaded.with_settings(**vars(self.parameters.detect))


class Run:
    """The results of one input, in order. Bad frames are passed over, and go to `problems`."""

    def __init__(
        self, setup: Setup, source: Path, home: Path = Path(), publishers: Sequence[Publish] = ()
    ) -> None:
        """A relative `source` starts at `home`."""
        self._setup, self._name, self._publishers = setup, str(source), publishers
        self._home = Path() if source.is_absolute() else home
        self._input = open_input(
            home / source, setup.topics, setup.parameters.node.transport == "compressed"
        )
        self._waiting: deque[Result] = deque()
        self._places: deque[Any] = deque()
        self._time = 0
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.frames = 0
        """How many have been met, also bad ones and those that `max_rate` passed over."""
        self.share = 0.0
        """Of the input, that has been searched."""
        if publishers and isinstance(self._input, Stills):
            raise InputError(f"{source} has no stamps: only a bag or a video can give a bag")

    def __iter__(self) -> Iterator[Result]:
        if isinstance(self._input, Stills):
            yield from self._search_stills(self._input)
            return
        with ExitStack() as stack:
            yield from self._play(self._input, self._pipeline(self._input, stack))

    def _search_stills(self, stills: Stills) -> Iterator[Result]:
        detector = self._setup.detector()
        for index, (path, image_id) in enumerate(stills.pictures, 1):
            self.frames, self.share = index, index / len(stills.pictures)
            try:
                pixels = read_image(path)
            except InputError as error:
                self.problems.append(str(error))
                continue
            found = detector.detect(pixels)
            name = str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)
            yield Result(name, found, [""] * len(found), image_id=image_id, pixels=pixels)

    def _pipeline(self, recording: Recording, stack: ExitStack) -> Any:
        setup, topic = self._setup, recording.topics.topic
        if setup.live is None:
            types = typestore().types
            return Pipeline(setup.detector(), setup.parameters.stream, types, self._take, topic)
        # A turned box does not tell the upright one, which is what is compared.
        values = setup.parameters.ros_values() | recording.transports | {"oriented_boxes": False}
        return stack.enter_context(setup.live(setup.library, values, topic, publish=self._take))

    def _play(self, recording: Recording, pipeline: Any) -> Iterator[Result]:
        topics, plane = recording.topics, self._setup.parameters.stream.table_plane
        patience = _WAITING_FRAMES if topics.info_topic and (topics.depth_topic or plane) else 0
        counts: Counter[str] = Counter()
        failures: Counter[str] = Counter()
        first_failure: dict[str, str] = {}
        for event in recording.events:
            role, self._time = event.role, event.time
            index = counts[role]
            counts[role] += 1
            self.frames = counts["image"]
            try:
                frame = getattr(pipeline, f"on_{role}")(event.read())
            except InputError as error:
                failures[role] += 1
                first_failure.setdefault(role, f"the first is number {index}: {error}")
                continue
            if frame:
                self._waiting.append(
                    Result(
                        self._name,
                        frame.detections,
                        frame.ids,
                        index,
                        frame.stamp,
                        pixels=frame.pixels,
                    )
                )
            self.share = self.frames / max(recording.frames, self.frames, 1)
            yield from self._finished(patience)
        pipeline.finish()
        yield from self._finished(0)
        self.problems += recording.problems + [
            f"{self._name}: {count} of {counts[role]} {role} messages cannot be read; "
            f"{first_failure[role]}"
            for role, count in failures.items()
        ]
        if problem := getattr(pipeline, "problem", ""):
            self.notes.append(f"{self._name} gives no 3D results at its end: {problem}")

    def _take(self, topic: str, message: Any) -> None:
        for publish in self._publishers:
            publish("/" + topic.lstrip("/"), message, self._time)
        if topic == "detections_3d":
            self._places.append(message)

    def _finished(self, patience: int) -> Iterator[Result]:
        """Yield the frames whose 3D results have come, or can no longer come."""
        while self._places:
            message = self._places.popleft()
            stamps = [result.stamp for result in self._waiting]
            if stamp_of(message) in stamps:
                for _ in range(stamps.index(stamp_of(message))):
                    yield self._waiting.popleft()
                yield _with_positions(self._waiting.popleft(), message)
        while len(self._waiting) > patience:
            yield self._waiting.popleft()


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


@functools.lru_cache(maxsize=1)
def _load(path: Path, version: object) -> Detector:
    from gabor_ica_detector.detector import Detector

    return Detector(Library.load(path))
