"""Each series' percentile, by drawing the missing cells from the fills' own errors."""

from statistics import NormalDist

import numpy as np

from netmend.compute.threads import thread_map
from netmend.recovery.blend import Blend, error_class
from netmend.recovery.result import Estimate, Percentiles
from netmend.recovery.statistics import row_quantiles
from netmend.status import Status

DRAWS = 16
TASK_CELLS = 200_000


def percentiles(estimate: Estimate, means: np.ndarray, blend: Blend, q: float) -> Percentiles:
    """Fills are smoother than the truth, so their own percentile would come out too central."""
    errors, levels, settings = (
        blend.errors.astype(np.float32),
        blend.errors.shape[1],
        blend.settings,
    )
    reach = NormalDist().inv_cdf(0.5 + settings.interval / 2) * (1 + 2 / DRAWS)

    def of_rows(rows: slice) -> np.ndarray:
        rng = np.random.default_rng([settings.seed, 0x9C, rows.start])
        mean, status = means[rows], estimate.status[rows]
        below, above = mean - estimate.lower[rows], estimate.upper[rows] - mean
        measured = status <= Status.SUSPECT
        # All cells of a gap share their luck: the cautious view of how errors hang together.
        starts = measured.copy()
        starts[:, 0] = True
        gap = starts.cumsum().reshape(starts.shape) - 1
        luck, draws = rng.integers(levels, size=gap[-1, -1] + 1), []
        pool = error_class(mean, below, above).astype(np.int32) * levels
        # Each gap takes every stratum of the errors once, in an order of its own.
        stride = (2 * rng.integers(DRAWS // 2, size=len(luck)) + 1) * (levels // DRAWS)
        for draw in range(DRAWS):
            drawn = errors.take(pool + ((luck + draw * stride) % levels).take(gap))
            values = np.maximum(mean + drawn * np.where(drawn > 0, above, below), blend.floor)
            draws.append(row_quantiles(np.where(measured, mean, values), q))
        value, margin = np.mean(draws, axis=0), reach * np.std(draws, axis=0, ddof=1)
        alone = row_quantiles(np.where(measured, mean, np.nan), q)
        lower = np.minimum(np.maximum(value - margin, blend.floor), value)
        return np.array([value, lower, value + margin, alone])

    height = max(TASK_CELLS // means.shape[1], 1)
    parts = thread_map(of_rows, [slice(top, top + height) for top in range(0, len(means), height)])
    return Percentiles(*np.concatenate(list(parts), axis=1))
