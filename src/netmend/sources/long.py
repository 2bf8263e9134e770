"""Long tables: one row for each series and time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import (
    DOWN,
    as_column,
    as_labels,
    data_columns,
)
from netmend.parsing.options import Reading, listed
from netmend.slots.counters.detection import refuse_cumulative
from netmend.slots.dataset import Dataset, Layout, Matrices, Mended, Mode
from netmend.slots.labels import merge_spellings
from netmend.slots.measures import to_measure
from netmend.slots.placement import place
from netmend.slots.series import index_series
from netmend.slots.slotter import Slotter
from netmend.sources.roles import Roles
from netmend.sources.samples import long_samples

PARTS = ("lower", "upper", "status")
ALL = slice(None)
_PIECE_ROWS = 250_000


@dataclass(frozen=True)
class Carried:
    """A column with no role. `rows`, which broadcasts to (series, slots), says where each cell's
    entry is; -1 for none."""

    column: pl.Series
    rows: np.ndarray

    def gather(self, shape: tuple[int, int], window: slice = ALL) -> pl.Series:
        rows = pl.Series(np.broadcast_to(self.rows, shape)[:, window].T.ravel())
        return self.column.gather(rows.set(rows < 0, None))

    def during(self, first: int, stop: int) -> "Carried":
        if self.rows.shape[1] == 1:
            return self
        more = max(stop - self.rows.shape[1], 0)
        rows = np.pad(self.rows, ((0, 0), (0, more)), constant_values=-1) if more else self.rows
        return replace(self, rows=rows[:, first:stop])


@dataclass(frozen=True)
class LongLayout:
    """Every series in every slot, in time order, with the input's `columns` in their order.

    With `prefixed`, bounds and status bear their value column's name even if there is only one.
    """

    columns: tuple[str, ...] = ()
    carried: dict[str, Carried] = field(default_factory=dict)
    prefixed: bool = False

    def restore(
        self,
        dataset: Dataset,
        matrices: Matrices,
        window: slice = ALL,
        labels: list[pl.Series] | None = None,
    ) -> pl.DataFrame:
        """`labels` are the `key_columns`, if they are at hand."""
        time = as_labels(dataset.time.labels[window]).alias(dataset.time.name)
        count, slots, columns = len(dataset.keys), len(time), labels or key_columns(dataset)
        # A stream would pay for Polars' general ways in every slot.
        if slots == 1:
            columns = [time.new_from_index(0, count), *columns]
        else:
            series = pl.Series(np.tile(np.arange(count, dtype=np.uint32), slots))
            columns = [column[series] for column in columns]
            columns.insert(0, time[np.repeat(np.arange(slots, dtype=np.uint32), count)])
        columns += [as_column(name, m[:, window].T.ravel()) for name, m in matrices.items()]
        shape = (count, len(dataset.time.labels))
        columns += [carried.gather(shape, window) for carried in self.carried.values()]
        place = {name: index for index, name in enumerate(self.columns)}
        return pl.DataFrame(sorted(columns, key=lambda c: place.get(c.name, len(place))))

    def during(self, first: int, stop: int) -> "LongLayout":
        return replace(self, carried={n: c.during(first, stop) for n, c in self.carried.items()})

    def summed(self) -> "LongLayout":
        return replace(self, carried={})

    def per_series(self, dataset: Dataset, columns: Matrices) -> pl.DataFrame:
        labels = key_columns(dataset)
        labels = [x.alias(f"{x.name}_key") if x.name in columns else x for x in labels]
        return pl.DataFrame([*labels, *map(as_column, columns, columns.values())])


def key_columns(dataset: Dataset) -> list[pl.Series]:
    """Each series' label in each mode."""
    keys = zip(dataset.modes, dataset.keys.T.astype(np.uint32), strict=True)
    return [as_labels(mode.labels).alias(mode.name)[indices] for mode, indices in keys]


