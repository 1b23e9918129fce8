"""Fit the sections: sample the views, choose the spacings, and see how near background comes."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK
from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.learning.neighbours import Queries, Table, clustered
from gabor_ica_detector.methods.adaptive_sampling.entries import draw_entries, spacings_of
from gabor_ica_detector.methods.adaptive_sampling.optimiser import Optimiser
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.search import Scanner
from gabor_ica_detector.methods.adaptive_sampling.sections import Signatures
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.ranking import TRIALS
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.library import nest
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.teaching.scenes import Layout

SCENES, PLACES = 16, 200  # of background, and in each scene
SELDOM = 0.01  # the share of background that comes within a signature's `chances`
SAMPLES = 3000  # of the entries, and of background, that a compressor is fitted to


def fit_sections(context: FitContext, options: SamplingOptions, runner: TransformRunner) -> Arrays:
    """Return the catalogue, both sets of signatures and the compressor's state."""
    seed, spacings = context.library.settings.seed, spacings_of(options)
    rng = np.random.default_rng([seed, 20])
    context.progress("sampling the views", 0.0)
    entries = draw_entries(context.library, options, runner, context.workers)
    codes, background = entries.vectors, _background(context, options, runner)
    arrays: Arrays = {}
    if compressor := context.plugins.compressor:
        pools = [part.reshape(-1, part.shape[2]) for part in (codes, background)]
        samples = [pool[rng.integers(0, len(pool), SAMPLES)] for pool in pools]
        compressor = compressor.fit(np.concatenate(samples), options.components, seed)
        codes, background = (
            compressor.apply(pool).reshape(len(pool) // len(spacings), len(spacings), -1)
            for pool in pools
        )
        arrays = nest("compressor", compressor.state)

    context.progress("choosing the spacings", 0.25)
    same, share = options.others == "same", options.nearest / 100
    optimiser = Optimiser(codes, entries.catalogue.labels, entries.counts, share, same)
    chosen = optimiser.run(rng).spacings
    stored = chosen, codes[np.arange(len(chosen)), chosen]
    for name, (indices, vectors) in {
        "entries": stored,
        "prototypes": _prototypes(*stored, options.prototypes, rng),
    }.items():
        chances = _chances(indices, vectors, background, context.workers)
        arrays |= nest(name, Signatures(spacings[indices], vectors, chances)._asdict())
    return arrays | nest("catalogue", entries.catalogue._asdict())


def _background(context: FitContext, options: SamplingOptions, runner: TransformRunner) -> Array:
    """(places, spacings, features) at random places of composed scenes, and last of a blank."""
    scanner, spacings = Scanner(options, runner, None), spacings_of(options)
    reach, layout = options.rings * spacings[-1], Layout()

    def read(frame: Array, rng: np.random.Generator, count: int) -> Array:
        size = layout.smallest * rng.uniform(1, 2.5)
        reader = scanner(frame, Search.between(size, size, 0), SERIAL)
        rows, columns = rng.integers(reach, reader.levels.shapes[0] - reach, (count, 2)).T
        places = reader.levels.places(0, rows, columns)
        return np.stack([reader.vectors(places, spacing) for spacing in spacings], axis=1)

    def compose(number: int) -> Array:
        rng = np.random.default_rng([context.library.settings.seed, 21, number])
        if number == SCENES:
            return read(np.full((layout.side, layout.side), 128, np.uint8), rng, 1)
        return read(context.composer.scene(number, layout, TRIALS.augmentation).pixels, rng, PLACES)

    return np.concatenate(context.workers.map(compose, range(SCENES + 1)))


def _chances(indices: Array, vectors: Array, background: Array, workers: Workers) -> Array:
    """For each vector, the squared distance within which background seldom comes."""
    chances = np.empty(len(vectors), np.float32)
    rank, width = int(SELDOM * len(background)), vectors.shape[1]
    for index in np.unique(indices):
        table, members = Table(background[:, index]), np.flatnonzero(indices == index)
        for run in workers.split(len(members)):
            squares = table.squares(Queries.of(vectors[members[run]], width))
            chances[members[run]] = np.minimum(np.partition(squares, rank)[:, rank], squares[:, -1])
    return np.maximum(chances, 1e-3 * chances.mean() + 1e-9)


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
