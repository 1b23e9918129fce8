"""Train the perceptrons of stages 2 and 3 on growing pools of examples."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.matching.affine import BLOCK
from gabor_ica_detector.matching.perceptron import Descent, Perceptron, sigmoid, softmax
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.methods.cascade.classify import (
    NEIGHBOURHOOD,
    PLACES,
    head_inputs,
    neighbourhoods,
)
from gabor_ica_detector.methods.cascade.crops import GEOMETRY
from gabor_ica_detector.methods.cascade.examples import (
    BACKGROUND,
    QUANTUM,
    UNDECIDED,
    Examples,
    restored,
)
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.propose import FIRST_LABEL, GATE_POINTS
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyCompressor

WINDOW_BATCH, CROP_BATCH = 512, 256
RATE = 2.5e-3
WINDOW_DECAY, CROP_DECAY = 1.0, 1.5  # strong, since examples are scarcer than steps
JUDGE_WIDTHS = 64, 32
HEAD_WIDTHS = 192, 128
_WHOLE = np.zeros((1, 1), np.int64)


def new_proposer(
    points: int, channels: int, labels: int, rng: np.random.Generator
) -> tuple[Perceptron, Perceptron]:
    """An untrained gate and judge."""
    gate = Perceptron.random([min(points, GATE_POINTS) * channels, BLOCK, 1], rng)
    return gate, Perceptron.random([points * channels, *JUDGE_WIDTHS, FIRST_LABEL + labels], rng)


def new_head(components: int, labels: int, rng: np.random.Generator) -> Perceptron:
    """An untrained perceptron for stage 3."""
    return Perceptron.random([(PLACES + 1) * components, *HEAD_WIDTHS, GEOMETRY + labels + 1], rng)


def neighbourhood_runs(channels: int) -> Array:
    """The `runs` that make `restored` give a crop's neighbourhoods."""
    starts, offsets = neighbourhoods(channels, channels)
    return starts[:, None] + offsets[:: NEIGHBOURHOOD * channels]


def _shifted(network: Perceptron, mean: Array) -> Perceptron:
    """A copy that gives at x what `network` gives at x + mean. Descent is quicker when centred."""
    parameters = [array.copy() for array in network.parameters]
    parameters[1] += mean[: len(parameters[0])] @ parameters[0]
    return Perceptron(parameters)


class ProposerLearner:
    """Trains stage 2's gate and judge together."""

    def __init__(self, start: Networks, pool: Examples, steps: int, pace: float) -> None:
        self._mean = pool.features[:4096].mean(axis=0, dtype=np.float32) * np.float32(QUANTUM)
        self._gate = _shifted(start.gate, self._mean)
        self._judge = _shifted(start.judge, self._mean)
        parameters = self._gate.parameters + self._judge.parameters
        self._descent = Descent(parameters, steps, RATE * pace, WINDOW_DECAY, len(start.points))

    def train(self, pool: Examples, steps: int, rng: np.random.Generator, workers: Workers) -> None:
        """Take some of the steps."""

        def slopes(rows: Array) -> list[Array]:
            inputs = restored(pool.features, rows, _WHOLE, self._mean)
            wanted = (pool.labels[rows] >= 0).astype(np.float32)[:, None]
            gate = self._gate.forward(inputs[:, : len(self._gate.parameters[0])])
            judge = self._judge.forward(inputs)
            presence, shapes, kinds = np.split(judge[-1], [1, FIRST_LABEL], axis=1)
            errors, kinds = (shapes - pool.targets[rows]).clip(-0.5, 0.5), softmax(kinds)
            kinds[np.arange(len(rows)), pool.labels[rows]] -= 1
            slope = np.hstack([sigmoid(presence) - wanted, errors * wanted, 0.3 * kinds * wanted])
            misses = (sigmoid(gate[-1]) - wanted) * (1 + wanted)
            return self._gate.backward(gate, misses)[0] + self._judge.backward(judge, slope)[0]

        for _ in range(steps):
            self._descent.step(slopes, rng.integers(0, len(pool.labels), WINDOW_BATCH), workers)

    def result(self) -> tuple[Perceptron, Perceptron]:
        """The gate and the judge as they now are."""
        return _shifted(self._gate, -self._mean), _shifted(self._judge, -self._mean)


class ClassifierLearner:
    """Trains stage 3's perceptron and, if the compressor is a map, adjusts that too."""

    def __init__(self, start: Networks, mean: Array, steps: int, pace: float, adjust: bool) -> None:
        self._runs = neighbourhood_runs(len(mean) // NEIGHBOURHOOD**2)
        self._head, self._local, self._mean = start.head, start.local, np.zeros_like(mean)
        self._adjusted: list[Array] = []
        if isinstance(start.local, Perceptron):
            self._local, self._mean = _shifted(start.local, mean), mean
            self._adjusted = self._local.parameters if adjust else []
        parameters = self._head.parameters + self._adjusted
        self._descent = Descent(parameters, steps, RATE * pace, CROP_DECAY, PLACES + 1)

    def train(self, pool: Examples, steps: int, rng: np.random.Generator, workers: Workers) -> None:
        """Take some of the steps."""
        for _ in range(steps):
            batch = rng.integers(0, len(pool.labels), CROP_BATCH)
            self._descent.step(lambda rows: self._slopes(pool, rows), batch, workers)

    def result(self) -> tuple[Perceptron | ReadyCompressor, Perceptron]:
        """The compressor's map and the perceptron as they now are."""
        local = self._local
        return _shifted(local, -self._mean) if isinstance(local, Perceptron) else local, self._head

    def _slopes(self, pool: Examples, rows: Array) -> list[Array]:
        patches = restored(pool.features, rows, self._runs, self._mean)
        local = self._local
        codes = (
            local.forward(patches)[-1] if isinstance(local, Perceptron) else local.apply(patches)
        )
        codes = np.maximum(codes, 0)
        activity = self._head.forward(head_inputs(codes, pool.context[rows]))
        labels, outputs = pool.labels[rows], activity[-1]
        logits = outputs[:, GEOMETRY:]
        logits[:, :-1][pool.unmarked[rows] & (labels == BACKGROUND)[:, None]] = -60
        errors = softmax(logits)
        errors[np.arange(len(rows)), np.maximum(labels, BACKGROUND)] -= 1
        errors[labels == UNDECIDED] = 0
        misplacement = (outputs[:, :GEOMETRY] - pool.targets[rows]).clip(-0.3, 0.3)
        misplacement[labels == BACKGROUND] = 0
        misplacement[:, :5] *= 0.8
        misplacement[:, 5:] *= 0.3
        slopes, first = self._head.backward(activity, np.hstack([misplacement, errors]))
        if self._adjusted:
            slope = (first @ self._head.parameters[0][: -codes.shape[1]].T).reshape(codes.shape)
            slope *= codes > 0
            slopes += [patches.T @ slope, np.ones(len(slope), np.float32) @ slope]
        return slopes
