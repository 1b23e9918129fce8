"""Score calibration: fit the score's weights on scenes that no perceptron was trained on."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.pyramid import build_pyramid, is_grey
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.learning.calibration import fit_logistic
from gabor_ica_detector.methods.cascade.candidates import CandidateFilter, CandidateSearch
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.scoring import PRIORS
from gabor_ica_detector.methods.cascade.verify.verifier import Verifier
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import IGNORED, Layout
from gabor_ica_detector.teaching.trials import Trial, TrialSet

SCENES = 90
TRIALS = TrialSet(Layout(416, 44, 140), augmentation=1.1, search_from=0.9)
OTHER_VIEW = 0.6  # the share of scenes in which no object may match the view that it shows
HIT, NEAR_MISS = 0.5, 0.3  # IoU; a candidate between the two is neither right nor wrong
# The misses that a false alarm counts as, since real clutter is harder than composed; more if the
# library has seen no real background. With these the score is a probability on real frames.
FALSE_ALARM_COST, BLIND_FALSE_ALARM_COST = 3.6, 10.0
DENSE_COST = 2.0  # times as many with a dense head, which finds composed scenes easier still
PRIOR_SCALE, MOST_PRIOR = 0.25, 3  # log-odds for one deviation of a feature, and for one unit
FEATURE_STIFFNESS, LABEL_STIFFNESS, BIAS_STIFFNESS = 600.0, 30.0, 0.01


def fit_score_weights(
    context: FitContext, candidate_filter: CandidateFilter, gallery: Gallery, tolerances: Array
) -> Array:
    """Return the weights that a `Verifier` takes."""
    library = context.library
    verifier = Verifier(gallery, library.settings.max_angle, np.zeros(len(PRIORS) + 1), tolerances)
    template_of = np.full(len(library.views) + 1, -1)
    template_of[gallery.views] = np.arange(len(gallery.views))

    def attempt(trial: Trial) -> tuple[Array, Array, Array]:
        number, scene, search = trial
        pyramid = build_pyramid(scene.pixels)
        shortlist = CandidateSearch(candidate_filter, pyramid, search, SERIAL).first()

        def overlaps(boxes: Array) -> Array:
            """A last column that matches nothing serves the scenes that have no object."""
            return np.c_[trial.iou(boxes), np.zeros(len(boxes))]

        labels, views = np.r_[scene.labels, IGNORED], np.r_[scene.views, -1]
        same = shortlist.labels[:, None] == labels
        excluded = template_of[views[(overlaps(shortlist.boxes) * same).argmax(axis=1)]]
        if number % 10 >= 10 * OTHER_VIEW:
            excluded[:] = -1
        _, boxes, features = verifier.align(
            pyramid, is_grey(scene.pixels), shortlist, excluded, SERIAL
        )
        shared = overlaps(boxes)
        truth = (shared * same).max(axis=1) > HIT
        unclear = (shared * (same | (labels == IGNORED))).max(axis=1) > NEAR_MISS
        # Where a label's false alarms cannot be known, its hits alone would raise its scores.
        usable = (truth | ~unclear) & ~scene.unmarked[shortlist.labels]
        return features[usable], shortlist.labels[usable], truth[usable]

    count = round(
        SCENES * min(1.0, library.settings.effort * (0.5 if context.previous else 1)) ** 0.5
    )
    trials = TRIALS.run(attempt, count, context.composer, len(library.labels), context.workers)
    features, labels, truth = map(np.concatenate, zip(*trials, strict=True))
    cost = FALSE_ALARM_COST if library.backdrops else BLIND_FALSE_ALARM_COST
    cost *= DENSE_COST if candidate_filter.dense_head else 1
    return _fit_weights(features, labels, truth, len(library.labels), cost)


def _fit_weights(features: Array, labels: Array, truth: Array, count: int, cost: float) -> Array:
    """Fit a weight for each feature, a bias, and an offset for each label.

    Composed scenes are kinder than real ones in ways that a free fit would exploit. So each weight
    is held near a modest one of the right sign, and a false alarm counts as `cost` misses.
    """
    spreads = features.std(axis=0) + 0.05
    prior = np.r_[PRIORS * np.minimum(PRIOR_SCALE / spreads, MOST_PRIOR), np.zeros(count + 1)]
    stiffness = np.r_[
        FEATURE_STIFFNESS * spreads**2, np.full(count, LABEL_STIFFNESS), BIAS_STIFFNESS
    ]
    rows = np.c_[features, np.eye(count)[labels]]
    weights = fit_logistic(rows, truth, np.where(truth, 1, cost), prior, stiffness)
    return np.r_[weights[: len(PRIORS)], weights[-1], weights[len(PRIORS) : -1]]
