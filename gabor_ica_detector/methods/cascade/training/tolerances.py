"""How far each label's true matches are contradicted, because it is no flat and rigid part."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.threads import SERIAL, Workers
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.masks import place_masks
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher
from gabor_ica_detector.methods.cascade.verify.occlusion import explain
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array

HYPOTHESES = 11
TRIED = 12  # views of a label
SAME_FACE = 0.55  # the best half's fit, below which another view shows something else
MARGIN = 1.3  # a few views understate the worst case


def contradiction_tolerances(library: LibraryContents, gallery: Gallery, workers: Workers) -> Array:
    """Match each view with the label's others. A solid tolerates anything, and one view nothing."""
    templates, solid = gallery.templates, gallery.many_sided()
    matcher = Matcher(templates, gallery.labels, math.pi)
    tolerances = np.where(solid, 1.0, 0.0)

    def contradiction(index: int) -> float:
        padded, label = PaddedView.of(library.views[gallery.views[index]]), gallery.labels[[index]]
        wanted = padded.ellipse[None], np.array([HYPOTHESES]), np.array([index])
        found = matcher(padded.pyramid, False, label, *wanted, SERIAL)
        placed = place_masks(templates.mask_map, found.templates, found.poses)
        alone = explain(found, label, np.zeros(1), np.zeros((1, 4)), placed, templates, tolerances)
        return float(alone.contradiction[0] * (found.measures[0, evidence.HALF] > SAME_FACE))

    def worst(label: int) -> float:
        own = np.flatnonzero(gallery.labels == label)
        tried = (
            own[:: math.ceil(len(own) / TRIED)] if len(own) > 1 and not solid[label] else own[:0]
        )
        return MARGIN * max(map(contradiction, tried), default=0.0)

    return np.asarray(tolerances + workers.map(worst, range(len(solid))))