def from_long(table: pl.DataFrame, roles: Roles, reading: Reading) -> Dataset:
    modes, keys, series = index_series(table, roles.keys, reading.all_pairs)
    table, merged = merge_spellings(table, roles.time, modes)
    if merged:
        modes, keys, series = index_series(table, roles.keys, reading.all_pairs)
    placement = place(table, roles.time, series, len(keys), reading)
    samples = long_samples(table, roles, series, placement.ticks, reading)
    for name in roles.values if reading.counter is None else ():
        refuse_cumulative(samples, name)
    slotter, axis = Slotter.of(placement.grid, roles.values, reading), placement.axis
    measures = {
        name: to_measure(slotter, samples, name, placement.slots, len(keys), axis, reading)
        for name in roles.values
    }
    if DOWN in table:
        down = np.zeros((len(keys), len(placement.axis.labels)), bool)
        rows = table[DOWN].arg_true().to_numpy()
        down[series[rows], placement.slots[rows]] = True
        for name, measure in measures.items():
            idle = down if measure.inactive is None else down | measure.inactive
            measures[name] = replace(measure, inactive=idle)
    shape = (len(keys), len(axis.labels))
    carried = {name: carry(table[name], series, placement.slots, shape) for name in roles.others}
    layout = LongLayout(tuple(data_columns(table)), carried)
    return Dataset(measures, keys, modes, placement.axis, layout, (roles.describe(),), (*merged,))


def carry(
    column: pl.Series, series: np.ndarray, slots: np.ndarray, shape: tuple[int, int]
) -> Carried:
    """What is constant in each series goes on its filled rows too; the rest stays on its row."""
    numbers = np.arange(len(column), dtype=np.int32)
    one_row = np.full(shape[0], -1, np.int32)
    one_row[series] = numbers
    if column.gather(one_row[series]).equals(column):
        return Carried(column, one_row[:, None])
    rows = np.full(shape, -1, np.int32)
    rows[series, slots] = numbers
    return Carried(column, rows)


def carrying(layout: Any, columns: list[tuple[Carried, np.ndarray]]) -> Layout:
    """A table's layout that carries these columns, with these `rows`; if wide, with the first."""
    rows = slice(None if isinstance(layout, LongLayout) else 1)
    more = {own.column.name: replace(own, rows=matrix[rows]) for own, matrix in columns}
    return replace(layout, carried=layout.carried | more)


def to_long(mended: Mended) -> pl.DataFrame:
    """The input's columns, then the bounds and status of each value column."""
    table = long_layout(mended.dataset).restore(mended.dataset, long_matrices(mended))
    return with_units(table, mended.dataset)


def to_long_pieces(mended: Mended) -> Iterator[pl.DataFrame]:
    """`to_long` a few slots at a time, with labels as enums, for writing in little memory."""
    dataset, matrices = mended.dataset, long_matrices(mended)
    modes = tuple(Mode(name, _as_enum(labels)) for name, labels in dataset.modes)
    time = replace(dataset.time, labels=_as_enum(dataset.time.labels))
    dataset = replace(dataset, modes=modes, time=time)
    slots = _PIECE_ROWS // len(dataset.keys) + 1
    for first in range(0, len(time.labels), slots):
        table = long_layout(dataset).restore(dataset, matrices, slice(first, first + slots))
        yield with_units(table, dataset)


def with_units(table: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """A column `unit` where the values are rates; one for each value column if those differ."""
    units = {name: measure.unit for name, measure in dataset.measures.items()}
    if not any(units.values()):
        return table
    if len(set(units.values())) == 1:
        return table.with_columns(unit=pl.lit(next(iter(units.values()))))
    return table.with_columns(pl.lit(u).alias(f"{name}_unit") for name, u in units.items() if u)


def long_matrices(mended: Mended) -> Matrices:
    parts = {part: mended.part(part) for part in PARTS}
    added = added_columns(mended.dataset).items()
    return mended.part("values") | {column: parts[part][name] for column, (name, part) in added}


def _as_enum(labels: Any) -> pl.Series:
    column = as_labels(labels)
    return column.cast(pl.Enum(column.unique())) if column.dtype == pl.String else column


def own_layout(dataset: Dataset) -> Layout:
    """The layout under any wrapping for pandas or xarray."""
    return getattr(dataset.layout, "table", dataset.layout)


def long_layout(dataset: Dataset) -> LongLayout:
    layout = own_layout(dataset)
    return layout if isinstance(layout, LongLayout) else LongLayout()


def added_columns(dataset: Dataset) -> dict[str, tuple[str, str]]:
    """The name of each column that the long form adds, with its measure and part."""
    several = len(dataset.measures) > 1 or long_layout(dataset).prefixed
    added = {
        f"{name}_{part}" if several else part: (name, part)
        for name in dataset.measures
        for part in PARTS
    }
    own = {dataset.time.name, *dataset.measures, *long_layout(dataset).columns}
    own |= {mode.name for mode in dataset.modes}
    if clash := [name for name in added if name in own]:
        raise NetmendError(
            f"the output adds the columns {listed(clash)}, which the input has already; rename "
            "or drop them (to fill a filled file again, keep only its measured rows)"
        )
    return added
