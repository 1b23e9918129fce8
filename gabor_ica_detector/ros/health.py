"""Counts and times frames, and reports trouble without flooding the log."""

from __future__ import annotations

import logging
import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from gabor_ica_detector.model.errors import DetectorError

_LOG_SECONDS = 60.0
_LOG_LINES = 10


class Outcome(NamedTuple):
    """How a service call or a piece of background work ended."""

    success: bool
    message: str


def status(name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticStatus:
    """Make one entry of `/diagnostics`."""
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=message, values=pairs)


def reason_of(error: Exception) -> str:
    """Describe an error in one line. One that is not ours needs its type to make sense."""
    return str(error) if isinstance(error, DetectorError) else repr(error)


class RosLogHandler(logging.Handler):
    """Passes the warnings of Python's `logging` on to a node's log."""

    def __init__(self, logger: Any) -> None:
        super().__init__(logging.WARNING)
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())


class ThrottledLog:
    """Warns of each thing once a minute at most, and of ten things in that minute."""

    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._said: dict[str, float] = {}
        self._lock = threading.Lock()

    def warn(self, message: str) -> bool:
        """Log a warning, unless it would be one too many, and tell whether it was logged."""
        with self._lock:
            now = time.monotonic()
            self._said = {text: at for text, at in self._said.items() if now - at < _LOG_SECONDS}
            if message in self._said or len(self._said) >= _LOG_LINES:
                return False
            self._said[message] = now
        self._logger.warning(message)
        return True


class FrameStatistics:
    """Totals since activation, and rates and times since the last report."""

    def __init__(self) -> None:
        self.totals = Counter(
            lost=0, received=0, searched=0, dropped=0, rate_limited=0, malformed=0
        )
        """One thread adds to each: the worker to `searched` and the last two, else the executor."""
        self.last_error = ""
        self._reported = self.totals.copy()
        self._reported_at = time.monotonic()
        self._times: deque[tuple[float, float]] = deque(maxlen=1000)

    def add_search(self, processing: float, latency: float) -> None:
        """Count a frame, with its seconds from arrival and from its stamp to its result."""
        self.totals["searched"] += 1
        self._times.append((processing, latency))

    def report(self, name: str, trouble: str, all_well: str) -> DiagnosticStatus:
        """Make the status, a warning if there is `trouble`, and start the next interval."""
        totals, now = self.totals.copy(), time.monotonic()
        recent, seconds = totals - self._reported, now - self._reported_at
        self._reported, self._reported_at = totals, now
        times = [self._times.popleft() for _ in range(len(self._times))]
        values: dict[str, Any] = {
            "input_hz": f"{recent['received'] / seconds:.1f}",
            "output_hz": f"{recent['searched'] / seconds:.1f}",
        }
        for column, key in enumerate(("processing_ms", "latency_ms")):
            samples = [1000 * entry[column] for entry in times]
            values[key] = f"{statistics.median(samples):.1f}" if samples else ""
        values |= {**totals, "last_error": self.last_error}
        if recent["malformed"]:
            level = DiagnosticStatus.WARN if recent["searched"] else DiagnosticStatus.ERROR
            return status(name, level, self.last_error, values)
        if recent["lost"] > recent["received"] and not trouble:
            trouble = "most frames are lost before they reach the node"
        level = DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK
        return status(name, level, trouble or all_well, values)
