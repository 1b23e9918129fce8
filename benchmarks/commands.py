"""Time each command and reader on a small and a ten-times-larger input, less the detector.

    python benchmarks/commands.py LIBRARY COCO_FILE [--only GROUP]

The inputs are copies of the file's first 20 frames. The detector searches each once, and then
answers from memory. All figures are processor time, and only the first table includes start-up.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.detector import Findings
from gabor_ica_detector.evaluation.accuracy import LOWEST_SCORE
from gabor_ica_detector.formats.bags.writer import bag_writer
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.formats.video import video_writer
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.stream.messages import MessageBuilder

FRAMES, LABELLED, PERIOD = 20, 200, 33_333_333
COMMANDS = [
    "detect parts.gica frames",
    "detect parts.gica frames/*.jpg",
    "detect parts.gica frames --draw drawn",
    "detect parts.gica coco.json -o found.json",
    "detect parts.gica clip.mp4",
    "detect parts.gica clip.mp4 -o found.mp4",
    "detect parts.gica run.mcap",
    "detect parts.gica run.db3",
    "detect parts.gica run.mcap -o found",
    "evaluate parts.gica coco.json",
    "evaluate parts.gica coco.json --html report.html",
    "replay parts.gica run.mcap --expect golden.jsonl --update",
    "replay parts.gica run.mcap --expect golden.jsonl --junit replay.xml",
    "replay parts.gica run.mcap --expect coco.json",
    "capture run.mcap -o views --label part --box 9,9,99,99 --every 5",
]
START_UPS = ["--help", "plugins", "inspect parts.gica", "detect parts.gica 0.jpg"]
SOURCES = {"folders": "objects", "COCO": "coco.json", "VOC": "voc", "YOLO": "yolo"}
SOURCES |= {"LabelMe": "labelme"}

Cases = Iterator[tuple[str, int, Callable[[], object]]]
"""What is timed, the size of its input, and the call. Its inputs are made as it is reached."""


def link_frames(folder: str, count: int) -> None:
    """Fill a folder with numbered copies of the frames."""
    os.makedirs(folder)
    for number in range(count):
        os.link(f"../{number % FRAMES}.jpg", f"{folder}/{number}.jpg")


def write_labels(frames: Sequence[gid.Picture], count: int) -> None:
    """Write the frames' boxes in every format, with an outline of 32 points where it has them."""
    labels = sorted({note.label for frame in frames for note in frame.annotations})
    for folder in ("frames", "objects/part", "voc", "yolo", "labelme"):
        link_frames(folder, count)
    Path("yolo/classes.txt").write_text("\n".join(labels), "utf-8")
    turns = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = (1 + np.c_[np.cos(turns), np.sin(turns)]) / 2
    images, notes = [], []
    for number, frame in zip(range(count), itertools.cycle(frames)):
        images.append({"id": number, "file_name": f"frames/{number}.jpg"})
        voc, yolo, shapes = "", "", []
        for note in frame.annotations:
            (x0, y0, x1, y1), label = note.box, labels.index(note.label)
            outline = (circle * (x1 - x0, y1 - y0) + (x0, y0)).round(1)
            entry = {"image_id": number, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            notes.append(entry | {"segmentation": [outline.ravel().tolist()]})
            shapes.append({"label": note.label, "points": outline.tolist()})
            shares = (outline / frame.pixels.shape[1::-1]).round(6).ravel().tolist()
            yolo += " ".join(map(str, [label, *shares])) + "\n"
            box = f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
            voc += f"<object><name>{label}</name><bndbox>{box}</bndbox></object>"
        Path(f"voc/{number}.xml").write_text(f"<annotation>{voc}</annotation>")
        Path(f"yolo/{number}.txt").write_text(yolo)
        Path(f"labelme/{number}.json").write_text(json.dumps({"shapes": shapes}))
    categories = [{"id": number, "name": label} for number, label in enumerate(labels)]
    document = {"images": images, "annotations": notes, "categories": categories}
    Path("coco.json").write_text(json.dumps(document))


def write_recordings(frames: Sequence[gid.Picture], count: int) -> None:
    """Write the frames as a video, and as bags of raw images."""
    types = typestore().types
    with (
        video_writer(Path("clip.mp4")) as film,
        bag_writer(Path("run.mcap"), typestore()) as mcap,
        bag_writer(Path("run.db3"), typestore()) as database,
    ):
        for stamp, frame in zip(range(0, count * PERIOD, PERIOD), itertools.cycle(frames)):
            pixels, header = frame.pixels, MessageBuilder(types).header(stamp, "camera")
            fields = *pixels.shape[:2], "bgr8", 0, pixels[0].size, pixels.ravel()
            film(pixels, stamp)
            for record in (mcap, database):
                record("/image", types["sensor_msgs/msg/Image"](header, *fields), stamp)


def command(line: str) -> None:
    """Run a command line in this process, and in silence."""
    words = [
        name
        for word in line.split()
        for name in (sorted(map(str, Path().glob(word))) if "*" in word else [word])
    ]
    with (
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
    ):
        status = main(words)
    if status > 1:
        sys.exit(f"gabor-ica {line} failed")


def searching(frames: Sequence[gid.Picture], scale: int) -> Cases:
    """The commands that go through frames."""
    write_labels(frames, FRAMES * scale)
    write_recordings(frames, FRAMES * scale)
    for line in COMMANDS:
        line = line.replace("parts.gica", "../parts.gica")
        yield f"`{line.replace(' ../parts.gica', '')}`", FRAMES * scale, partial(command, line)


def reading(frames: Sequence[gid.Picture], scale: int) -> Cases:
    """The annotation readers, which check every picture's header."""
    write_labels(frames, LABELLED * scale)
    for name, source in SOURCES.items():
        yield f"reading {name}", LABELLED * scale, partial(read_pictures, source, masks=False)
    pictures = read_pictures("coco.json", masks=False).entries[: FRAMES * scale]
    outlined = [dataclasses.replace(scene, masks=True) for scene in pictures]
    yield "decoding frames with masks", len(pictures), lambda: [one.load().name for one in outlined]


def libraries(frames: Sequence[gid.Picture], scale: int) -> Cases:
    """What grows with a library's views and backdrops."""
    stored = gid.Library.load("../parts.gica")
    views, backdrops = (
        tuple(map(dataclasses.replace, part)) * scale for part in (stored.views, stored.backdrops)
    )
    library = dataclasses.replace(stored, views=views, backdrops=backdrops)
    yield "`Library.save`, as taught", len(views), partial(library.save, "parts.gica")
    yield "`Library.load`", len(views), partial(gid.Library.load, "parts.gica")
    loaded = gid.Library.load("parts.gica")
    assert all(picture.image.size for picture in (*loaded.views, *loaded.backdrops))
    yield "`Library.save`, after an edit", len(views), partial(loaded.save, "edited.gica")
    yield "`inspect`", len(views), partial(command, "inspect parts.gica")
    page = "inspect parts.gica --html learned.html"
    yield "`inspect --html learned.html`", len(views), partial(command, page)


def plugins(frames: Sequence[gid.Picture], scale: int) -> Cases:
    """Discovery, with packages that each offer a transform."""
    for name in (f"plugin_{scale}_{number}" for number in range(5 * scale)):
        (record := Path(f"{name}-1.dist-info")).mkdir()
        (record / "METADATA").write_text(f"Name: {name}\n")
        (record / "entry_points.txt").write_text(f"[gabor_ica_detector]\n{name} = {name}\n")
        Path(f"{name}.py").write_text(
            "from gabor_ica_detector.transforms.gabor import Gabor, hookimpl\n"
            f"transforms = hookimpl(lambda: {{'{name}': Gabor}})\n"
        )
    with patch.object(sys, "path", [os.getcwd(), *sys.path]):
        yield "`plugins`", 5 * scale, partial(command, "plugins")


def from_memory(library: gid.Library, frames: Sequence[gid.Picture]) -> Callable[..., Any]:
    """Return a stand-in for `Detector.detect_2d` that gives each frame's detections in turn."""
    detector = gid.Detector(library, min_score=LOWEST_SCORE)
    answers = itertools.cycle([detector.detect(frame.pixels) for frame in frames])
    return lambda self, _: Findings(
        [one for one in next(answers) if one.score >= self.settings.min_score], []
    )


def print_start_ups() -> None:
    """Time whole processes."""
    print("| a whole process | seconds |\n|---|--:|")
    for line in START_UPS:
        before = sum(os.times()[2:4])
        words = [sys.executable, "-m", "gabor_ica_detector.cli.main", *line.split()]
        subprocess.run(words, capture_output=True, check=True)
        print(f"| `{line}` | {sum(os.times()[2:4]) - before:.2f} |", flush=True)


def print_growth(group: Callable[..., Cases], frames: Sequence[gid.Picture], root: str) -> None:
    """Time a group's cases at both sizes. A first, small pass does the imports."""
    timings: dict[str, list[tuple[int, float]]] = {}
    for scale in (1, 1, 10):
        with tempfile.TemporaryDirectory(dir=root) as folder:
            os.chdir(folder)
            for name, size, call in group(frames, scale):
                start = time.process_time()
                call()
                timings.setdefault(name, []).append((size, 1000 * (time.process_time() - start)))
            os.chdir(root)
    for name, (_, (few, short), (many, long)) in timings.items():
        figures = f"{few}, {many} | {short:.0f} | {long:.0f} | {long / many:.2f}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    groups = {group.__name__: group for group in (searching, reading, libraries, plugins)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("labels", type=Path, help=f"{FRAMES} or more labelled frames of one size")
    parser.add_argument("--only", action="append", choices=["start-up", *groups])
    arguments = parser.parse_args()
    chosen = arguments.only or ["start-up", *groups]
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    frames = list(itertools.islice(read_pictures(arguments.labels, masks=False), FRAMES))
    library = gid.Library.load(arguments.library)
    with (
        tempfile.TemporaryDirectory() as root,
        patch.object(gid.Detector, "detect_2d", from_memory(library, frames)),
    ):
        os.chdir(root)
        library.save("parts.gica")
        for number, frame in enumerate(frames):
            write_image(Path(f"{number}.jpg"), frame.pixels)
        if "start-up" in chosen:
            print_start_ups()
        print("\n| | frames, views or plugins | small, ms | large, ms | ms each, large |")
        print("|---|--:|--:|--:|--:|")
        for name in filter(chosen.__contains__, groups):
            print_growth(groups[name], frames, root)
