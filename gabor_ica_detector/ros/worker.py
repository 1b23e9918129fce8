"""The thread that searches, with a short queue in which newer frames replace older ones."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable

Job = Callable[[], None]

_LONGEST_WAIT = 0.03
"""Seconds for which `offer` may leave the interpreter to a worker that it has woken."""
_WAIT_SHARE = 0.75
"""The most of the time between two frames that it may spend so."""


class Worker:
    """Runs jobs in order on its own thread. They must not raise."""

    def __init__(self, queue_size: int) -> None:
        self._queue_size = queue_size
        self._changed = threading.Condition()
        self._jobs: deque[tuple[Job, bool]] = deque()
        """Each with whether it may be dropped."""
        self._busy = self._closed = False
        self._offered_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="detector", daemon=True)
        self._thread.start()

    def offer(self, job: Job) -> bool:
        """Queue a job that a later offer may replace, and tell whether this one replaced any."""
        now = time.monotonic()
        period, self._offered_at = now - self._offered_at, now
        with self._changed:
            offers = [entry for entry in self._jobs if entry[1]]
            if dropped := len(offers) >= self._queue_size:
                self._jobs.remove(offers[0])
            self._jobs.append((job, True))
            if not self._busy:
                self._changed.notify()
                # The executor builds its next wait set in Python, which would hold the worker up
                # for a millisecond. So it waits for the result, though not until the next frame.
                self._changed.wait(min(_WAIT_SHARE * period, _LONGEST_WAIT))
        return dropped

    def submit(self, job: Job) -> None:
        """Queue a job that is never dropped, unless the same one is waiting already."""
        with self._changed:
            if (job, False) not in self._jobs:
                self._jobs.append((job, False))
                self._changed.notify()

    def close(self) -> None:
        """Drop what is waiting, and return when the job in hand is done."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify()
                self._changed.wait_for(lambda: self._closed or self._jobs)
                if self._closed:
                    return
                (job, _), self._busy = self._jobs.popleft(), True
            job()
