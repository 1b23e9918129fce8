"""Fit the subspaces of lateral histograms, and their classifiers."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.learning.neighbours import clustered
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.learning.shampoo import Shampoo
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.two_step.examples import LateralExamples
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.silhouettes import fit_silhouettes
from gabor_ica_detector.model.library import nest
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor

POSITIVES, NEGATIVES = 256, 128  # most that a label keeps; the negatives as cluster centres
SUBSPACE_SAMPLES = 4000  # most positives that a subspace is fitted to
HIDDEN, STEPS, BATCH = 32, 600, 128  # of the perceptron


def fit_refinement(
    context: FitContext,
    options: TwoStepOptions,
    compressor: ReadyCompressor,
    examples: list[LateralExamples],
) -> Arrays:
    """Each subspace's state and perceptron, and each label's compressed examples."""
    seed, count = context.library.settings.seed, len(context.library.labels)
    groups = [np.arange(count)] if options.subspaces == "shared" else np.arange(count)[:, None]
    subtracted = options.backdrop == "subtracted"
    scales = _scales(np.concatenate([one.positives for one in examples]), options.side, subtracted)
    arrays: Arrays = {"scales": scales}
    for index, group in enumerate(groups):
        rng = np.random.default_rng([seed, 32, index])
        own = [examples[label] for label in group]
        samples = np.concatenate([scales * one.positives for one in own])
        fitted = compressor.fit(
            rng.permutation(samples)[:SUBSPACE_SAMPLES], options.components, seed
        )
        arrays |= nest(f"subspace{index}", fitted.state)
        codes = [
            (fitted.apply(scales * one.positives), fitted.apply(scales * one.negatives))
            for one in own
        ]
        if options.classifier == "perceptron":
            arrays |= _perceptron(codes, subtracted, rng).to_arrays(f"perceptron{index}")
        for label, one, (positives, negatives) in zip(group, own, codes, strict=True):
            kept = rng.permutation(len(positives))[:POSITIVES]
            centres = clustered(negatives, NEGATIVES, rng) if subtracted else negatives[:0]
            stored = {"positives": positives[kept], "boxes": one.boxes[kept], "negatives": centres}
            if subtracted and options.silhouettes:
                stored |= fit_silhouettes(one.masks, one.mask_boxes, rng)
            arrays |= nest(f"object{label}", stored)
    return arrays


def _scales(vectors: Array, side: int, subtracted: bool) -> Array:
    """A gain for each feature, so that a transform's channels together count as the weight does."""
    energies = (vectors.reshape(len(vectors), 2 * side, -1) ** 2).mean(axis=(0, 1))
    gains = np.ones_like(energies)
    if subtracted:
        gains[:-1] = np.sqrt(energies[-1] / (energies[:-1].sum() + 1e-12))
    return np.tile(gains, 2 * side)


def _perceptron(
    examples: list[tuple[Array, Array]], separate: bool, rng: np.random.Generator
) -> Perceptron:
    """Train one with an output for each label's pair of compressed positives and negatives.

    If each label sees a `separate` picture, its examples say nothing of the others' outputs.
    A third of each batch is drawn from the positives.
    """
    codes = np.concatenate([part for pair in examples for part in pair])
    kinds = np.arange(2 * len(examples)).repeat([len(part) for pair in examples for part in pair])
    own = kinds[:, None] // 2 == np.arange(len(examples))
    truth, known = own & (kinds[:, None] % 2 == 0), own | (not separate)
    positives = np.flatnonzero(truth.any(axis=1))
    gain = np.float32(1 / (codes[positives].std() + 1e-9))
    network = Perceptron.random([codes.shape[1], HIDDEN, HIDDEN, truth.shape[1]], rng)
    steps = math.ceil(STEPS * truth.shape[1] ** 0.7)
    optimiser = Shampoo(network.parameters, steps, rate=1e-2, decay=0.1)
    for _ in range(steps):
        rows = np.r_[rng.choice(positives, BATCH // 2), rng.integers(0, len(codes), BATCH)]
        activity = network.forward(gain * codes[rows])
        errors = (sigmoid(activity[-1]) - truth[rows]) * known[rows]
        optimiser.step(network.backward(activity, errors)[0])
    network.parameters[0] *= gain
    return network
