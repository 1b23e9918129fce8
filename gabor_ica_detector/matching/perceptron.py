"""Small multi-layer perceptrons, and the descent that trains them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from gabor_ica_detector.matching.affine import UNBOUNDED, Layer, pack
from gabor_ica_detector.matching.compiled import kernel
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.model.types import Array, Arrays

LONGEST_AXIS = 200
SHARDS = 2  # a batch is always split the same way, so the result is that of any thread count


class Perceptron:
    """Affine layers with a rectifier between each two. Weights and biases alternate in a list."""

    def __init__(self, parameters: list[Array]) -> None:
        self.parameters = parameters

    @classmethod
    def random(cls, widths: Iterable[int], rng: np.random.Generator) -> Perceptron:
        """Start one whose inputs, hidden layers and outputs have these widths."""
        parameters = []
        for inputs, outputs in pairwise(widths):
            weights = rng.standard_normal((inputs, outputs), np.float32) / np.float32(inputs**0.5)
            parameters += [weights, np.zeros(outputs, np.float32)]
        parameters[-2] *= 0.1
        return cls(parameters)

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> Perceptron:
        """Copy the one that `to_arrays` stored under a name."""
        count = sum(key.startswith(f"{name}/") for key in arrays)
        return cls([np.array(arrays[f"{name}/{index}"], np.float32) for index in range(count)])

    def to_arrays(self, name: str) -> Arrays:
        """Name the parameters for a library."""
        return {f"{name}/{index}": array for index, array in enumerate(self.parameters)}

    def layers(self) -> list[Layer]:
        """Pack the layers for the compiled kernel."""
        pairs = list(zip(self.parameters[::2], self.parameters[1::2], strict=True))
        floors = [0.0] * (len(pairs) - 1) + [UNBOUNDED]
        return [Layer(pack(*pair), least) for pair, least in zip(pairs, floors, strict=True)]

    def forward(self, rows: Array) -> list[Array]:
        """Return the input, each hidden layer's activity, and the output."""
        activity = [rows]
        for index in range(0, len(self.parameters), 2):
            rows = rows @ self.parameters[index]
            rows += self.parameters[index + 1]
            if index + 2 < len(self.parameters):
                np.maximum(rows, 0, out=rows)
            activity.append(rows)
        return activity

    def backward(self, activity: list[Array], slope: Array) -> tuple[list[Array], Array]:
        """From the loss's slope at the output, give that of each parameter and the first layer."""
        slopes: list[Array] = []
        for layer in reversed(range(len(activity) - 1)):
            slopes[:0] = activity[layer].T @ slope, slope.sum(axis=0)
            if layer:
                slope = slope @ self.parameters[2 * layer].T
                slope *= activity[layer] > 0
        return slopes, slope


def softmax(logits: Array) -> Array:
    """Turn each row into probabilities."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def sigmoid(logits: Array) -> Array:
    """Turn log-odds into probabilities."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class Descent:
    """Shampoo (Gupta, Koren and Singer, 2018), on a rate that warms up and falls to zero.

    Each step is the running mean of the gradient, whitened along every axis of its array. That
    needs fewer steps than Adam. `places` is how many like parts a wide input consists of.
    """

    def __init__(
        self, parameters: list[Array], steps: int, rate: float, decay: float, places: int = 0
    ) -> None:
        self._steps, self._rate, self._decay = steps, rate, decay
        movers = [_Mover(values, index, places) for index, values in enumerate(parameters)]
        self._movers = sorted(movers, key=lambda mover: -mover.size)
        self._done = 0

    def step(self, slopes: Callable[[Array], list[Array]], rows: Array, workers: Workers) -> None:
        """Move the parameters against `slopes(rows)`, the gradient of the rows' summed loss."""
        first, second = workers.map(slopes, np.array_split(rows, SHARDS))
        share = (self._done + 1) / (self._steps + 1)
        rate = self._rate * min(share / 0.02, 1, max(1 - share, 0) / 0.8)
        workers.map(
            lambda mover: mover.move(
                first[mover.index], second[mover.index], self._done, rate, self._decay
            ),
            self._movers,
        )
        self._done += 1


class _Mover:
    """One array's share of the descent."""

    def __init__(self, values: Array, index: int, places: int) -> None:
        self.index, self.size = index, values.size
        self._values, self._mean = values, np.zeros_like(values)
        self._sides = _factors(len(values), places) + values.shape[1:] if values.ndim > 1 else ()
        self._covariances = [np.zeros((side, side), np.float32) for side in self._sides]
        self._whiteners = [np.eye(side, dtype=np.float32) for side in self._sides]

    def move(self, first: Array, second: Array, done: int, rate: float, decay: float) -> None:
        _average(self._mean.reshape(-1), first.ravel(), second.ravel())
        if done % 8 == 0 or done < 8:
            slope = first + second
            for side, covariance in zip(self._sides, self._covariances, strict=True):
                slope = slope.reshape(side, -1)
                covariance *= 0.9
                covariance += slope @ slope.T
                slope = slope.T
        if done % 64 == 0 or done in (7, 24):
            self._whiteners = [_inverse_root(covariance, 0.35) for covariance in self._covariances]
        change = self._mean
        for whitener in self._whiteners:  # each product also brings the next axis to the front
            change = change.reshape(len(whitener), -1).T @ whitener
        change = change.ravel()
        scale = rate / math.sqrt(float(change @ change) / self.size + 1e-20)
        _apply(self._values.reshape(-1), change, scale, 1 - rate * decay * bool(self._sides))


def _factors(length: int, places: int) -> tuple[int, ...]:
    """A long axis is whitened as two short ones: places by channels, if it is made of them."""
    if length <= LONGEST_AXIS:
        return (length,)
    parts = (places, *range(math.isqrt(length), 0, -1))
    return next((part, length // part) for part in parts if part and length % part == 0)


def _inverse_root(covariance: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    values = np.maximum(values, 0) / (values.mean() + 1e-20) + 0.1
    return np.asarray((vectors * values**-power) @ vectors.T, np.float32)


@kernel
def _average(mean: Array, first: Array, second: Array) -> None:
    for index in range(len(mean)):
        slope = first[index] + second[index] + np.float32(1e-10)  # denormal numbers are slow
        mean[index] += np.float32(0.1) * (slope - mean[index])


@kernel
def _apply(values: Array, change: Array, scale: float, keep: float) -> None:
    scale32, keep32 = np.float32(scale), np.float32(keep)
    for index in range(len(values)):
        values[index] = keep32 * values[index] - scale32 * change[index]
