"""Finding the picture that an annotation file names, perhaps on another machine."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from gabor_ica_detector.formats.images import image_paths
from gabor_ica_detector.model.errors import InputError


class PictureLocator:
    """Looks for pictures, listing each folder at most once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str, file: Path, folders: Sequence[Path]) -> Path:
        """Find the picture that `file` calls `written`, in the first of `folders` that has it.

        Leading parts of the path are dropped until it is found, so a path from the author's
        machine works. Case and the form of accents count only where two pictures differ by them.
        """
        parts = PurePosixPath(written.strip().replace("\\", "/")).parts
        for start in range(len(parts)):
            for folder in folders:
                path = folder.joinpath(*parts[start:])
                if os.path.isfile(path):
                    return path
                alike = [p for p in self.with_stem(path.parent, path.stem) if _same(p, path)]
                if len(alike) == 1:
                    return alike[0]
        raise InputError(f"{file} names a picture that is missing: {written}")

    def for_sidecar(self, file: Path, written: str | None) -> Path:
        """Find the picture of a file that labels only one.

        A picture of the file's own name comes first, as in the labelling tools: people rename
        both, and the name inside goes stale.
        """
        above = Path(os.path.normpath(file.parent / ".."))
        folders = [file.parent, *(above / name for name in ("JPEGImages", "images", "Images"))]
        for folder in folders:
            if len(namesakes := self.with_stem(folder, file.stem)) == 1:
                return namesakes[0]
        return self.find(written or f"{file.stem}.jpg", file, [*folders, above])

    def with_stem(self, folder: Path, stem: str) -> list[Path]:
        """List the pictures in `folder` that have this name, whatever their suffix."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for path in image_paths(folder) if os.path.isdir(folder) else ():
                listing.setdefault(fold(path.stem), []).append(path)
        found = self._listings[folder].get(fold(stem), [])
        return [path for path in found if path.stem == stem] or found


def fold(name: str) -> str:
    """Spell a file's name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def _same(one: Path, other: Path) -> bool:
    return fold(one.name) == fold(other.name)
