"""Whether several files are parts of one table, or each holds series of its own."""

from dataclasses import replace

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE
from netmend.parsing.options import Reading, as_names
from netmend.parsing.stamps import parse_stamps
from netmend.sources.roles import Roles, find_roles
from netmend.sources.table import with_date_and_time_joined

PATH = "path"
_SAMPLED_SERIES, _SAMPLED_ROWS = 20, 20_000


def with_path_key(
    table: pl.DataFrame, labels: dict[str, str], reading: Reading
) -> tuple[pl.DataFrame, Reading]:
    """With each file's label as the first key, if that is asked for or the rows show it."""
    asked = reading.path_key or (PATH in as_names(reading.keys or []) and PATH not in table)
    # --repeats says what to do with rows that share a slot.
    if not asked and (reading.path_key is False or len(labels) < 2 or reading.repeats):
        return table, reading
    joined = with_date_and_time_joined(table) if reading.time is None else table
    name = PATH
    while name in table:
        name += "_"
    if reading.keys is not None:
        reading = replace(reading, keys=[key for key in as_names(reading.keys) if key != name])
    if not asked and _follow_each_other(joined, reading):
        return table, reading
    try:
        roles = _roles(joined, reading)
        if not (asked or _run_side_by_side(joined, roles, reading)):
            return table, reading
    except NetmendError:
        if asked:
            raise
        return table, reading  # The same fault will be met again, and named then.
    paths = joined[FILE].replace_strict(labels).alias(name)
    after_time = joined.get_column_index(roles.time) + 1
    reading = replace(reading, time=roles.time, keys=[name, *roles.keys], values=roles.values)
    return joined.clone().insert_column(after_time, paths), reading


def _follow_each_other(table: pl.DataFrame, reading: Reading) -> bool:
    """The usual case, told quickly from a sample of the rows."""
    rows = table.gather_every(len(table) // _SAMPLED_ROWS + 1)
    try:
        stamps = parse_stamps(rows, find_roles(table.head(2000), reading).time, reading)
    except NetmendError:
        return False
    times = pl.DataFrame({"file": rows[FILE], "tick": stamps.ticks[stamps.codes]})
    spans = times.group_by("file").agg(first=pl.min("tick"), last=pl.max("tick"), rows=pl.len())
    spans = spans.sort("first")
    return bool((spans["rows"] > 9).all() and (spans["first"][1:] >= spans["last"][:-1]).all())


def _roles(table: pl.DataFrame, reading: Reading) -> Roles:
    """Rows that repeat from file to file leave the roles unclear, but one file shows them."""
    try:
        return find_roles(table, reading)
    except NetmendError:
        return find_roles(table.filter(pl.col(FILE) == table[FILE][0]), reading)


def _run_side_by_side(table: pl.DataFrame, roles: Roles, reading: Reading) -> bool:
    """Whether a series keeps a steadier beat within each file than over all of them.

    Files that follow each other, overlap by copies, or share out one series' rows do not.
    """
    value = roles.values[0]
    rows = table.select(FILE, roles.time, *roles.keys, value).drop_nulls([roles.time, value])
    if roles.keys:
        some = rows.select(roles.keys).gather_every(len(rows) // _SAMPLED_SERIES + 1)
        rows = rows.join(some, roles.keys, "semi", nulls_equal=True, maintain_order="left")
    rows = rows.unique([roles.time, *roles.keys, value], keep="first", maintain_order=True)
    if rows[FILE].n_unique() < 2:
        return False
    stamps = parse_stamps(rows, roles.time, reading)
    rows = rows.with_columns(pl.Series(roles.time, stamps.ticks[stamps.codes])).sort(roles.time)

    def steadiness(keys: list[str]) -> float:
        wait = pl.col(roles.time).diff()
        waits = rows.select(wait.over(keys) if keys else wait).to_series().drop_nulls().to_numpy()
        if not waits.any():
            return 0
        return float(
            np.mean(abs(waits / np.quantile(waits[waits > 0], 0.5, method="lower") - 1) < 0.1)
        )

    return steadiness([FILE, *roles.keys]) > steadiness(roles.keys) + 0.25
