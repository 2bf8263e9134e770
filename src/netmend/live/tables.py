"""Rows of a table as a stream's names and values, and a stream's results as rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.live.slots import Form, Slot
from netmend.tables.columns import as_column, as_labels, data_columns
from netmend.tables.dataset import Dataset, Matrices
from netmend.tables.long import LongLayout
from netmend.tables.numbers import parse_numbers
from netmend.tables.options import Reading
from netmend.tables.roles import Roles, find_roles, has_time


def is_wide(roles: Roles) -> bool:
    return not roles.keys and len(roles.values) > 1


def values_of(table: pl.DataFrame, roles: Roles, reading: Reading) -> np.ndarray:
    """Shape (rows, value columns)."""
    columns = [parse_numbers(table, name, reading.decimal).floats for name in roles.values]
    return np.stack(columns, axis=1, dtype=np.float64)


def names_of(table: pl.DataFrame, roles: Roles) -> list[Any]:
    """Each row's series. A table with no key holds one series."""
    if len(roles.keys) > 1:
        return list(zip(*(table[key].to_list() for key in roles.keys), strict=True))
    return table[roles.keys[0]].to_list() if roles.keys else [""] * len(table)


def slot_of_table(frame: Any, reading: Reading) -> Slot:
    """A long table with a row a series, or a wide one with one row. The time is optional."""
    kind = "pandas" if hasattr(frame, "iloc") else "polars"
    table = _from_pandas(frame) if kind == "pandas" else frame
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    if table.is_empty():
        return Slot(Form(kind), [], np.zeros((0, 1)))
    columns = tuple(data_columns(table))
    index = columns[: len(columns) - frame.shape[1]] if kind == "pandas" else ()
    timed = reading.time in table.columns or has_time(table)
    if not timed:
        table, reading = table.with_columns(time=0), replace(reading, time="time")
    roles = find_roles(table, reading)
    times = table[roles.time]
    if is_wide(roles) and len(table) > 1:
        raise NetmendError(
            "a slot is one row of a wide table, or a row for each series; name the columns that "
            "tell series apart with keys=, or pass a matrix as frame.stack()"
        )
    time = times.min() if timed else None
    form = Form(kind, tuple(roles.keys), roles.time, columns, is_wide(roles), index)
    values = values_of(table, roles, reading)
    if form.wide:
        return Slot(form, roles.values, values.T, time=time)
    names = names_of(table, roles)
    if len(set(names)) < len(names) and times.n_unique() > 1:
        raise NetmendError(
            f"column {roles.time!r} has several times for one series; pass one slot at a time, "
            "or the whole table to Stream.from_history"
        )
    return Slot(form, names, values, tuple(roles.values), time)


def table_of_slot(form: Form, names: list[Any], dataset: Dataset, matrices: Matrices) -> Any:
    if form.wide:
        (matrix,) = matrices.values()
        columns = [as_column(str(name), row) for name, row in zip(names, matrix, strict=True)]
        table = pl.DataFrame([as_labels(dataset.time.labels).alias(form.time), *columns])
    else:
        table = LongLayout(form.columns).restore(dataset, matrices)
        table = table if form.keys else table.drop([mode.name for mode in dataset.modes])
    untimed = form.columns and form.time not in form.columns and len(dataset.time.labels) == 1
    return table.drop(form.time) if untimed else table


def _from_pandas(frame: Any) -> pl.DataFrame:
    from netmend.tables.pandas_frames import to_polars

    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    return pl.DataFrame([to_polars(str(name), column) for name, column in frame.items()])
