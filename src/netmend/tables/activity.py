"""Which missing cells stay empty: outside a series' life, in long gaps, in known downtime."""

import numpy as np

# An absence at either end counts as "far longer" than the series' other gaps from here on.
_TIMES_OTHER_GAPS = 3
_LEAST_SLOTS = 12


def gaps(missing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The series, first slot and stop of each run of True in a (series, slots) mask."""
    edges = np.diff(missing, axis=1, prepend=False, append=False)
    series, slots = np.divmod(np.flatnonzero(edges), edges.shape[1])
    return series[::2], slots[::2], slots[1::2]


def covered(
    shape: tuple[int, ...], series: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """The mask that is True in the given runs, which do not overlap."""
    mask = np.zeros(shape, bool)
    mask.ravel()[run_cells(series * shape[1] + first, stop - first)] = True
    return mask


def run_cells(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The flat indices in runs, one run after another."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def outside_lifespans(
    missing: np.ndarray, keep_unseen: bool = False, week: float = np.inf
) -> np.ndarray:
    """Cells before a series existed or after it was retired; all of one that never occurs.

    An absence of over a `week` of slots need only be far longer than the series' mean gap, since
    one long outage in the middle does not show that the link outlived its last measurement.
    """
    series, first, stop = gaps(missing)
    leading, trailing, lengths = first == 0, stop == missing.shape[1], stop - first
    inner = ~(leading | trailing)
    longest = np.zeros(len(missing), np.int64)
    np.maximum.at(longest, series[inner], lengths[inner])
    mean = np.bincount(series, lengths * inner) / np.maximum(np.bincount(series, inner), 1)
    far = far_longer(lengths, longest[series], mean[series], week)
    idle = np.where(leading & trailing, not keep_unseen, ~inner & far)
    return covered(missing.shape, series[idle], first[idle], stop[idle])


def far_longer(
    lengths: np.ndarray, longest: np.ndarray, mean: np.ndarray, week: float
) -> np.ndarray:
    """Which absences are far longer than their series' inner gaps, given the longest and mean."""
    usual = np.where(lengths > week, mean, longest)
    return lengths > np.maximum(_TIMES_OTHER_GAPS * usual, _LEAST_SLOTS)


def in_long_gaps(missing: np.ndarray, max_gap: int) -> np.ndarray:
    series, first, stop = gaps(missing)
    long = stop - first > max_gap
    return covered(missing.shape, series[long], first[long], stop[long])


def gaps_follow_tiny_values(values: np.ndarray) -> bool:
    """Whether the values just before gaps are far smaller than the rest, with no zero anywhere.

    An exporter that leaves out its zeros gives this picture; one that fails does not.
    """
    values = values[:: values.size // 1_000_000 + 1]
    missing = np.isnan(values)
    before_gaps = values[:, :-1][~missing[:, :-1] & missing[:, 1:]]
    measured = values[~missing]
    if len(before_gaps) < 20 or measured.min() <= 0:
        return False
    return bool(np.median(before_gaps) < 0.2 * np.median(measured))
