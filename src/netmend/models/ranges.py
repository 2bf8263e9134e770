"""The range that measurements plainly keep to, from how they lie under their top."""

import numpy as np

from netmend.compute.jit import inlined, kernel

# Bands under the top, as shares of the range. The first is the top itself.
SERIES_BANDS = np.array([0, 0.02, 0.1, 0.5])
COLUMN_BANDS = np.array([0, 0.05, 0.25, 0.5])
TOP_FIELDS = 5
LOW, HIGH, CELLS, ON_TOP, NEAR_TOP = range(TOP_FIELDS)  # the columns of a stream's `tops`


def extremes(values: np.ndarray) -> np.ndarray:
    """Shape (2, series): the least and the greatest of each, or NaN."""
    return np.array([f.reduce(values, axis=1, initial=np.nan) for f in (np.fmin, np.fmax)], float)


@kernel
def band_counts(values: np.ndarray, ends: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Shape (2, series, bands + 1): the values in each band under `ends[1]`, and those of them
    that have a gap on one side."""
    counts = np.zeros((2, len(values), len(bands) + 1), np.int32)
    for series, row in enumerate(values):
        high, size = ends[1, series], ends[1, series] - ends[0, series]
        for slot, value in enumerate(row):
            if value == value:
                band = 0
                for edge in bands:
                    band += high - value > edge * size
                before, after = row[max(slot - 1, 0)], row[min(slot + 1, len(row) - 1)]
                counts[0, series, band] += 1
                counts[1, series, band] += (before != before) | (after != after)
    return counts


def piled_up(on_top: np.ndarray, near_top: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Whether many values sit on a ceiling: in the top band, beside the four times wider next one.

    Small whole numbers leave that next band empty, so they must show more.
    """
    many = np.maximum((0.1 - 0.09 * (near_top > 0)) * cells, 5)
    return (on_top >= many) & (4 * on_top >= 3 * near_top)


def whole_share(low: float, high: float, on_top: float) -> float:
    """1 or 100, if all values are shares and that is reached more than once; otherwise NaN."""
    return high if low >= 0 and (high == 1 or high == 100) and on_top > 1 else np.nan


_piled_up, _whole_share = inlined(piled_up), inlined(whole_share)


@kernel
def follow_tops(tops: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Add a stream's slot to `tops`, of shape (series, 5) and zero at first."""
    for n, row in enumerate(rows):
        own, value = tops[row], values[n]
        if not own[CELLS]:
            own[LOW] = own[HIGH] = value
        own[LOW], own[CELLS] = min(own[LOW], value), own[CELLS] + 1
        distance = abs(value - own[HIGH]) / max(max(own[HIGH], value) - own[LOW], 1e-300)
        if value > own[HIGH]:
            # The bands move up and leave values behind, or a steady rise would pass for a ceiling.
            left = own[ON_TOP] * min(distance / SERIES_BANDS[1], 1)
            own[NEAR_TOP] = (own[NEAR_TOP] + left) * max(1 - distance / SERIES_BANDS[2], 0)
            own[ON_TOP] -= left
            own[HIGH], distance = value, 0.0
        if distance <= SERIES_BANDS[2]:
            own[ON_TOP if distance <= SERIES_BANDS[1] else NEAR_TOP] += 1


@kernel
def stream_ceilings(tops: np.ndarray) -> np.ndarray:
    """Each series' ceiling so far, or NaN."""
    low = top = reached = 0.0
    for own in tops:
        low = min(low, own[LOW])
        if own[HIGH] >= top:
            top, reached = own[HIGH], own[ON_TOP] + reached * (own[HIGH] == top)
    out = np.full(len(tops), _whole_share(low, top, reached))
    for row, own in enumerate(tops):
        if own[LOW] < own[HIGH] and _piled_up(own[ON_TOP], own[NEAR_TOP], own[CELLS]):
            out[row] = own[HIGH]
    return out
