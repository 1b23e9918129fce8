"""Replay testing: has a change to the library, a setting or a plugin made detection worse?"""

from __future__ import annotations

import dataclasses
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gabor_ica_detector.evaluation import expected
from gabor_ica_detector.evaluation.comparing import RunComparer, TruthComparer
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.evaluation.verdict import Verdict
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.drawing import draw_box
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.errors import DetectorError, InputError
from gabor_ica_detector.model.options import build
from gabor_ica_detector.model.settings import SourceSettings
from gabor_ica_detector.model.types import Box, Progress, no_progress
from gabor_ica_detector.offline.inputs import Stills
from gabor_ica_detector.offline.jobs import Jobs, run_tasks
from gabor_ica_detector.offline.names import input_name
from gabor_ica_detector.offline.outputs import lines_sink, picture_path
from gabor_ica_detector.offline.runner import Run
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import stamp_text

MAX_DRAWN = 50
"""The most differing frames of one input that are written as pictures."""

_EXPECTED_COLOUR = (255, 255, 255)


def assert_replay(
    library: str | Path,
    bag: str | Path,
    expect: str | Path,
    *,
    params: str | Path | None = None,
    update: bool = False,
    draw: str | Path | None = None,
    **settings: Any,
) -> None:
    """Do what `gabor-ica replay` does, and raise AssertionError with the frames that differ.

    `settings` are its settings and tolerances, such as `min_score=0.6` or `min_overlap=0.8`.
    Input that cannot be read raises DetectorError.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    limits = {name: settings.pop(name) for name in settings.keys() & vars(Tolerances())}
    crowds = build(SourceSettings, {"crowds": settings.pop("crowds", "auto")}).crowds
    setup = Setup.build(library, params, settings)
    pictures = Path(draw) if draw else None
    golden = expected.expected_path(str(expect), input_name(Path(bag)), several=False)
    verdict = Replay(
        setup, Path(bag), golden, build(Tolerances, limits), update, pictures, crowds
    )()
    if verdict.problems:
        raise InputError("; ".join(verdict.problems))
    if not verdict.passed:
        raise AssertionError("\n".join(verdict.lines()))


def replay_all(
    replays: Sequence[Replay], jobs: Jobs, progress: Progress
) -> Generator[Verdict, None, None]:
    """Yield the verdicts in order."""
    if not jobs.here:
        replays = [dataclasses.replace(one, setup=one.setup.for_workers()) for one in replays]

    def failed(index: int, reason: str) -> Verdict:
        source = str(replays[index].source)
        return Verdict(source, problems=[f"{source}: {reason}"])

    return run_tasks(replays, jobs, failed, [one.expect for one in replays if one.update], progress)


@dataclass(frozen=True)
class Replay:
    """The check of one input. Calling it gives its verdict, whatever is wrong with its files."""

    setup: Setup
    source: Path
    expect: Path
    tolerances: Tolerances
    update: bool = False
    draw: Path | None = None
    crowds: str = "auto"

    def __call__(self, progress: Progress = no_progress) -> Verdict:
        verdict, start = Verdict(str(self.source)), time.perf_counter()
        expect = self.setup.home / self.expect
        try:
            if not (self.update or expect.exists()):
                raise InputError(f"{expect} does not exist: record it with --update")
            run = Run(self.setup, self.source, progress)
            if self.update:
                self._record(run, expect, verdict)
            elif is_bag(expect) or expected.is_recorded_run(expect) or expect.suffix == ".jsonl":
                self._compare_run(run, expect, verdict)
            else:
                self._compare_truth(run, expect, verdict)
        except DetectorError as error:
            verdict.problems.append(str(error))
        verdict.seconds = time.perf_counter() - start
        return verdict

    def _record(self, run: Run, expect: Path, verdict: Verdict) -> None:
        if expect.exists() and expect.stat().st_size and not expected.is_recorded_run(expect):
            raise InputError(f"{expect} is not a recorded run, so --update leaves it as it is")
        frames = found = 0
        with lines_sink(expect) as write:
            for result in _results(run, verdict):
                # Without its folder, the file is the same wherever it is recorded.
                write(dataclasses.replace(result, source=Path(result.source).name))
                frames, found = frames + 1, found + len(result.detections)
            if verdict.problems:
                raise InputError(f"{expect} is not recorded from a damaged input")
        verdict.passed = True
        verdict.summary = f"recorded {found} detections in {frames} frames as {self.expect}"

    def _compare_run(self, run: Run, expect: Path, verdict: Verdict) -> None:
        # A looped bag repeats its stamps.
        waiting: dict[int | str, deque[Result]] = defaultdict(deque)
        for old in expected.read_run(expect):
            waiting[_key(old)].append(old)
        comparer, frames, unpaired = RunComparer(self.tolerances), 0, 0
        for new in _results(run, verdict):
            frames += 1
            if not waiting[_key(new)]:
                unpaired += 1
                verdict.differences.append((_title(new), ["is not in the recorded run"]))
                continue
            old = waiting[_key(new)].popleft()
            if lines := comparer.differences(old, new):
                verdict.differences.append((_title(new), lines))
                if len(verdict.differences) <= MAX_DRAWN:
                    self._draw(new, [one.box for one in old.detections])
        absent = [old for queue in waiting.values() for old in queue]
        verdict.differences += [(_title(old), ["was not searched"]) for old in absent]
        frames, differing = frames + len(absent), len(verdict.differences)
        allowed = self.tolerances.max_differing * frames
        verdict.passed = not (unpaired or absent) and differing <= allowed
        verdict.summary = f"{differing} of {frames} frames differ from {self.expect}"

    def _compare_truth(self, run: Run, expect: Path, verdict: Verdict) -> None:
        truths, stills = expected.read_truth(expect, self.crowds), isinstance(run.input, Stills)
        if not stills:
            truths = expected.of_recording(truths, input_name(self.source), expect)
        names = [truth.name for truth in truths]
        results = [result.without_pixels() for result in _results(run, verdict)]
        if stills:
            paired = expected.pair_pictures(names, results)
        else:
            paired = expected.pair_frames(names, results, run.frames, expect)
        comparer, wanted = TruthComparer(self.tolerances), self.setup.parameters.detect.labels
        to_draw: dict[tuple[str, int | None], list[Box]] = {}
        for (name, objects), new in zip(truths, paired, strict=True):
            truth = [note for note in objects if not wanted or note.label in wanted]
            if new is None:
                verdict.differences.append((name, ["was not searched"]))
            elif lines := comparer.differences(truth, new):
                verdict.differences.append((_title(new), lines))
                if len(to_draw) < MAX_DRAWN:
                    to_draw[new.source, new.frame] = [note.box for note in truth]
        good, figures = comparer.verdict()
        verdict.passed = good and None not in paired
        verdict.summary = (
            f"{figures}; {len(verdict.differences)} of {len(names)} labelled frames differ"
        )
        if self.draw and to_draw:  # The pairing was known only after the pixels were gone.
            for new in Run(self.setup, self.source):
                if (new.source, new.frame) in to_draw:
                    self._draw(new, to_draw[new.source, new.frame])

    def _draw(self, result: Result, boxes: Sequence[Box]) -> None:
        if self.draw:
            picture = result.annotated()
            for box in boxes:
                draw_box(picture, box, _EXPECTED_COLOUR, thin=True)
            path = picture_path(self.setup.home / self.draw, input_name(self.source), result)
            write_image(path.with_stem(f"{path.stem}-differs"), picture)


def _results(run: Run, verdict: Verdict) -> Iterator[Result]:
    yield from run
    verdict.problems += run.problems
    verdict.notes += run.notes


def _key(result: Result) -> int | str:
    return Path(result.source).name if result.stamp is None else result.stamp


def _title(result: Result) -> str:
    if result.stamp is None:
        return Path(result.source).name
    number = "" if result.frame is None else f" {result.frame}"
    return f"frame{number} at {stamp_text(result.stamp)}"
