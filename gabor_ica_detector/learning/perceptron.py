"""Small multi-layer perceptrons, and the descent that trains them.

Each layer's share of a step is one kernel. As NumPy calls, they would take the interpreter's lock
so often as to slow the thread that composes scenes meanwhile.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gabor_ica_detector.kernels.affine import UNBOUNDED, Layer, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array, Arrays

LONGEST_AXIS = 200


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

    def forward(self, rows: Array, least: float = UNBOUNDED) -> list[Array]:
        """Return the input, each hidden layer's activity, and the output, no lower than `least`."""
        activity = [np.ascontiguousarray(rows, np.float32)]
        for index in range(0, len(self.parameters), 2):
            floor = 0.0 if index + 2 < len(self.parameters) else least
            activity.append(_forward(activity[-1], *self.parameters[index : index + 2], floor))
        return activity

    def backward(self, activity: list[Array], slope: Array) -> tuple[list[Array], Array]:
        """From the loss's slope at the output, give that of each parameter and the first layer."""
        slopes: list[Array] = []
        slope = np.ascontiguousarray(slope, np.float32)
        for layer in reversed(range(len(activity) - 1)):
            slopes[:0] = _gradient(activity[layer], slope)
            if layer:
                slope = passed_back(slope, self.parameters[2 * layer], activity[layer])
        return slopes, slope


@kernel
def _forward(rows: Array, weights: Array, bias: Array, least: float) -> Array:
    out, floor = np.dot(rows, weights), np.float32(least)
    for row in range(len(out)):
        for column in range(len(bias)):
            value = out[row, column] + bias[column]
            out[row, column] = value if value > floor else floor
    return np.asarray(out)


@kernel
def _gradient(rows: Array, slope: Array) -> tuple[Array, Array]:
    sums = np.zeros(slope.shape[1], np.float32)
    for row in range(len(slope)):
        for column in range(len(sums)):
            sums[column] += slope[row, column]
    return np.dot(rows.T, slope), sums


@kernel
def passed_back(slope: Array, weights: Array, inputs: Array) -> Array:
    """Turn the slope at a layer's outputs into that before the rectifier of its inputs."""
    out = np.dot(slope, weights.T)
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = out[row, column] if inputs[row, column] > 0 else np.float32(0)
    return np.asarray(out)


def softmax(logits: Array) -> Array:
    """Turn each row into probabilities."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def sigmoid(logits: Array) -> Array:
    """Turn log-odds into probabilities."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class Shampoo:
    """Shampoo (Gupta, Koren and Singer, 2018), on a rate that warms up and falls to zero.

    Each step is the running mean of the gradient, whitened along every axis of its array. That
    needs fewer steps than Adam. `places` is how many like parts a wide input consists of.
    """

    def __init__(
        self, parameters: list[Array], steps: int, rate: float, decay: float, places: int = 0
    ) -> None:
        self._steps, self._rate, self._decay = steps, rate, decay
        self._movers = [_Preconditioner(values, places) for values in parameters]
        self._done = 0

    def step(self, slopes: list[Array]) -> None:
        """Move the parameters against the gradient of a batch's summed loss."""
        share = (self._done + 1) / (self._steps + 1)
        rate = self._rate * min(share / 0.02, 1, max(1 - share, 0) / 0.8)
        for mover, slope in zip(self._movers, slopes, strict=True):
            mover.move(slope, self._done, rate, self._decay)
        self._done += 1


class _Preconditioner:
    """One array's share of the descent."""

    def __init__(self, values: Array, places: int) -> None:
        self._values, self._mean = values, np.zeros_like(values)
        self._sides = _factors(len(values), places) + values.shape[1:] if values.ndim > 1 else ()
        self._covariances = [np.zeros((side, side), np.float32) for side in self._sides]
        self._whiteners, self._lengths = np.zeros(0, np.float32), np.array(self._sides, np.int64)

    def move(self, slope: Array, done: int, rate: float, decay: float) -> None:
        if self._sides and (done % 8 == 0 or done < 8):
            turned = slope
            for side, covariance in zip(self._sides, self._covariances, strict=True):
                turned = turned.reshape(side, -1)
                covariance *= 0.9
                covariance += turned @ turned.T
                turned = turned.T
            if done % 64 == 0 or done in (7, 24):
                roots = [_inverse_root(covariance, 0.35) for covariance in self._covariances]
                self._whiteners = np.concatenate(roots, axis=None)
        keep = 1 - rate * decay * bool(self._sides)
        flat = self._values.reshape(-1), self._mean.reshape(-1), slope.reshape(-1)
        _move(*flat, self._whiteners, self._lengths, rate, keep)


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
def _move(
    values: Array,
    mean: Array,
    slope: Array,
    whiteners: Array,
    sides: Array,
    rate: float,
    keep: float,
) -> None:
    """`whiteners` holds a square matrix for each of the `sides`, end to end."""
    for at in range(len(mean)):
        latest = slope[at] + np.float32(1e-10)  # denormal numbers are slow
        mean[at] += np.float32(0.1) * (latest - mean[at])
    change, start = mean, 0
    for side in sides:  # each product also brings the next axis to the front
        whitener = whiteners[start : start + side * side].reshape(side, side)
        change = np.dot(change.reshape(side, len(mean) // side).T, whitener).reshape(len(mean))
        start += side * side
    scale = np.float32(rate / math.sqrt(np.dot(change, change) / len(change) + 1e-20))
    for at in range(len(values)):
        values[at] = np.float32(keep) * values[at] - scale * change[at]
