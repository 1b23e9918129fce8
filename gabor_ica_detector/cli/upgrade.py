"""Fit a library of an older format again and save it, so that it loads at once from then on."""

from __future__ import annotations

import argparse
from pathlib import Path

from gabor_ica_detector.cli.console import progress_bar, tell
from gabor_ica_detector.cli.teach import add_threads, tell_saved
from gabor_ica_detector.model.errors import LibraryError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("libraries", nargs="+", type=Path, metavar="LIBRARY")
    add_threads(parser)


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.formats.atomic import check_writable
    from gabor_ica_detector.formats.library import Library
    from gabor_ica_detector.formats.library_file import LibraryFile
    from gabor_ica_detector.upgrading import refitted

    for path in arguments.libraries:
        file = LibraryFile(path)
        library = Library.load(path, refit=False)
        if library.fitted:
            tell(f"{path} is up to date")
            continue
        check_writable(path, LibraryError)
        with progress_bar() as progress:
            library = refitted(library, progress, arguments.threads)
        tell_saved(path, library, file.save(library))
