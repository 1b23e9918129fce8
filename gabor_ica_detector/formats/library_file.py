"""Editing a library file that other processes may save to as well."""

from __future__ import annotations

import itertools
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.model.errors import LibraryError


class LibraryChangedError(LibraryError):
    """A save was refused because it would have replaced somebody else's work."""


class LibraryFile:
    """A path that remembers what it held, and is saved to only while it still holds that.

    Make one before loading the library that is to be edited. The file need not exist.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._seen = _fingerprint(self.path)

    def save(self, library: Library, force: bool = False) -> Path | None:
        """Save as `Library.save` does with `keep_previous`, or raise LibraryChangedError.

        `force` replaces whatever the file holds now.
        """
        with _locked(Path(os.path.realpath(self.path)).parent):
            if not force and _fingerprint(self.path) not in (self._seen, None):
                raise LibraryChangedError(f"{self.path} has been changed by another program")
            previous = library.save(self.path, keep_previous=True)
            self._seen = _fingerprint(self.path)
        return previous

    def save_beside(self, library: Library) -> Path:
        """Keep a library that `save` refused under a free name, as `parts.unsaved-1.gica`."""
        stem, suffix = self.path.stem, self.path.suffix
        names = (self.path.with_name(f"{stem}.unsaved-{n}{suffix}") for n in itertools.count(1))
        with _locked(self.path.parent):
            free = next(name for name in names if not os.path.lexists(name))
            library.save(free)
        return free


def _fingerprint(path: Path) -> list[tuple[str, int]] | None:
    """Return the members' checksums: none for a file that is no zip, and None for no file."""
    if not os.path.isfile(path):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return [(member.filename, member.CRC) for member in archive.infolist()]
    except Exception:  # zipfile raises many kinds on a damaged file
        return []


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Take turns with other savers. Locking the folder leaves no lock file behind.

    Where a folder cannot be locked, as on NFS, only saves at the same moment go unnoticed.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
