"""Series as they may have been: the fills, moved by errors like those of the trial."""

from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.models.error_table import ErrorTable, error_class
from netmend.models.result import Estimate
from netmend.status import Status

DRAWS = 16
SHARED = 0.5  # of an error's variance is common to its gap, and the rest is the cell's own


class Draws(NamedTuple):
    """`layers`, of shape (3 + DRAWS, rows, slots), has the fills, each bound, and then the draws.

    It is NaN where a row is inactive. `estimated` marks the cells that were not wholly measured.
    """

    layers: np.ndarray
    estimated: np.ndarray

    @classmethod
    def of(
        cls, estimate: Estimate, errors: ErrorTable, limits: np.ndarray, rng: np.random.Generator
    ) -> "Draws":
        """`limits`, of shape (2, series), has the least and the most that a fill may be."""
        estimated = (estimate.status > Status.SUSPECT) & (estimate.status != Status.INACTIVE)
        layers = np.stack([*estimate[:3], *[estimate.values] * DRAWS])
        cells = np.flatnonzero(estimated)
        mean, lower, upper = (part.ravel()[cells] for part in estimate[:3])
        below, above, levels = mean - lower, upper - mean, errors.quantiles.shape[1]
        least, most = limits[:, cells // estimated.shape[1]].astype(mean.dtype)
        least, most = np.minimum(least, lower), np.maximum(most, upper)
        scores, level_of = _normal_scores(levels)
        table = errors.quantiles.astype(np.float32)[:, level_of]
        pool = error_class(mean, below, above).astype(np.int32) * len(level_of) + len(level_of) // 2
        gap = np.cumsum((np.diff(cells, prepend=-2) > 1) | (cells % estimated.shape[1] == 0)) - 1
        # Each gap takes every stratum of the errors once, in an order of its own.
        luck = rng.integers(levels, size=gap.max(initial=0) + 1)
        stride = (2 * rng.integers(DRAWS // 2, size=len(luck)) + 1) * (levels // DRAWS)
        for draw, layer in enumerate(layers[3:]):
            shared = scores[0, (luck + draw * stride) % levels].take(gap)
            own = scores[1].take(rng.integers(levels, size=len(cells)))
            error = table.take(pool + shared + own)
            drawn = mean + error * np.where(error > 0, above, below)
            layer.ravel()[cells] = np.clip(drawn, least, most)
        return cls(layers, estimated)

    def summed(self, rows: np.ndarray, height: int) -> "Draws":
        """Row r is added to row `rows[r]` of `height`; `rows` is sorted."""
        if len(rows) == height == len(set(rows.tolist())):
            return self
        starts, slots = np.flatnonzero(np.diff(rows, prepend=-1)), self.layers.shape[2]
        layers = np.full((len(self.layers), height, slots), np.nan)
        estimated = np.zeros((height, slots), bool)
        if len(rows):
            active = np.logical_or.reduceat(~np.isnan(self.layers[0]), starts)
            sums = np.add.reduceat(np.nan_to_num(self.layers), starts, axis=1, dtype=float)
            layers[:, rows[starts]] = np.where(active, sums, np.nan)
            estimated[rows[starts]] = np.logical_or.reduceat(self.estimated, starts)
        return Draws(layers, estimated)

    def plus(self, other: "Draws") -> "Draws":
        both = self.layers + other.layers
        either = np.where(np.isnan(both), np.fmax(self.layers, other.layers), both)
        return Draws(either, self.estimated | other.estimated)

    def larger(self, other: "Draws") -> "Draws":
        return Draws(np.fmax(self.layers, other.layers), self.estimated | other.estimated)


@cache
def _normal_scores(levels: int) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian copula in whole numbers: the scores of a gap's luck and of a cell's own.

    Also the level of the error for each sum of the two, from the least to the greatest.
    """
    scores = 128 * np.array([NormalDist().inv_cdf((n + 0.5) / levels) for n in range(levels)])
    parts = np.rint(np.sqrt([[SHARED], [1 - SHARED]]) * scores).astype(np.int32)
    most = parts[:, -1].sum()
    return parts, np.searchsorted((scores[1:] + scores[:-1]) / 2, np.arange(-most, most + 1))
