"""Quantiles and expectiles that NumPy lacks, or is slow at."""

import numpy as np

from netmend.compute.rows import Rows


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The least values with the shares `levels` of the weight at or below them; NaN if none."""
    if not len(values):
        return np.full(len(levels), np.nan, np.float32)
    order = np.argsort(values)
    ladder = np.cumsum(weights[order], dtype=np.float64)
    return values[order[np.searchsorted(ladder, levels * ladder[-1])]]


def expectile_multiple(
    misses: np.ndarray, steps: np.ndarray, weights: np.ndarray, w: float
) -> float:
    """The multiple of `steps` to add to some means, for the misses to balance at expectile w."""
    multiple = 0.0
    for _ in range(20 if w != 0.5 and len(misses) else 0):
        left = misses - multiple * steps
        stakes = weights * np.where(left > 0, w, 1 - w)
        multiple += float(stakes @ left / (stakes @ steps))
    return multiple if (multiple > 0) == (w > 0.5) else 0.0


def row_quantiles(matrix: np.ndarray, q: float | np.ndarray) -> np.ndarray:
    """Each row's quantile as `np.nanquantile` gives it, in one sort; NaN for an empty row.

    `q` may be an array whose last axis runs over the rows.
    """
    ordered, rows = np.sort(matrix, axis=1), np.arange(len(matrix))
    place = q * np.maximum(np.count_nonzero(matrix == matrix, axis=1) - 1, 0)
    low, high = (
        ordered[rows, np.floor(place).astype(int)],
        ordered[rows, np.ceil(place).astype(int)],
    )
    return low + place % 1 * (high - low)


def row_tops(cells: Rows, share: float) -> np.ndarray:
    """Each row's largest magnitude but for the top `share` of its non-zero ones, rounded up."""
    # Non-negative floats sort as their bits do, so one integer sort orders rows and magnitudes.
    keys = np.sort(cells.owners().astype(np.int64) << 32 | np.abs(cells.values).view(np.int32))
    magnitudes = np.append(keys.astype(np.int32).view(np.float32), np.float32(0))
    nonzero = cells.reduce(np.add, (cells.values != 0).astype(np.float32))
    aside = np.minimum(np.ceil(share * nonzero), nonzero - 1).astype(int)
    return np.where(nonzero > 0, magnitudes[cells.starts[1:] - 1 - aside], 0)
