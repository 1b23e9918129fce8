"""Turn evidence into probabilities."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.types import Array


def fit_logistic(
    features: Array,
    truth: Array,
    importance: Array | float = 1.0,
    prior: Array | float = 0.0,
    stiffness: Array | float = 1.0,
) -> Array:
    """Fit log-odds to (count, features) rows by Newton's method; the bias is the last weight.

    Each weight is drawn towards `prior` with `stiffness`, so that few examples, or those of one
    kind only, still give an answer. scikit-learn's regression can only draw towards zero.
    """
    rows = np.c_[features, np.ones(len(features))]
    centre, pull = (np.broadcast_to(part, rows.shape[1]) for part in (prior, stiffness))

    def loss(weights: Array) -> float:
        misses = np.logaddexp(0, np.where(truth, -1, 1) * (rows @ weights))
        return float((importance * misses).sum() + (pull * (weights - centre) ** 2).sum() / 2)

    weights = centre.astype(float)
    for _ in range(50):
        belief = sigmoid(rows @ weights)
        slope = rows.T @ (importance * (belief - truth)) + pull * (weights - centre)
        curve = (rows.T * (importance * belief * (1 - belief))) @ rows + np.diag(pull)
        step = np.linalg.solve(curve, slope)
        while loss(weights - step) > loss(weights) and abs(step).max() > 1e-6:
            step /= 2
        weights -= step
        if abs(step).max() < 1e-5:
            break
    return weights


def log_odds(features: Array, weights: Array) -> Array:
    """Apply the weights of `fit_logistic`."""
    return np.asarray((features * weights[:-1]).sum(axis=1) + weights[-1])
