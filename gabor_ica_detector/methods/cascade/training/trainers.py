"""The losses and training steps of the proposer and the classifier, on growing pools of samples."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.affine import BLOCK
from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.learning.activations import softmax_into
from gabor_ica_detector.learning.convolution import (
    convolve,
    input_gradient,
    parameter_gradients,
    random_convolutions,
)
from gabor_ica_detector.learning.perceptron import Perceptron, backpropagate
from gabor_ica_detector.learning.shampoo import Shampoo
from gabor_ica_detector.methods.cascade.classifier import (
    CONVOLUTIONS,
    LAST_SIDE,
    NEIGHBOURHOOD,
    rectified_codes,
)
from gabor_ica_detector.methods.cascade.crops import CONTEXT, DIRECTIONS, GEOMETRY, SIDE
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.proposal import FIRST_LABEL, GATE_POINTS
from gabor_ica_detector.methods.cascade.training.samples import (
    BACKGROUND,
    QUANTUM,
    UNDECIDED,
    Samples,
    dequantised,
)
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor

WINDOW_BATCH, CROP_BATCH = 512, 320
RATE = 2.8e-3
WINDOW_DECAY, CROP_DECAY = 2.5, 2.2  # strong, since real frames differ from composed ones
POSITIVE_SHARE = 0.4  # of a batch of windows
CODE_SPREAD = 0.7  # the deviation of the compressor's outputs as training starts
FRESH = 1.5  # times as often as the others, the crops of the latest round are shown
ADJUSTING = 128  # crops of a batch adjust the compressor, since each has many neighbourhoods
PROPOSAL_WIDTHS = 96, 48
CONVOLUTION_WIDTHS, HEAD_WIDTHS = (48, 64), (128,)
WINDOW_HUBER, CROP_HUBER = 0.5, 0.3  # regression errors beyond these pull no harder
WINDOW_LABEL_WEIGHT, HULL_WEIGHT = 0.3, 0.3  # of these terms of the losses


def new_proposer(
    points: int, channels: int, labels: int, rng: np.random.Generator
) -> tuple[Perceptron, Perceptron]:
    """An untrained gate and proposal head."""
    gate = Perceptron.random([min(points, GATE_POINTS) * channels, BLOCK, 1], rng)
    return gate, Perceptron.random([points * channels, *PROPOSAL_WIDTHS, FIRST_LABEL + labels], rng)


def new_head(components: int, labels: int, rng: np.random.Generator) -> Perceptron:
    """An untrained head for the classifier: the CONVOLUTIONS' parameters, then dense layers."""
    convolutions = random_convolutions(CONVOLUTIONS, [components, *CONVOLUTION_WIDTHS], rng)
    inputs = (LAST_SIDE**2 + 1) * CONVOLUTION_WIDTHS[-1]  # the context counts as one more cell
    dense = Perceptron.random([inputs, *HEAD_WIDTHS, GEOMETRY + labels + 1], rng)
    return Perceptron(convolutions + dense.parameters)


def initial_map(
    compressor: ReadyCompressor, samples: Array
) -> tuple[Perceptron | ReadyCompressor, int]:
    """A fitted compressor as a layer that can be trained, if it is a map; and its width."""
    codes, affine = compressor.apply(samples), compressor.affine
    if affine is None:
        return compressor, codes.shape[1]
    gain = CODE_SPREAD / max(codes.std(axis=0).mean(), 1e-6)
    parts = gain * affine.weights, gain * affine.bias
    return Perceptron([np.array(part, np.float32, order="C") for part in parts]), codes.shape[1]


def _shifted(network: Perceptron, mean: Array) -> Perceptron:
    """A copy that gives at x what `network` gives at x + mean. Centred inputs train faster."""
    parameters = [array.copy() for array in network.parameters]
    parameters[1] += mean[: len(parameters[0])] @ parameters[0]
    return Perceptron(parameters)


