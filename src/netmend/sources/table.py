"""A Polars table, long or wide, as a data set. Every file and frame passes through here."""

from dataclasses import replace

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns
from netmend.parsing.options import Reading
from netmend.slots.absence import gaps_follow_tiny_values, refuse_unlisted_zeros, zeros_left_out
from netmend.slots.dataset import Dataset
from netmend.sources.long import from_long
from netmend.sources.roles import find_roles, resolve
from netmend.sources.wide import from_wide


def from_table(table: pl.DataFrame, reading: Reading) -> Dataset:
    """Columns may be typed or all text."""
    if table.is_empty():
        raise NetmendError("the table has no rows of data")
    if not (reading.counter is None or isinstance(reading.counter, bool)):
        resolve(reading.counter, data_columns(table))
    table = with_date_and_time_joined(table) if reading.time is None else table
    roles = find_roles(table, reading)
    dataset = (from_wide if roles.wide else from_long)(table, roles, reading)
    if reading.absent is None and not (roles.wide or reading.counter):
        for name, measure in dataset.measures.items():
            refuse_unlisted_zeros(name, measure.values)
    warnings = tuple(
        zeros_left_out(name)
        for name, measure in dataset.measures.items()
        if reading.absent is None
        and measure.spans is None
        and gaps_follow_tiny_values(measure.values)
    )
    return replace(dataset, warnings=dataset.warnings + warnings)


def with_date_and_time_joined(table: pl.DataFrame) -> pl.DataFrame:
    """A column of dates and a column of times of day become one, under the latter's name."""
    names = {name.lower(): name for name in table.columns}
    if not {"date", "time"} <= names.keys():
        return table
    date, time = (pl.col(names[name]).cast(pl.String) for name in ("date", "time"))
    if not table.head(10).select(time.str.contains(r"^\s*\d\d?:\d\d").all()).item():
        return table
    joined = date.str.replace(r"[ T]00:00:00(\.0+)?$", "") + " " + time.str.strip_chars()
    return table.with_columns(joined.alias(names["time"])).drop(names["date"])
