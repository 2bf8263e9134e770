"""A gauge's samples as one value for each series and slot."""

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.numbers import Numbers
from netmend.slots.samples import Samples, Slotted


def one_for_each_slot(
    samples: Samples, name: str, slots: np.ndarray, rule: str | None, live: bool = False
) -> Slotted:
    """With no `rule`, copies count once and other polls are averaged.

    Two values for one time are an error; but a `live` source cannot be corrected, so its last
    one stands.
    """
    numbers, first = samples.columns[name], slots.min(initial=0)
    cells = np.multiply(samples.series, slots.max(initial=0) - first + 1, dtype=np.int64)
    cells += slots - first
    if not _has_repeats(cells):
        return Slotted(samples.series, slots, numbers)
    rows = np.flatnonzero(~np.isnan(numbers.floats))
    rows = rows[np.lexsort((samples.ticks[rows], cells[rows]))]
    if rule is None:
        rows = without_copies(samples, name, rows, live)
    if not len(rows):
        return Slotted(samples.series[rows], slots[rows], numbers.take(rows))
    starts = np.flatnonzero(np.diff(cells[rows], prepend=-1))
    merged = _merged(numbers.floats[rows].astype(float), starts, rule)
    exact = None
    if numbers.exact is not None and np.abs(merged).max() <= np.iinfo(numbers.exact.dtype).max:
        exact = _merged(numbers.exact[rows].astype(object), starts, rule).astype(
            numbers.exact.dtype
        )
    floats = merged.astype(numbers.floats.dtype)
    return Slotted(samples.series[rows[starts]], slots[rows[starts]], Numbers(floats, exact))


def without_copies(samples: Samples, name: str, rows: np.ndarray, live: bool) -> np.ndarray:
    """Of `rows`, in order of series and time, the last for each series and time."""
    again = (np.diff(samples.series[rows]) == 0) & (np.diff(samples.ticks[rows]) == 0)
    if not again.any():
        return rows
    floats, exact = samples.columns[name]
    values = (floats if exact is None else exact)[rows]
    if not live and (clash := again & (values[1:] != values[:-1])).any():
        first, second = map(samples.locate, rows[clash.argmax() :][:2])
        if first.partition(" of ")[2] == second.partition(" of ")[2]:
            first = first.partition(" of ")[0]
        both = f"{first} and {second}" if first != second else f"the rows at {first}"
        raise NetmendError(
            f"{both} give {name!r} two values for one series and time; name every key column with "
            "--keys, pass --timezone if the clocks went back, or combine a gauge's values with "
            "--repeats mean, sum, max or last"
        )
    return rows[np.append(~again, True)]


def _has_repeats(cells: np.ndarray) -> bool:
    if (size := cells.max(initial=0) + 1) > 16 * len(cells):
        return bool((np.diff(np.sort(cells)) == 0).any())
    taken = np.zeros(size, bool)
    taken[cells] = True
    return int(np.count_nonzero(taken)) < len(cells)


def _merged(values: np.ndarray, starts: np.ndarray, rule: str | None) -> np.ndarray:
    sizes = np.diff(starts, append=len(values))
    if rule == "last":
        return values[starts + sizes - 1]
    if rule == "max":
        return np.maximum.reduceat(values, starts)
    totals = np.add.reduceat(values, starts)
    if rule == "sum":
        return totals
    return totals // sizes.astype(object) if values.dtype == object else totals / sizes