def batches(weights: Array, steps: int, batch: int, rng: np.random.Generator) -> Array:
    """Rows for each step. A row comes as often as its weights deserves, give or take one."""
    ends = np.cumsum(weights)
    marks = (np.arange(steps * batch) + rng.random()) * (ends[-1] / (steps * batch))
    return rng.permutation(np.searchsorted(ends[:-1], marks)).reshape(steps, batch)


class ProposerTrainer:
    """Trains the gate and the proposal head together."""

    def __init__(self, start: Networks, pool: Samples, steps: int, rate_factor: float) -> None:
        self._mean = pool.features[:4096].mean(axis=0, dtype=np.float32) * np.float32(QUANTUM)
        self._gate = _shifted(start.gate, self._mean)
        self._head = _shifted(start.proposal_head, self._mean)
        parameters = self._gate.parameters + self._head.parameters
        places = GATE_POINTS, 0, len(start.points)
        self._optimiser = Shampoo(parameters, steps, RATE * rate_factor, WINDOW_DECAY, places)

    def train(self, pool: Samples, steps: int, rng: np.random.Generator) -> None:
        """Take some of the steps."""
        positive = pool.labels >= 0
        weights = (
            np.where(positive, POSITIVE_SHARE, 1 - POSITIVE_SHARE)
            / np.bincount(positive, minlength=2)[positive * 1]
        )
        for rows in batches(weights, steps, WINDOW_BATCH, rng):
            self._optimiser.step(self._gradients(pool, rows))

    def result(self) -> tuple[Perceptron, Perceptron]:
        """The gate and the head as they now are."""
        return _shifted(self._gate, -self._mean), _shifted(self._head, -self._mean)

    def _gradients(self, pool: Samples, rows: Array) -> list[Array]:
        inputs = dequantised(pool.features, rows, self._mean)
        gate = self._gate.forward(inputs[:, : len(self._gate.parameters[0])])
        proposal_head = self._head.forward(inputs)
        misses, errors = _window_gradients(
            gate[-1], proposal_head[-1], rows, pool.labels, pool.targets
        )
        return self._gate.backward(gate, misses)[0] + self._head.backward(proposal_head, errors)[0]


