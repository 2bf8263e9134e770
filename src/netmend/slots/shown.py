"""What a value column's own measurements show about its limits."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netmend.models.ranges import (
    COLUMN_BANDS,
    SERIES_BANDS,
    band_counts,
    extremes,
    piled_up,
    whole_share,
)

_PERCENT = r"(?i)%|percent|pct|(?<![a-z])(util|loss|availability)"
SHARP_CELLS = 20
Task = Callable[[np.ndarray], np.ndarray]
# Runs a task on each stretch of the values, and combines the results.
Reducer = Callable[[Task, Callable[[np.ndarray, np.ndarray], np.ndarray]], np.ndarray]


class Shown(NamedTuple):
    """Each series' `ends`, shape (2, series), and its `ceilings`, on which values sit, or NaN.

    Where values stop short at a `cutoff` with gaps beside it, as probes do at a timeout, the true
    ones lie past it. `excess` is by how much on average, if the gaps continue the values' tail.
    """

    ends: np.ndarray
    ceilings: np.ndarray
    cutoff: float | None
    excess: float

    @classmethod
    def of(cls, values: np.ndarray, name: str) -> "Shown":
        return cls.over(lambda task, _: task(values), name, values.shape[1])

    @classmethod
    def over(cls, reduce: Reducer, name: str, slots: int) -> "Shown":
        ends = reduce(extremes, lambda a, b: np.array([np.fmin(a[0], b[0]), np.fmax(a[1], b[1])]))
        low, high = float(np.fmin.reduce(ends[0])), float(np.fmax.reduce(ends[1]))
        shared = np.repeat([[low], [high]], ends.shape[1], axis=1)

        def counts(values: np.ndarray) -> np.ndarray:
            own, pooled = (
                band_counts(np.ascontiguousarray(values), *x)
                for x in ((ends, SERIES_BANDS), (shared, COLUMN_BANDS))
            )
            return np.concatenate([own[0], pooled.sum(axis=1, dtype=np.int64)])

        own, (cells, beside_gaps) = np.split(reduce(counts, np.add), [-2])
        share = whole_share(low, high, cells[0])
        if low >= 0 and high <= 100 and re.search(_PERCENT, name):
            share = np.fmin(share, 100)
        piled = piled_up(own[:, :2].sum(axis=1), own[:, 2], own.sum(axis=1)) & (ends[0] < ends[1])
        piled |= (ends[0] >= 0) & (ends[1] == 100) & (own[:, 0] > 1)
        ceilings = np.where(piled, ends[1], share)
        top, missing = cells[:2].sum(), slots * np.count_nonzero(own.any(axis=1)) - cells.sum()
        excess = np.clip(
            missing / max(top, 1) * COLUMN_BANDS[1] * (high - low), 0.05 * abs(high), abs(high)
        )
        cut = np.isnan(share) and _stops_short(cells, beside_gaps)
        return cls(ends, ceilings, high if cut else None, float(excess))


def _stops_short(cells: np.ndarray, beside_gaps: np.ndarray) -> bool:
    """Values neither thin out towards the top nor pile up on it, and gaps gather there."""
    top, near = cells[:2].sum(), cells[2]
    sharp = top >= SHARP_CELLS and near / 16 <= top < 3 * near / 4 and cells[0] <= max(top / 4, 2)
    at_top, lower = (
        beside_gaps[:2].sum() / max(top, 1),
        beside_gaps[3:].sum() / max(cells[3:].sum(), 1),
    )
    return bool(sharp and at_top >= 0.3 and 1 - at_top < 0.75 * (1 - lower) and at_top > 2 * lower)
