"""Wide tables: one row for each time, one column for each series."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from netmend.parsing.columns import as_column, as_labels, data_columns
from netmend.parsing.options import Reading
from netmend.slots.counters.detection import refuse_cumulative_columns
from netmend.slots.dataset import Dataset, Matrices, Mended, Mode
from netmend.slots.measures import to_measure
from netmend.slots.placement import place
from netmend.slots.series import index_series
from netmend.slots.slotter import Slotter
from netmend.sources.long import Carried, LongLayout, carry, own_layout, with_units
from netmend.sources.roles import Roles
from netmend.sources.samples import WIDE, wide_samples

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

    def during(self, first: int, stop: int) -> "WideLayout":
        return replace(self, carried={n: c.during(first, stop) for n, c in self.carried.items()})

    def summed(self) -> LongLayout:
        return LongLayout()

    def per_series(self, dataset: Dataset, columns: Matrices) -> pl.DataFrame:
        return LongLayout().per_series(dataset, columns)


def to_wide(mended: Mended) -> pl.DataFrame:
    """The values alone, in the input's own columns."""
    dataset = mended.dataset
    return with_units(own_layout(dataset).restore(dataset, mended.part("values")), dataset)


def from_wide(table: pl.DataFrame, roles: Roles, reading: Reading) -> Dataset:
    modes, keys, order = series_of_columns(roles.values)
    note = f"{roles.describe()} (a column for each series)"
    roles = roles._replace(values=[roles.values[i] for i in order])
    one_series, count = np.zeros(len(table), np.int32), len(keys)
    placement = place(table, roles.time, one_series, count, reading)
    samples, axis = wide_samples(table, roles, placement.ticks, reading), placement.axis
    floats, exact = samples.columns[WIDE]
    matrix = floats.reshape(count, -1)
    if reading.counter is None:
        refuse_cumulative_columns(matrix[:, np.argsort(placement.ticks)], roles.values)
    slotter = Slotter.of_columns(placement.grid, WIDE, roles.values, reading)
    slots = np.tile(placement.slots.astype(np.int32), count)
    measure = to_measure(slotter, samples, WIDE, slots, count, axis, reading)
    if exact is not None:
        whole = (np.abs(matrix) >= 2**53).any(axis=1) & ~(matrix % 1 > 0).any(axis=1)
        measure = replace(
            measure,
            exact_series=whole & (np.abs(matrix) < 2.0**64).all(axis=1, where=matrix == matrix),
        )
    shape = (1, len(axis.labels))
    carried = {n: carry(table[n], one_series, placement.slots, shape) for n in roles.others}
    layout = WideLayout(tuple(data_columns(table)), tuple(roles.values), carried)
    return Dataset({WIDE: measure}, keys, modes, axis, layout, (note,))


def series_of_columns(names: list[str]) -> tuple[tuple[Mode, ...], np.ndarray, np.ndarray]:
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
