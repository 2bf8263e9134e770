"""Columns that look like keys but only describe each reading, and so would invent series.

Their labels take turns within what is really one series: at random, like the server that a speed
test chose, or once, like an `ifIndex` that a reboot renumbered.
"""

from itertools import chain, combinations

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.parsing.stamps import parse_stamps
from netmend.sources.column_names import DESTINATION, ORIGIN, is_named
from netmend.sources.copies import is_formatted_number
from netmend.sources.keys import MOST_KEYS, repeats, some_times

_INDEX = r"(.*_)?(if_?|snmp_?|port_?)(index|idx)|(port|interface|if)_?id|index"
_NAME = r"(.*_)?(if_?)?(name|descr|description|alias)|interface|iface|port|link"
_LEAST_ROWS, _MOST_ROWS = 24, 20_000
_TICK = "#tick"


def false_keys(
    table: pl.DataFrame, time: str, keys: list[str], values: list[str], reading: Reading
) -> list[str]:
    """Those of the `keys`, and of the `values` that go with them, that are only extras."""
    if not keys or len(table) < _LEAST_ROWS:
        return []
    table = table.select(list(dict.fromkeys([time, *keys, *values[:MOST_KEYS]])))
    false = _renumbered(table, time, keys, reading)
    keys = [name for name in keys if name not in false]
    if all(any(is_named(end, name) for name in keys) for end in (ORIGIN, DESTINATION)):
        return false  # A mesh may well be probed one pair at a time.
    return false + _chosen_each_time(
        table.head(_MOST_ROWS), time, keys, values[:MOST_KEYS], reading
    )


def _renumbered(table: pl.DataFrame, time: str, keys: list[str], reading: Reading) -> list[str]:
    indices = [name for name in keys if is_named(_INDEX, name)]
    rest = [name for name in keys if name not in indices]
    if not (indices and any(is_named(_NAME, name) for name in rest)):
        return []
    sample = some_times(table.select(time, *keys), time)
    series = _count(sample, keys)
    if series == _count(sample, rest) or repeats(sample, [time, *rest]) > repeats(
        sample, [time, *keys]
    ):
        return []
    if (timed := _in_time_order(sample, time, reading)) is None:
        return []
    # Ports that are polled one after another change places in every round.
    return indices if _turns(timed, keys, rest) <= min(2 * series, len(sample) // 5) else []


def _chosen_each_time(
    head: pl.DataFrame, time: str, keys: list[str], values: list[str], reading: Reading
) -> list[str]:
    varying = [name for name in keys if head[name].n_unique() > 1]
    series, timed = _count(head, varying), None
    for own in chain.from_iterable(combinations(varying[:6], size) for size in range(3)):
        kept = list(own)
        if (count := _count(head, kept)) == series or repeats(head, [time, *kept]) > 0.05:
            continue
        if timed is None and (timed := _in_time_order(head, time, reading)) is None:
            break
        if _is_one_series(timed, varying, kept):
            false = [name for name in varying if _count(head, [*{*kept, name}]) > count]
            labels = [name for name in false if not is_formatted_number(head[name])]
            return false + _tied_to(head, labels, [n for n in keys if n not in false], values)
    return []


def _tied_to(
    head: pl.DataFrame, labels: list[str], kept: list[str], values: list[str]
) -> list[str]:
    """The `values` that the labels fix, like a server's distance. The rest must not follow them."""
    if not labels:
        return []
    series = _count(head, kept + labels)
    tied = [
        n for n in values if _count(head, [*kept, *labels, n]) == series and head[n].n_unique() > 1
    ]
    measured = [name for name in values if name not in tied]
    if any(_depends_on(head, name, labels, kept) for name in measured or values):
        raise NetmendError(
            f"the labels in {listed(labels)} take turns and together make one whole series, yet "
            f"their values differ; set --keys to {','.join(kept)!r} if they only describe each "
            f"reading, or to {','.join(kept + labels)!r} if each is a series to fill"
        )
    return tied if measured else []


def _count(table: pl.DataFrame, names: list[str]) -> int:
    return table.select(names).n_unique() if names else 1


def _in_time_order(table: pl.DataFrame, time: str, reading: Reading) -> pl.DataFrame | None:
    """None if the times are at fault, which is reported when they are read in earnest."""
    try:
        stamps = parse_stamps(table, time, reading)
    except NetmendError:
        return None
    return table.with_columns(pl.Series(_TICK, stamps.ticks[stamps.codes])).sort(_TICK)


def _turns(timed: pl.DataFrame, keys: list[str], kept: list[str]) -> int:
    """The unbroken runs of one label, within the series that the `kept` keys make."""
    runs = timed.sort(*kept, _TICK).select(pl.struct(keys).rle_id().max())
    return int(runs.item()) + 1


def _waits(timed: pl.DataFrame, keys: list[str]) -> np.ndarray:
    waits = pl.col(_TICK).diff()
    return timed.select(waits.over(keys) if keys else waits).to_series().drop_nulls().to_numpy()


def _is_one_series(timed: pl.DataFrame, keys: list[str], kept: list[str]) -> bool:
    """Whether the rows keep to one interval together, seldom in one slot, and to none apart.

    Staggered polls share no slot either, but each has its own longer interval.
    """
    together, apart = _waits(timed, kept), _waits(timed, keys)
    returns = _turns(timed, keys, kept) - _count(timed, keys)
    if not returns or 2 * len(apart) < len(timed) or not (step := np.median(together)):
        return False
    whole = np.mean(np.abs(together / step - 1) < 0.25) >= 0.7
    if not whole or 10 * np.sum(together < 0.6 * step) > returns:
        return False
    if (own := np.quantile(apart, 0.25, method="lower")) < 1.5 * step:
        return True
    return bool(np.mean(np.abs(apart / own - np.rint(apart / own)) < 0.2) < 0.8)


def _depends_on(table: pl.DataFrame, name: str, labels: list[str], kept: list[str]) -> bool:
    """Whether the labels account for most of the variance in a value column's ranks."""
    ranks = table[name].cast(pl.Float64, strict=False).rank()
    table = table.with_columns(ranks).drop_nulls(name)

    def variance_within(keys: list[str]) -> float:
        mean = pl.col(name).mean().over(keys) if keys else pl.col(name).mean()
        squares = table.select((pl.col(name) - mean).pow(2).sum()).item()
        return float(squares / max(len(table) - _count(table, keys), 1))

    return 2 * variance_within(kept + labels) < variance_within(kept)
