"""Stacking: for each kind of cell, the weights that mix the candidates best on the whole."""

from typing import NamedTuple

import numpy as np

from netmend.models.batch.capacity import MODEST
from netmend.models.batch.evidence import ONE_SIDED, Clues

CELLS, STEPS, RATE = 5000, 40, 0.3
LENT_TIMES, LENDING = 5, 0.15
SHARPNESS = 4


class Stakes(NamedTuple):
    """Each cell's weight in the absolute error, the squared error, the bounds and the total.

    Large cells count for more, as they do for users, but only up to a point: past it a few spikes
    would be learned by heart.
    """

    absolute: np.ndarray
    squared: np.ndarray
    bounds: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, unit: np.ndarray, misses: np.ndarray, weights: np.ndarray, cap: float) -> "Stakes":
        unit, misses, weights = (
            unit.astype(float),
            np.abs(misses, dtype=float),
            weights / weights.mean(),
        )
        size = np.minimum(unit, np.quantile(unit, cap))
        size *= weights / (weights * size).mean()
        typical_miss = (weights @ misses**2 + 1e-60) / (weights @ misses + 1e-30)
        squared = size * np.clip(unit / typical_miss, 0.2, 3.0)
        return cls(size + 0.1 * weights, squared, size + weights, size)


def scatter(candidates: np.ndarray, clues: Clues) -> np.ndarray:
    """A first measure of each cell's uncertainty."""
    return np.abs(candidates - candidates.mean(axis=0)).mean(axis=0) + clues.least


def drawn(chances: np.ndarray, count: int) -> np.ndarray:
    """A systematic sample of cells, each as often as its chance says."""
    ladder = np.cumsum(chances, dtype=float)
    return np.searchsorted(ladder, (np.arange(count) + 0.5) / count * ladder[-1])


def separate_times(kind: np.ndarray, began: np.ndarray, stakes: np.ndarray) -> np.ndarray:
    """For each kind of cell, at how many times, in effect, its gaps began."""
    times, kinds = int(began.max()) + 1, ONE_SIDED + 1
    table = np.bincount(kind * np.int64(times) + began, stakes, kinds * times).reshape(kinds, -1)
    return table.sum(axis=1) ** 2 / (np.square(table).sum(axis=1) + 1e-60)


def stack(
    clues: Clues,
    truth: np.ndarray,
    weights: np.ndarray,
    began: np.ndarray,
    cap: float = MODEST.size_cap,
) -> np.ndarray:
    """Weights of shape (candidates, kinds) that sum to 1, by exponentiated gradient descent."""
    candidates = clues.candidates
    unit = scatter(candidates, clues)
    stakes, found = Stakes.of(unit, truth - candidates.mean(axis=0), weights, cap), []
    chances = stakes.absolute + stakes.squared
    times = separate_times(clues.kind, began, chances)
    # A kind counts as the times that it was tried at, and a kind with few leans on those beside it.
    chances *= (
        np.minimum(times, LENT_TIMES) / (np.bincount(clues.kind, chances, len(times)) + 1e-30)
    ).take(clues.kind)
    for kind, own in enumerate(times):
        lent = LENDING ** np.abs(np.arange(len(times)) - kind)
        lent[kind] = max(own / LENT_TIMES, 1)
        cells = drawn(chances * lent.take(clues.kind), CELLS)
        errors = np.clip((candidates[:, cells] - truth[cells]) / unit[cells], -30, 30)
        absolute = stakes.absolute[cells] / (stakes.absolute[cells] + stakes.squared[cells])
        found.append(_descend(errors, absolute.astype(np.float32)))
    return np.array(found, np.float32).T


def _descend(errors: np.ndarray, absolute: np.ndarray) -> np.ndarray:
    """`absolute` is the share of each cell's loss that is absolute error; the rest is squared."""
    logits = -SHARPNESS * np.log(np.abs(errors).mean(axis=1) + 1e-6)
    velocity = np.zeros_like(logits)
    for step in range(STEPS + 1):
        mix = np.exp(logits - logits.max())
        mix /= mix.sum()
        error = mix @ errors
        slope = errors @ (absolute * np.sign(error) + (1 - absolute) * error)
        slope -= mix @ slope
        velocity = 0.7 * velocity + slope / (np.sqrt(mix @ slope**2) + 1e-9)
        logits -= RATE * (1 - step / STEPS) * velocity.clip(-5, 5)
    return mix


def stacked_error(clues: Clues, truth: np.ndarray, weights: np.ndarray, began: np.ndarray) -> float:
    """The stack's absolute error on the cells that it is fitted to."""
    mixed = (stack(clues, truth, weights, began).take(clues.kind, axis=1) * clues.candidates).sum(
        axis=0
    )
    return float(weights @ np.abs(mixed - truth))
