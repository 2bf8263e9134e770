"""Which column is the time, which name the series, and which hold values."""

import re
from typing import NamedTuple

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, is_text
from netmend.parsing.numbers import has_units, looks_numeric
from netmend.parsing.options import Names, Reading, as_names, listed
from netmend.parsing.spellings import looks_like_a_date

_TIME = r"(time|timestamp|time_stamp|datetime|date_time|date|ts|t|slot|epoch|clock|unixtime)"
_TIME += r"(_(utc|gmt|local|unix|epoch|s|ms|us|ns))?"
_NODE = r"(node|host|router|device|site|pop|region|city|as|asn|ip|addr|address|port|name|id)"
_ORIGIN = rf"({_NODE}_)?(origin|orig|source|src|from|sender)(_?{_NODE})?"
_DESTINATION = rf"({_NODE}_)?(destination|dest|dst|target|to|receiver)(_?{_NODE})?"
_KEY = rf"{_ORIGIN}|{_DESTINATION}|{_NODE}|.*_id|if_?(index|name|descr)|interface|link|vlan|"
_KEY += r"probe|instance|series|sensor|station|proto|protocol|direction|metric|table|(item|host)id"
_VALUE = r"value|val|(.*_)?(bytes|octets|packets|pkts|[kmg]?bps|count|rtt|latency|traffic)(_.*)?"

# Bit/s in one unit of each column. A bare `speed` may as well be a measurement.
_SPEEDS = {r"(.*_)?if_?high_?speed": 1e6, r"(.*_)?if_?speed(_bps)?": 1.0}
_SPEEDS |= {
    rf"(.*_)?(if_?|(port|link|interface)_?)speed_{prefix}(bps|bit_s)": size
    for prefix, size in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
}
_UPTIME = r"(.*_)?((hr_?)?sys(tem)?_?|device_?)?up_?time(_?instance)?"
_UPTIME += r"(_(0|s|secs?|seconds|ms|cs|ticks|timeticks))?|snmp_?engine_?time"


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
    values = None if reading.values is None else resolve(reading.values, names)
    free = [name for name in names if name not in (keys or []) + (values or [])]
    time = resolve(reading.time, names)[0] if reading.time else _find_time(table, free)
    free = [name for name in free if name != time and not _is_date(table[name])]
    free = [name for name in free if not table[name].dtype.is_nested()]
    free = [name for name in free if not _is_row_number(table[name])]
    if time == "clock":  # Zabbix keeps its times' nanoseconds in a column of their own.
        free = [name for name in free if name != "ns"]
    free = _without_extras(table, free, values is not None, reading)
    numeric = _numeric(table, free)
    if keys is None:
        keys = _find_keys(table, time, free, numeric, values is not None, reading)
    if values is None:
        values = [name for name in numeric if name not in keys]
        if keys:
            values = [name for name in values if table[name].count()] or values
    if not values:
        raise NetmendError(
            f"no column of numbers among {listed(names)}; "
            "export the values as plain numbers, or name their column with --values"
        )
    if len({time, *keys, *values}) < 1 + len(keys) + len(values):
        raise NetmendError("a column can have only one role among --time, --keys and --values")
    return Roles(time, keys, values, [n for n in names if n not in {time, *keys, *values}])


def speed_column(names: list[str]) -> tuple[str, float] | None:
    """The column that is plainly a port's speed, and the bit/s in one of its units.

    `ifHighSpeed` comes first, since `ifSpeed` stops at 4.3 Gbit/s.
    """
    names = [name for name in names if "speed" in name.lower()]
    found = ((n, size) for pattern, size in _SPEEDS.items() for n in names if _named(pattern, n))
    return next(found, None)


def uptime_column(names: list[str]) -> str | None:
    """The column that is plainly a device's uptime, in whatever unit."""
    return next((name for name in names if _named(_UPTIME, name)), None)


def _without_extras(
    table: pl.DataFrame, free: list[str], has_value: bool, reading: Reading
) -> list[str]:
    """Limits, and speeds and uptimes beside other values, only say how to read the values."""
    asked = [getattr(reading, field, None) for field in ("uptime", "minimum", "maximum")]
    asked = resolve([name for name in asked if isinstance(name, str)], data_columns(table))
    free = [name for name in free if name not in asked]
    rest = [name for name in free if not (speed_column([name]) or uptime_column([name]))]
    valued = (not _named(_KEY, name) and _numeric(table, [name]) for name in rest)
    return rest if len(rest) == len(free) or has_value or any(valued) else free


def _numeric(table: pl.DataFrame, names: list[str]) -> list[str]:
    """Beside plain values, a few numbers with units, such as ports' speeds, only describe."""
    plain = {name for name in names if looks_numeric(table[name])}
    alone = not any(table[name].count() and not _named(_KEY, name) for name in plain)
    return [
        name
        for name in names
        if name in plain or (has_units(table[name]) and (alone or table[name].n_unique() > 16))
    ]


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
    return any(_named(_TIME, name) or _is_date(table[name]) for name in table.columns)


def _named(pattern: str, name: str) -> bool:
    """Nested JSON gives names like `tags.host`, whose last part counts too."""
    forms = (re.sub(r"[\W_]+", "_", form.lower()) for form in (name, name.rpartition(".")[2]))
    return any(re.fullmatch(pattern, form.strip("_")) for form in forms)


