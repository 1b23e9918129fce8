"""The Shampoo optimiser."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array

WARM_UP, COOL_DOWN = 0.02, 0.8  # the shares of the steps over which the rate rises and falls
MOMENTUM_RATE = 0.1  # of the gradient's running mean, a step
COVARIANCE_DECAY = 0.9
COVARIANCE_EVERY, ROOT_EVERY = 8, 64  # steps between updates; eigendecompositions are dear
EARLY_ROOTS = 7, 24  # further steps with an update, while the covariances change quickly
ROOT_POWER = 0.35
DAMPING = 0.1  # added to each eigenvalue, as a share of their mean
LONGEST_AXIS = 200  # a longer one is whitened as two


class Shampoo:
    """Shampoo (Gupta, Koren and Singer, 2018), on a rate that warms up and falls to zero.

    Each step is the running mean of the gradient, whitened along every axis of its array. That
    needs fewer steps than Adam. Weights and biases alternate in `parameters`, and `places` says for
    each layer how many like parts its input consists of.
    """

    def __init__(
        self,
        parameters: list[Array],
        steps: int,
        rate: float,
        decay: float,
        places: Sequence[int] = (),
    ) -> None:
        self._steps, self._rate, self._decay = steps, rate, decay
        self._preconditioners = [
            _Preconditioner(values, places[at // 2] if at < 2 * len(places) else 0)
            for at, values in enumerate(parameters)
        ]
        self._done = 0

    def step(self, gradients: list[Array]) -> None:
        """Move the parameters against the gradient of a batch's summed loss."""
        share = (self._done + 1) / (self._steps + 1)
        rate = self._rate * min(share / WARM_UP, 1, max(1 - share, 0) / COOL_DOWN)
        for preconditioner, gradient in zip(self._preconditioners, gradients, strict=True):
            preconditioner.update(gradient, self._done, rate, self._decay)
        self._done += 1


class _Preconditioner:
    """The momentum and the whitening matrices of one array of parameters."""

    def __init__(self, values: Array, places: int) -> None:
        self._values, self._mean = values, np.zeros_like(values)
        self._sides = _factors(len(values), places) + values.shape[1:] if values.ndim > 1 else ()
        self._covariances = [np.zeros((side, side), np.float32) for side in self._sides]
        self._whiteners, self._lengths = np.zeros(0, np.float32), np.array(self._sides, np.int64)

    def update(self, gradient: Array, done: int, rate: float, decay: float) -> None:
        if self._sides and (done % COVARIANCE_EVERY == 0 or done < COVARIANCE_EVERY):
            turned = gradient
            for side, covariance in zip(self._sides, self._covariances, strict=True):
                turned = turned.reshape(side, -1)
                covariance *= COVARIANCE_DECAY
                covariance += turned @ turned.T
                turned = turned.T
            if done % ROOT_EVERY == 0 or done in EARLY_ROOTS:
                roots = [_inverse_root(covariance, ROOT_POWER) for covariance in self._covariances]
                self._whiteners = np.concatenate(roots, axis=None)
        keep = 1 - rate * decay * bool(self._sides)
        flat = self._values.reshape(-1), self._mean.reshape(-1), gradient.reshape(-1)
        _update(*flat, self._whiteners, self._lengths, rate, keep)


def _factors(length: int, places: int) -> tuple[int, ...]:
    """A long axis is whitened as two short ones: places by channels, if it is made of them."""
    if length <= LONGEST_AXIS:
        return (length,)
    parts = (places, *range(math.isqrt(length), 0, -1))
    return next((part, length // part) for part in parts if part and length % part == 0)


def _inverse_root(covariance: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    values = np.maximum(values, 0) / (values.mean() + 1e-20) + DAMPING
    return np.asarray((vectors * values**-power) @ vectors.T, np.float32)


@kernel
def _update(
    values: Array,
    mean: Array,
    gradient: Array,
    whiteners: Array,
    sides: Array,
    rate: float,
    keep: float,
) -> None:
    """`whiteners` holds a square matrix for each of the `sides`, end to end."""
    for at in range(len(mean)):
        latest = gradient[at] + np.float32(1e-10)  # denormal numbers are slow
        mean[at] += np.float32(MOMENTUM_RATE) * (latest - mean[at])
    change, start = mean, 0
    for side in sides:  # each product also brings the next axis to the front
        whitener = whiteners[start : start + side * side].reshape(side, side)
        change = np.dot(change.reshape(side, len(mean) // side).T, whitener).reshape(len(mean))
        start += side * side
    scale = np.float32(rate / math.sqrt(np.dot(change, change) / len(change) + 1e-20))
    for at in range(len(values)):
        values[at] = np.float32(keep) * values[at] - scale * change[at]