class ClassifierTrainer:
    """Trains the head and, if the compressor is a map, adjusts that too."""

    def __init__(
        self, start: Networks, pool: Samples, steps: int, rate_factor: float, adjust: bool
    ) -> None:
        self._head = Perceptron([array.copy() for array in start.head.parameters])
        self._local, self._known = start.local, 0
        self._dense = Perceptron(self._head.parameters[2 * len(CONVOLUTIONS) :])
        cells = pool.features[:1024].reshape(-1, pool.features.shape[1] // SIDE**2)
        self._mean = np.zeros(pool.features.shape[1], np.float32)
        parameters, self._adjust = list(self._head.parameters), False
        if isinstance(start.local, Perceptron):
            self._mean[:] = np.tile(cells.mean(axis=0) * QUANTUM, SIDE**2)
            self._local, self._adjust = _shifted(start.local, self._mean), adjust
            parameters += self._local.parameters if adjust else []
        places = [*(stencil.taps for stencil in CONVOLUTIONS), LAST_SIDE**2 + 1]
        self._optimiser = Shampoo(parameters, steps, RATE * rate_factor, CROP_DECAY, places)

    def train(self, pool: Samples, steps: int, rng: np.random.Generator) -> None:
        """Take some of the steps."""
        weights = np.where(np.arange(len(pool.labels)) < self._known, 1, FRESH)
        self._known = len(weights)
        for rows in batches(weights, steps, CROP_BATCH, rng):
            self._optimiser.step(self._gradients(pool, rows))

    def result(self) -> tuple[Perceptron | ReadyCompressor, Perceptron]:
        """The compressor's map and the perceptron as they now are."""
        local = self._local
        return _shifted(local, -self._mean) if isinstance(local, Perceptron) else local, self._head

    def _gradients(self, pool: Samples, rows: Array) -> list[Array]:
        cells = dequantised(pool.features, rows, self._mean).reshape(len(rows), SIDE, SIDE, -1)
        local, parameters = self._local, self._head.parameters
        if isinstance(local, Perceptron):
            maps = [convolve(cells, NEIGHBOURHOOD, local.parameters)]
        else:
            maps = [rectified_codes(local, NEIGHBOURHOOD, cells)]
        for layer, stencil in enumerate(CONVOLUTIONS):
            maps.append(convolve(maps[-1], stencil, parameters[2 * layer : 2 * layer + 2]))
        width = maps[-1].shape[3]
        context = np.pad(pool.context[rows], ((0, 0), (0, width - CONTEXT)))
        activity = self._dense.forward(np.hstack([maps[-1].reshape(len(rows), -1), context]))
        errors = crop_gradients(activity[-1], rows, pool.labels, pool.targets, pool.unmarked)

        gradients, gradient = self._dense.backward(activity, errors)
        weights = self._dense.parameters[0][:-width]
        gradient = backpropagate(gradient, weights, activity[0]).reshape(maps[-1].shape)
        for layer, stencil in reversed(list(enumerate(CONVOLUTIONS))):
            gradients[:0] = parameter_gradients(maps[layer], stencil, gradient)
            some = np.s_[: None if layer else ADJUSTING]
            if layer or self._adjust:
                weights = parameters[2 * layer]
                gradient = input_gradient(maps[layer][some], stencil, weights, gradient[some])
        if self._adjust:
            gradients += parameter_gradients(cells[:ADJUSTING], NEIGHBOURHOOD, gradient)
        return gradients


@kernel
def _window_gradients(
    votes: Array, outputs: Array, rows: Array, labels: Array, targets: Array
) -> tuple[Array, Array]:
    """The loss's gradient at the gate's output, where a miss counts double, and at the head's."""
    misses, errors = np.empty_like(votes), np.zeros_like(outputs)
    for at, row in enumerate(rows):
        wanted = labels[row] >= 0
        misses[at, 0] = (1 / (1 + math.exp(-votes[at, 0])) - wanted) * (1 + wanted)
        errors[at, 0] = 1 / (1 + math.exp(-outputs[at, 0])) - wanted
        if wanted:
            for term in range(1, FIRST_LABEL):
                errors[at, term] = min(
                    max(outputs[at, term] - targets[row, term - 1], -WINDOW_HUBER), WINDOW_HUBER
                )
            _cross_entropy_gradient(
                outputs[at, FIRST_LABEL:],
                labels[row],
                WINDOW_LABEL_WEIGHT,
                errors[at, FIRST_LABEL:],
            )
    return misses, errors


@kernel
def crop_gradients(
    outputs: Array, rows: Array, labels: Array, targets: Array, unmarked: Array
) -> Array:
    """The loss's gradient at the head's outputs. Logits that do not count are overwritten."""
    errors = np.zeros_like(outputs)
    for at, row in enumerate(rows):
        if labels[row] == BACKGROUND:
            for label in range(unmarked.shape[1]):
                if unmarked[row, label]:
                    outputs[at, GEOMETRY + label] = -60
        else:
            for term in range(GEOMETRY):
                misplacement = min(
                    max(outputs[at, term] - targets[row, term], -CROP_HUBER), CROP_HUBER
                )
                errors[at, term] = misplacement * (
                    1.0 if term < GEOMETRY - DIRECTIONS else HULL_WEIGHT
                )
        if labels[row] != UNDECIDED:
            _cross_entropy_gradient(outputs[at, GEOMETRY:], labels[row], 1.0, errors[at, GEOMETRY:])
    return errors


@inner
def _cross_entropy_gradient(logits: Array, label: int, weight: float, out: Array) -> None:
    """Set the gradient of `weight` times the cross entropy. BACKGROUND is the last logit."""
    softmax_into(logits, weight, out)
    out[label] -= weight
