"""Wide tables: one row for each time, one column for each series."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from netmend.parsing.columns import as_column, as_labels, data_columns
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset, Matrices, Measure, Mode, Spans
from netmend.slots.grid import place
from netmend.slots.measures import to_measure
from netmend.slots.series import index_series
from netmend.sources.long import Carried, LongLayout, carry
from netmend.sources.roles import Roles

ARROW = re.compile(r"\s*(?:-?>|→)\s*")


@dataclass(frozen=True)
class WideLayout:
    """`names[i]` is the column of series i."""

    columns: tuple[str, ...]
    names: tuple[str, ...]
    carried: dict[str, Carried]

    def restore(self, dataset: Dataset, matrices: Matrices) -> pl.DataFrame:
        (matrix,) = matrices.values()
        columns = [as_labels(dataset.time.labels).alias(dataset.time.name)]
        columns += [as_column(name, row) for name, row in zip(self.names, matrix, strict=True)]
        columns += [carried.gather((1, matrix.shape[1])) for carried in self.carried.values()]
        by_name = {column.name: column for column in columns}
        return pl.DataFrame([by_name[name] for name in self.columns])

    def summed(self) -> LongLayout:
        return LongLayout()

    def per_series(self, dataset: Dataset, columns: Matrices) -> pl.DataFrame:
        return LongLayout().per_series(dataset, columns)


def from_wide(table: pl.DataFrame, roles: Roles, reading: Reading) -> Dataset:
    modes, keys, order = _series_of(roles.values)
    names = [roles.values[i] for i in order]
    placement = place(table, roles.time, np.zeros(len(table), np.int32), len(names), reading)
    measures = [
        to_measure(name, parse_numbers(table, name, reading.decimal), placement, 1, reading)
        for name in names
    ]
    carried = {name: carry(table[name], placement, 1) for name in roles.others}
    layout = WideLayout(tuple(data_columns(table)), tuple(names), carried)
    note = f"{roles.describe()} (a column for each series)"
    return Dataset({"value": _stacked(measures)}, keys, modes, placement.axis, layout, (note,))


def _series_of(names: list[str]) -> tuple[tuple[Mode, ...], np.ndarray, np.ndarray]:
    """Columns named like `a->b` are pairs. Also returns the column that each series is in."""
    parts = [ARROW.split(name) for name in names]
    if len(sizes := {len(part) for part in parts}) == 1 and (size := sizes.pop()) > 1:
        titles = ["origin", "destination", *(f"key {n}" for n in range(3, size + 1))]
        modes, keys, series = index_series(pl.DataFrame(parts, titles, orient="row"), titles)
        if len(keys) == len(names):
            return modes, keys, np.argsort(series)
    labels = pl.Series(names)
    return (
        (Mode("series", labels.sort()),),
        np.arange(len(names))[:, None],
        labels.arg_sort().to_numpy(),
    )


def _stacked(measures: Sequence[Measure]) -> Measure:
    """Measures of one series each, as one."""
    values = np.concatenate([measure.values for measure in measures])
    inactive = np.zeros(values.shape, bool)
    wholes = {i: m.exact[0] for i, m in enumerate(measures) if m.exact is not None}
    signed = any(whole.min() < 0 for whole in wholes.values())
    exact = np.zeros(values.shape, np.int64 if signed else np.uint64) if wholes else None
    spans = []
    for series, measure in enumerate(measures):
        if measure.inactive is not None:
            inactive[series] = measure.inactive[0]
        if exact is not None and series in wholes:
            exact[series] = wholes[series]
        if measure.spans is not None:
            spans.append(measure.spans._replace(series=measure.spans.series + series))
    known = Spans(*map(np.concatenate, zip(*spans, strict=True))) if spans else None
    return Measure(values, inactive, exact, np.isin(range(len(values)), list(wholes)), known)
