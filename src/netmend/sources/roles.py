"""Which column is the time, which name the series, and which hold values."""

from typing import NamedTuple

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, is_text
from netmend.parsing.numbers import has_units, looks_numeric
from netmend.parsing.options import Names, Reading, as_names, listed
from netmend.parsing.spellings import looks_like_a_date
from netmend.sources.column_names import (
    KEY,
    TIME,
    describes_readings,
    is_named,
    pairs_first,
    speed_column,
    uptime_column,
)
from netmend.sources.copies import formatted_copies, is_epoch, is_time_copy
from netmend.sources.false_keys import false_keys
from netmend.sources.keys import find_keys

__all__ = [
    "Roles",
    "find_roles",
    "has_time",
    "pairs_first",
    "resolve",
    "speed_column",
    "uptime_column",
]


class Roles(NamedTuple):
    """`others` are carried along to the output."""

    time: str
    keys: list[str]
    values: list[str]
    others: list[str]

    @property
    def wide(self) -> bool:
        """With no key and several values, each value column is a series."""
        return not self.keys and len(self.values) > 1

    def describe(self) -> str:
        parts = {"time": [self.time], "keys": self.keys, "values": self.values}
        parts["extras"] = self.others
        return "; ".join(f"{listed(names, 4)} as {role}" for role, names in parts.items() if names)


def find_roles(table: pl.DataFrame, reading: Reading) -> Roles:
    names = data_columns(table)
    keys = None if reading.keys is None else resolve(reading.keys, names)
    given = None if reading.values is None else resolve(reading.values, names)
    extras = [
        name for name in (reading.uptime, reading.minimum, reading.maximum) if isinstance(name, str)
    ]
    free = _without(names, keys or [], given or [], resolve(extras, names))
    dates = [name for name in free if _is_date(table[name])]
    time = resolve(reading.time, names)[0] if reading.time else _find_time(table, free, dates)
    free = [name for name in _without(free, [time], dates) if _may_have_a_role(table[name], time)]
    free, numeric = _candidates(table, free, given or [])
    false = []
    if keys is None:
        keys = find_keys(table, time, free, set(numeric), given is not None, reading)
        false = false_keys(table, time, keys, given or _without(numeric, keys), reading)
        keys, numeric = _without(keys, false), _without(numeric, false)
    else:
        numeric = [name for name in numeric if not _is_numbered_label(table[name])] or numeric
    values = _without(numeric, keys) if given is None else given
    if (keys or false) and given is None:
        values = [name for name in values if table[name].count()] or values
    if not values:
        raise NetmendError(
            f"no column of numbers among {listed(names)}; "
            "export the values as plain numbers, or name their column with --values"
        )
    if len({time, *keys, *values}) < 1 + len(keys) + len(values):
        raise NetmendError("a column can have only one role among --time, --keys and --values")
    return Roles(time, keys, values, _without(names, [time], keys, values))


def resolve(wanted: Names, names: list[str]) -> list[str]:
    """Columns by name, in any letter case."""
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    found = []
    for name in as_names(wanted):
        if name not in known and name.casefold() not in known:
            raise NetmendError(f"there is no column {name!r}; the columns are {listed(names)}")
        found.append(known.get(name) or known[name.casefold()])
    return found


def has_time(table: pl.DataFrame) -> bool:
    return any(is_named(TIME, name) or _is_date(table[name]) for name in table.columns)


def _without(names: list[str], *others: list[str]) -> list[str]:
    unwanted = set[str]().union(*others)
    return [name for name in names if name not in unwanted]


def _candidates(
    table: pl.DataFrame, free: list[str], given: list[str]
) -> tuple[list[str], list[str]]:
    """The columns that may be keys or values, and those of them that hold numbers.

    Beside plain values, a formatted copy of one, a port's speed, a device's uptime or a few numbers
    with units only describe.
    """
    plain = [name for name in free if looks_numeric(table[name])]
    copies = formatted_copies(table, _without(free, plain), given + plain)
    free = _without(free, copies)
    alone = not any(table[name].count() and not is_named(KEY, name) for name in plain)
    with_units = [
        name
        for name in _without(free, plain)
        if has_units(table[name]) and (alone or table[name].n_unique() > 16)
    ]
    numeric = _without(free, _without(free, plain, with_units))
    devices = [name for name in free if describes_readings(name)]
    if given or any(not is_named(KEY, name) for name in _without(numeric, devices)):
        return _without(free, devices), _without(numeric, devices)
    return free, numeric


def _may_have_a_role(column: pl.Series, time: str) -> bool:
    # Zabbix keeps its times' nanoseconds in a column of their own.
    nanoseconds = (time, column.name) == ("clock", "ns")
    return not (
        nanoseconds or column.dtype.is_nested() or _is_row_id(column) or is_time_copy(column)
    )


def _is_numbered_label(column: pl.Series) -> bool:
    """Such as an `ifIndex` that is not among the keys given."""
    return is_named(KEY, column.name) and 2 * column.n_unique() <= len(column) and _is_whole(column)


def _is_whole(column: pl.Series) -> bool:
    return bool(column.head(1000).cast(pl.String).str.contains(r"^\s*\d+\s*$").all())


def _is_date(column: pl.Series) -> bool:
    if not is_text(column):
        return column.dtype in (pl.Datetime, pl.Date)
    cells = map(column.item, range(0, len(column), len(column) // 9 + 1))
    sample = [cell for cell in cells if cell is not None]
    return 2 * sum(map(looks_like_a_date, sample)) > len(sample)


def _is_row_id(column: pl.Series) -> bool:
    """A database's or a test's id, or the nameless first column that pandas and R write."""
    numbered = is_named(r"column_1|unnamed_0|index|row|_?id", column.name) and _is_whole(column)
    own = numbered or is_named(r"(row|record|result|test|event|request|uu)_?id", column.name)
    return own and len(column) > 8 and column.n_unique() == len(column)


def _find_time(table: pl.DataFrame, names: list[str], dates: list[str]) -> str:
    named = [name for name in names if is_named(TIME, name)]
    found = _without(dates, _without(dates, named)) or dates or named
    found = found or [
        name for name in names[:1] if is_epoch(table[name]) or is_named("month", name)
    ]
    if len(found) == 1:
        return found[0]
    raise NetmendError(
        f"cannot tell which column holds the time among {listed(found or names)}; "
        "name it with --time"
    )
