"""Keep BLAS and OpenCV to the calling thread for a while, and then restore the host's settings."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2
import scipy.linalg  # noqa: F401  (has a BLAS of its own, which must be loaded to be limited)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_restore = ExitStack()
_users = 0
_controller = cache(ThreadpoolController)


@contextmanager
def single_threaded() -> Iterator[None]:
    """The settings are the process's: the first thread in sets them, the last out restores."""
    global _users
    with _lock:
        if not _users:
            _restore.enter_context(_controller().limit(limits=1))
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
