"""The library file: one zip of a JSON manifest, `.npy` arrays and PNG pictures.

Loading checks every member's checksum but decodes no picture: detection needs none.
"""

from __future__ import annotations

import dataclasses
import filecmp
import io
import json
import logging
import shlex
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats import stored
from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.reading import check_file, reading
from gabor_ica_detector.model.errors import LibraryError, PluginError, SettingError
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.options import build, describe
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import Array

logger = logging.getLogger(__name__)

FORMAT = "gabor_ica_detector library"
VERSION = 3
"""Rises whenever the fitted arrays change their meaning. Older libraries are fitted again."""
MAX_LIBRARY_BYTES = 2 * 2**30

_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 64 * 2**20
# A smaller file is held in memory. A larger one stays open, and its pictures stay on disk.
_IN_MEMORY_BYTES = 32 * 2**20


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Library(LibraryContents):
    """The taught views and all that was fitted to them, as one file can hold them."""

    fitted: bool = True
    """False if `arrays` have yet to be fitted to the views."""

    @classmethod
    def load(cls, path: str | Path, refit: bool = True) -> Library:
        """Read a library, or raise LibraryError.

        One of an older format is fitted again, which takes as long as teaching it did. Without
        `refit`, or if it needs a plugin that is missing, it is returned with `fitted` false.
        """
        library = cls._read(Path(path))
        return _refit(library, path) if refit and not library.fitted else library

    @classmethod
    def _read(cls, path: Path) -> Library:
        with reading(path, "a library", LibraryError):
            archive = _open(path)
            manifest = _read_manifest(archive, path)
            _verify(archive, manifest["checksums"])
            fitted = manifest["version"] == VERSION and bool(manifest.get("fitted", True))
            values = manifest["settings"]
            if manifest["version"] < VERSION:
                known = [option.name for option in describe(TeachSettings)]
                values = {name: values[name] for name in values.keys() & known}
            try:
                settings = build(TeachSettings, values)
            except SettingError as error:
                raise ValueError(error) from error
            if not manifest["views"]:
                raise ValueError("it has no views")
            return cls(
                settings=settings,
                views=tuple(stored.view(entry, archive, path) for entry in manifest["views"]),
                backdrops=tuple(
                    stored.backdrop(entry, archive, path) for entry in manifest["backdrops"]
                ),
                arrays={
                    name: _decode_array(archive.read(member))
                    for name, member in manifest["arrays"].items()
                    if fitted
                },
                packages={name: stored.text(home) for name, home in manifest["packages"].items()},
                notes=tuple(map(stored.text, manifest["notes"])),
                revision=int(manifest["revision"]),
                meshes={
                    label: Mesh.from_arrays(
                        {name: _decode_array(archive.read(file)) for name, file in files.items()}
                    )
                    for label, files in manifest.get("meshes", {}).items()
                },
                fitted=fitted,
            )

    def save(self, path: str | Path, keep_previous: bool = False) -> Path | None:
        """Write the library atomically. The same library always gives the same bytes.

        With `keep_previous`, a different file at `path` is first copied to `<path>.previous`,
        which is returned.
        """
        previous = None
        with atomic_output(path, LibraryError) as scratch:
            with zipfile.ZipFile(scratch, "w") as archive:
                self._write(archive)
            if scratch.stat().st_size > MAX_LIBRARY_BYTES:
                raise LibraryError(_too_large(path))
            if keep_previous and Path(path).exists() and not filecmp.cmp(path, scratch, False):
                previous = Path(f"{path}.previous")
                with atomic_output(previous, LibraryError) as copy:
                    shutil.copy(path, copy)
        return previous

    def _write(self, archive: zipfile.ZipFile) -> None:
        checksums = {}

        def add(name: str, content: bytes) -> str:
            member = zipfile.ZipInfo(name)  # dated 1980, whenever it is written
            member.external_attr = 0o644 << 16
            archive.writestr(member, content)
            checksums[name] = zlib.crc32(content)
            return name

        manifest: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "revision": self.revision,
            "fitted": self.fitted,
            "settings": dataclasses.asdict(self.settings),
            "packages": self.packages,
            "notes": self.notes,
            "arrays": {
                name: add(f"arrays/{index}.npy", _encode_array(self.arrays[name]))
                for index, name in enumerate(sorted(self.arrays))
            },
        }
        for kind in ("views", "backdrops"):
            manifest[kind] = [
                {"file": add(f"{kind}/{index}.png", stored.png(picture)), **stored.entry(picture)}
                for index, picture in enumerate(getattr(self, kind))
            ]
        manifest["meshes"] = {
            label: {
                name: add(f"meshes/{index}/{name}.npy", _encode_array(array))
                for name, array in mesh.to_arrays().items()
            }
            for index, (label, mesh) in enumerate(self.meshes.items())
        }
        manifest["checksums"] = checksums
        add(_MANIFEST, json.dumps(manifest, default=lambda value: value.tolist()).encode())


def _refit(library: Library, path: str | Path) -> Library:
    # The package's one import that points upwards: users expect `Library.load` to open any library.
    from gabor_ica_detector.upgrading import refitted, with_current_options

    old = f"{path} was fitted by an older version"
    try:
        current = with_current_options(library)
    except PluginError as error:
        logger.warning("%s, and cannot be fitted again: %s", old, error)
        return library
    logger.warning(
        "%s, and is being fitted again from its views, which takes as long as teaching did; to do "
        "this only once, run: gabor-ica upgrade %s",
        old,
        shlex.quote(str(path)),
    )
    for note in current.notes:
        logger.warning("%s: %s", path, note)
    return refitted(library)


def is_library(path: Path) -> bool:
    """Tell whether a file is a library, or is named as one and may be a damaged one."""
    if path.suffix == ".gica":
        return True
    try:
        with reading(path, "a library", LibraryError):
            _read_manifest(_open(path), path)
    except LibraryError:
        return False
    return True


def _open(path: Path) -> zipfile.ZipFile:
    if check_file(path, MAX_LIBRARY_BYTES, LibraryError) <= _IN_MEMORY_BYTES:
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    else:
        archive = zipfile.ZipFile(path)
    if sum(member.file_size for member in archive.infolist()) > MAX_LIBRARY_BYTES:
        raise LibraryError(_too_large(path))
    return archive


def _read_manifest(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise KeyError(_MANIFEST)
    with archive.open(_MANIFEST) as file:
        manifest: dict[str, Any] = json.loads(file.read(_MAX_MANIFEST_BYTES))
    if manifest["format"] != FORMAT:
        raise ValueError("its manifest is of another kind")
    if manifest["version"] > VERSION:
        raise LibraryError(
            f"{path} is a newer library (format {manifest['version']}) than this version reads "
            f"(format {VERSION}): upgrade gabor_ica_detector"
        )
    return manifest


def _verify(archive: zipfile.ZipFile, checksums: dict[str, int]) -> None:
    for name, checksum in checksums.items():
        if checksum != archive.getinfo(name).CRC:
            raise ValueError(f"{name} has been changed")
    if damaged := archive.testzip():
        raise ValueError(f"{damaged} fails its checksum")


def _encode_array(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.asarray(array), version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _decode_array(content: bytes) -> Array:
    """Unlike `np.load`, allocate what the member holds and not what its header claims."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(buffer)
    values = np.frombuffer(content, dtype, offset=buffer.tell()).copy()
    return values.reshape(shape, order="F" if fortran else "C")


def _too_large(path: str | Path) -> str:
    return f"{path} holds more than the limit of {MAX_LIBRARY_BYTES // 2**20:,} MB"
