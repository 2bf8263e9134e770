"""Loss that rises with load, as when a busy router drops its polls or its flow records.

Let odds(u) be the odds of losing a cell whose value has rank u in its series. Among cells whose
neighbours have some rank, the lost ones then number Σ odds(u) over the measured ones. That gives an
equation for each rank of the neighbours, in which no lost value appears.
"""

from itertools import combinations

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.panel import Panel, Spots
from netmend.models.runs import Gaps, run_cells

SOME_CELLS = 300_000
BINS = 12
POWERS = np.array([0, 1, 2, 4, 8])  # of the rank, of which the odds are a non-negative sum
LEAST_RISE, SURE = 1.3, 5.0  # from the lower third of ranks to the upper: a ratio, and in sigmas


def loss_odds(panel: Panel, scatter: Gaps) -> np.ndarray | None:
    """For each measured cell, the odds of losing one like it; None if they do not rise."""
    stride = panel.size // SOME_CELLS + 1
    some = panel.where(panel.cells.spread(np.arange(len(panel.keys)) % stride == 0))
    series, starts, lengths = scatter.pick(scatter.series % stride == 0)
    if not (some.size and len(series)):
        return None
    lost = Spots(
        series.repeat(lengths).astype(np.int32), run_cells(starts, lengths).astype(np.int32)
    )
    ranks = _ranks(some.cells)
    seen_bins, lost_bins = (
        np.minimum(BINS * some.neighbours(spots).interpolate(ranks), BINS - 1).astype(int)
        for spots in (some.spots, lost)
    )
    seen, missed = (np.bincount(bins, minlength=BINS) + 1.0 for bins in (seen_bins, lost_bins))
    low, high = (
        np.array([missed[part].sum(), seen[part].sum()])
        for part in np.s_[: BINS // 3, -BINS // 3 :]
    )
    rise = np.log(high[0] / high[1] * low[1] / low[0])
    if rise < max(np.log(LEAST_RISE), SURE * np.sqrt(np.sum(1 / low + 1 / high))):
        return None
    sums = np.array([np.bincount(seen_bins, ranks**power, BINS) for power in POWERS]).T
    weights = _nonnegative_fit(sums / np.sqrt(missed)[:, None], np.sqrt(missed))
    ranks = ranks if stride == 1 else _ranks(panel.cells)
    return np.polynomial.polynomial.polyval(ranks, np.bincount(POWERS, weights))


def _ranks(cells: Rows) -> np.ndarray:
    """From 0 to 1 within each row. Equal values share their mean rank."""
    bits = cells.values.view(np.int32).astype(np.int64)
    keys = (cells.owners().astype(np.int64) << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    _, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[place] - cells.spread(cells.starts[:-1])
    return (ranks / cells.spread(cells.lengths)).astype(np.float32)


def _nonnegative_fit(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares with at most three of the few columns, by trying every choice."""
    columns, fits = range(matrix.shape[1]), []
    for chosen in (list(each) for count in (1, 2, 3) for each in combinations(columns, count)):
        fits.append(weights := np.zeros(len(columns)))
        weights[chosen] = np.maximum(np.linalg.lstsq(matrix[:, chosen], target)[0], 0)
    return min(fits, key=lambda weights: np.square(matrix @ weights - target).sum())
