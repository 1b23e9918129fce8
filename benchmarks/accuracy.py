"""What each part of the cascade contributes, and what poorer input costs. Cells are AP50 / AP."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from unittest import mock

import cv2
import numpy as np
from trials import Find, Task, ranking, run

import gabor_ica_detector as gid
from gabor_ica_detector.formats.images import image_paths, read_image
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.kernels.filters import KernelBank, fold
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.methods.cascade import features
from gabor_ica_detector.methods.cascade.candidates import CandidateSearch
from gabor_ica_detector.methods.cascade.proposal import ProposalWaves
from gabor_ica_detector.model.search import SizeRanges

NOISE = np.random.default_rng(0)
CONDITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as it is": lambda pixels: pixels,
    "grey": lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY),
    "half the light": lambda pixels: pixels // 2,
    "colour cast (blue 0.8, red 1.2)": lambda pixels: cv2.transform(pixels, np.diag([0.8, 1, 1.2])),
    "blur (sigma 2 px)": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2),
    "noise (sigma 12)": lambda pixels: NOISE.normal(pixels, 12).clip(0, 255).astype(np.uint8),
}


def cell(summary: dict[str, Any]) -> str:
    """AP50 and AP."""
    return f"{100 * summary['ap50']:.1f} / {100 * summary['ap']:.1f}"


def compare(task: Task, finders: dict[str, Find], timed: bool = False) -> dict[str, str]:
    """Score several finders, and give their times as ratios to the first if asked."""
    summaries = task.score(list(finders.values()))
    return {
        name: cell(own) + (f", {own['median_ms'] / summaries[0]['median_ms']:.2f}x" * timed)
        for name, own in zip(finders, summaries, strict=True)
    }


def variants(task: Task, options: dict[str, dict[str, Any]], timed: bool = False) -> dict[str, str]:
    """Teach and score the default, then each variant."""
    libraries = {
        name: task.library(name, **own) for name, own in {"default": {}, **options}.items()
    }
    return compare(task, {name: ranking(own) for name, own in libraries.items()}, timed)


def sampling(task: Task) -> dict[str, str]:
    """Adaptive sample points against a grid of as many: the proposals alone, then all stages."""
    finders = {}
    for points, way in itertools.product((25, 9), ("adaptive", "grid")):
        name, options = (
            f"{points} points, {way}",
            {"cascade.points": points, "cascade.sampling": way},
        )
        library = (
            task.library() if name == "25 points, adaptive" else task.library(name, options=options)
        )
        finders |= {
            f"{name}: propose": stopped(library)["propose"],
            f"{name}: all": ranking(library),
        }
    return compare(task, finders)


def compressors(task: Task) -> dict[str, str]:
    """The compressor's map as it was fitted, without the adjustment of training."""
    fixed = {"options": {"cascade.adjust": False}}
    return variants(
        task, {f"{name}, unadjusted": {"compressor": name, **fixed} for name in ("ica", "pca")}
    )


def pairs(task: Task) -> dict[str, str]:
    """Every other pair of a transform and a compressor, with its time."""
    _, *others = itertools.product(("gabor", "gaussian-derivative", "fourier"), ("ica", "pca"))
    options = {f"{one}, {two}": {"transform": one, "compressor": two} for one, two in others}
    return variants(task, options, timed=True)


def stages(task: Task) -> dict[str, str]:
    """The cascade stopped after each stage."""
    return compare(task, stopped(task.library()))


def stopped(library: gid.Library) -> dict[str, Find]:
    """Finders that run the first stages only."""
    recipe = recipe_for(library.settings, library.arrays, library.packages)
    networks = recipe.method.load(library, recipe.plugins).candidate_filter
    ranges = SizeRanges(library, library.settings)

    def detections(
        labels: np.ndarray, scores: np.ndarray, boxes: np.ndarray
    ) -> list[gid.Detection]:
        rows = zip(labels, scores, boxes, strict=True)
        return [gid.Detection(library.labels[at], score, tuple(box)) for at, score, box in rows]

    def proposed(pixels: np.ndarray) -> list[gid.Detection]:
        search = ranges.search(max(pixels.shape))
        proposals = ProposalWaves(networks.proposer, build_pyramid(pixels), search, SERIAL).first
        x, y, size, plus, cross = proposals.ellipses.T[:, :, None]
        turns, aspect = np.linspace(0, 2 * np.pi, 32), np.hypot(plus, cross)
        rim = (np.cos(turns) + 1j * np.sin(turns) / np.exp(aspect)) * np.exp(
            size + 0.5j * np.arctan2(cross, plus)
        )
        found = detections(
            proposals.labels, proposals.scores, bounds(np.stack([rim.real + x, rim.imag + y], -1))
        )
        return sorted(found, key=lambda entry: -entry.score)

    def classified(pixels: np.ndarray) -> list[gid.Detection]:
        search = ranges.search(max(pixels.shape))
        found = CandidateSearch(networks, build_pyramid(pixels), search, SERIAL).first()
        return detections(found.labels, found.probabilities, found.boxes)

    return {"propose": proposed, "and classify": classified, "and verify": ranking(library)}


