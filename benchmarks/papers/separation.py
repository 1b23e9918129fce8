"""Adaptive sampling's representation alone: merit and convergence."""

from __future__ import annotations

import time
from pathlib import Path

import letters
import numpy as np
from matplotlib.figure import Figure
from staging import mean, print_table

import gabor_ica_detector as gid
from gabor_ica_detector.methods.adaptive_sampling.optimiser import SpacingChoice, SpacingOptimiser
from gabor_ica_detector.model.types import Array

READINGS = {"own": False, "same": True}
STARTS = 20
SPACINGS = np.arange(1, 21)


def run(data: Path, plots: Path, seeds: range) -> None:
    """Draw merit.png, and print its figures."""
    objects = letters.objects(data)
    pictures = letters.hundred(objects)
    names = np.array([one.annotations[0].label for one in pictures])
    merit_against_dmax(pictures, names, plots, seeds)
    convergence(letters.vectors([one.pixels for one in pictures], 2, SPACINGS), names)


def optimise(vectors: Array, names: Array, dmax: int, same: bool, seed: int) -> SpacingChoice:
    """Choose among the first `dmax` spacings."""
    optimiser = SpacingOptimiser(vectors[:, :dmax], names, np.full(len(names), dmax), same=same)
    return optimiser.run(np.random.default_rng(seed))


def merit_curve(vectors: Array, names: Array, same: bool, seed: int) -> list[float]:
    """The merit that is reached with each Dmax."""
    limits = SPACINGS[: vectors.shape[1]]
    return [optimise(vectors, names, dmax, same, seed).merit for dmax in limits]


def merit_against_dmax(
    pictures: list[gid.Picture], names: Array, plots: Path, seeds: range
) -> None:
    """The paper's figures 5 and 6."""
    figure, rows = Figure((8, 3), layout="constrained"), []
    for axes, (scale, most, claim) in zip(
        figure.subplots(1, 2), [(0.2, 8, 5), (1, 20, 12)], strict=True
    ):
        spacings = SPACINGS[:most]
        vectors = letters.vectors([one.pixels for one in pictures], 2, spacings, scale)
        for name, same in READINGS.items():
            merits = np.array(mean(merit_curve, seeds, vectors, names, same))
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
