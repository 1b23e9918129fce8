"""Fit the sections: sample the views, choose the spacings, and cluster the entries."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.learning.neighbours import clustered
from gabor_ica_detector.methods.adaptive_sampling.entries import draw_entries, spacings_of
from gabor_ica_detector.methods.adaptive_sampling.optimiser import SpacingOptimiser
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.search import StarScanner
from gabor_ica_detector.methods.adaptive_sampling.sections import Signatures
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.ranking import TRIALS
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.library import nest
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays

SCENES, PLACES = 16, 200  # composed scenes of clutter, and the places read in each
SAMPLES = 3000  # of the entries' stars, and as many of clutter, that a compressor is fitted to


def fit_sections(context: FitContext, options: SamplingOptions, runner: TransformRunner) -> Arrays:
    """Return the catalogue, both sets of signatures and the compressor's state."""
    seed, spacings = context.library.settings.seed, spacings_of(options)
    rng = np.random.default_rng([seed, 20])
    context.progress("sampling the views", 0.0)
    entries = draw_entries(context.library, options, runner, context.workers)
    codes = entries.vectors
    arrays: Arrays = {}
    if compressor := context.plugins.compressor:
        rows = codes.reshape(-1, codes.shape[2])
        # Whitening a few entries' stars alone would magnify whatever is peculiar to one of them.
        pools = rows, _clutter_stars(context, options, runner)
        samples = np.concatenate([rng.choice(pool, SAMPLES) for pool in pools])
        compressor = compressor.fit(samples, options.components, seed)
        codes = compressor.apply(rows).reshape(*codes.shape[:2], -1)
        arrays = nest("compressor", compressor.state)

    context.progress("choosing the spacings", 0.25)
    same, share = options.others == "same", options.nearest / 100
    # A star that reaches no further than the search's stride falls between the places tried.
    narrow = int((options.rings * spacings <= options.stride).sum()) * (options.stride > 1)
    optimiser = SpacingOptimiser(
        codes, entries.catalogue.labels, entries.counts, share, same, narrow
    )
    chosen = optimiser.run(rng).spacings
    stored = chosen, codes[np.arange(len(chosen)), chosen]
    for name, (indices, vectors) in {
        "entries": stored,
        "prototypes": _prototypes(*stored, options.prototypes, rng),
    }.items():
        arrays |= nest(name, Signatures(spacings[indices], vectors)._asdict())
    return arrays | nest("catalogue", entries.catalogue._asdict())


def _clutter_stars(context: FitContext, options: SamplingOptions, runner: TransformRunner) -> Array:
    """Stars of every spacing at random places of composed scenes: (count, features)."""
    scanner, spacings = StarScanner(options, runner, None), spacings_of(options)
    reach, size = options.rings * spacings[-1], min(options.size, TRIALS.layout.smallest)

    def read(number: int) -> Array:
        rng = np.random.default_rng([context.library.settings.seed, 21, number])
        pixels = context.composer.scene(number, TRIALS.layout, TRIALS.augmentation).pixels
        reader = scanner(pixels, Search.between(size, size, 0), SERIAL)
        rows, columns = rng.integers(reach, reader.levels.shapes[0] - reach, (PLACES, 2)).T
        places = reader.levels.places(0, rows, columns)
        return np.concatenate([reader.vectors(places, spacing) for spacing in spacings])

    return np.concatenate(context.workers.map(read, range(SCENES)))


def _prototypes(
    indices: Array, vectors: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Replace each section by its share of about `most` cluster centres, in whole blocks."""
    if not 0 < most < len(vectors):
        return indices, vectors
    sections, sizes = np.unique(indices, return_counts=True)
    counts = BLOCK * np.maximum(np.round(most * sizes / len(vectors) / BLOCK), 1).astype(int)
    parts = [
        clustered(vectors[indices == index], count, rng)
        for index, count in zip(sections, counts, strict=True)
    ]
    return sections.repeat([len(part) for part in parts]), np.concatenate(parts)