def views(task: Task) -> dict[str, str]:
    """The middle view of each label. Its other boxes are ignored regions."""
    pictures, places = list(read_pictures(task.source)), defaultdict(list)
    for note in (note for picture in pictures for note in picture.annotations if not note.crowd):
        places[note.label].append(note)
    kept = {own[len(own) // 2] for own in places.values()}
    source = [
        replace(
            picture,
            annotations=tuple(
                replace(note, crowd=note not in kept) for note in picture.annotations
            ),
        )
        for picture in pictures
        if kept.intersection(picture.annotations)
    ]
    return compare(task, {"one view a label": ranking(task.library("one view", source))})


def summary(task: Task) -> dict[str, str]:
    """The headline figures. Precision and recall are at the default threshold."""
    (own,) = task.score([ranking(task.library())])
    return {
        "AP50 / AP": cell(own),
        "precision / recall": f"{100 * own['precision']:.1f} / {100 * own['recall']:.1f}",
    }


def ablation(task: Task) -> dict[str, str]:
    """The proposer and the classifier on the colour channels alone: all filters are zero."""

    def silenced(bank: KernelBank) -> tuple[np.ndarray, np.ndarray]:
        terms, weights = fold(bank)
        return terms, 0 * weights

    with mock.patch.object(features, "fold", silenced):
        without = ranking(task.library("no filters"))
    return compare(task, {"default": ranking(task.library()), "no filters": without})


def edits(task: Task) -> dict[str, str]:
    """Take the first label out of the library, and add it again. Score the others, then it."""
    library = task.library()
    label, pictures = library.labels[0], list(read_pictures(task.source))
    own = [
        replace(picture, annotations=notes)
        for picture in pictures
        if (notes := tuple(note for note in picture.annotations if note.label == label))
    ]
    without = task.library("removed", base=library, remove=label)
    libraries = {
        "as taught": library,
        "removed": without,
        "added again": task.library("added", own, base=without),
    }

    def scored(names: Iterable[str], labels: tuple[str, ...], suffix: str) -> dict[str, str]:
        frames = [
            replace(one, annotations=tuple(n for n in one.annotations if n.label in labels))
            for one in task.pictures()
        ]
        finders = [ranking(libraries[name], labels=labels) for name in names]
        cells = map(cell, task.score(finders, frames))
        return {name + suffix: own for name, own in zip(names, cells, strict=True)}

    itself = scored(["as taught", "added again"], (label,), ": the label itself")
    return scored(libraries, without.labels, "") | itself


def conditions(task: Task) -> dict[str, str]:
    """Poorer frames; and the share of objects found with a quarter of their box off the frame."""
    find = ranking(task.library())
    rows = compare(
        task,
        {
            name: lambda pixels, spoil=spoil: find(spoil(pixels))
            for name, spoil in CONDITIONS.items()
        },
    )
    for name, share in (("whole", 0.0), ("cut by the edge", 0.25)):
        frames = []
        for number, picture in enumerate(task.pictures()):
            if notes := [note for note in picture.annotations if not note.crowd]:
                note = notes[number % len(notes)]
                x0, y0, x1, y1 = note.box
                edge = round(x1 - share * (x1 - x0)) if share else picture.pixels.shape[1]
                others = tuple(
                    replace(other, crowd=True) for other in picture.annotations if other is not note
                )
                note = replace(note, box=(x0, y0, min(x1, edge), y1))
                frames.append(
                    gid.Picture(picture.name, picture.pixels[:, : max(1, edge)], (note, *others))
                )
        rows[f"one object a frame, {name}"] = cell(task.score([find], frames)[0])
    return rows


def alarms(task: Task) -> dict[str, str]:
    """False alarms a frame at the default threshold, on `empty/` and on tasks of other labels."""
    library, tasks = task.library(), task.source.parent.parent
    detect = gid.Detector(library).detect
    empty = [len(detect(read_image(path))) for path in image_paths(tasks.parent / "empty")]
    others = {}
    for labels in sorted(tasks.glob("*/test.json")):
        pictures = list(read_pictures(labels))[::4]
        shown = frozenset(note.label for picture in pictures for note in picture.annotations)
        if shown.isdisjoint(library.labels):
            others[shown] = [len(detect(picture.pixels)) for picture in pictures]
    foreign = np.concatenate(list(others.values()))
    return {"photos": f"{np.mean(empty):.3f}", "other tasks' frames": f"{foreign.mean():.3f}"}


if __name__ == "__main__":
    experiments = [summary, alarms, stages, ablation, sampling, compressors, pairs]
    experiments += [views, edits, conditions]
    run(__doc__, {experiment.__name__: experiment for experiment in experiments})
