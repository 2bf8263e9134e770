"""The blend: a small neural network that weighs the estimates and sets the bounds.

It starts out trusting each estimate by its past errors, and learns on this stream alone. Its
answer is a weighted mean of the estimates plus a share of the surprises and the trend, so however
it is trained, it cannot stray far from them.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.features import INPUTS, LASTING_ERRORS, MOVES, RECENT_ERRORS
from netmend.models.online.memory import ESTIMATES
from netmend.models.online.state import Stateful

HIDDEN = 32
OUTPUTS = MOVES + 2  # A weight for each move, and the reach of each bound.
TRUTH, IMPORTANCE = INPUTS + MOVES, INPUTS + MOVES + 1  # What a lesson adds to a description.
LESSONS = 16384
BATCH = 192
RATE = 0.004
WEIGHT_DECAY = 0.1
HUBER = 8.0


class Gate(Stateful):
    def __init__(self, interval: float, rng: np.random.Generator) -> None:
        self.tail = (1 - interval) / 2
        self.deviations = NormalDist().inv_cdf(1 - self.tail)
        self.weights = np.zeros((INPUTS + OUTPUTS) * HIDDEN, np.float32)
        self.weights[: INPUTS * HIDDEN] = rng.normal(0, INPUTS**-0.5, INPUTS * HIDDEN)
        self.moments = np.zeros((2, len(self.weights)), np.float32)
        self.lessons = np.zeros((LESSONS, IMPORTANCE + 1), np.float32)
        self.stored = 0
        self.stretch = 1.0
        self.steps = 0

    def answer(self, described: np.ndarray) -> np.ndarray:
        """For each cell: the move from the consensus, and the reach of each bound, in units."""
        return _answers(described, self._forward(described)[1], self.stretch * self.deviations)

    def calibrate(self, misses: np.ndarray, below: np.ndarray, above: np.ndarray) -> None:
        """Stretch the bounds until they hold their share of new values, not only of lessons."""
        outside = np.count_nonzero((misses < -below) | (misses > above))
        excess = (outside - 2 * self.tail * len(misses)) / (len(misses) + 30) / np.sqrt(self.tail)
        self.stretch = min(max(self.stretch * float(np.exp(0.01 * excess)), 1.0), 1.5)

    def remember(
        self, described: np.ndarray, truth: np.ndarray, weight: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Keep lessons. Once the store is full they replace others, the weightier less readily."""
        count = len(described)
        if self.stored + count <= LESSONS:
            places = np.arange(self.stored, self.stored + count)
            self.stored += count
        else:
            places = (rng.integers(self.stored) + np.arange(count)) % self.stored
            k = rng.random(count) * self.lessons[places, IMPORTANCE] < weight
            places, described, truth, weight = places[k], described[k], truth[k], weight[k]
        self.lessons[places, :TRUTH] = described
        self.lessons[places, TRUTH] = np.clip(truth, -1e6, 1e6)
        self.lessons[places, IMPORTANCE] = weight

    def train(self, rng: np.random.Generator) -> None:
        """One step of Adam on a random batch of lessons."""
        batch = self.lessons.take(rng.integers(self.stored, size=BATCH), axis=0)
        hidden, outputs = self._forward(batch)
        batch[:, IMPORTANCE] **= 0.5  # Weighty lessons are already the more common.
        slopes = _slopes(batch, outputs, self.deviations, self.tail)
        back = slopes @ self._layers()[1].T
        back *= hidden > 0
        gradient = np.concatenate([batch[:, :INPUTS].T @ back, hidden.T @ slopes], axis=None)
        self.steps += 1
        # A few lessons are soon learned by heart, so the rate waits for the store to fill.
        rate = RATE * min(1, self.stored / 4096) * max((1 + self.steps / 200) ** -0.5, 0.1)
        _adam(self.weights, self.moments, gradient, rate, self.steps)

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = self.weights[: INPUTS * HIDDEN], self.weights[INPUTS * HIDDEN :]
        return first.reshape(INPUTS, HIDDEN), second.reshape(HIDDEN, OUTPUTS)

    def _forward(self, described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer, and the exponentials of the outputs."""
        first, second = self._layers()
        hidden = described[:, :INPUTS] @ first
        _rectify(hidden)
        outputs = hidden @ second
        _add_prior(outputs, described)
        return hidden, np.exp(outputs, out=outputs)


@kernel
def _rectify(hidden: np.ndarray) -> None:
    for n in range(len(hidden)):
        for j in range(HIDDEN):
            hidden[n, j] = max(hidden[n, j], np.float32(0))
        hidden[n, 0] = 1  # The second layer's bias.


@kernel
def _add_prior(outputs: np.ndarray, described: np.ndarray) -> None:
    for n in range(len(outputs)):
        for k in range(ESTIMATES):
            outputs[n, k] -= np.float32(2) * (
                described[n, RECENT_ERRORS + k] + described[n, LASTING_ERRORS + k]
            )
        for k in range(OUTPUTS):
            outputs[n, k] = min(max(outputs[n, k], np.float32(-20)), np.float32(20))


@kernel
def _share(odds: float) -> float:
    """How much of a surprise or a trend to add: from -1 to 2, and 0 at the start."""
    return 3 * odds / (odds + 2) - 1


@kernel
def _mix(described: np.ndarray, outputs: np.ndarray, n: int) -> tuple[Any, Any, Any]:
    """The sum of the weights, the weighted mean of the estimates, and the whole move."""
    total = mean = np.float32(0)
    for k in range(ESTIMATES):
        total += outputs[n, k]
        mean += outputs[n, k] * described[n, INPUTS + k]
    move = mean / total
    for k in range(ESTIMATES, MOVES):
        move += _share(outputs[n, k]) * described[n, INPUTS + k]
    return total, mean / total, move


@kernel
def _answers(described: np.ndarray, outputs: np.ndarray, deviations: float) -> np.ndarray:
    out = np.empty((3, len(outputs)))
    for n in range(len(outputs)):
        out[0, n] = _mix(described, outputs, n)[2]
        out[1, n], out[2, n] = deviations * outputs[n, MOVES], deviations * outputs[n, MOVES + 1]
    return out


@kernel
def _slopes(batch: np.ndarray, outputs: np.ndarray, deviations: float, tail: float) -> np.ndarray:
    """The loss's gradient in the outputs: Huber's for the value, the pinball's for the bounds."""
    slopes = np.empty_like(outputs)
    scale = len(batch) / batch[:, IMPORTANCE].sum()
    for n in range(len(batch)):
        total, mean, move = _mix(batch, outputs, n)
        excess = move - batch[n, TRUTH]
        slope = scale * batch[n, IMPORTANCE] * min(max(excess, -HUBER), HUBER)
        for k in range(ESTIMATES):
            slopes[n, k] = slope / total * outputs[n, k] * (batch[n, INPUTS + k] - mean)
        for k in range(ESTIMATES, MOVES):
            slopes[n, k] = (
                slope * batch[n, INPUTS + k] * 6 * outputs[n, k] / (outputs[n, k] + 2) ** 2
            )
        for k, beyond in ((MOVES, excess), (MOVES + 1, -excess)):
            slopes[n, k] = (tail - (beyond > deviations * outputs[n, k])) * 0.2 / np.sqrt(tail)
    return slopes


@kernel
def _adam(
    weights: np.ndarray, moments: np.ndarray, gradient: np.ndarray, rate: float, step: int
) -> None:
    unbias = np.sqrt(1 - 0.995**step) / (1 - 0.9**step)
    for j in range(len(weights)):
        # The constant keeps an idle weight's moments clear of subnormal numbers, which are slow.
        slope = gradient[j] + 1e-12
        moments[0, j] += 0.1 * (slope - moments[0, j])
        moments[1, j] += 0.005 * (slope * slope - moments[1, j])
        pace = unbias * moments[0, j] / (np.sqrt(moments[1, j]) + 1e-4)
        weights[j] -= rate * (pace + WEIGHT_DECAY * weights[j])
