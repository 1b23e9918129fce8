"""Learn objects from labelled pictures or CAD files, and save them as a library."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.cli.console import progress_bar, tell
from gabor_ica_detector.cli.options import add_settings, given_settings
from gabor_ica_detector.model.errors import LibraryError, PluginError, SettingError
from gabor_ica_detector.model.mesh_settings import MeshSettings
from gabor_ica_detector.model.options import checked, describe, overridden
from gabor_ica_detector.model.settings import TEACHING_THREADS, SourceSettings, TeachSettings

if TYPE_CHECKING:
    from gabor_ica_detector.formats.library import Library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        type=Path,
        metavar="SOURCE",
        help="LABEL/PICTURE folders, meshes, or COCO, YOLO, Pascal VOC or LabelMe annotations",
    )
    add("-o", "--output", required=True, type=Path, metavar="LIBRARY", help="the file to write")
    add("--background", type=Path, metavar="DIR", help="pictures of the place without the objects")
    add("--add", action="store_true", help="add to LIBRARY, in place of starting afresh")
    add("--remove", action="append", default=[], metavar="LABEL", help="take a label out")
    add("--base", type=Path, metavar="FILE", help="add to or remove from a copy of this library")
    add("--config", type=Path, metavar="YAML", help="settings, which the options override")
    add_threads(parser)
    add_settings(parser, "settings", TeachSettings)
    add_settings(parser, "labelled pictures", SourceSettings)
    add_settings(parser, "meshes", MeshSettings)


def add_threads(parser: argparse.ArgumentParser) -> None:
    """Add `--threads`, for a command that fits a library."""
    default = TEACHING_THREADS.default
    parser.add_argument(
        "--threads", default=default, metavar="N", help="threads to use (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.formats.atomic import check_writable
    from gabor_ica_detector.formats.library import is_library
    from gabor_ica_detector.formats.library_file import LibraryChangedError, LibraryFile

    output: Path = arguments.output
    base = arguments.base or (output if arguments.add or arguments.remove else None)
    if not (arguments.source or base):
        raise SettingError(
            "teach needs a SOURCE of pictures, or --add or --remove to edit a library"
        )
    given = given_settings(arguments, TeachSettings, SourceSettings, MeshSettings)
    settings = overridden(_read_config(arguments.config), given)
    check_writable(output, LibraryError)
    if output.exists() and output.stat().st_size and not is_library(output):
        raise LibraryError(f"{output} exists and is not a library: choose another name")

    in_place = base is not None and os.path.realpath(base) == os.path.realpath(output)
    while True:
        file = LibraryFile(output)
        library = _teach(arguments, base, settings)
        try:
            return tell_saved(output, library, file.save(library, force=not in_place))
        except LibraryChangedError as error:
            tell(f"{error} meanwhile: making this edit again, to what it holds now")


def _teach(arguments: argparse.Namespace, base: Path | None, settings: dict[str, Any]) -> Library:
    import gabor_ica_detector as gid
    from gabor_ica_detector.upgrading import with_current_options

    library = gid.Library.load(base, refit=False) if base else None
    if library and not library.fitted:
        with suppress(PluginError):  # This run may name another plugin. If not, teaching says so.
            library = with_current_options(library)
            for note in library.notes:
                tell(f"note: {note}")
    with progress_bar() as progress:
        return gid.teach(
            arguments.source,
            background=arguments.background,
            base=library,
            remove=tuple(arguments.remove),
            progress=progress,
            threads=arguments.threads,
            **settings,
        )


def tell_saved(output: Path, library: Library, previous: Path | None) -> None:
    """Print a library's notes, what it holds, and where the one that it replaced is."""
    for note in library.notes:
        tell(f"note: {note}")
    kept = f"; the library that was there is now {previous}" if previous else ""
    views = f"{len(library.views)} view{'s' * (len(library.views) != 1)}"
    tell(f"saved {output}: {views} of {', '.join(library.labels)}{kept}")


def _read_config(path: Path | None) -> dict[str, Any]:
    """Read settings. Those of plugins may be nested, as `options: {gabor: {sigma: 1.5}}`."""
    from gabor_ica_detector.formats.reading import read_yaml, reading

    if path is None:
        return {}
    with reading(path, "a file of settings", SettingError):
        values = {
            str(name).replace("-", "_"): value
            for name, value in read_yaml(path).items()
            if value is not None
        }
        if isinstance(options := values.get("options"), dict):
            for plugin in [name for name in options if isinstance(options[name], dict)]:
                options |= {f"{plugin}.{name}": item for name, item in options.pop(plugin).items()}
    try:
        return checked(
            describe(TeachSettings) + describe(SourceSettings) + describe(MeshSettings), values
        )
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from error
