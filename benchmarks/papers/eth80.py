"""Both tables of Vicente et al.: eight objects of ETH-80, placed on cluttered photographs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from staging import covers, cutout, paste, photographs, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.methods.two_step.areas import select
from gabor_ica_detector.model.search import Search

OBJECTS = "apple1", "car1", "cow1", "cup1", "dog1", "horse1", "pear1", "tomato1"
TAUGHT = np.linspace(0, 40, 10).round()  # of an object's 41 views, by name
SIZES = {"min_size": 48, "max_size": 170}
MEDIUM = 90  # pixels: the object size that the coarse table's window is chosen for
COMPRESSORS: dict[str, tuple[str, dict[str, Any]]] = {
    "ICA": ("ica", {"two-step.filling": False}),
    "PCA": ("pca", {"two-step.filling": False}),
    "whitened PCA": ("pca", {"two-step.filling": False, "pca.whiten": True}),
    "ICA, with filling": ("ica", {}),
}
CLASSIFIERS = {
    "1-NN per object": {"two-step.neighbours": 1},
    "5-NN per object": {},
    "1-NN shared": {"two-step.neighbours": 1, "two-step.subspaces": "shared"},
    "perceptron, shared": {"two-step.classifier": "perceptron", "two-step.subspaces": "shared"},
}


def run(data: Path, plots: Path) -> None:
    """Print the coarse table, then the final one."""
    taught, unseen = views(data)
    known, scenes = staged(data, taught), staged(data, unseen)
    library, raw = teach(taught, "ica", {}), teach(taught, "ica", {"two-step.smoothing": 0})
    print_table(
        "Coarse step: % of scenes in which an area of interest is centred on the object",
        ["views", *(f"{count}-NN" for count in (1, 5, 10, 20, 50)), "local minima"],
        [
            ["taught", *coarse(library, known)],
            ["unseen", *coarse(library, scenes)],
            ["taught, no smoothing", *coarse(raw, known)],
        ],
    )
    print_table(
        f"Final: % of {len(scenes)} scenes in which the best detection of the wanted object is "
        "right / the best of any object is; ms a scene",
        ["", *CLASSIFIERS],
        (
            [
                name,
                *(final(teach(taught, plugin, own | one), scenes) for one in CLASSIFIERS.values()),
            ]
            for name, (plugin, own) in COMPRESSORS.items()
        ),
    )


def views(data: Path) -> tuple[list[gid.Picture], list[gid.Picture]]:
    """The ten views of each object that are taught, and the other 31."""
    taught: list[gid.Picture] = []
    unseen: list[gid.Picture] = []
    for label in OBJECTS:
        for index, path in enumerate(sorted((data / "eth80" / label).glob("*.jpg"))):
            mask = read_image(path.with_name(f"{path.stem}_mask.png"))[..., 0]
            _, mask = cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)
            picture = cutout(label, read_image(path), mask, f"{label}/{path.name}")
            (taught if index in TAUGHT else unseen).append(picture)
    return taught, unseen


def staged(data: Path, pictures: list[gid.Picture]) -> list[gid.Picture]:
    """Each view somewhere on a photograph, at 0.8 to 1.1 times its size."""
    rng, backgrounds, scenes = np.random.default_rng(0), photographs(data), []
    for index, picture in enumerate(pictures):
        frame = backgrounds[index % len(backgrounds)].copy()
        spot = rng.uniform(80, np.subtract(frame.shape[1::-1], 80))
        truth = paste(frame, picture, spot, scale=rng.uniform(0.8, 1.1))
        scenes.append(gid.Picture(picture.name, frame, (truth,)))
    return scenes


def teach(pictures: list[gid.Picture], compressor: str, options: dict[str, Any]) -> gid.Library:
    """Teach upright objects."""
    return gid.teach(
        pictures,
        method="two-step",
        compressor=compressor,
        options=options,
        max_angle=0,
        effort=0.4,
        threads=1,
    )


def coarse(library: gid.Library, scenes: list[gid.Picture]) -> list[float]:
    """The share of scenes that each rule of selection gets right."""
    recipe = recipe_for(library.settings, library.arrays)
    step = recipe.method.coarse_step(library.arrays, recipe.plugins)
    search = Search.between(MEDIUM / 2**0.5, MEDIUM * 2**0.5, len(OBJECTS))

    def hits(scene: gid.Picture) -> Iterator[bool]:
        (truth,), (scan,) = scene.annotations, step.scan(build_pyramid(scene.pixels), search, 1)
        distances = scan.distances(step.models)[library.labels.index(truth.label)]
        for count in 1, 5, 10, 20, 50, distances.size:
            x, y = (select(distances, count, count == distances.size).T + 1) * scan.cell
            yield bool(np.pad(truth.mask, (0, scan.cell))[y, x].any())

    return (100 * np.mean([list(hits(scene)) for scene in scenes], axis=0)).tolist()


def final(library: gid.Library, scenes: list[gid.Picture]) -> str:
    """Recognition rates and the median processor time."""
    detector, rows = gid.Detector(library, min_score=0, **SIZES), []
    for scene in scenes:
        start, (truth,) = time.thread_time(), scene.annotations
        found = detector.detect(scene.pixels)
        seconds = time.thread_time() - start
        wanted = [entry for entry in found if entry.label == truth.label]
        right = bool(wanted) and covers(wanted[0], truth)
        rows.append((right, right and wanted[0] is found[0], seconds))
    located, named, seconds = np.transpose(rows)
    return f"{100 * located.mean():.0f} / {100 * named.mean():.0f}; {1000 * np.median(seconds):.1f}"
