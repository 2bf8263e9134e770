"""A network that adjusts the stack's weights cell by cell, and gives both bounds."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from netmend.models.batch.capacity import Capacity
from netmend.models.batch.evidence import Clues
from netmend.models.batch.network import Network, Slope
from netmend.models.batch.stacking import Stakes, drawn, scatter
from netmend.models.settings import Settings

# The network's outputs; a weight for each candidate follows.
CORRECTION, BELOW, ABOVE, LEAN, WEIGHTS = range(5)
BATCH = 256
EPOCHS = 8
STEPS = (30, 700)
MOST_STEPS = 2000
JITTER = 0.15
SOFT_CORNER = 0.2  # the absolute error is rounded off within this many units
# In units. A bound's slope grows with it, so one that chased a far cell would upset the network.
WIDE_BOUND, FARTHEST_BOUND = 5.0, 300.0


class Opinion(NamedTuple):
    """The stack's value and the network's; the distances to both bounds, and to the expectile."""

    stacked: np.ndarray
    mean: np.ndarray
    below: np.ndarray
    above: np.ndarray
    lean: np.ndarray


class View(NamedTuple):
    """Clues that are free of units and of the series: candidate k is `base + unit * offsets[k]`."""

    base: np.ndarray
    unit: np.ndarray
    offsets: np.ndarray
    priors: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, clues: Clues, stack: np.ndarray, least_weight: float) -> "View":
        offsets, mix = clues.candidates, stack.take(clues.kind, axis=1)
        base, spread = np.einsum("kn,kn->n", mix, offsets), scatter(offsets, clues)
        offsets -= base
        distances = np.abs(offsets)
        unit = np.einsum("kn,kn->n", mix, distances) + 0.2 * spread
        per_unit = 1 / unit
        offsets *= per_unit
        features = np.vstack([distances, clues.sizes, clues.misses, spread, clues.context])
        signed, sizes = features[: len(offsets)], features[len(offsets) : -len(clues.context)]
        np.divide(offsets, np.sqrt(1 + signed * (0.25 * per_unit)), out=signed)
        np.log(np.sqrt(sizes * per_unit + 0.02), out=sizes)
        return cls(base, unit, offsets, mix + least_weight, features)


class Gate(NamedTuple):
    """One stack, and networks that learned from it or from one like it.

    `familiar` has each feature's least and greatest value in training.
    """

    stack: np.ndarray
    networks: tuple[Network, ...]
    familiar: np.ndarray
    least_weight: float

    def __call__(self, clues: Clues) -> Opinion:
        base, unit, offsets, priors, features = View.of(clues, self.stack, self.least_weight)
        # Past what the trials held, a network would answer at random.
        np.minimum(
            np.maximum(features, self.familiar[0], out=features), self.familiar[1], out=features
        )
        low, high, answers = offsets.min(axis=0), offsets.max(axis=0), []
        for network in self.networks:
            outputs = network(features)
            mean = _mix(outputs, offsets, priors) + outputs[CORRECTION]
            # The correction is held near the candidates: where they all agree, it vanishes.
            outputs[CORRECTION] = np.clip(mean, 2 * low - high, 2 * high - low)
            answers.append(outputs[:WEIGHTS])
        shift, *distances = unit * np.mean(answers, axis=0)
        return Opinion(base, base + shift, *distances)

    def pooled(self, other: "Gate") -> "Gate":
        ends = np.array([self.familiar, other.familiar])
        familiar = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
        return Gate(
            (self.stack + other.stack) / 2,
            self.networks + other.networks,
            familiar,
            self.least_weight,
        )


def _mix(outputs: np.ndarray, offsets: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Make the distances positive and the weights sum to 1, in place; return the weighted mean."""
    np.exp(np.clip(outputs[BELOW:], -12, 8, out=outputs[BELOW:]), out=outputs[BELOW:])
    outputs[WEIGHTS:] *= priors
    outputs[WEIGHTS:] *= 1 / outputs[WEIGHTS:].sum(axis=0)
    return np.einsum("kn,kn->n", outputs[WEIGHTS:], offsets)


def trained(
    stack: np.ndarray,
    clues: Clues,
    truth: np.ndarray,
    weights: np.ndarray,
    settings: Settings,
    capacity: Capacity,
    seed: list[int],
) -> Gate:
    rng, view = np.random.default_rng(seed), View.of(clues, stack, capacity.least_weight)
    np.clip(view.features, -8, 8, out=view.features)
    stakes = Stakes.of(view.unit, truth - view.base, weights, capacity.size_cap)
    # Cells are drawn as often as they matter, and weigh that much less when drawn.
    chances = stakes.absolute + stakes.squared + 0.3 * weights / weights.mean()
    chances /= chances.mean()
    batch = int(np.clip(len(truth) // 16, 32, BATCH))
    steps = int(
        max(
            np.clip(EPOCHS * len(truth) // batch, *STEPS),
            min(len(truth) // capacity.step_cells, MOST_STEPS),
        )
    )
    target = np.clip((truth - view.base) / view.unit, -1e4, 1e4)
    parts = [target[None], np.divide(stakes, chances), view.offsets, view.priors, view.features]
    table = np.empty((len(truth), sum(map(len, parts))), np.float32)  # a row for each cell
    np.concatenate([part.T for part in parts], axis=1, out=table)
    loss, first_feature = _Loss(settings), table.shape[1] - len(view.features)

    # Real gaps' features differ a little from the trials'; noise keeps the network from minding.
    jitter = np.empty((5 * batch, len(view.features)), np.float32)
    jitter[:] = rng.normal(0, JITTER, jitter.shape)

    def batches() -> Iterator[tuple[np.ndarray, Slope]]:
        for cells in rng.permutation(drawn(chances, steps * batch)).reshape(steps, batch):
            rows, at = table[cells], rng.integers(4 * batch)
            targets = np.ascontiguousarray(rows[:, :first_feature].T)
            yield (
                (rows[:, first_feature:] + jitter[at : at + batch]).T,
                partial(loss.slope, targets),
            )

    network = Network(len(view.features), WEIGHTS + len(view.offsets), rng, capacity.hidden)
    network.train(batches(), steps)
    familiar = np.array([view.features.min(axis=1), view.features.max(axis=1)])
    return Gate(stack, (network,), familiar[..., None], capacity.least_weight)


class _Loss:
    """Absolute plus squared error, with pinball losses for the bounds and an expectile loss."""

    def __init__(self, settings: Settings) -> None:
        self.tail, self.expectile = (1 - settings.interval) / 2, settings.expectile
        # Absolute error favours medians, which fall short of heavy-tailed totals. The tilt is the
        # Lagrange multiplier that keeps the fills' total right.
        self.tilt = 0.0

    def slope(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        (target, absolute, squared, bounds, total), candidates = rows[:5], rows[5:]
        offsets, priors = candidates.reshape(2, -1, len(target))
        mixed = _mix(outputs, offsets, priors)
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
