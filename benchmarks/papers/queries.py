"""The whole adaptive-sampling detector: a ladder of conditions, spacings and robustness."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import cv2
import letters
import numpy as np
from matplotlib.figure import Figure
from staging import covers, mean, paste, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.methods.adaptive_sampling.distances import distance_map
from gabor_ica_detector.model.types import Array

SIZES = {"min_size": 44, "max_size": 140}
SPOTS = (110, 95), (230, 95), (110, 225), (230, 225)
SNR = -0.2  # dB
TURNS = range(-48, 49, 8)
BAR, BAR_SHIFTS = 20, (-40, -20, 0, 20, 40)  # pixels
TURN = 24  # degrees, in the ladder
CHANGES: dict[str, dict[str, Any]] = {  # Each is made on top of those before it.
    "as published": {
        "others": "own",
        "distance": "euclidean",
        "backdrop": "own",
        "verify": False,
        "stride": 1,
        "prototypes": 0,
    },
    "others=same": {"others": "same"},
    "distance=correlation": {"distance": "correlation"},
    "quick search": {"stride": 4, "prototypes": 256},
    "verify=true": {"verify": True},
    "backdrop=varied: the default": {"backdrop": "varied"},
}
SAMPLINGS: dict[str, dict[str, Any]] = {
    "adaptive": {},
    **{f"D = {one}": {"min_spacing": one, "max_spacing": one} for one in (1, 5, 6, 7)},
    "D = 1, 33 points": {"max_spacing": 1, "rings": 4},
}


def run(data: Path, plots: Path, seeds: range) -> None:
    """Print the ladder and the comparison of samplings, and draw robustness.png."""
    objects = letters.objects(data)
    scenes = grouped(objects, letters.textures(data))

    def rungs(options: dict[str, Any], seed: int) -> list[float]:
        detector = teach(objects, options, seed)
        return [
            at_the_centre(detector.library, objects),
            alone(detector, objects, size_known=True),
            alone(detector, objects),
            alone(detector, objects, noisy=True),
            alone(detector, objects, TURN),
            found_in(detector, scenes)[0],
        ]

    forms = zip(CHANGES, accumulate(CHANGES.values(), operator.or_), strict=True)
    print_table(
        "Ladder, %",
        ["form", "size and centre known", "size known", "alone", "noise", "turned", "in scenes"],
        ([name, *mean(rungs, seeds, options)] for name, options in forms),
    )

    def rates(options: dict[str, Any], seed: int) -> list[float]:
        verified, bare = (teach(objects, options | {"verify": one}, seed) for one in (True, False))
        return [
            *found_in(bare, scenes),
            found_in(verified, scenes)[0],
            alone(verified, objects, TURN),
        ]

    print_table(
        f"{len(scenes)} scenes of four objects on texture, %",
        [
            "sampling",
            "star alone",
            "its list's length",
            "verified",
            f"verified, alone at {TURN} degrees",
        ],
        ([name, *mean(rates, seeds, options)] for name, options in SAMPLINGS.items()),
    )
    robustness(objects, plots, seeds)


def teach(objects: list[gid.Picture], options: dict[str, Any], seed: int) -> gid.Detector:
    """A detector that reports every candidate."""
    named = {f"adaptive-sampling.{key}": value for key, value in options.items()}
    library = gid.teach(
        objects, method="adaptive-sampling", options=named, effort=0.02, threads=1, seed=seed
    )
    return gid.Detector(library, min_score=0, **SIZES)


def stored_sizes(picture: gid.Picture) -> dict[str, float]:
    """The search in which an object is as large as its entry of the middle stored scale."""
    size = float(np.ptp(np.reshape(picture.annotations[0].box, (2, 2)), axis=0).max())
    return {"min_size": size / 2 ** (2 / 5), "max_size": size}


def at_the_centre(library: gid.Library, objects: list[gid.Picture]) -> float:
    """How often the nearest entry is right at the centre of a taught picture, at a stored scale."""
    hits, middle = [], letters.SIDE // 2
    for picture in objects:
        label = distance_map(library, picture.pixels, **stored_sizes(picture)).labels[
            middle, middle
        ]
        hits.append(letters.same(library.labels[label], picture.annotations[0].label))
    return 100 * float(np.mean(hits))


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


def alone(
    detector: gid.Detector,
    objects: list[gid.Picture],
    degrees: float = 0,
    noisy: bool = False,
    bar: int | None = None,
    size_known: bool = False,
) -> float:
    """The percentage of objects that head the list, each alone on white."""
    rng, hits = np.random.default_rng(2), []
    for picture in objects:
        scene = letters.centred(picture, degrees)
        if noisy:
            sigma = scene.pixels.std() * 10 ** (-SNR / 20)
            noise = rng.normal(0, sigma, scene.pixels.shape[:2])[..., None]
            scene.pixels[:] = (scene.pixels + noise).clip(0, 255)
        if bar is not None:
            left = (letters.SIDE - BAR) // 2 + bar
            cv2.rectangle(scene.pixels, (left, 0, BAR, letters.SIDE), (20, 20, 20), -1)
        if size_known:
            detector = detector.with_settings(**stored_sizes(picture))
        hits.append(next(ranks(detector, scene)) == 1)
    return 100 * float(np.mean(hits))


def robustness(objects: list[gid.Picture], plots: Path, seeds: range) -> None:
    """Print and draw the rates against a turn, and behind a bar."""

    def rates(seed: int) -> list[float]:
        detector = teach(objects, {}, seed)
        turned = [alone(detector, objects, turn) for turn in TURNS]
        return turned + [alone(detector, objects, bar=shift) for shift in BAR_SHIFTS]

    turned, barred = np.split(mean(rates, seeds), [len(TURNS)])
    title = f"% of {len(objects)} objects that head the list"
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
