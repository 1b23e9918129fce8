"""How the cascade's time and memory go with threads, frame sizes, objects and stages."""

from __future__ import annotations

import cProfile
import itertools
import os
import pstats
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from trials import Find, Task, ranking, run

import gabor_ica_detector as gid
from gabor_ica_detector.formats.sources import read_pictures

STAGES = {  # by file and function; each includes those that it calls
    "pyramid": ("pyramid.py", "build_pyramid"),
    "scanning the levels": ("proposal.py", "start"),
    "of which gate and head": ("proposal.py", "scan"),
    "choosing proposals": ("proposal.py", "select"),
    "cells, of levels and crops": ("features.py", "__call__"),
    "networks, of both stages": ("quantised.py", "__call__"),
    "classifier, in all": ("classifier.py", "__call__"),
    "alignment": ("verifier.py", "align"),
    "occlusion and NMS": ("verifier.py", "score"),
    "whole frame": ("detector.py", "detect"),
}
FIRST_FRAME = """
import sys, numpy, gabor_ica_detector as gid
detector = gid.Detector(gid.Library.load(sys.argv[1]))
frames = numpy.load(sys.argv[2])
for number in range(int(sys.argv[3])):
    detector.detect(frames[number % len(frames)])
    if number % 100 == 99:
        print(open("/proc/self/statm").read().split()[1])
"""


def some_frames(task: Task) -> list[np.ndarray]:
    """Up to forty test frames."""
    return [picture.pixels for picture in itertools.islice(task.pictures(), 40)]


def ratios(cases: dict[str, tuple[Find, list[np.ndarray]]]) -> dict[str, str]:
    """Median times in milliseconds, and as ratios to the first. The cases take turns."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    for number in range(80):
        for name, (find, frames) in cases.items():
            start = time.perf_counter()
            find(frames[number % len(frames)])
            times[name].append(1000 * (time.perf_counter() - start))
    medians = {name: np.median(own) for name, own in times.items()}
    first = next(iter(medians.values()))
    return {name: f"{own:.1f} ms, {own / first:.2f}x" for name, own in medians.items()}


def sizes(task: Task) -> dict[str, str]:
    """Threads, larger frames and narrower searches."""
    library = task.library()
    frames = [cv2.resize(frame, (640, 480)) for frame in some_frames(task)]
    enlarged = [cv2.resize(frame, (1920, 1440))[180:1260].copy() for frame in frames]
    tiled = [np.tile(frame, (3, 3, 1))[:1080].copy() for frame in frames]
    huge = [np.tile(frame, (2, 2, 1)) for frame in tiled[:4]]
    usual = ranking(library, min_size=40, max_size=400)
    return ratios(
        {
            "640x480, 40 to 400 px": (usual, frames),
            "two threads": (ranking(library, min_size=40, max_size=400, threads=2), frames),
            "a quarter of the frame": (
                ranking(library, min_size=40, max_size=400, roi=(160, 120, 480, 360)),
                frames,
            ),
            "70 to 140 px": (ranking(library, min_size=70, max_size=140), frames),
            "1920x1080, 120 to 1200 px": (ranking(library, min_size=120, max_size=1200), enlarged),
            "1920x1080, 40 to 400 px": (usual, tiled),
            "3840x2160, 40 to 400 px": (usual, huge),
        }
    )


def recall(task: Task) -> dict[str, str]:
    """Recall at the default threshold, on each frame alone and as one of nine in 1920x1080."""
    find, pictures = ranking(task.library(), min_size=40, max_size=400), list(task.pictures())

    def among_others(pixels: np.ndarray) -> list[gid.Detection]:
        height, width = pixels.shape[:2]
        found = find(np.tile(pixels, (4, 4, 1))[:1080, :1920])
        return [entry for entry in found if entry.box[0] < width - 9 and entry.box[1] < height - 9]

    alone, tiled = task.score([find, among_others], pictures)
    return {"alone": f"{100 * alone['recall']:.1f}", "in 1920x1080": f"{100 * tiled['recall']:.1f}"}


def stages(task: Task) -> dict[str, str]:
    """Milliseconds a frame, under a profiler that adds a little."""
    find, frames, profile = ranking(task.library()), some_frames(task), cProfile.Profile()
    profile.runcall(lambda: list(map(find, frames)))
    entries = pstats.Stats(profile).stats.items()
    spent = {(Path(file).name, name): row[3] for (file, _, name), row in entries}
    return {stage: f"{1000 * spent[place] / len(frames):.1f}" for stage, place in STAGES.items()}


def process(task: Task) -> dict[str, str]:
    """A new process: its time to the first detection, and its memory over 3,000 frames (Linux)."""
    with tempfile.TemporaryDirectory() as folder:
        task.library().save(f"{folder}/library")
        np.save(
            f"{folder}/frames", [cv2.resize(frame, (640, 480)) for frame in some_frames(task)[:5]]
        )
        command = [sys.executable, "-c", FIRST_FRAME, f"{folder}/library", f"{folder}/frames.npy"]
        seconds = []
        for _ in range(2):  # The first fills an empty cache.
            start, cached = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}
            subprocess.run([*command, "1"], check=True, env=cached)
            seconds.append(time.perf_counter() - start)
        pages = subprocess.run([*command, "3000"], check=True, capture_output=True).stdout.split()
    first, *_, last = (int(count) * resource.getpagesize() / 1e6 for count in pages)
    return {
        "start, one frame and exit: cold, warm": f"{seconds[0]:.1f}, {seconds[1]:.1f} s",
        "memory after 100 and 3,000 frames": f"{first:.0f}, {last:.0f} MB",
    }


def objects(task: Task) -> dict[str, str]:
    """Teach 8 of the objects in `eth80/`, add one, and teach all 80. Time them on the task."""
    folder = task.source.parents[2] / "eth80"
    labels = sorted(path.name for path in folder.iterdir() if path.is_dir())
    rows, libraries = {}, {}
    for name, chosen, base in (
        ("8", labels[::10], ""),
        ("one more", labels[1:2], "8"),
        ("80", labels, ""),
    ):
        own = [each for each in read_pictures(folder) if each.annotations[0].label in chosen]
        start = time.perf_counter()
        libraries[name] = task.library(f"eth80 {name}", own, base=libraries.get(base))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        rows[f"teaching {name}"] = f"{time.perf_counter() - start:.0f} s, {peak:.1f} GB"
    frames = some_frames(task)
    return rows | ratios(
        {f"{name} objects": (ranking(libraries[name]), frames) for name in ("8", "80")}
    )


if __name__ == "__main__":
    run(__doc__, {each.__name__: each for each in (sizes, recall, stages, process, objects)})
