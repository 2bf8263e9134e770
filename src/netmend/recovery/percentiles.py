"""Each series' percentile, by drawing the missing cells from the fills' own errors."""

from statistics import NormalDist

import numpy as np

from netmend.compute.threads import thread_map
from netmend.recovery.blend import Blend
from netmend.recovery.result import Estimate, Percentiles
from netmend.recovery.statistics import row_quantiles
from netmend.status import Status

DRAWS = 16
TASK_CELLS = 200_000


def percentiles(estimate: Estimate, means: np.ndarray, blend: Blend, q: float) -> Percentiles:
    """Fills are smoother than the truth, so their own percentile would come out too central."""
    errors, settings = blend.errors, blend.settings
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
        luck, draws = rng.integers(len(errors), size=gap[-1, -1] + 1), []
        for _ in range(DRAWS):
            # Each gap steps evenly through the errors' quantiles, in an order of its own.
            luck = (luck + (2 * (luck % (len(errors) // DRAWS)) + 1) * (len(errors) // DRAWS)) % len(errors)
            drawn = errors.take(luck).take(gap)
            values = np.maximum(mean + drawn * np.where(drawn > 0, above, below), blend.floor)
            draws.append(row_quantiles(np.where(measured, mean, values), q))
        value, margin = np.mean(draws, axis=0), reach * np.std(draws, axis=0, ddof=1)
        alone = row_quantiles(np.where(measured, mean, np.nan), q)
        lower = np.minimum(np.maximum(value - margin, blend.floor), value)
        return np.array([value, lower, value + margin, alone])

    height = max(TASK_CELLS // means.shape[1], 1)
    parts = thread_map(of_rows, [slice(top, top + height) for top in range(0, len(means), height)])
    return Percentiles(*np.concatenate(list(parts), axis=1))
