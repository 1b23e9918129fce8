"""Replay testing: has a change to the library, a setting or a plugin made detection worse?"""

from __future__ import annotations

import dataclasses
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gabor_ica_detector.evaluation.comparing import RunComparer, TruthComparer
from gabor_ica_detector.evaluation.expected import is_recorded_run, pair_truth, read_run, read_truth
from gabor_ica_detector.evaluation.runner.inputs import input_name
from gabor_ica_detector.evaluation.runner.outputs import annotated, lines_sink, picture_path
from gabor_ica_detector.evaluation.runner.results import Result
from gabor_ica_detector.evaluation.runner.running import Run, Setup
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.evaluation.verdict import Verdict
from gabor_ica_detector.formats.bags.layout import is_bag
from gabor_ica_detector.formats.drawing import draw_box
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.errors import DetectorError, InputError
from gabor_ica_detector.model.options import build
from gabor_ica_detector.model.types import Box, Progress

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

    `settings` are the command's other options, such as `min_score=0.6` or `min_overlap=0.8`.
    Input that cannot be read raises DetectorError.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    limits = {name: settings.pop(name) for name in settings.keys() & vars(Tolerances())}
    setup = Setup.build(library, params, settings)
    pictures = Path(draw) if draw else None
    verdict = Replay(setup, Path(bag), Path(expect), build(Tolerances, limits), update, pictures)()
    if verdict.problems:
        raise InputError("; ".join(verdict.problems))
    if not verdict.passed:
        raise AssertionError("\n".join(verdict.lines()))


@dataclass(frozen=True)
class Replay:
    """The check of one input. Calling it gives its verdict, whatever is wrong with its files."""

    setup: Setup
    source: Path
    expect: Path
    tolerances: Tolerances
    update: bool = False
    draw: Path | None = None
    home: Path = Path()
    """Where relative paths start: a cluster's worker has a working folder of its own."""

    def __call__(self, progress: Progress | None = None) -> Verdict:
        verdict, start = Verdict(str(self.source)), time.perf_counter()
        expect = self.home / self.expect
        try:
            if self.update:
                self._record(expect, verdict, progress)
            elif not expect.exists():
                raise InputError(f"{expect} does not exist: record it with --update")
            elif is_bag(expect) or is_recorded_run(expect) or expect.suffix == ".jsonl":
                self._compare_run(read_run(expect), verdict, progress)
            else:
                self._compare_truth(expect, verdict, progress)
        except DetectorError as error:
            verdict.problems.append(str(error))
        verdict.seconds = time.perf_counter() - start
        return verdict

    def _run(self) -> Run:
        setup = dataclasses.replace(self.setup, library=self.home / self.setup.library)
        return Run(setup, self.source, self.home)

    def _results(self, run: Run, verdict: Verdict, progress: Progress | None) -> Iterator[Result]:
        for result in run:
            yield result
            if progress:
                progress(str(self.source), run.share)
        verdict.problems += run.problems
        verdict.notes += run.notes

    def _record(self, expect: Path, verdict: Verdict, progress: Progress | None) -> None:
        if expect.exists() and expect.stat().st_size and not is_recorded_run(expect):
            raise InputError(f"{expect} is not a recorded run, so --update leaves it as it is")
        frames = found = 0
        with lines_sink(expect) as write:
            for result in self._results(self._run(), verdict, progress):
                # Without its folder, the file is the same wherever it is recorded.
                write(dataclasses.replace(result, source=Path(result.source).name))
                frames, found = frames + 1, found + len(result.detections)
            if verdict.problems:
                raise InputError(f"{expect} is not recorded from a damaged input")
        verdict.passed = True
        verdict.summary = f"recorded {found} detections in {frames} frames as {self.expect}"

    def _compare_run(
        self, recorded: list[Result], verdict: Verdict, progress: Progress | None
    ) -> None:
        # A looped bag repeats its stamps.
        waiting: dict[int | str, deque[Result]] = defaultdict(deque)
        for old in recorded:
            waiting[_key(old)].append(old)
        comparer, frames, unpaired = RunComparer(self.tolerances), 0, 0
        for new in self._results(self._run(), verdict, progress):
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

    def _compare_truth(self, expect: Path, verdict: Verdict, progress: Progress | None) -> None:
        names, truths = zip(*read_truth(expect), strict=True)
        run = self._run()
        results = [one.without_pixels() for one in self._results(run, verdict, progress)]
        paired = pair_truth(names, results, run.frames, expect)
        comparer, wanted = TruthComparer(self.tolerances), self.setup.parameters.detect.labels
        to_draw: dict[str, list[Box]] = {}
        for name, truth, new in zip(names, truths, paired, strict=True):
            truth = [note for note in truth if not wanted or note.label in wanted]
            if new is None:
                verdict.differences.append((name, ["was not searched"]))
            elif lines := comparer.differences(truth, new):
                verdict.differences.append((_title(new), lines))
                if len(to_draw) < MAX_DRAWN:
                    to_draw[_title(new)] = [note.box for note in truth]
        good, figures = comparer.verdict()
        verdict.passed = good and None not in paired
        verdict.summary = (
            f"{figures}; {len(verdict.differences)} of {len(names)} labelled frames differ"
        )
        if self.draw and to_draw:  # The pairing was known only after the pixels were gone.
            for new in self._run():
                if _title(new) in to_draw:
                    self._draw(new, to_draw[_title(new)])

    def _draw(self, result: Result, expected: Sequence[Box]) -> None:
        if self.draw:
            picture = annotated(result)
            for box in expected:
                draw_box(picture, box, _EXPECTED_COLOUR, thin=True)
            path = picture_path(self.home / self.draw, input_name(self.source), result)
            write_image(path.with_stem(f"{path.stem}-differs"), picture)


def _key(result: Result) -> int | str:
    return Path(result.source).name if result.stamp is None else result.stamp


def _title(result: Result) -> str:
    if result.stamp is None:
        return Path(result.source).name
    number = "" if result.frame is None else f" {result.frame}"
    return f"frame{number} at {result.stamp // 10**9}.{result.stamp % 10**9:09}"
