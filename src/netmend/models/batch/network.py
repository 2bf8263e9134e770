"""A small perceptron, trained by Adam. Cells run along the last axis of every array."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

PEAK_RATE = 0.01
DECAY = 0.4

# From a batch's outputs to the loss's gradient there. It may overwrite them.
Slope = Callable[[np.ndarray], np.ndarray]


class Network:
    """Its last layer starts at zero, and so does every output."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        rng: np.random.Generator,
        hidden: tuple[int, ...] = (32, 16),
    ) -> None:
        self.sizes = (inputs, *hidden, outputs)
        self.numbers = np.zeros(sum((n + 1) * m for n, m in pairwise(self.sizes)), np.float32)
        for weights, _ in self._layers(self.numbers)[:-1]:
            weights[:] = rng.normal(0, weights.shape[1] ** -0.5, weights.shape)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._activities(inputs)[-1]

    def train(self, batches: Iterable[tuple[np.ndarray, Slope]], steps: int) -> None:
        mean, square, usual = np.zeros_like(self.numbers), np.zeros_like(self.numbers), 0.0
        for step, (inputs, slope_of) in enumerate(batches, 1):
            gradient = self.gradient(inputs, slope_of)
            # Heavy tails throw up gradients that would undo many steps' work.
            size = float(np.linalg.norm(gradient)) + 1e-20
            usual = 0.95 * usual + 0.05 * min(size, 3 * usual) if usual else size
            gradient *= min(1, 3 * usual / size)
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / step) * (gradient * gradient - square)
            rate = PEAK_RATE * min(step / 10, 1) * (1 - step / (steps + 1))
            self.numbers -= rate * (mean / (np.sqrt(square) + 1e-9) + DECAY * self.numbers)

    def gradient(self, inputs: np.ndarray, slope_of: Slope) -> np.ndarray:
        *activities, outputs = self._activities(inputs)
        slope, gradient = slope_of(outputs), np.empty_like(self.numbers)
        layers = zip(self._layers(self.numbers), self._layers(gradient), activities, strict=True)
        for (weights, _), (of_weights, of_biases), activity in reversed(list(layers)):
            np.matmul(slope, activity.T, out=of_weights)
            np.matmul(slope, np.ones_like(slope[:1].T), out=of_biases)
            if activity is not inputs:
                slope = weights.T @ slope
                slope *= activity > 0
        return gradient

    def _activities(self, inputs: np.ndarray) -> list[np.ndarray]:
        activities = [inputs]
        for depth, (weights, biases) in enumerate(self._layers(self.numbers)):
            activity = weights @ activities[-1]
            activity += biases
            if depth < len(self.sizes) - 2:
                np.maximum(activity, 0, out=activity)
            activities.append(activity)
        return activities

    def _layers(self, numbers: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights and biases, as views of one flat array."""
        layers, start = [], 0
        for n, m in pairwise(self.sizes):
            middle, stop = start + m * n, start + m * n + m
            layers.append((numbers[start:middle].reshape(m, n), numbers[middle:stop, None]))
            start = stop
        return layers
