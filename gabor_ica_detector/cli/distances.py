"""Draw each pixel's distance from the nearest entry of an adaptive-sampling library.

Darker is nearer, so objects show as dark spots at their centres.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from gabor_ica_detector.cli.console import tell
from gabor_ica_detector.cli.options import add_settings, check_outputs, given_settings
from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.settings import SizeSettings, SourceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add("picture", type=Path, metavar="PICTURE")
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="a .png file to write")
    add_settings(parser, "settings", SizeSettings, without=["label_sizes"])
    add_settings(parser, "the picture", SourceSettings, without=["crowds"])


def run(arguments: argparse.Namespace) -> None:
    from gabor_ica_detector.formats.images import read_image, write_image
    from gabor_ica_detector.formats.library import Library
    from gabor_ica_detector.methods.adaptive_sampling.distances import distance_map

    if arguments.output.suffix.lower() != ".png":
        raise SettingError(f"{arguments.output}: the map is written as .png")
    check_outputs([arguments.output], [arguments.library, arguments.picture])
    frame = read_image(arguments.picture, **given_settings(arguments, SourceSettings))
    library = Library.load(arguments.library)
    sizes = given_settings(arguments, SizeSettings)
    write_image(arguments.output, distance_map(library, frame, **sizes).picture())
    tell(f"wrote {arguments.output}")
