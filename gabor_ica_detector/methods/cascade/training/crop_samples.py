"""The classifier's training samples: crops of composed scenes."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_distances
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.methods.cascade.classifier import Classifier
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, SIDE, AugmentationLimits, Crops
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.training.samples import (
    BACKGROUND,
    UNDECIDED,
    Samples,
    random_turns,
)
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import IGNORED, Scene

# A crop's label, by its ellipse's distance from an object's: that object's, UNDECIDED, BACKGROUND.
ON_OBJECT, OFF_OBJECT = 0.13, 0.25
NEAR_OBJECT = 0.35  # a crop so near to an IGNORED object is dropped
HULL_CORNERS = 40
JITTER = 0.55, 0.55, 0.48, 0.3, 0.3  # in the units of a crop's corrections


def crop_samples(
    scene: Scene,
    pyramid: Pyramid,
    proposals: Array,
    cells: Cells,
    classifier: Classifier | None,
    limits: AugmentationLimits,
    rng: np.random.Generator,
) -> Samples:
    """Crops on and near the objects, on look-alikes, and on proposals that fool `classifier`."""
    marked = scene.ellipses[scene.labels != IGNORED]
    close = np.concatenate([marked] * 3 + [scene.look_alikes] * 2)
    spreads = np.r_[rng.uniform(0.4, 1.4, len(close)), np.full(len(marked), 3.2)]
    drawn = _jittered(np.concatenate([close, marked]), spreads, rng)
    if classifier is not None and len(proposals):
        predictions = classifier(pyramid, proposals)
        objectness = predictions.objectness()
        draws = rng.random((3, len(objectness)))
        again = _jittered(predictions.ellipses, np.full(len(objectness), 0.5), rng)
        proposals = np.r_[
            proposals[draws[0] < 0.7 + 6 * objectness],
            predictions.ellipses[draws[1] < 4 * objectness],
            again[draws[2] < 3.0 * objectness],
        ]
    ellipses = np.concatenate([drawn, proposals])

    # A last object far outside serves the scenes that have none.
    truths = np.r_[scene.ellipses, [[-1e4, -1e4, 0, 0, 0]]]
    apart = ellipse_distances(ellipses, truths)
    nearest, gaps = apart.argmin(axis=1), apart.min(axis=1)
    labels = np.r_[scene.labels, IGNORED][nearest]
    usable = (labels != IGNORED) | (gaps > NEAR_OBJECT)
    ellipses, nearest, gaps, labels = (part[usable] for part in (ellipses, nearest, gaps, labels))
    count = len(ellipses)
    flippable = (gaps > NEAR_OBJECT) | limits.flippable[labels]
    crops = Crops(ellipses, *random_turns(flippable, limits.rotates, rng))
    targets = crops.encode(truths[nearest], resampled_hulls(scene)[nearest]).astype(np.float32)
    labels = np.select([gaps < ON_OBJECT, gaps < OFF_OBJECT], [labels, UNDECIDED], BACKGROUND)
    features = cells(pyramid, crops.warps, SIDE, SIDE, 0)[..., : cells.channels]
    return Samples(
        features.reshape(count, SIDE * SIDE * cells.channels),
        labels,
        targets,
        crops.context,
        np.tile(scene.unmarked, (len(ellipses), 1)),
    )


def resampled_hulls(scene: Scene) -> Array:
    """(objects + 1, HULL_CORNERS, 2): each hull at a fixed number of corners, then an empty one."""
    picks = np.arange(HULL_CORNERS) / HULL_CORNERS
    hulls = [*scene.hulls, np.zeros((1, 2))]
    return np.array([hull[(picks * len(hull)).astype(int)] for hull in hulls])


def _jittered(ellipses: Array, spreads: Array, rng: np.random.Generator) -> Array:
    """Displace ellipses by multiples of about the error that the proposer makes."""
    noise = np.zeros((len(ellipses), GEOMETRY), np.float32)
    noise[:, :5] = rng.standard_normal((len(ellipses), 5)) * spreads[:, None] * JITTER
    return Crops(ellipses).decode(noise)[0]
