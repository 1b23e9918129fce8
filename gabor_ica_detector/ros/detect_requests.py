"""The calls of `~/detect` that have not been answered."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from gabor_ica_detector.ros.health import Outcome


@dataclass(eq=False)
class DetectRequest:
    """One call."""

    deadline: float
    """By `time.monotonic`."""
    frame: int | None = None
    """The number of the first frame that arrived after the call."""
    answer: Future[Outcome] = field(default_factory=Future)


class DetectRequests:
    """The executor adds calls and gives them frames, and any thread answers them."""

    def __init__(self) -> None:
        self._open: list[DetectRequest] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._open)

    def add(self, timeout: float) -> Future[Outcome]:
        """Open a call that expires after `timeout` seconds."""
        request = DetectRequest(time.monotonic() + timeout)
        with self._lock:
            self._open.append(request)
        return request.answer

    def assign(self, frame: int) -> bool:
        """Give a new frame to the calls that have none, and tell whether there were any."""
        with self._lock:
            waiting = [request for request in self._open if request.frame is None]
            for request in waiting:
                request.frame = frame
        return bool(waiting)

    def expired(self) -> list[DetectRequest]:
        """List the calls that are past their deadlines."""
        with self._lock:
            return [request for request in self._open if request.deadline <= time.monotonic()]

    def answer(self, chosen: Callable[[DetectRequest], bool], make: Callable[[], Outcome]) -> None:
        """Close the chosen calls. `make` is called only if there are any."""
        with self._lock:
            closing = list(filter(chosen, self._open))
            self._open = [request for request in self._open if request not in closing]
        if closing:
            outcome = make()
            for request in closing:
                request.answer.set_result(outcome)
