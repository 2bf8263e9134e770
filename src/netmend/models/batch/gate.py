"""The network that weighs a cell's candidates, and the loss that it learns from."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from netmend.models.batch.evidence import Clues
from netmend.models.batch.network import Network, Slope
from netmend.models.settings import Settings

# The network's outputs; a weight for each candidate follows.
CORRECTION, BELOW, ABOVE, LEAN, WEIGHTS = range(5)
BATCH = 512
EPOCHS = 8
STEPS = (10, 1500)
JITTER = 0.15
SIZE_CAP = 0.98  # the quantile of uncertainty past which a cell counts for no more
SOFT_CORNER = 0.2  # the absolute error is rounded off within this many units
# In units. A bound's slope grows with it, so one that chased a far cell would upset the network.
WIDE_BOUND, FARTHEST_BOUND = 5.0, 300.0


class Opinion(NamedTuple):
    """A mean, the distances from it to both bounds, and the distance to the expectile."""

    mean: np.ndarray
    below: np.ndarray
    above: np.ndarray
    lean: np.ndarray


def opinion(network: Network, clues: Clues) -> Opinion:
    outputs = network(clues.features)
    mixed = _mix(outputs, clues.offsets)
    # The correction is held near the candidates: where they all agree, it vanishes.
    low, high = clues.offsets.min(axis=0), clues.offsets.max(axis=0)
    mean = np.clip(mixed + outputs[CORRECTION], 2 * low - high, 2 * high - low)
    return Opinion(clues.base + clues.unit * mean, *(clues.unit * outputs[BELOW:WEIGHTS]))


def _mix(outputs: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Make the distances positive and the weights sum to 1, in place; return the weighted mean."""
    outputs[WEIGHTS:] -= outputs[WEIGHTS:].max(axis=0)
    np.exp(np.clip(outputs[BELOW:], -12, 6, out=outputs[BELOW:]), out=outputs[BELOW:])
    outputs[WEIGHTS:] /= outputs[WEIGHTS:].sum(axis=0)
    return np.einsum("kn,kn->n", outputs[WEIGHTS:], offsets)


def trained(
    clues: Clues, truth: np.ndarray, weights: np.ndarray, settings: Settings, seed: list[int]
) -> Network:
    rng = np.random.default_rng(seed)
    shares = _loss_shares(clues, truth, weights / weights.mean())
    # Cells are drawn as often as they matter, and weigh that much less when drawn.
    chances = shares[0] + shares[1] + 0.3 * weights / weights.mean()
    chances /= chances.mean()
    batch = int(np.clip(len(truth) // 16, 32, BATCH))
    steps = int(np.clip(EPOCHS * len(truth) // batch, *STEPS))
    ladder = np.cumsum(chances)
    draws = np.searchsorted(ladder, np.linspace(0, ladder[-1], steps * batch, endpoint=False))
    target = np.clip((truth - clues.base) / clues.unit, -1e4, 1e4)
    parts = [target[None], shares / chances, clues.offsets, clues.features]
    table = np.empty((len(truth), sum(map(len, parts))), np.float32)  # a row for each cell
    np.concatenate([part.T for part in parts], axis=1, out=table)
    loss, first_feature = _Loss(settings), table.shape[1] - len(clues.features)

    # Real gaps' features differ a little from the trials'; noise keeps the network from minding.
    jitter = rng.normal(0, JITTER, (5 * batch, table.shape[1])).astype(np.float32)
    jitter[:, :first_feature] = 0

    def batches() -> Iterator[tuple[np.ndarray, Slope]]:
        for drawn in rng.permutation(draws).reshape(steps, batch):
            noise = jitter[(at := rng.integers(4 * batch)) : at + batch]
            rows = np.add(table.take(drawn, axis=0), noise).T
            targets = np.ascontiguousarray(rows[:first_feature])
            yield rows[first_feature:], partial(loss.slope, targets)

    network = Network(len(clues.features), WEIGHTS + len(clues.offsets), rng)
    network.train(batches(), steps)
    return network


def _loss_shares(clues: Clues, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cell's weight in the absolute error, the squared error, the bounds and the total.

    Large cells count for more, as they do for users, but only up to a point: past it the network
    would learn a few spikes by heart.
    """
    unit, misses = clues.unit.astype(np.float64), np.abs(truth - clues.base, dtype=np.float64)
    size = np.minimum(unit, np.quantile(unit, SIZE_CAP))
    size *= weights / (weights * size).mean()
    typical_miss = (weights @ misses**2 + 1e-60) / (weights @ misses + 1e-30)
    squared = size * np.clip(unit / typical_miss, 0.2, 3.0)
    return np.array([size + 0.1 * weights, squared, size + weights, size])


class _Loss:
    """Absolute plus squared error, with pinball losses for the bounds and an expectile loss."""

    def __init__(self, settings: Settings) -> None:
        self.tail, self.expectile = (1 - settings.interval) / 2, settings.expectile
        # Absolute error favours medians, which fall short of heavy-tailed totals. The tilt is the
        # Lagrange multiplier that keeps the fills' total right.
        self.tilt = 0.0

    def slope(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        (target, absolute, squared, bounds, total), offsets = rows[:5], rows[5:]
        mixed = _mix(outputs, offsets)
        excess = mixed + outputs[CORRECTION] - target
        self.tilt = min(max(self.tilt + 0.02 * float(total @ excess) / len(excess), -0.9), 0.9)
        slope = absolute * (np.clip(excess / SOFT_CORNER, -1, 1) + self.tilt) + squared * excess
        outputs[CORRECTION] = slope
        outputs[WEIGHTS:] *= (offsets - mixed) * slope
        for bound, reach in ((BELOW, excess), (ABOVE, -excess)):
            missed = np.minimum(reach, FARTHEST_BOUND) > outputs[bound]
            outputs[bound] = np.minimum(outputs[bound], WIDE_BOUND) * bounds * (self.tail - missed)
        side = 1 if self.expectile > 0.5 else -1
        beyond = outputs[LEAN] + side * excess
        stakes = 0.5 - np.sign(beyond) * abs(self.expectile - 0.5)
        outputs[LEAN] *= total * stakes * np.clip(beyond, -50, 50) * (self.expectile != 0.5)
        return outputs
