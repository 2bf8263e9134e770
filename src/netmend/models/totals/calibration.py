"""Bounds that cover as stated, and the error to expect, from a trial with the totals."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.models.error_table import error_class
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple, weighted_quantiles

# Cells are calibrated apart by how far the totals narrowed them, and by their width beside their
# size: errors are lopsided where a value is near zero.
NARROWING, WIDTH = np.array([0.6, 0.95]), np.array([0.15, 0.5])
CLASSES = (len(NARROWING) + 1) * (len(WIDTH) + 1)
FEWEST_IN_CLASS = 200
FEWEST_CELLS = 30


class Corrected(NamedTuple):
    """Cells given the totals: the mean, its standard deviation, and the one they had before."""

    mean: np.ndarray
    spread: np.ndarray
    before: np.ndarray

    @property
    def classes(self) -> np.ndarray:
        narrowing = sum(self.spread > edge * self.before for edge in NARROWING)
        width = sum(self.spread > edge * np.abs(self.mean) for edge in WIDTH)
        return np.asarray(narrowing * (len(WIDTH) + 1) + width)


@dataclass(frozen=True)
class Calibration:
    """`reach[c]` is the way to class c's lower and upper bound, and `lean` that to the expectile,
    in standard deviations."""

    reach: np.ndarray
    lean: float
    floor: float

    @classmethod
    def of(
        cls,
        cells: Corrected,
        truth: np.ndarray,
        weights: np.ndarray,
        settings: Settings,
        floor: float,
        alike: float = 1,
    ) -> "Calibration":
        """The cells of a gap share their luck, so `alike` of them are worth only one."""
        tail, misses = (1 - settings.interval) / 2, truth - cells.mean
        if len(truth) < FEWEST_CELLS:
            return cls(np.tile([-2, 2], (CLASSES, 1)) * NormalDist().inv_cdf(1 - tail), 0, floor)
        # Cells on the floor are covered by any bound that reaches it, and must not make up for
        # the others' misses.
        errors, classes, reach = misses / cells.spread, cells.classes, []
        free = _enough(truth > floor, np.ones(len(truth), bool))
        for each in range(CLASSES):
            pool = _enough(classes == each, free)
            count = np.count_nonzero(pool)
            level = max(tail - min((tail * (alike - 1) / count) ** 0.5, tail / 4) - 1 / count, 0)
            levels = np.array([level, 1 - level - 1e-9])
            reach.append(weighted_quantiles(errors[pool], weights[pool], levels))
        lean = expectile_multiple(misses, cells.spread, weights, settings.expectile)
        return cls(np.clip(reach, [-np.inf, 0.1], [-0.1, np.inf]), lean, floor)

    def __call__(self, cells: Corrected) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, and lower and upper bounds."""
        classes = cells.classes
        value, lower, upper = (
            np.maximum(cells.mean + steps * cells.spread, self.floor)
            for steps in (self.lean, *(side.take(classes) for side in self.reach.T))
        )
        return value, np.minimum(lower, value), np.maximum(upper, value)


def error_quantiles(
    shape: tuple[int, ...], truth: np.ndarray, weights: np.ndarray, *guess: np.ndarray
) -> np.ndarray:
    """For an `ErrorTable` of this shape. `guess` is the means, and the lower and upper bounds."""
    mean, lower, upper = guess
    misses = truth - mean
    reach = np.where(misses > 0, upper - mean, mean - lower)
    errors = np.divide(misses, reach, out=np.zeros_like(misses), where=reach > 0)
    classes, levels = error_class(mean, mean - lower, upper - mean), np.arange(shape[1]) + 0.5
    pools = [_enough(classes == each, np.ones(len(mean), bool)) for each in range(shape[0])]
    return np.array([weighted_quantiles(errors[p], weights[p], levels / shape[1]) for p in pools])


def _enough(members: np.ndarray, pool: np.ndarray) -> np.ndarray:
    return members & pool if np.count_nonzero(members & pool) >= FEWEST_IN_CLASS else pool
