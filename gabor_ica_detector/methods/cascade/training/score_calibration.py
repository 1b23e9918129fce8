"""Learn how far to trust each kind of evidence, on scenes that no perceptron was trained on."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.kernels.pyramid import build_pyramid, is_grey
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.learning.calibration import fit_logistic
from gabor_ica_detector.methods.cascade.candidates import Screen
from gabor_ica_detector.methods.cascade.verify.verifier import LEANINGS, Verifier
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import HELD_OUT, UNSURE, Layout

SCENES = 90
LAYOUT = Layout(416, 44, 140)
STRAIN = 1.1
CAUTION, BLIND_CAUTION = 5.0, 8.0  # the second for a library that has seen no real background
OTHER_VIEW = 0.6  # the share of scenes in which no object may match the view that it shows


def learn_trust(context: FitContext, screen: Screen, verifier: Verifier) -> Array:
    """Return the weights of `Verifier.score`."""
    library = context.library
    search = Search.between(0.9 * LAYOUT.smallest, LAYOUT.largest, len(library.labels))
    template_of = np.full(len(library.views) + 1, -1)
    template_of[verifier.gallery.views] = np.arange(len(verifier.gallery.views))

    def trial(number: int) -> tuple[Array, Array, Array]:
        scene = context.composer.scene(HELD_OUT + number, LAYOUT, STRAIN)
        pyramid = build_pyramid(scene.pixels)
        survivors = screen(pyramid, search, SERIAL)
        # A last row that matches nothing serves the scenes that have no object.
        boxes = np.r_[scene.boxes.clip(0, LAYOUT.side), np.zeros((1, 4))]
        labels, views = np.r_[scene.labels, UNSURE], np.r_[scene.views, -1]
        same = survivors.labels[:, None] == labels
        banned = template_of[views[(iou(survivors.boxes, boxes) * same).argmax(axis=1)]]
        if number % 10 >= 10 * OTHER_VIEW:
            banned[:] = -1
        verdicts = verifier.examine(pyramid, is_grey(scene.pixels), survivors, banned, SERIAL)
        shared = iou(verdicts.boxes, boxes)
        truth = (shared * same).max(axis=1) > 0.5
        unclear = (shared * (same | (labels == UNSURE))).max(axis=1) > 0.3
        usable = truth | ~(unclear | scene.unmarked[survivors.labels])
        return verdicts.features[usable], survivors.labels[usable], truth[usable]

    count = round(
        SCENES * min(1.0, library.settings.effort * (0.5 if context.previous else 1)) ** 0.5
    )
    features, labels, truth = map(
        np.concatenate, zip(*context.workers.map(trial, range(count)), strict=True)
    )
    caution = CAUTION if library.backdrops else BLIND_CAUTION
    return weigh(features, labels, truth, len(library.labels), caution)


def weigh(features: Array, labels: Array, truth: Array, count: int, caution: float) -> Array:
    """Fit a weight for each feature, a bias, and an offset for each label.

    Composed scenes are kinder than real ones in ways that a free fit would exploit. So each weight
    is held near a modest one of the right sign, and a false alarm counts as `caution` misses.
    """
    spreads = features.std(axis=0) + 0.05
    prior = np.r_[LEANINGS * np.minimum(0.25 / spreads, 3), np.zeros(count + 1)]
    stiffness = np.r_[200.0 * spreads**2, np.full(count, 8.0), 0.01]
    rows = np.c_[features, np.eye(count)[labels]]
    weights = fit_logistic(rows, truth, np.where(truth, 1, caution), prior, stiffness)
    return np.r_[weights[: len(LEANINGS)], weights[-1], weights[len(LEANINGS) : -1]]
