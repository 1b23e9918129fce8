"""From the log-odds of a frame's matches, as fitted on composed scenes, to their scores."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.types import Array

# Log-odds that all of a frame's matches gain, by those of the best. A frame with no sure match may
# hold no taught object, and a weak match there is seldom right.
FRAME_PRIOR = (1.2, 2.3), (-1.1, 0.0)
# Below these log-odds, evidence counts only by this share. A real object may look unlike any that
# was composed, so a match that the model all but rules out is still right once in a hundred times.
UNLIKELY, UNLIKELY_SLOPE = -2.15, 0.5


def probabilities(logits: Array) -> Array:
    """The chance that each of one frame's matches is right."""
    logits = logits + np.interp(logits.max(initial=0), *FRAME_PRIOR)
    return sigmoid(np.maximum(logits, UNLIKELY + UNLIKELY_SLOPE * (logits - UNLIKELY)))
