"""How kernels are compiled, and cached on disk."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

logger = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # With more freedom than fused multiply-adds, a fresh kernel and a cached one round differently.
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that releases the GIL, cached on disk wherever that can be written."""
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _ForgivingCache(function)  # what `cache=True` sets
    except RuntimeError:
        _tell_uncached("there is no writable folder beside the package or under the home folder")
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """Compile a small function that only kernels call, and that LLVM inlines into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def leaf(function: Callable[..., Any]) -> Any:
    """As `inner`, for one that neither makes nor returns an array, and so counts no references.

    Counting them takes atomic instructions, which cost more than reading a few numbers does.
    """
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


class _ForgivingCache(FunctionCache):
    """numba's cache, except that a full disk or a damaged file only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling what a power cut left raises almost anything.
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:
            # The index is written first, and may now name the code of an earlier version.
            self._forget()
            _tell_uncached(getattr(error, "strerror", None) or repr(error), self.cache_path)

    def _forget(self) -> None:
        with suppress(OSError):
            os.unlink(self._cache_file._index_path)


_told: set[str] = set()


def _tell_uncached(reason: str, folder: str = "") -> None:
    if reason not in _told:
        _told.add(reason)
        logger.warning(
            "compiled kernels cannot be cached%s, so each start compiles them again (%s): set "
            "NUMBA_CACHE_DIR to a folder that has room and lasts",
            folder and f" in {folder}",
            reason,
        )
