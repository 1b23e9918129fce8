"""Show what a library has learned: views, faces, sample points, filters and components."""

from __future__ import annotations

import argparse
import itertools
import re
from pathlib import Path

from gabor_ica_detector.cli.console import print_table, progress_bar, tell
from gabor_ica_detector.cli.options import check_outputs
from gabor_ica_detector.formats.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add("--html", type=Path, metavar="FILE", help="write the pictures as one page")
    add("-o", "--draw", type=Path, metavar="DIR", help="write the pictures here, as PNG files")


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.evaluation.inspecting import (
        face_table,
        facts,
        label_table,
        mesh_table,
        view_sheets,
    )
    from gabor_ica_detector.formats import pages
    from gabor_ica_detector.formats.atomic import write_file
    from gabor_ica_detector.formats.images import write_image
    from gabor_ica_detector.formats.library import Library

    check_outputs([arguments.html], [arguments.library])
    library = Library.load(arguments.library)
    tables, lines = (
        [*filter(None, (label_table(library), mesh_table(library), face_table(library)))],
        facts(library),
    )
    for rows in tables:
        print_table(rows)
        print()
    print(*map(printable, lines), sep="\n", flush=True)
    if not (arguments.html or arguments.draw):
        tell("add --html FILE or --draw DIR to see the views and what was learned from them")
        return

    from gabor_ica_detector.methods import describe_library

    learned = describe_library(library)
    sheets = ((f"views of {label}", sheet) for label, sheet in view_sheets(library))
    sections = [*map(pages.table, tables), *map(pages.paragraph, lines)]
    with progress_bar() as progress:
        for number, (title, picture) in enumerate(itertools.chain(learned.items(), sheets), 1):
            if arguments.html:
                sections.append(pages.heading(title))
                sections.append(pages.figure(picture, "", lossless=number <= len(learned)))
            if arguments.draw:
                name = re.sub(r"\W+", "-", title)[:50].strip("-")
                write_image(arguments.draw / f"{number:02}-{name}.png", picture)
            progress("drawing", number / (len(learned) + len(library.labels)))
    if arguments.html:
        write_file(arguments.html, pages.page(arguments.library.name, sections))
