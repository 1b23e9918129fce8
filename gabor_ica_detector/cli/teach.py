"""Learn objects from labelled pictures, and save them as a library."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from gabor_ica_detector.cli.console import progress_bar, tell
from gabor_ica_detector.cli.options import add_settings, given_settings
from gabor_ica_detector.model.errors import LibraryError, SettingError
from gabor_ica_detector.model.options import checked, describe, overridden
from gabor_ica_detector.model.settings import TEACHING_THREADS, SourceSettings, TeachSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        type=Path,
        metavar="SOURCE",
        help="LABEL/PICTURE folders, or COCO, YOLO, Pascal VOC or LabelMe annotations",
    )
    add("-o", "--output", required=True, type=Path, metavar="LIBRARY", help="the file to write")
    add("--background", type=Path, metavar="DIR", help="pictures of the place without the objects")
    add("--add", action="store_true", help="add to LIBRARY, in place of starting afresh")
    add("--remove", action="append", default=[], metavar="LABEL", help="take a label out")
    add("--base", type=Path, metavar="FILE", help="add to or remove from a copy of this library")
    add("--config", type=Path, metavar="YAML", help="settings, which the options override")
    threads = TEACHING_THREADS.default
    add("--threads", default=threads, metavar="N", help="threads to use (default: %(default)s)")
    add_settings(parser, "settings", TeachSettings)
    add_settings(parser, "labelled pictures", SourceSettings)


def run(arguments: argparse.Namespace) -> None:
    import gabor_ica_detector as gid
    from gabor_ica_detector.formats.atomic import check_writable
    from gabor_ica_detector.formats.library import is_library

    output: Path = arguments.output
    base = arguments.base or (output if arguments.add or arguments.remove else None)
    if not (arguments.source or base):
        raise SettingError(
            "teach needs a SOURCE of pictures, or --add or --remove to edit a library"
        )
    given = given_settings(arguments, TeachSettings, SourceSettings)
    settings = overridden(_read_config(arguments.config), given)
    check_writable(output, LibraryError)
    if output.exists() and output.stat().st_size and not is_library(output):
        raise LibraryError(f"{output} exists and is not a library: choose another name")

    with progress_bar() as progress:
        library = gid.teach(
            arguments.source,
            background=arguments.background,
            base=gid.Library.load(base) if base else None,
            remove=tuple(arguments.remove),
            progress=progress,
            threads=arguments.threads,
            **settings,
        )
    previous = library.save(output, keep_previous=True)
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
        return checked(describe(TeachSettings) + describe(SourceSettings), values)
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from error
