"""Adaptive sampling's representation alone: merit, convergence and the nearest entry."""

from __future__ import annotations

import time
from pathlib import Path

import letters
import numpy as np
from matplotlib.figure import Figure
from staging import paste, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.methods.adaptive_sampling.optimiser import Choice, Optimiser
from gabor_ica_detector.model.types import Array

READINGS = {"own": False, "same": True}
STARTS, TRIALS = 20, 10
SPACINGS = np.arange(1, 21)


def run(data: Path, plots: Path) -> None:
    """Draw merit.png and spacing.png, and print their figures."""
    objects = letters.objects(data)
    pictures = letters.hundred(objects)
    names = np.array([one.annotations[0].label for one in pictures])
    merit_against_dmax(pictures, names, plots)
    convergence(letters.vectors([one.pixels for one in pictures], 2, SPACINGS), names)
    nearest_entry(pictures, names, objects, letters.textures(data), plots)


def optimise(vectors: Array, names: Array, dmax: int, same: bool, seed: int = 0) -> Choice:
    """Choose among the first `dmax` spacings."""
    optimiser = Optimiser(vectors[:, :dmax], names, np.full(len(names), dmax), same=same)
    return optimiser.run(np.random.default_rng(seed))


def merit_against_dmax(pictures: list[gid.Picture], names: Array, plots: Path) -> None:
    """The paper's figures 5 and 6."""
    figure, rows = Figure((8, 3), layout="constrained"), []
    for axes, (scale, most, claim) in zip(
        figure.subplots(1, 2), [(0.2, 8, 5), (1, 20, 12)], strict=True
    ):
        spacings = SPACINGS[:most]
        vectors = letters.vectors([one.pixels for one in pictures], 2, spacings, scale)
        for name, same in READINGS.items():
            merits = np.array([optimise(vectors, names, dmax, same).merit for dmax in spacings])
            axes.plot(spacings, merits / merits[0], ".-", label=f"others={name}")
            level = spacings[(merits - merits[0] >= 0.95 * (merits.max() - merits[0])).argmax()]
            rows.append([f"{scale:.0%}, {name}", merits.max() / merits[0], level, claim])
        axes.axvline(claim, color="grey", linestyle=":", label="the paper's levelling off")
        axes.set(title=f"{scale:.0%} scale", xlabel="Dmax", ylabel="merit, over that at Dmax 1")
        axes.set_xticks(spacings[1::2])
    axes.legend()
    figure.savefig(plots / "merit.png", dpi=90)
    print_table("Merit", ["scale, others", "gain", "Dmax at 95% of the rise", "paper"], rows)


def convergence(vectors: Array, names: Array) -> None:
    """Sweeps and processor time, over random starts."""
    rows = []
    for dmax in 4, 20:
        for name, same in READINGS.items():
            start = time.thread_time()
            sweeps = [optimise(vectors, names, dmax, same, seed).sweeps for seed in range(STARTS)]
            seconds = (time.thread_time() - start) / STARTS
            rows.append([f"{dmax}, {name}", np.median(sweeps), max(sweeps), 1000 * seconds])
    print_table("Optimising 100 entries", ["Dmax, others", "median sweeps", "most", "ms"], rows)


def nearest_entry(
    pictures: list[gid.Picture],
    names: Array,
    objects: list[gid.Picture],
    textures: list[Array],
    plots: Path,
) -> None:
    """How often the nearest entry is right, at the centre of a roughly aligned object."""
    rng, queries, truth = np.random.default_rng(0), [], []
    for index, picture in enumerate(objects * TRIALS):
        top, left = rng.integers(0, 170, 2)
        frame = textures[index % len(textures)][top:, left:][: letters.SIDE, : letters.SIDE].copy()
        spot = letters.MIDDLE + rng.uniform(-1, 1, 2)
        truth.append(paste(frame, picture, spot, rng.uniform(-4, 4), rng.uniform(0.95, 1.05)).label)
        queries.append(frame)

    figure, rows = Figure((8, 3), layout="constrained"), []
    for axes, rings in zip(figure.subplots(1, 2, sharey=True), (2, 4), strict=True):
        spacings = SPACINGS[: 40 // rings]
        stored = letters.vectors([one.pixels for one in pictures], rings, spacings)
        seen = letters.vectors(queries, rings, spacings)

        def rate(chosen: Array, stored: Array = stored, seen: Array = seen) -> float:
            entries = stored[np.arange(len(stored)), chosen]
            nearest = [((query[chosen] - entries) ** 2).sum(axis=1).argmin() for query in seen]
            return 100 * float(np.mean(list(map(letters.same, names[nearest], truth))))

        fixed = [rate(np.full(len(names), index)) for index in range(len(spacings))]
        axes.plot(spacings, fixed, ".-", color="grey", label="one D for all")
        adaptive = []
        for colour, (name, same) in enumerate(READINGS.items()):
            adaptive.append(rate(optimise(stored, names, len(spacings), same).spacings))
            axes.axhline(adaptive[-1], color=f"C{colour}", label=f"adaptive, others={name}")
        axes.set(title=f"{1 + 8 * rings} points", xlabel="D", ylabel="nearest entry right, %")
        axes.set_xticks(spacings[1::2])
        rows.append([1 + 8 * rings, *adaptive, fixed[0], max(fixed), spacings[np.argmax(fixed)]])
    axes.legend()
    figure.savefig(plots / "spacing.png", dpi=90)
    print_table(
        f"Nearest entry right, % of {len(queries)} objects on texture",
        ["points", "adaptive, own", "adaptive, same", "D = 1", "best single D", "that D"],
        rows,
    )
