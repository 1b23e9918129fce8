"""Fit the subspaces of lateral histograms, and their classifiers, to composed scenes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds, iou
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.learning.neighbours import clustered
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.learning.shampoo import Shampoo
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.ranking import TRIALS, scene_count
from gabor_ica_detector.methods.two_step.filling import PROBES, probes_of
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.search import CoarseStep
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.library import nest
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor
from gabor_ica_detector.teaching.scenes import IGNORED

SCENES = 200
MISSES = 200  # windows of a scene, in the areas of interest, that hold no object
LABELS_A_SCENE = 8  # that misses are gathered for
NEAR = 0.45  # the overlap with an object's window above which another is no miss
FEWEST, OWN, OTHERS = 4, 128, 64  # examples of each kind for one object
PATIENCE = 100  # scenes for each object, after which one with too few examples is refused
HIDDEN, STEPS, BATCH = 32, 600, 128  # of the perceptron


class Examples(NamedTuple):
    """Windows of composed scenes."""

    labels: Array
    """The object that it holds or, for a miss, that it was an area of interest for."""
    hits: Array
    vectors: Array
    boxes: Array
    """Of the hits alone, from the centres of their windows."""
    probes: Array
    """Likewise."""


def gather_examples(context: FitContext, coarse: CoarseStep) -> Examples:
    """Compose scenes until every object has examples."""
    count = len(context.library.labels)
    search = Search.between(0.7 * TRIALS.layout.smallest, 1.2 * TRIALS.layout.largest, count)

    def gather(number: int) -> Examples:
        rng = np.random.default_rng([context.library.settings.seed, 31, number])
        scene = context.composer.scene(number, TRIALS.layout, TRIALS.augmentation)
        prepared = coarse.prepare(build_pyramid(scene.pixels), search, SERIAL)
        laterals, levels = prepared.laterals, prepared.laterals.levels
        windows, square = laterals.fitting(scene.boxes), np.array([-1, -1, 1, 1]) * levels.rim
        whole = ((scene.boxes >= 0) & (scene.boxes <= TRIALS.layout.side)).all(axis=1)
        known = np.flatnonzero(whole & (scene.labels != IGNORED))
        parts = [(scene.labels[known], windows[known])]
        wanted = rng.permutation(np.flatnonzero(~scene.unmarked))[:LABELS_A_SCENE]
        for label in wanted:
            places = rng.permutation(coarse.places(prepared, label))[: MISSES // len(wanted)]
            own = windows[np.isin(scene.labels, (label, IGNORED))]
            near = iou(levels.boxes(places, square), levels.boxes(own, square)) > NEAR
            places = places[~near.any(axis=1)]
            parts.append((np.full(len(places), label), places))
        labels, places = map(np.concatenate, zip(*parts, strict=True))
        boxes, probes = np.zeros((len(known), 4)), np.zeros((len(known), PROBES, 2), np.float32)
        for row, (centre, step) in enumerate(zip(*levels.centres(windows[known]), strict=True)):
            hull = (scene.hulls[known[row]] - centre) / step
            boxes[row], probes[row] = bounds(hull), probes_of(hull)
        hits = np.arange(len(places)) < len(known)
        return Examples(labels, hits, laterals.vectors(places), boxes, probes)

    parts: list[Examples] = []
    while True:
        numbers = range(len(parts), len(parts) + scene_count(context, SCENES))
        parts += context.workers.map(gather, numbers)
        examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
        found = np.bincount(examples.labels[examples.hits], minlength=count)
        if found.min() >= FEWEST:
            return examples
        if len(parts) > PATIENCE * count:
            label = context.library.labels[found.argmin()]
            raise InputError(f"{label!r} hardly shows in composed scenes: check its cut-outs")


def fit_shapes(
    context: FitContext, options: TwoStepOptions, compressor: ReadyCompressor, examples: Examples
) -> Arrays:
    """Each subspace's state and perceptron, and each object's examples of both kinds."""
    seed, count = context.library.settings.seed, len(context.library.labels)
    shared = options.subspaces == "shared"
    arrays: Arrays = {}
    ranks = examples.hits.cumsum() - 1
    for index, labels in enumerate([np.arange(count)] if shared else np.arange(count)[:, None]):
        rng = np.random.default_rng([seed, 32, index])
        concerned = np.isin(examples.labels, labels)
        fitted = compressor.fit(
            examples.vectors[examples.hits & concerned], options.components, seed
        )
        rows = np.flatnonzero(concerned | examples.hits)
        codes = fitted.apply(examples.vectors[rows])
        truth = examples.hits[rows, None] & (examples.labels[rows, None] == labels)
        arrays |= nest(f"subspace{index}", fitted.state)
        if options.classifier == "perceptron":
            arrays |= _perceptron(codes, truth, rng).to_arrays(f"perceptron{index}")
        for label, own in zip(labels, truth.T, strict=True):
            kept = np.flatnonzero(own)[:OWN]
            rivals = ~own & (examples.hits[rows] | (examples.labels[rows] == label))
            arrays |= {
                f"object{label}/own": codes[kept],
                f"object{label}/boxes": examples.boxes[ranks[rows[kept]]],
                f"object{label}/probes": examples.probes[ranks[rows[kept]]],
                f"object{label}/others": clustered(codes[rivals], OTHERS, rng),
            }
    return arrays


def _perceptron(codes: Array, truth: Array, rng: np.random.Generator) -> Perceptron:
    """Train one with an output for each column of `truth`. A third of each batch is objects."""
    gain = np.float32(1 / (codes[truth.any(axis=1)].std() + 1e-9))
    network = Perceptron.random([codes.shape[1], HIDDEN, HIDDEN, truth.shape[1]], rng)
    steps = math.ceil(STEPS * truth.shape[1] ** 0.7)
    descent = Shampoo(network.parameters, steps, rate=1e-2, decay=0.1)
    objects = np.flatnonzero(truth.any(axis=1))

    def slopes(rows: Array) -> list[Array]:
        activity = network.forward(gain * codes[rows])
        return network.backward(activity, sigmoid(activity[-1]) - truth[rows])[0]

    for _ in range(steps):
        rows = np.r_[rng.choice(objects, BATCH // 2), rng.integers(0, len(codes), BATCH)]
        descent.step(slopes(rows))
    network.parameters[0] *= gain
    return network
