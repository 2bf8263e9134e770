"""When a series exists. Outside its life a missing cell is inactive, and no gap to fill.

With hindsight, an absence at either end is judged against the series' other gaps. A stream is
causal: its model retires a series after a long silence, and sums miss the `recently_retired`.
"""

from dataclasses import replace

import numpy as np

from netmend.models.runs import Gaps
from netmend.parsing.durations import DAY
from netmend.slots.dataset import Measure, TimeAxis
from netmend.status import Status

# An absence at either end counts as "far longer" than the series' other gaps from here on.
_TIMES_OTHER_GAPS = 3
_LEAST_SLOTS = 12
# A sum waits for a silent member for a day, a bill for a week; or this many slots if longer.
SUM_PATIENCE, BILL_PATIENCE, _PATIENCE_SLOTS = DAY, 7 * DAY, 96


def with_hindsight(measure: Measure, time: TimeAxis, keep_unseen: bool = False) -> np.ndarray:
    """Each series' first slot and its stop, shape (2, series).

    An absence of over a week need only be far longer than the series' mean gap, since one long
    outage in the middle does not show that the link outlived its last measurement.
    """
    missing = np.isnan(measure.values)
    count, slots = missing.shape
    if (spans := measure.spans) is not None:
        # A counter that is read now and then is alive, though no single slot is measured.
        missing[spans.series, spans.first] = missing[spans.series, spans.stop - 1] = False
    series, first, lengths = Gaps.of(missing)
    leading, trailing = first == 0, first + lengths == slots
    inner = ~(leading | trailing)
    longest = np.zeros(count, np.int64)
    np.maximum.at(longest, series[inner], lengths[inner])
    mean = np.bincount(series, lengths * inner) / np.maximum(np.bincount(series, inner), 1)
    week = 7 * DAY / time.step if time.clock else np.inf
    usual = np.where(lengths > week, mean[series], longest[series])
    far = lengths > np.maximum(_TIMES_OTHER_GAPS * usual, _LEAST_SLOTS)
    idle = np.where(leading & trailing, not keep_unseen, far)
    lifespans = np.repeat([[0], [slots]], count, axis=1)
    lifespans[0, series[idle & leading & ~trailing]] = lengths[idle & leading & ~trailing]
    lifespans[1, series[idle & trailing]] = first[idle & trailing]
    return lifespans


def in_doubt(lifespans: np.ndarray, group: np.ndarray, time: TimeAxis, patience: int) -> np.ndarray:
    """Lengthen lifespans over absences that may as well be outages.

    A series left empty shows as such, but a sum or a percentile that lacks it is just wrong. So its
    absence counts as a gap, unless that passes `patience`, outlasts its life, or is covered by a
    successor in the same `group`.
    """
    slots, (first, stop) = len(time.labels), lifespans.astype(np.int64)
    most = np.minimum(max(patience // time.step * time.clock, _PATIENCE_SLOTS), stop - first)
    starts, stops = group * 3 * (slots + _LEAST_SLOTS) + np.array([first, stop])
    late, early = (first > 0) & (first < stop), (stop < slots) & (first < stop)
    late_by_chance = (first <= most) & ~_near(starts, stops[early])
    early_by_chance = (slots - stop <= most) & ~_near(stops, starts[late])
    return np.array([np.where(late_by_chance, 0, first), np.where(early_by_chance, slots, stop)])


def living(measure: Measure, lifespans: np.ndarray) -> Measure:
    """The measure with these lifespans in place of its own."""
    slots = measure.values.shape[1]
    inactive = outside(lifespans, slots)
    if measure.inactive is not None:
        former = False if measure.lifespans is None else outside(measure.lifespans, slots)
        # What is inactive in every series, as a counter's first slot is, stays so.
        inactive |= measure.inactive & (np.logical_not(former) | measure.inactive.all(axis=0))
    return replace(measure, inactive=inactive, lifespans=lifespans)


def outside(lifespans: np.ndarray, slots: int) -> np.ndarray:
    (first, stop), numbers = lifespans[:, :, None], np.arange(slots)
    return (numbers < first) | (numbers >= stop)


def recently_retired(status: np.ndarray, ages: np.ndarray, step: int) -> np.ndarray:
    """In a stream, the inactive cells that a sum still misses. `ages` count slots of silence."""
    return (status == Status.INACTIVE) & (ages * step <= SUM_PATIENCE)


def in_long_gaps(missing: np.ndarray, max_gap: int) -> np.ndarray:
    gaps = Gaps.of(missing)
    return gaps.pick(gaps.lengths > max_gap).covered(missing.shape)


def _near(slots: np.ndarray, others: np.ndarray) -> np.ndarray:
    low, high = np.searchsorted(np.sort(others), [slots - _LEAST_SLOTS, slots + _LEAST_SLOTS])
    return high > low
