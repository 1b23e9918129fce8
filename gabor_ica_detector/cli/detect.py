"""Find the taught objects, and print one line of JSON for each frame."""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path

from gabor_ica_detector.cli.options import add_settings, given_settings
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.settings import DetectSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("library", type=Path, metavar="LIBRARY")
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="pictures and folders of them")
    add("--draw", type=Path, metavar="DIR", help="also write annotated pictures here")
    add_settings(parser, "detection", DetectSettings)


def run(arguments: argparse.Namespace) -> None:
    import gabor_ica_detector as gid
    from gabor_ica_detector.formats.drawing import draw_detections
    from gabor_ica_detector.formats.images import image_paths, read_image, write_image

    settings = given_settings(arguments, DetectSettings)
    detector = gid.Detector(gid.Library.load(arguments.library), **settings)
    for source in arguments.inputs:
        if not (paths := image_paths(source) if source.is_dir() else [source]):
            raise InputError(f"{source} has no pictures")
        for path in paths:
            frame = read_image(path)
            found = detector.detect(frame)
            print(
                json.dumps({"source": str(path), "detections": [*map(dataclasses.asdict, found)]})
            )
            if arguments.draw:
                write_image(arguments.draw / f"{path.name}.jpg", draw_detections(frame, found))
