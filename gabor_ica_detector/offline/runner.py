"""Searching every frame of an input, with the pipeline that the node runs."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Progress, no_progress
from gabor_ica_detector.offline.inputs import Stills, open_input
from gabor_ica_detector.offline.recordings import Recording, typestore
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.pose.picking import grasps_of
from gabor_ica_detector.stream.pipeline import Listener, Pipeline
from gabor_ica_detector.stream.results import Result

Publish = Callable[[str, Any, int], None]
"""Called with a topic, a message, and the time of the recorded message that led to it."""


class _Collector(Listener):
    """Keeps results until they are asked for."""

    def __init__(self, publishers: Sequence[Publish]) -> None:
        self._publishers = publishers
        self.time = 0
        """When the message in hand was recorded, in nanoseconds."""
        self.results: deque[Result] = deque()
        self.problems: Counter[str] = Counter()
        """How many frames had no 3D results, by the reason."""
        self.notes: dict[str, None] = {}

    def wants(self, topic: str) -> bool:
        return bool(self._publishers)

    def publish(self, topic: str, message: Any) -> None:
        for publish in self._publishers:
            publish("/" + topic.lstrip("/"), message, self.time)

    def finished(self, result: Result) -> None:
        self.results.append(result)
        if result.problem:
            self.problems[result.problem] += 1

    def note(self, line: str) -> None:
        self.notes[line] = None

    def take(self, source: str) -> Iterator[Result]:
        while self.results:
            self.results[0].source = source
            yield self.results.popleft()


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
        self._progress, self._collector = progress, _Collector(publishers)
        compressed = setup.parameters.wiring.get("transport") == "compressed"
        with_tf = bool(setup.parameters.stream.target_frame)
        self.input = open_input(setup.home / source, setup.topics, compressed, with_tf)
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.frames = 0
        """How many have been met, also bad ones and those that `max_rate` passed over."""
        if isinstance(self.input, Stills) and publishers:
            raise InputError(
                f"{source} has no stamps, and gives no bag: for annotated pictures, use --draw DIR"
            )
        if setup.rig and not isinstance(self.input, Stills):
            raise InputError(f"{source} is a recording: --camera and --depth are for pictures")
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
        detector, stream, rig = self._setup.detector, self._setup.parameters.stream, self._setup.rig
        for path, image_id in stills.pictures:
            self._count_frame(len(stills.pictures))
            try:
                pixels = read_image(path, bit_depth=stream.bit_depth)
                camera, depth = rig.of(path, pixels) if rig else (None, None)
            except InputError as error:
                self.problems.append(str(error))
                continue
            found = detector.detect(pixels, camera, depth, stream.table_plane or None)
            name = str(self._as_given(path))
            result = Result(name, found, [""] * len(found), image_id=image_id, pixels=pixels)
            if camera:
                result.camera, result.camera_pose = camera, np.eye(4)
                result.grasps = grasps_of(found, stream.grasp_offsets)
            yield result

    def _as_given(self, picture: Path) -> Path:
        """Take a worker's `home` off a picture's path again."""
        home = self._setup.home
        relative = not self._source.is_absolute() and picture.is_relative_to(home)
        return picture.relative_to(home) if relative else picture

    def _pipeline(self, recording: Recording) -> AbstractContextManager[Any]:
        setup, topic, listener = self._setup, recording.topics.topic, self._collector
        has_depth = bool(recording.topics.depth_topic)
        if setup.live is None:
            stream, types = setup.parameters.stream, typestore().types
            pipeline = Pipeline(setup.detector, stream, types, listener, topic)
            pipeline.synchroniser.expects_depth = has_depth
            return nullcontext(pipeline)
        values = setup.parameters.ros_values() | recording.transports
        return setup.live(
            setup.home / setup.library,
            values,
            topic,
            listener,
            has_depth=has_depth,
            searches_in_3d=setup.detector.searches_in_3d,
        )

    def _play(self, recording: Recording, pipeline: Any) -> Iterator[Result]:
        name, counts, collector = str(self._source), Counter[str](), self._collector
        failures: dict[str, list[str]] = {}
        for event in recording.events:
            collector.time, number = event.time, counts[event.role]
            counts[event.role] += 1
            try:
                if event.role == "image":
                    self._count_frame(recording.frames)
                    pipeline.on_image(event.read(), number)
                else:
                    pipeline.on_companion(event.role, event.read())
            except InputError as error:
                failures.setdefault(event.role, []).append(f"number {number}: {error}")
            yield from collector.take(name)
        pipeline.advance(final=True)
        yield from collector.take(name)
        self.problems += recording.problems + [
            f"{name}: {len(errors)} of {counts[role]} {role} messages cannot be read; "
            f"the first is {errors[0]}"
            for role, errors in failures.items()
        ]
        self.notes += [f"{name}: {line}" for line in collector.notes] + [
            f"{name}: {count} of {self.frames} frames have no 3D results: {problem}"
            for problem, count in collector.problems.items()
        ]
