"""Time as a stream's own stamps tell it, so that a bag gives what the camera gave."""

from __future__ import annotations

from typing import Any

SECOND = 1_000_000_000
"""In the nanoseconds of a stamp."""

RESTART = SECOND // 2
"""Stamps that are this far ahead when time jumps back belong to the pass before."""

_UNSTAMPED_PERIOD = SECOND // 30
_JITTER = 0.1
"""A frame this share of a period early still counts, or jitter would halve the rate."""


def stamp_of(message: Any) -> int:
    """Return the stamp of a message's header, in nanoseconds."""
    stamp = message.header.stamp
    return int(stamp.sec * SECOND + stamp.nanosec)


def stamp_text(stamp: int) -> str:
    """Write a stamp in seconds, without losing its nanoseconds."""
    return f"{stamp // SECOND}.{stamp % SECOND:09}"


class FrameClock:
    """Measures the time between searched frames, and limits their rate."""

    def __init__(self) -> None:
        self._stamp: int | None = None
        self._waited = 0
        self._credit = 0.0

    def jumped_back(self, stamp: int) -> bool:
        """Tell whether `stamp` is before the last frame's, as when a bag starts again."""
        return self._stamp is not None and stamp < self._stamp

    def advance(self, stamp: int, max_rate: float) -> float | None:
        """Return the seconds since the last searched frame, or None if this one is too early.

        A camera that never stamps its frames is taken to run at 30 Hz.
        """
        if self._stamp is None or self.jumped_back(stamp):
            step, self._waited, self._credit = 0, _UNSTAMPED_PERIOD, 1.0
        else:
            step = stamp - self._stamp or _UNSTAMPED_PERIOD
        self._stamp = stamp
        # Credit is earned at `max_rate` and a frame costs one; a pause earns no burst.
        self._credit = self._credit + max_rate * step / SECOND if max_rate else 1.0
        self._waited += step
        if self._credit < 1 - _JITTER:
            return None
        self._credit = self._credit - 1 if self._credit < 2 else 0.0
        waited, self._waited = self._waited, 0
        return waited / SECOND
