"""A thread that always works on the newest item."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

_LONGEST_WAIT = 0.03
"""Seconds for which `offer` may leave the interpreter to a worker that it has woken."""


class NewestWorker:
    """Calls `work` on its own thread. An item that comes meanwhile replaces the one waiting."""

    def __init__(self, work: Callable[[Any], None]) -> None:
        self._work = work
        self._changed = threading.Condition()
        self._waiting: Any = None
        self._busy = self._closed = False
        self._offered_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="detector", daemon=True)
        self._thread.start()

    def offer(self, item: Any) -> bool:
        """Hand over an item, and tell whether an earlier one was dropped for it."""
        now = time.monotonic()
        period, self._offered_at = now - self._offered_at, now
        with self._changed:
            dropped, self._waiting = self._waiting is not None, item
            if not self._busy:
                self._changed.notify()
                # The executor builds its next wait set in Python, which would hold the worker up
                # for a millisecond. So it waits for the result, but not until the next item is due.
                self._changed.wait(min(0.75 * period, _LONGEST_WAIT))
        return dropped

    def close(self) -> None:
        """Drop what is waiting, and return when the item in hand is done."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify()
                self._changed.wait_for(lambda: self._closed or self._waiting is not None)
                if self._closed:
                    return
                item, self._waiting, self._busy = self._waiting, None, True
            self._work(item)
