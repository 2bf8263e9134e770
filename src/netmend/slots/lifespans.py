"""Which missing cells stay empty: outside a series' life, in long gaps, in known downtime."""

import numpy as np

from netmend.models.runs import Gaps
from netmend.parsing.durations import DAY
from netmend.slots.dataset import TimeAxis

# An absence at either end counts as "far longer" than the series' other gaps from here on.
_TIMES_OTHER_GAPS = 3
_LEAST_SLOTS = 12
# A sum waits for a silent member for a day, or for this many slots if that is longer.
_SUM_PATIENCE_SLOTS = 96


def outside_lifespans(
    missing: np.ndarray, keep_unseen: bool = False, week: float = np.inf
) -> np.ndarray:
    """Cells before a series existed or after it was retired; all of one that never occurs.

    An absence of over a `week` of slots need only be far longer than the series' mean gap, since
    one long outage in the middle does not show that the link outlived its last measurement.
    """
    series, first, lengths = gaps = Gaps.of(missing)
    leading, trailing = first == 0, first + lengths == missing.shape[1]
    inner = ~(leading | trailing)
    longest = np.zeros(len(missing), np.int64)
    np.maximum.at(longest, series[inner], lengths[inner])
    mean = np.bincount(series, lengths * inner) / np.maximum(np.bincount(series, inner), 1)
    far = far_longer(lengths, longest[series], mean[series], week)
    idle = np.where(leading & trailing, not keep_unseen, ~inner & far)
    return gaps.pick(idle).covered(missing.shape)


def far_longer(
    lengths: np.ndarray, longest: np.ndarray, mean: np.ndarray, week: float
) -> np.ndarray:
    """Which absences are far longer than their series' inner gaps, given the longest and mean."""
    usual = np.where(lengths > week, mean, longest)
    return lengths > np.maximum(_TIMES_OTHER_GAPS * usual, _LEAST_SLOTS)


def lifespans_in_sums(lifespans: np.ndarray, group: np.ndarray, time: TimeAxis) -> np.ndarray:
    """Lengthen lifespans, of shape (2, series), over absences that may as well be outages.

    A series left empty shows as such, but a sum that lacks it just looks low. So its absence counts
    as a gap, unless that is long, outlasts its life, or is covered by a successor in the same sum.
    """
    slots, (first, stop) = len(time.labels), lifespans.astype(np.int64)
    most = np.minimum(max(DAY // time.step * time.clock, _SUM_PATIENCE_SLOTS), stop - first)
    starts, stops = group * 3 * (slots + _LEAST_SLOTS) + np.array([first, stop])
    late, early = (first > 0) & (first < stop), (stop < slots) & (first < stop)
    late_by_chance = (first <= most) & ~_near(starts, stops[early])
    early_by_chance = (slots - stop <= most) & ~_near(stops, starts[late])
    return np.array([np.where(late_by_chance, 0, first), np.where(early_by_chance, slots, stop)])


def inactive_in_sums(inactive: np.ndarray, group: np.ndarray, time: TimeAxis) -> np.ndarray:
    """`lifespans_in_sums` for a mask. Slots with no active series, like a counter's first, stay."""
    slots = np.arange(inactive.shape[1])
    lifespans = np.array([inactive.argmin(axis=1), len(slots) - inactive[:, ::-1].argmin(axis=1)])
    (first, stop), (new_first, new_stop) = (
        spans[:, :, None] for spans in (lifespans, lifespans_in_sums(lifespans, group, time))
    )
    gained = (new_first <= slots) & (slots < first) | (stop <= slots) & (slots < new_stop)
    return inactive & ~gained | inactive.all(axis=0)


def _near(slots: np.ndarray, others: np.ndarray) -> np.ndarray:
    low, high = np.searchsorted(np.sort(others), [slots - _LEAST_SLOTS, slots + _LEAST_SLOTS])
    return high > low


def in_long_gaps(missing: np.ndarray, max_gap: int) -> np.ndarray:
    gaps = Gaps.of(missing)
    return gaps.pick(gaps.lengths > max_gap).covered(missing.shape)
