"""Small multi-layer perceptrons.

Each layer's share of a step is one kernel. As NumPy calls, they would take the interpreter's lock
so often as to slow the thread that composes scenes meanwhile.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gabor_ica_detector.kernels.affine import UNBOUNDED, Layer, pack
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array, Arrays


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

    def backward(self, activity: list[Array], gradient: Array) -> tuple[list[Array], Array]:
        """From the gradient at the output, give those of the parameters and the first layer."""
        gradients: list[Array] = []
        gradient = np.ascontiguousarray(gradient, np.float32)
        for layer in reversed(range(len(activity) - 1)):
            gradients[:0] = _layer_gradients(activity[layer], gradient)
            if layer:
                gradient = backpropagate(gradient, self.parameters[2 * layer], activity[layer])
        return gradients, gradient


@kernel
def _forward(rows: Array, weights: Array, bias: Array, least: float) -> Array:
    out, floor = np.dot(rows, weights), np.float32(least)
    for row in range(len(out)):
        for column in range(len(bias)):
            value = out[row, column] + bias[column]
            out[row, column] = value if value > floor else floor
    return np.asarray(out)


@kernel
def _layer_gradients(rows: Array, gradient: Array) -> tuple[Array, Array]:
    sums = np.zeros(gradient.shape[1], np.float32)
    for row in range(len(gradient)):
        for column in range(len(sums)):
            sums[column] += gradient[row, column]
    return np.dot(rows.T, gradient), sums


@kernel
def backpropagate(gradient: Array, weights: Array, inputs: Array) -> Array:
    """Turn the gradient at a layer's outputs into that before the rectifier of its inputs."""
    out = np.dot(gradient, weights.T)
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = out[row, column] if inputs[row, column] > 0 else np.float32(0)
    return np.asarray(out)
