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
RIGID = 0.8  # the median fit of a flat part's views with the first of their face
MARGIN = 1.3  # a few views understate the worst case


def contradiction_tolerances(library: LibraryContents, gallery: Gallery, workers: Workers) -> Array:
    """Match each view with the label's others. A solid tolerates anything, and one view nothing."""
    templates, solid = gallery.templates, gallery.many_sided()
    matcher = Matcher(templates, gallery.labels, math.pi)
    solid |= [_changes_shape(library, gallery, matcher, label) for label in range(len(solid))]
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


def _changes_shape(
    library: LibraryContents, gallery: Gallery, matcher: Matcher, label: int
) -> bool:
    """Whether a label's views fit the first of their face only loosely.

    A solid that was seen from a narrow range of directions, or in small steps, has few looks, and
    each view has a neighbour that hardly contradicts it.
    """
    references, maps = gallery.registration.reference, gallery.registration.from_reference
    later = np.flatnonzero((gallery.labels == label) & (references != gallery.views))

    def fit(index: int) -> float:
        padded = PaddedView.of(library.views[gallery.views[index]])
        first, pose = np.flatnonzero(gallery.views == references[index]), padded.pose @ maps[index]
        found = matcher.refine(padded.pyramid, False, first, pose[None, :2], SERIAL)
        return float(found.measures[0, evidence.FIT])

    tried = later[:: 1 + len(later) // TRIED]
    return bool(len(tried) and np.median([*map(fit, tried)]) < RIGID)
