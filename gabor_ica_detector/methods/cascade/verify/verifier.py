"""Match the survivors of stage 3, and score them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.boxes import bounds, iou
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.calibration import log_odds
from gabor_ica_detector.methods.cascade.candidates import Survivors
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher, Matches
from gabor_ica_detector.methods.cascade.verify.nms import contest
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array

GUESSES, FEW_GUESSES = 11, 4
DOUBTFUL = 0.35  # a survivor with less belief gets few guesses
LOOSE_FIT, TIGHT_FIT = 0.25, 0.85  # from stage 3's box to the aligned view's
# Log-odds lost by a size whose log is so far outside those that its label was taught at.
STRANGE_SIZE = (0.05, 0.5, 1.0), (0.0, 1.6, 3.5)
# How much each feature is expected to speak for a match. CHANCE offsets all the edges' fits.
LEANINGS = np.concatenate(
    [
        [1, 1, -1, -1, 1, 1, -1, 0, 0],  # the measures of `evidence`, HUE to FRAMED
        [1, 1, 1, -3, 1, -1, 1, 1],  # FIT to ROUGH_FIT
        [3, -1, 1, 1, 0],  # stage 3's belief, drift from it, standing as taught, size, a grey frame
    ]
)


class Verdicts(NamedTuple):
    """For each survivor: its match, its box, and the numbers that its score is made from."""

    matches: Matches
    boxes: Array
    features: Array


def mapped(points: Array, poses: Array) -> Array:
    """Map (count, corners, 2) points by their (count, 2, 3) poses."""
    return np.asarray(points @ poses[:, :, :2].transpose(0, 2, 1) + poses[:, None, :, 2])


def turns_of(poses: Array) -> Array:
    """The scale and clockwise angle of the similarity nearest each pose, as a complex number."""
    cosines, sines = poses[:, 0, 0] + poses[:, 1, 1], poses[:, 1, 0] - poses[:, 0, 1]
    return np.asarray((cosines + 1j * sines) / 2)


class Verifier:
    """Stage 4."""

    def __init__(self, gallery: Gallery, max_angle: float) -> None:
        self.gallery = gallery
        self._matcher = Matcher(gallery.templates, gallery.labels, math.radians(max_angle))

    def examine(
        self, pyramid: Pyramid, grey: bool, survivors: Survivors, banned: Array, workers: Workers
    ) -> Verdicts:
        """Align each survivor with its best view, other than its `banned` template."""
        labels, beliefs, ellipses, boxes = survivors
        guesses = np.where(beliefs > DOUBTFUL, GUESSES, FEW_GUESSES)
        matches = self._matcher(pyramid, grey, labels, ellipses, guesses, banned, workers)
        poses, measures = matches.poses, matches.measures
        limits = np.tile(pyramid.octaves[0, 1:], 2)
        rough = boxes.clip(0, limits)
        aligned = mapped(self.gallery.templates.hull[matches.templates], poses)
        exact = bounds(aligned).clip(0, limits)
        trust = np.interp(measures[:, evidence.HALF, None], (LOOSE_FIT, TIGHT_FIT), (0, 1))

        beliefs = beliefs.clip(1e-4, 1 - 1e-4)
        logits = np.log(beliefs / (1 - beliefs))
        radii, turn = np.exp(ellipses[:, 2]), turns_of(poses)
        shifts = np.hypot(*(poses[:, :, 2] - ellipses[:, :2]).T)
        drift = shifts / radii + abs(np.log(abs(turn) / radii + 1e-9))
        extra = [
            4 * np.tanh(logits / 5),
            drift.clip(0, 0.5),
            np.exp(-2 * np.angle(turn) ** 2),
            np.minimum(np.log(radii / 40), 0),
            np.full(len(labels), float(grey)),
        ]
        return Verdicts(
            matches, rough + trust * (exact - rough), np.column_stack([measures, *extra])
        )

    def score(self, labels: Array, verdicts: Verdicts, weights: Array, search: Search) -> Array:
        """Each survivor's log-odds; minus infinity for a forbidden size or a repeated object."""
        sides = verdicts.boxes[:, 2:] - verdicts.boxes[:, :2]
        sizes = np.maximum(sides.max(axis=1), 1)
        allowed = search.allows(sizes)[np.arange(len(labels)), labels] & (sides.min(axis=1) > 1)
        shared, offsets = np.split(weights, [len(LEANINGS) + 1])
        logits = log_odds(verdicts.features, shared) + offsets[labels]
        logits -= np.interp(search.strangeness(sizes, labels), *STRANGE_SIZE)
        logits[~allowed] = -np.inf
        order = np.argsort(-logits, kind="stable")
        boxes, templates = verdicts.boxes[order], self.gallery.templates
        logits[order] = contest(
            logits[order],
            labels[order],
            verdicts.matches.templates[order],
            verdicts.matches.poses[order],
            iou(boxes, boxes),
            templates.dots,
            templates.stencil,
        )
        return logits