def _is_date(column: pl.Series) -> bool:
    if not is_text(column):
        return column.dtype in (pl.Datetime, pl.Date)
    cells = map(column.item, range(0, len(column), len(column) // 9 + 1))
    sample = [cell for cell in cells if cell is not None]
    return 2 * sum(map(looks_like_a_date, sample)) > len(sample)


def _is_row_number(column: pl.Series) -> bool:
    """A database's id, or the nameless first column that pandas and R write."""
    if not _named(r"column_1|unnamed_0|index|row|(row|record)?_?id", column.name):
        return False
    whole = column.head(1000).cast(pl.String).str.contains(r"^\s*\d+\s*$").all()
    return len(column) > 8 and whole and column.n_unique() == len(column)


def _find_time(table: pl.DataFrame, names: list[str]) -> str:
    dates = [name for name in names if _is_date(table[name])]
    named = [name for name in names if _named(_TIME, name)]
    found = [name for name in dates if name in named] or dates or named
    found = found or [name for name in names[:1] if _is_epoch(table[name])]
    if len(found) == 1:
        return found[0]
    raise NetmendError(
        f"cannot tell which column holds the time among {listed(found or names)}; "
        "name it with --time"
    )


def _is_epoch(column: pl.Series) -> bool:
    digits = column.head(100).cast(pl.String, strict=False)
    return (
        digits.str.contains(r"^\s*1\d{9}(\d{3}){0,3}(\.\d+)?\s*$").all(ignore_nulls=False) is True
    )


def _find_keys(
    table: pl.DataFrame,
    time: str,
    free: list[str],
    numeric: list[str],
    values_given: bool,
    reading: Reading,
) -> list[str]:
    """Columns named like keys, and whichever others are needed to tell rows apart."""
    named = [name for name in free if _named(_KEY, name)]
    named = [name for name in named if not (name in numeric and _is_series(table, time, name))]
    text = [name for name in free if name not in numeric and name not in named]
    keys = named + text
    unsure = [name for name in numeric if name not in keys and not _named(_VALUE, name)]
    sample = _some_times(table, time) if unsure or text else table
    if unsure and _repeats(sample, [time, *keys]) > 0.4:
        one_value = values_given or len(numeric) > len([n for n in numeric if n in keys + unsure])
        keys += _numeric_keys(sample, [time, *keys], unsure, one_value, reading)
    head = sample.head(4000)
    for name in reversed(text):
        rest = [key for key in keys if key != name]
        # Mostly the first rows settle it.
        plainly = _repeats(head, [time, *rest]) > _repeats(head, [time, *keys]) + 0.4
        if not (plainly or any(_tells_series_apart(t, time, name, rest) for t in (sample, table))):
            keys.remove(name)
    return pairs_first(keys)


def _is_series(table: pl.DataFrame, time: str, name: str) -> bool:
    """A wide table's column that happens to be called `link`, or `TO` for Toronto."""
    head = table.head(1000)
    fractions = head[name].cast(pl.String).str.contains(r"[.,]\d*[1-9]").any()
    return fractions and 2 * head[name].n_unique() > len(head) > 8 and not _repeats(head, [time])


def pairs_first(keys: list[str]) -> list[str]:
    """The fill looks for the reverse pair in the first two keys."""
    return sorted(keys, key=lambda n: (not _named(_ORIGIN, n), not _named(_DESTINATION, n)))


def _some_times(table: pl.DataFrame, time: str) -> pl.DataFrame:
    """Of a large table, all the rows of some of its times."""
    if len(table) < 200_000:
        return table
    sample = table.filter(pl.col(time).hash() % (len(table) // 100_000) == 0)
    return sample if sample[time].n_unique() > 3 else table


def _repeats(table: pl.DataFrame, names: list[str]) -> float:
    """The share of rows that repeat an earlier row in these columns."""
    return 1 - table.select(names).n_unique() / len(table)


def _numeric_keys(
    table: pl.DataFrame, known: list[str], unsure: list[str], has_value: bool, reading: Reading
) -> list[str]:
    """Numbered nodes: the columns of few values that, taken together, leave no row repeated."""
    few = [name for name in unsure if 2 * table[name].n_unique() <= len(table)]
    if few and (has_value or len(few) < len(unsure)) and _repeats(table, known + few) < 0.01:
        needed = [n for n in few if _repeats(table, known + [m for m in few if m != n]) >= 0.01]
        if _repeats(table, known + needed) < 0.01:
            return needed
    if reading.repeats is not None or _repeats(table, known + unsure) > 0.4:
        return []
    raise NetmendError(
        f"rows repeat the same {listed(known)}, and it is unclear which of {listed(unsure)} name "
        "the series; say so with --keys and --values, or combine the rows with --repeats"
    )


def _tells_series_apart(table: pl.DataFrame, time: str, name: str, rest: list[str]) -> bool:
    """False for a unit, a series' description or a remark on a row."""
    series = table.select(rest).n_unique() if rest else 1
    split = table.select(*rest, name).n_unique()
    if split == series:
        # A grouping, such as each host's site, stays a key that sums can be taken by.
        return 1 < table[name].n_unique() < series
    if _repeats(table, [time, *rest]) > _repeats(table, [time, *rest, name]) + 0.01:
        return True
    # Where every row has its own stamp, no clash shows; a key then recurs and is never blank.
    staggered = _repeats(table, [time]) < 0.3 and not table[name].null_count()
    changes = (table.select(pl.col(name).sort_by(*rest, time).rle_id().max()).item() or 0) + 1
    return staggered and 3 * split <= len(table) and 2 * changes > len(table)
