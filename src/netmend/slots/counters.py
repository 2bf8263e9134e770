"""Cumulative counters: readings to the increase in each slot, through resets and wraps."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.numbers import Numbers
from netmend.slots.dataset import Measure, Spans
from netmend.slots.grid import Placement

_SAMPLED_SERIES = 24


def increases(numbers: Numbers, placement: Placement, shape: tuple[int, int]) -> Measure:
    """Slot t holds the increase since slot t − 1, so the first slot has none."""
    if (negative := numbers.floats < 0).any():
        raise NetmendError(
            f"{locate(placement.table, int(negative.argmax()))}: a counter cannot be negative; "
            "leave the cell empty, or name the counter columns with --counter"
        )
    values = np.full(shape, np.nan)
    none = np.empty(0, np.int64)
    spans = [Spans(none, none, none, np.empty(0))]
    for series, rows in _rows_by_series(np.flatnonzero(~np.isnan(numbers.floats)), placement):
        ticks = placement.ticks(rows)
        rises = rises_between(numbers.take(rows), np.diff(ticks))
        if (clash := (np.diff(ticks) == 0) & (rises != 0)).any():
            raise NetmendError(
                f"{locate(placement.table, rows[clash.argmax() + 1])}: a second reading of one "
                "counter at one time; name every key column with --keys, or pass --timezone if "
                "the clocks went back"
            )
        if placement.binned:
            slots, rises = _at_slot_times(rises, ticks, placement)
        else:
            slots, rises = _at_last_readings(rises, placement.slots[rows])
        adjacent = np.diff(slots) == 1
        values[series, slots[1:][adjacent]] = rises[adjacent]
        known = ~adjacent & ~np.isnan(rises)
        owner = np.full(np.count_nonzero(known), series)
        spans.append(Spans(owner, slots[:-1][known] + 1, slots[1:][known] + 1, rises[known]))
    inactive = np.zeros(shape, bool)
    inactive[:, 0] = True
    joined = Spans(*map(np.concatenate, zip(*spans, strict=True)))
    return Measure(values, inactive, spans=joined, derived=("increase",))


def rises_between(readings: Numbers, waits: np.ndarray) -> np.ndarray:
    """What one counter gained from each reading to the next; NaN where that is unknown.

    A fall is a wrap if going round the top takes a believable rate, and a reset otherwise.
    """
    counts = readings.floats.astype(float) if readings.exact is None else readings.exact
    fell = counts[1:] < counts[:-1]
    # Unsigned subtraction is exact, and goes round 2^64 just as the counter does.
    steps = np.diff(counts if readings.exact is None else counts.astype(np.uint64)).astype(float)
    rises = np.where(fell, np.nan, steps)
    if not fell.any() or fell.all():
        return rises
    waits = np.maximum(waits, 1)
    rates = rises[~fell] / waits[~fell]
    narrow = counts.max() < 2**32
    around = steps + 2**32 if narrow else steps if readings.exact is not None else steps + 2.0**64
    wrapped = fell & (around <= 2 * np.quantile(rates, 0.99) * waits)
    rises[wrapped] = around[wrapped]
    if narrow and wrapped.any():
        # Over a long gap a 32-bit counter may have gone round once more, unseen.
        rises[(np.median(rates) * waits > rises + 2**31) & (waits > 1.5 * np.median(waits))] = (
            np.nan
        )
    return rises


def looks_cumulative(numbers: Numbers, placement: Placement) -> bool:
    """Whether most series that move at all rise steadily, and fall only as a reset does."""
    count = int(placement.series.max()) + 1
    sampled = np.arange(count) % (count // _SAMPLED_SERIES + 1) == 0
    rows = np.flatnonzero(sampled[placement.series])
    rows = rows[~np.isnan(numbers.floats[rows])]
    moving = rising = evidence = 0
    for _, own in islice(_rows_by_series(rows, placement), _SAMPLED_SERIES):
        counts = (numbers.floats if numbers.exact is None else numbers.exact)[own]
        ups, fell = int(np.sum(counts[1:] > counts[:-1])), counts[1:] < counts[:-1]
        moving += ups > 0
        resets = counts[1:][fell] < counts[:-1][fell] / 2
        if ups >= max(4, 5 * len(resets)) and resets.all() and counts.min() >= 0:
            rising, evidence = rising + 1, evidence + ups
    return evidence >= 10 and 2 * rising > moving


def _rows_by_series(rows: np.ndarray, placement: Placement) -> Iterator[tuple[int, np.ndarray]]:
    """Each series with its rows in time order."""
    rows = rows[np.lexsort((placement.ticks(rows), placement.series[rows]))]
    for own in np.split(rows, np.flatnonzero(np.diff(placement.series[rows])) + 1):
        if len(own):
            yield int(placement.series[own[0]]), own


def _at_last_readings(rises: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots that have a reading, and the rise from each one's last reading to the next's."""
    last = np.flatnonzero(np.diff(slots, append=slots[-1] + 1))
    return slots[last], np.add.reduceat(rises, last[:-1]) if len(last) > 1 else rises[:0]


def _at_slot_times(
    rises: np.ndarray, ticks: np.ndarray, placement: Placement
) -> tuple[np.ndarray, np.ndarray]:
    """The same for slots of several polls: the counter is read off at each slot's own time."""
    edges = placement.axis.ticks
    slots = np.flatnonzero((edges >= ticks[0]) & (edges <= ticks[-1]))
    before = np.searchsorted(ticks, edges[slots], side="right") - 1
    after = np.searchsorted(ticks, edges[slots])
    resets = np.append(0, np.cumsum(np.isnan(rises)))
    # A series may be polled less often than the rest.
    own = min(float(np.median(np.diff(ticks))), placement.axis.step) if len(ticks) > 1 else 0
    close = ticks[after] - ticks[before] <= 1.5 * max(placement.poll or placement.axis.step, own)
    known = close & (resets[before] == resets[after])
    total = np.append(0, np.nancumsum(rises))
    totals = np.interp(edges[slots[known]] - ticks[0], ticks - ticks[0], total)
    return slots[known], np.where(np.diff(resets[before[known]]) > 0, np.nan, np.diff(totals))
