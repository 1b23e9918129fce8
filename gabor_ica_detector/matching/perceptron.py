"""Small multi-layer perceptrons, and the descent that trains them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from gabor_ica_detector.matching.affine import UNBOUNDED, Layer, pack
from gabor_ica_detector.matching.compiled import kernel
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.model.types import Array, Arrays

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
    """Adam with weight decay, on a rate that warms up and then falls to zero over `steps`."""

    def __init__(self, parameters: list[Array], steps: int, rate: float, decay: float) -> None:
        self._parameters, self._steps, self._rate, self._decay = parameters, steps, rate, decay
        self._moments = [np.zeros((2, array.size), np.float32) for array in parameters]
        self._done = 0

    def step(self, slopes: Callable[[Array], list[Array]], rows: Array, workers: Workers) -> None:
        """Move the parameters against `slopes(rows)`, the gradient of the rows' summed loss."""
        first, second = workers.map(slopes, np.array_split(rows, SHARDS))
        self._done += 1
        share = self._done / (self._steps + 1)
        rate = self._rate * min(share / 0.04, 1, max(1 - share, 0) / 0.7)
        rate *= (1 - 0.99**self._done) ** 0.5 / (1 - 0.9**self._done)
        for array, moments, *parts in zip(
            self._parameters, self._moments, first, second, strict=True
        ):
            keep = 1 - rate * self._decay * (array.ndim > 1)
            _adam(array.reshape(-1), *moments, parts[0].ravel(), parts[1].ravel(), rate, keep)


@kernel
def _adam(
    values: Array, mean: Array, power: Array, first: Array, second: Array, rate: float, keep: float
) -> None:
    rate32, keep32, tiny = np.float32(rate), np.float32(keep), np.float32(1e-10)
    for index in range(len(values)):
        slope = first[index] + second[index] + tiny  # idle weights would turn denormal, and slow
        mean[index] += np.float32(0.1) * (slope - mean[index])
        power[index] += np.float32(0.01) * (slope * slope - power[index])
        change = mean[index] / (np.sqrt(power[index]) + np.float32(1e-4))
        values[index] = keep32 * values[index] - rate32 * change
