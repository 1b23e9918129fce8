"""The two-step method on eight objects of ETH-80: a ladder of conditions, and both its tables."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from staging import covers, cutout, mean, paste, photographs, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.methods.two_step.areas import select
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

OBJECTS = "apple1", "car1", "cow1", "cup1", "dog1", "horse1", "pear1", "tomato1"
TAUGHT = np.linspace(0, 40, 10).round()  # of an object's 41 views, by name
SIZES = {"min_size": 48, "max_size": 170}
MEDIUM = 90  # pixels: the object size that the coarse table's window is chosen for
BLUE, GREY = (134, 59, 49), (128, 128, 128)  # ETH-80's backdrop, and another plain one
KNOWN = 1.12  # a size that is known is searched for within this factor
DIM = 0.8  # the gain of the dimmer light
PUBLISHED = {"two-step.backdrop": "kept", "two-step.smoothing": 0}
FORMS: dict[str, dict[str, Any]] = {
    "as published": PUBLISHED,
    "backdrop subtracted": {"two-step.silhouettes": False},
    "silhouettes: the default": {},
}
COMPRESSORS: dict[str, tuple[str, dict[str, Any]]] = {
    "ICA": ("ica", {}),
    "PCA": ("pca", {}),
    "whitened PCA": ("pca", {"pca.whiten": True}),
}
CLASSIFIERS = {
    "1-NN per object": {"two-step.neighbours": 1},
    "5-NN per object": {},
    "1-NN shared": {"two-step.neighbours": 1, "two-step.subspaces": "shared"},
    "perceptron, shared": {"two-step.classifier": "perceptron", "two-step.subspaces": "shared"},
}


def run(data: Path, plots: Path, seeds: range) -> None:
    """Print the ladder, the coarse table and the final one."""
    taught, unseen = views(data)
    blue, grey = ([np.full((321, 481, 3), colour, np.uint8)] for colour in (BLUE, GREY))
    plain, cluttered = staged(taught, blue), staged(taught, photographs(data))
    hardest = staged(unseen, photographs(data), (0.8, 1.1))
    dimmed = [replace(one, pixels=cv2.convertScaleAbs(one.pixels, alpha=DIM)) for one in hardest]
    rungs = {
        "taught views, own backdrop, size known": (plain, True),
        "size unknown": (plain, False),
        "unseen views": (staged(unseen, blue, (0.8, 1.1)), False),
        "taught views, a plain grey backdrop, size known": (staged(taught, grey), True),
        "taught views, cluttered photographs, size known": (cluttered, True),
        "size unknown ": (cluttered, False),
        "unseen views ": (hardest, False),
        "dimmer light": (dimmed, False),
    }

    @cache
    def library(form: str, seed: int) -> gid.Library:
        return teach(taught, "ica", FORMS[form], seed)

    def climbed(rung: str, seed: int) -> list[list[float]]:
        return [final(library(form, seed), *rungs[rung]) for form in FORMS]

    print_table(
        "Ladder: % of scenes in which the best detection of the wanted object is right, and in "
        "brackets the best of any object",
        ["scenes", *FORMS],
        (
            [rung, *("{:.0f} ({:.0f})".format(*own) for own in mean(climbed, seeds, rung))]
            for rung in rungs
        ),
    )

    def selected(form: str, scenes: list[gid.Picture], seed: int) -> list[float]:
        return coarse(library(form, seed), scenes)

    published, _, default = FORMS
    print_table(
        "Coarse step: % of scenes in which an area of interest is centred on the object",
        ["views", *(f"{count}-NN" for count in (1, 5, 10, 20, 50)), "local minima"],
        [
            ["taught, as published", *mean(selected, seeds, published, cluttered)],
            ["taught", *mean(selected, seeds, default, cluttered)],
            ["unseen", *mean(selected, seeds, default, hardest)],
        ],
    )

    def classified(plugin: str, options: dict[str, Any], seed: int) -> list[list[float]]:
        own = teach(taught, plugin, PUBLISHED | options, seed)
        return [final(own, scenes, True) for scenes in (plain, cluttered)]

    def cell(plugin: str, options: dict[str, Any]) -> str:
        (easy, _, _), (hard, _, ms) = mean(classified, seeds, plugin, options)
        return f"{easy:.0f} / {hard:.0f}; {ms:.1f}"

    print_table(
        "As published, taught views of known size: % on their own backdrop / on photographs; ms",
        ["", *CLASSIFIERS],
        (
            [name, *(cell(plugin, own | one) for one in CLASSIFIERS.values())]
            for name, (plugin, own) in COMPRESSORS.items()
        ),
    )


def views(data: Path) -> tuple[list[gid.Picture], list[gid.Picture]]:
    """The ten views of each object that are taught, and the other 31, on an even blue."""
    taught: list[gid.Picture] = []
    unseen: list[gid.Picture] = []
    for label in OBJECTS:
        for index, path in enumerate(sorted((data / "eth80" / label).glob("*.jpg"))):
            mask = read_image(path.with_name(f"{path.stem}_mask.png"))[..., 0]
            _, mask = cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)
            pixels = np.where(mask[..., None], read_image(path), np.uint8(BLUE))
            picture = cutout(label, pixels, mask, f"{label}/{path.name}")
            (taught if index in TAUGHT else unseen).append(picture)
    return taught, unseen


def staged(
    pictures: list[gid.Picture],
    backgrounds: list[Array],
    scales: tuple[float, float] = (1, 1),
) -> list[gid.Picture]:
    """Each view somewhere on a background, at a scale within `scales`."""
    rng, scenes = np.random.default_rng(0), []
    for index, picture in enumerate(pictures):
        frame = backgrounds[index % len(backgrounds)].copy()
        spot = rng.uniform(80, np.subtract(frame.shape[1::-1], 80))
        truth = paste(frame, picture, spot, scale=rng.uniform(*scales))
        scenes.append(gid.Picture(picture.name, frame, (truth,)))
    return scenes


def teach(
    pictures: list[gid.Picture], compressor: str, options: dict[str, Any], seed: int
) -> gid.Library:
    """Teach upright objects. With the backdrop kept, effort changes no ranking."""
    return gid.teach(
        pictures,
        method="two-step",
        compressor=compressor,
        options=options,
        max_angle=0,
        effort=0.02 if options.get("two-step.backdrop") == "kept" else 1,
        threads=1,
        seed=seed,
    )


def coarse(library: gid.Library, scenes: list[gid.Picture]) -> list[float]:
    """The share of scenes that each rule of selection gets right."""
    recipe = recipe_for(library.settings, library.arrays)
    step = recipe.method.coarse_step(library.arrays, recipe.plugins)
    search = Search.between(MEDIUM / 2**0.5, MEDIUM, len(OBJECTS))

    def hits(scene: gid.Picture) -> Iterator[bool]:
        (truth,), (scan,) = scene.annotations, step(scene.pixels, search, SERIAL).scans
        distances = scan.distances(step.models)[library.labels.index(truth.label)]
        for count in 1, 5, 10, 20, 50, distances.size:
            x, y = (select(distances, count, count == distances.size).T + 1) * scan.cell
            yield bool(np.pad(truth.mask, (0, scan.cell))[y, x].any())

    return (100 * np.mean([list(hits(scene)) for scene in scenes], axis=0)).tolist()


def final(library: gid.Library, scenes: list[gid.Picture], size_known: bool) -> list[float]:
    """The percentages located and also named, and the median processor time in ms."""
    detector, rows = gid.Detector(library, min_score=0, **SIZES), []
    for scene in scenes:
        (truth,) = scene.annotations
        if size_known:
            size = float(np.ptp(np.reshape(truth.box, (2, 2)), axis=0).max())
            detector = detector.with_settings(min_size=size / KNOWN, max_size=size * KNOWN)
        start = time.thread_time()
        found = detector.detect(scene.pixels)
        seconds = time.thread_time() - start
        wanted = [entry for entry in found if entry.label == truth.label]
        right = bool(wanted) and covers(wanted[0], truth)
        rows.append((right, right and wanted[0] is found[0], seconds))
    located, named, seconds = np.transpose(rows)
    return [100 * located.mean(), 100 * named.mean(), 1000 * np.median(seconds)]
