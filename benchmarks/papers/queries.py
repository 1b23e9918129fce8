"""The whole adaptive-sampling detector: cluttered scenes, noise, rotation and occlusion."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import letters
import numpy as np
from matplotlib.figure import Figure
from staging import covers, paste, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.model.types import Array

SIZE = 44  # the smallest stored scale, at which the letters are filtered at about their own size
SIZES = {"min_size": SIZE, "max_size": 140}
SPOTS = (110, 95), (230, 95), (110, 225), (230, 225)
SNR = -0.2  # dB
TURNS = range(-48, 49, 8)
BAR, BAR_SHIFTS = 20, (-40, -20, 0, 20, 40)  # pixels
SAMPLINGS: dict[str, dict[str, Any]] = {
    "adaptive, 17 points": {},
    "adaptive, 17 points, others=same": {"others": "same"},
    "D = 1, 17 points": {"max_spacing": 1},
    "D = 1, 33 points": {"max_spacing": 1, "rings": 4},
    "D = 11, 17 points": {"min_spacing": 11, "max_spacing": 11},
}


def run(data: Path, plots: Path) -> None:
    """Print the comparison of samplings, and draw robustness.png for the adaptive one."""
    objects = letters.objects(data)
    scenes = grouped(objects, letters.textures(data))
    detectors = {name: teach(objects, options) for name, options in SAMPLINGS.items()}
    print_table(
        f"{len(scenes)} scenes of four objects on texture",
        ["sampling", "found, %", "list length"],
        ([name, *found_in(detector, scenes)] for name, detector in detectors.items()),
    )
    robustness(detectors["adaptive, 17 points"], objects, plots)


def teach(objects: list[gid.Picture], options: dict[str, Any]) -> gid.Detector:
    """A detector that reports every candidate."""
    named = {f"adaptive-sampling.{key}": value for key, value in (options | {"size": SIZE}).items()}
    library = gid.teach(objects, method="adaptive-sampling", options=named, effort=0.02, threads=1)
    return gid.Detector(library, min_score=0, **SIZES)


def grouped(objects: list[gid.Picture], textures: list[Array]) -> list[gid.Picture]:
    """Each object twice, roughly aligned, in groups of four."""
    rng, scenes = np.random.default_rng(1), []
    order = np.r_[rng.permutation(len(objects)), rng.permutation(len(objects))]
    for group, texture in zip(order.reshape(-1, len(SPOTS)), textures, strict=False):
        frame = texture[:, :340].copy()
        notes = [
            paste(frame, objects[index], spot, rng.uniform(-4, 4), rng.uniform(0.95, 1.05))
            for index, spot in zip(group, SPOTS + rng.uniform(-8, 8, (4, 2)), strict=True)
        ]
        scenes.append(gid.Picture("scene", frame, tuple(notes)))
    return scenes


def ranks(detector: gid.Detector, scene: gid.Picture) -> Iterator[int]:
    """Each object's place in the list, or 0 unless the best detection on it has its label."""
    found = detector.detect(scene.pixels)
    for truth in scene.annotations:
        rank = next((rank for rank, one in enumerate(found, 1) if covers(one, truth)), 0)
        yield rank if rank and letters.same(found[rank - 1].label, truth.label) else 0


def found_in(detector: gid.Detector, scenes: list[gid.Picture]) -> tuple[float, float]:
    """The share found, and how long a scene's list must be to hold those that are."""
    table = np.array([list(ranks(detector, scene)) for scene in scenes])
    return 100 * float((table > 0).mean()), float(table.max(axis=1).mean())


def robustness(detector: gid.Detector, objects: list[gid.Picture], plots: Path) -> None:
    """Each object alone on white, where it must head the list."""
    rng = np.random.default_rng(2)

    def rate(degrees: float = 0, noisy: bool = False, bar: int | None = None) -> float:
        hits = []
        for picture in objects:
            scene = letters.centred(picture, degrees)
            if noisy:
                sigma = scene.pixels.std() * 10 ** (-SNR / 20)
                noise = rng.normal(0, sigma, scene.pixels.shape[:2])[..., None]
                scene.pixels[:] = (scene.pixels + noise).clip(0, 255)
            if bar is not None:
                left = (letters.SIDE - BAR) // 2 + bar
                cv2.rectangle(scene.pixels, (left, 0, BAR, letters.SIDE), (20, 20, 20), -1)
            hits.append(next(ranks(detector, scene)) == 1)
        return 100 * float(np.mean(hits))

    turned, barred = [rate(turn) for turn in TURNS], [rate(bar=shift) for shift in BAR_SHIFTS]
    title = f"% of {len(objects)} objects that head the list"
    print_table(f"Noise: {title}", ["SNR, dB", SNR], [["found", rate(noisy=True)]])
    print_table(f"Rotation: {title}", ["degrees", *TURNS], [["found", *turned]])
    print_table(f"Occlusion: {title}", ["bar from centre, px", *BAR_SHIFTS], [["found", *barred]])

    figure = Figure((8, 3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.plot(TURNS, turned, ".-", label="ours: 68 objects")
    left.plot(range(-32, 33, 8), [100] * 9, "x", color="grey", label="the paper: one object")
    left.set(xlabel="turn, degrees", ylabel="found, %", xticks=TURNS[::2], ylim=(-4, 104))
    right.plot(BAR_SHIFTS, barred, ".-")
    right.plot(BAR_SHIFTS, [100, 100, 0, 0, 100], "x", color="grey")
    right.set(xlabel=f"{BAR} px bar, pixels from the centre", xticks=BAR_SHIFTS)
    left.legend()
    figure.savefig(plots / "robustness.png", dpi=90)
