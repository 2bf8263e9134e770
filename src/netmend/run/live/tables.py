"""Rows of a table as a stream's names and values, and a stream's results as rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import as_column, as_labels, data_columns, encode
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, as_names
from netmend.run.live.names import Coded, Names, numbered
from netmend.run.live.roster import Lineup
from netmend.run.live.slot import Form, Slot
from netmend.slots.dataset import Dataset, Matrices
from netmend.sources.long import LongLayout, key_columns
from netmend.sources.roles import Roles, find_roles, has_time

MANY_ROWS = 2000  # from which coding a slot's labels is quicker than listing them


def values_of(table: pl.DataFrame, roles: Roles, reading: Reading) -> np.ndarray:
    """Shape (rows, value columns)."""
    columns = [parse_numbers(table, name, reading.decimal).floats for name in roles.values]
    return np.stack(columns, axis=1, dtype=np.float64)


def names_of(table: pl.DataFrame, roles: Roles, coded: bool) -> Names:
    """Each row's series. A table with no key holds one series."""
    keys = [_whole_again(table[key]) for key in roles.keys]
    if keys and coded and not any(key.dtype.is_float() for key in keys):
        return Coded.of([(distinct.to_list(), codes) for distinct, codes in map(encode, keys)])
    if len(keys) > 1:
        return list(zip(*(key.to_list() for key in keys), strict=True))
    return keys[0].to_list() if keys else [""] * len(table)


def _whole_again(labels: pl.Series) -> pl.Series:
    """One missing label makes pandas turn a column of numbered nodes into floats."""
    turned = labels.dtype.is_float() and labels.null_count() and (labels % 1 == 0).all()
    return labels.cast(pl.Int64) if turned else labels


def slot_of_table(frame: Any, reading: Reading, last: Form) -> Slot:
    """A long table with a row a series, or a wide one with one row. The time is optional."""
    kind = "pandas" if hasattr(frame, "iloc") else "polars"
    table = _from_pandas(frame) if kind == "pandas" else frame
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    if table.is_empty():
        return Slot(Form(kind), [], np.zeros((0, 1)))
    columns = tuple(data_columns(table))
    index = columns[: len(columns) - frame.shape[1]] if kind == "pandas" else ()
    known = columns == last.columns and not last.wide and reading.values is not None
    timed = last.time in columns if known else reading.time in columns or has_time(table)
    if not timed:
        table, reading = table.with_columns(time=0), replace(reading, time="time")
    if known:
        roles = Roles(last.time, list(last.keys), as_names(reading.values or ()), [])
    else:
        roles = find_roles(table, reading)
    times = table[roles.time]
    if roles.wide and len(table) > 1:
        raise NetmendError(
            "a slot is one row of a wide table, or a row for each series; name the columns that "
            "tell series apart with keys=, or pass a matrix as frame.stack()"
        )
    stamp = times.slice(times.arg_min() or 0, 1)
    time = stamp.item() if timed else None
    form = Form(kind, tuple(roles.keys), roles.time, columns, roles.wide, index)
    values = values_of(table, roles, reading)
    if form.wide:
        return Slot(form, roles.values, values.T, time=time, stamp=stamp)
    names = names_of(table, roles, coded=len(table) > MANY_ROWS)
    if timed and times.max() != time and numbered(names).max() + 1 < len(names):
        raise NetmendError(
            f"column {roles.time!r} has several times for one series; pass one slot at a time, "
            "or the whole table to Stream.from_history"
        )
    return Slot(form, names, values, tuple(roles.values), time, stamp)


def table_of_slot(form: Form, lineup: Lineup, dataset: Dataset, matrices: Matrices) -> Any:
    if form.wide:
        (matrix,) = matrices.values()
        columns = map(as_column, map(str, lineup.names), matrix)
        table = pl.DataFrame([as_labels(dataset.time.labels).alias(form.time), *columns])
    else:
        labels = lineup.once(("labels", form.keys), lambda: key_columns(dataset))
        table = LongLayout(form.columns).restore(dataset, matrices, labels=labels)
        table = table if form.keys else table.drop([mode.name for mode in dataset.modes])
    untimed = form.columns and form.time not in form.columns and len(dataset.time.labels) == 1
    return table.drop(form.time) if untimed else table


def _from_pandas(frame: Any) -> pl.DataFrame:
    from netmend.sources.pandas_frames import to_polars

    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    return pl.DataFrame([to_polars(str(name), column) for name, column in frame.items()])
