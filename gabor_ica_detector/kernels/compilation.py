"""How kernels are compiled, and cached on disk."""

from __future__ import annotations

import logging
import os
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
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
    """numba's cache, except that a full disk or a damaged file only costs a compilation.

    It is also stale after a change to an imported module, whose kernels and constants are compiled
    in. numba looks at the function's own file alone, and would run old code after an update.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        file = self._cache_file
        file._source_stamp = file._source_stamp, _imports_stamp(function.__module__)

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


@cache
def _imports_stamp(module: str) -> tuple[int, ...]:
    """Checksums of a module's source, and of all that it imports from its own package."""
    checksums, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in checksums:
            checksums[name], imported = _read_module(name)
            waiting += imported
    return tuple(sorted(checksums.values()))


@cache
def _read_module(name: str) -> tuple[int, list[str]]:
    """The checksum of an imported module's source, and the names that it imports at its top."""
    path = getattr(sys.modules.get(name), "__file__", None)
    source = Path(path).read_bytes() if path else b""
    pattern = rf"^from ({name.partition('.')[0]}\b[\w.]*) import (\([^)]*|.*)"
    imported = []
    for parent, names in re.findall(pattern, source.decode(), re.MULTILINE):
        imported += [parent, *(f"{parent}.{own}" for own in re.findall(r"\w+", names))]
    return zlib.crc32(source), imported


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
