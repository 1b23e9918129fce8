"""Share independent jobs among a bounded number of threads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers:
    """The calling thread and `count - 1` others, which sleep between calls."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._others = ThreadPoolExecutor(max(1, count - 1), "gabor-ica")

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Return the results in the jobs' order. Each thread takes the next job when it is free."""
        waiting = list(enumerate(jobs))[::-1]
        results: list[Any] = [None] * len(waiting)

        def work() -> None:
            try:
                while True:
                    try:
                        index, job = waiting.pop()
                    except IndexError:
                        return
                    results[index] = function(job)
            finally:
                waiting.clear()  # an error or Ctrl-C stops the other threads too

        others = [self._others.submit(work) for _ in range(min(self.count, len(waiting)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return results

    def run(self, jobs: Iterable[Callable[[], Result]]) -> list[Result]:
        """As `map`, for jobs of different kinds. The longest should come first."""
        return self.map(lambda job: job(), jobs)

    def split(self, count: int, most: int = 256) -> list[slice]:
        """Divide `count` rows into equal runs: one a thread, or more to keep to `most` rows."""
        parts = max(1, min(count, max(self.count, -(-count // most))))
        return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


SERIAL = Workers(1)
