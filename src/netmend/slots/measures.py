"""One value column, placed on the grid, as a matrix of series × slots."""

import logging
from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.durations import DAY
from netmend.parsing.numbers import Numbers
from netmend.parsing.options import Reading, as_names
from netmend.slots import counters
from netmend.slots.dataset import Measure
from netmend.slots.grid import Placement
from netmend.slots.lifespans import outside_lifespans

log = logging.getLogger("netmend")


def to_measure(
    name: str, numbers: Numbers, placement: Placement, count: int, reading: Reading
) -> Measure:
    """`numbers` has one entry for each placed row, and `count` is the number of series."""
    shape = (count, len(placement.axis.labels))
    if _is_counter(name, reading):
        measure = counters.increases(numbers, placement, shape)
    else:
        if reading.counter is None:
            refuse_cumulative(name, numbers, placement)
        measure = _scattered(name, numbers, placement, shape, reading.repeats)
    if reading.absent == "zero":
        absent = np.ones(shape, bool)
        absent[placement.series, placement.slots] = False
        measure.values[absent & np.isnan(measure.values)] = 0
    if reading.extend:
        return measure
    week = 7 * DAY / placement.axis.step if placement.axis.clock else np.inf
    idle = outside_lifespans(np.isnan(measure.values), reading.all_pairs, week)
    return replace(measure, inactive=idle if measure.inactive is None else idle | measure.inactive)


def refuse_cumulative(name: str, numbers: Numbers, placement: Placement) -> None:
    if counters.looks_cumulative(numbers, placement):
        raise NetmendError(
            f"column {name!r} only ever rises, like a cumulative counter; pass --counter to "
            "fill its increase in each slot, --no-counter to fill it as it is, or leave it out "
            "with --values"
        )


def _is_counter(name: str, reading: Reading) -> bool:
    if reading.counter is None or isinstance(reading.counter, bool):
        return bool(reading.counter)
    return name.casefold() in (given.casefold() for given in as_names(reading.counter))


def _scattered(
    name: str, numbers: Numbers, placement: Placement, shape: tuple[int, int], rule: str | None
) -> Measure:
    cells = np.multiply(placement.series, shape[1], dtype=np.int64)
    cells += placement.slots
    values = np.full(shape, np.nan, numbers.floats.dtype)
    values.ravel()[cells] = numbers.floats
    taken = np.zeros(values.size, bool)
    taken[cells] = True
    if np.count_nonzero(taken) < len(cells):
        cells, numbers = one_for_each_cell(name, numbers, cells, placement, rule)
        values.ravel()[cells] = numbers.floats
    if numbers.exact is None:
        return Measure(values)
    exact = np.zeros(shape, numbers.exact.dtype)
    exact.ravel()[cells] = numbers.exact
    return Measure(values, exact=exact)


def one_for_each_cell(
    name: str, numbers: Numbers, cells: np.ndarray, placement: Placement, rule: str | None
) -> tuple[np.ndarray, Numbers]:
    """One value for each cell. With no rule, copies count once and other polls are averaged."""
    rows = np.flatnonzero(~np.isnan(numbers.floats))
    if not len(rows):
        return cells, numbers
    rows = rows[np.lexsort((placement.ticks(rows), cells[rows]))]
    if rule is None:
        rows = _without_copies(name, numbers, cells, placement, rows)
    starts = np.flatnonzero(np.diff(cells[rows], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    if rule is None and not placement.binned and (shared := np.count_nonzero(sizes > 1)):
        log.warning("%s: %d slots hold several polls, which were averaged.", name, shared)

    def merge(values: np.ndarray) -> np.ndarray:
        if rule == "last":
            return values[starts + sizes - 1]
        if rule == "max":
            return np.maximum.reduceat(values, starts)
        totals = np.add.reduceat(values, starts)
        if rule == "sum":
            return totals
        return totals // sizes.astype(object) if values.dtype == object else totals / sizes

    floats = merge(numbers.floats[rows].astype(float))
    if numbers.exact is None or np.abs(floats).max() > np.iinfo(numbers.exact.dtype).max:
        return cells[rows[starts]], Numbers(floats)
    exact = merge(numbers.exact[rows].astype(object)).astype(numbers.exact.dtype)
    return cells[rows[starts]], Numbers(floats, exact)


def _without_copies(
    name: str, numbers: Numbers, cells: np.ndarray, placement: Placement, rows: np.ndarray
) -> np.ndarray:
    again = (np.diff(cells[rows]) == 0) & (np.diff(placement.ticks(rows)) == 0)
    values = (numbers.floats if numbers.exact is None else numbers.exact)[rows]
    if (clash := again & (values[1:] != values[:-1])).any():
        first, second = (locate(placement.table, r) for r in rows[clash.argmax() :][:2])
        if first.partition(" of ")[2] == second.partition(" of ")[2]:
            first = first.partition(" of ")[0]
        raise NetmendError(
            f"{first} and {second} give {name!r} two values for one series and time; name every "
            "key column with --keys, pass --timezone if the clocks went back, or combine them "
            "with --repeats mean, sum, max or last"
        )
    return rows[np.append(True, ~again)]
