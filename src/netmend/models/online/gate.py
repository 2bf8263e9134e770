"""The blend: a small neural network that weighs the estimates and sets the bounds.

It starts out trusting each estimate by its past errors, and learns on this stream alone. Its
answer is a weighted mean of the estimates plus a share of the innovations and the trend, so however
it is trained, it cannot stray far from them.
"""

from statistics import NormalDist
from typing import Any

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.features import FRESHNESS, INPUTS, LASTING_ERRORS, MOVES, RECENT_ERRORS
from netmend.models.online.growth import rearranged
from netmend.models.online.memory import ESTIMATES

HIDDEN = 32
OUTPUTS = MOVES + 2  # A weight for each move, and the reach of each bound.
TRUTH, IMPORTANCE = INPUTS + MOVES, INPUTS + MOVES + 1  # What an example adds to a description.
LEAST_EXAMPLES, EXAMPLES_A_SERIES, MOST_EXAMPLES = 2048, 192, 16384
BATCH = 192
RATE = 0.004
WEIGHT_DECAY = 0.1
# Where the loss turns from squared to absolute, in units, after a gap of one slot and after a long
# one. A holdout shows one event in many examples, so those of long gaps need the more robust loss.
HUBER_FRESH, HUBER_STALE = 8.0, 1.25


class GatingNetwork:
    def __init__(self, interval: float, rng: np.random.Generator) -> None:
        self.tail = (1 - interval) / 2
        self.deviations = NormalDist().inv_cdf(1 - self.tail)
        self.weights = np.zeros((INPUTS + OUTPUTS) * HIDDEN, np.float32)
        self.weights[: INPUTS * HIDDEN] = rng.normal(0, INPUTS**-0.5, INPUTS * HIDDEN)
        self.moments = np.zeros((2, len(self.weights)), np.float32)
        self.examples = np.zeros((0, IMPORTANCE + 1), np.float32)
        self.stored = 0
        self.steps = 0

    @property
    def packed_examples(self) -> np.ndarray:
        return self.examples.astype(np.float16)

    @packed_examples.setter
    def packed_examples(self, packed: np.ndarray) -> None:
        self.examples = packed.astype(np.float32)

    def make_room(self, series: int) -> None:
        """The store of examples grows with the series, since it is most of a small checkpoint."""
        room = min(max(EXAMPLES_A_SERIES * series, LEAST_EXAMPLES), MOST_EXAMPLES)
        if room > len(self.examples):
            self.examples = rearranged(self.examples, np.arange(len(self.examples)), room)

    def answer(self, features: np.ndarray) -> np.ndarray:
        """For each cell: the move from the consensus, and the reach of each bound, in units."""
        return _answers(features, self._forward(features)[1], self.deviations)

    def remember(
        self, features: np.ndarray, truth: np.ndarray, weight: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Keep examples. Once the store is full they replace others, the weightier less readily."""
        count, truth = len(features), np.clip(truth, -6e4, 6e4)
        if self.stored + count <= len(self.examples):
            places = np.arange(self.stored, self.stored + count)
            self.stored += count
        else:
            places = (rng.integers(self.stored) + np.arange(count)) % self.stored
            k = rng.random(count) * self.examples[places, IMPORTANCE] < weight
            places, features, truth, weight = places[k], features[k], truth[k], weight[k]
        # Rounded, so that a checkpoint loses nothing by keeping them in half precision.
        examples = np.column_stack([features, truth.astype(np.float32), weight.astype(np.float32)])
        self.examples[places] = _rounded(examples)

    def train(self, rng: np.random.Generator) -> None:
        """One step of Adam on a random batch of examples."""
        batch = self.examples.take(rng.integers(self.stored, size=BATCH), axis=0)
        hidden, outputs = self._forward(batch)
        batch[:, IMPORTANCE] **= 0.5  # Weighty examples are already the more common.
        slopes = _slopes(batch, outputs, self.deviations, self.tail)
        back = slopes @ self._layers()[1].T
        back *= hidden > 0
        gradient = np.concatenate([batch[:, :INPUTS].T @ back, hidden.T @ slopes], axis=None)
        self.steps += 1
        # A few examples are soon learned by heart, so the rate waits for the store to fill.
        rate = (
            RATE
            * min(1, self.stored / min(4096, len(self.examples)))
            * max((1 + self.steps / 200) ** -0.5, 0.1)
        )
        _adam(self.weights, self.moments, gradient, rate, self.steps)

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = self.weights[: INPUTS * HIDDEN], self.weights[INPUTS * HIDDEN :]
        return first.reshape(INPUTS, HIDDEN), second.reshape(HIDDEN, OUTPUTS)

    def _forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer, and the exponentials of the outputs."""
        first, second = self._layers()
        hidden = features[:, :INPUTS] @ first
        _rectify(hidden)
        outputs = hidden @ second
        _add_prior(outputs, features)
        return hidden, np.exp(outputs, out=outputs)


@kernel
def _rounded(numbers: np.ndarray) -> np.ndarray:
    """To the numbers that float16 has, in place. NumPy's own conversion is many times slower."""
    flat = numbers.ravel()
    bits = flat.view(np.uint32)
    for n in range(len(flat)):
        bits[n] = (bits[n] + 0x1000) & 0xFFFFE000 if abs(flat[n]) >= 2.0**-14 else 0
    return numbers


@kernel
def _rectify(hidden: np.ndarray) -> None:
    for n in range(len(hidden)):
        for j in range(HIDDEN):
            hidden[n, j] = max(hidden[n, j], np.float32(0))
        hidden[n, 0] = 1  # The second layer's bias.


@kernel
def _add_prior(outputs: np.ndarray, features: np.ndarray) -> None:
    for n in range(len(outputs)):
        for k in range(ESTIMATES):
            outputs[n, k] -= np.float32(2) * (
                features[n, RECENT_ERRORS + k] + features[n, LASTING_ERRORS + k]
            )
        for k in range(OUTPUTS):
            outputs[n, k] = min(max(outputs[n, k], np.float32(-20)), np.float32(20))


@kernel
def _share(odds: float) -> float:
    """How much of an innovation or a trend to add: from -1 to 2, and 0 at the start."""
    return 3 * odds / (odds + 2) - 1


@kernel
def _mix(features: np.ndarray, outputs: np.ndarray, n: int) -> tuple[Any, Any, Any]:
    """The sum of the weights, the weighted mean of the estimates, and the whole move."""
    total = mean = np.float32(0)
    for k in range(ESTIMATES):
        total += outputs[n, k]
        mean += outputs[n, k] * features[n, INPUTS + k]
    move = mean / total
    for k in range(ESTIMATES, MOVES):
        move += _share(outputs[n, k]) * features[n, INPUTS + k]
    return total, mean / total, move


@kernel
def _answers(features: np.ndarray, outputs: np.ndarray, deviations: float) -> np.ndarray:
    out = np.empty((3, len(outputs)))
    for n in range(len(outputs)):
        out[0, n] = _mix(features, outputs, n)[2]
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
        limit = HUBER_STALE + (HUBER_FRESH - HUBER_STALE) * (batch[n, FRESHNESS] + 1) / 2
        slope = scale * batch[n, IMPORTANCE] * min(max(excess, -limit), limit)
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
