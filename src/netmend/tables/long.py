"""Long tables: one row for each series and time."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from netmend.cells import check_dense_size
from netmend.errors import NetmendError
from netmend.tables.columns import (
    DOWN,
    as_column,
    as_labels,
    data_columns,
    encode_labels,
    in_natural_order,
    locate,
    positions,
)
from netmend.tables.dataset import Dataset, Layout, Matrices, Mended, Mode
from netmend.tables.grid import Placement, place
from netmend.tables.measures import to_measure
from netmend.tables.numbers import parse_numbers
from netmend.tables.options import Reading, listed
from netmend.tables.roles import Roles

PARTS = ("lower", "upper", "status")


@dataclass(frozen=True)
class Carried:
    """A column with no role. `rows`, which broadcasts to (series, slots), says where each cell's
    entry is; -1 for none."""

    column: pl.Series
    rows: np.ndarray

    def gather(self, shape: tuple[int, int]) -> pl.Series:
        rows = pl.Series(np.broadcast_to(self.rows, shape).T.ravel())
        return self.column.gather(rows.set(rows < 0, None))


@dataclass(frozen=True)
class LongLayout:
    """Every series in every slot, in time order, with the input's `columns` in their order."""

    columns: tuple[str, ...] = ()
    carried: dict[str, Carried] = field(default_factory=dict)

    def restore(self, dataset: Dataset, matrices: Matrices) -> pl.DataFrame:
        shape = count, slots = len(dataset.keys), len(dataset.time.labels)
        time = as_labels(dataset.time.labels).alias(dataset.time.name)
        columns = [time.gather(np.repeat(np.arange(slots, dtype=np.uint32), count))]
        for mode, indices in zip(dataset.modes, dataset.keys.T.astype(np.uint32), strict=True):
            columns.append(as_labels(mode.labels).alias(mode.name).gather(np.tile(indices, slots)))
        columns += [as_column(name, matrix.T.ravel()) for name, matrix in matrices.items()]
        columns += [carried.gather(shape) for carried in self.carried.values()]
        place = {name: index for index, name in enumerate(self.columns)}
        return pl.DataFrame(sorted(columns, key=lambda c: place.get(c.name, len(place))))

    def summed(self) -> "LongLayout":
        return LongLayout(self.columns)

    def per_series(self, dataset: Dataset, columns: Matrices) -> pl.DataFrame:
        keys = zip(dataset.modes, dataset.keys.T, strict=True)
        labels = [as_labels(mode.labels).alias(mode.name).gather(index) for mode, index in keys]
        return pl.DataFrame([*labels, *map(as_column, columns, columns.values())])


def from_long(table: pl.DataFrame, roles: Roles, reading: Reading) -> Dataset:
    modes, keys, series = index_series(table, roles.keys, reading.all_pairs)
    placement = place(table, roles.time, series, len(keys), reading)
    measures = {
        name: to_measure(
            name, parse_numbers(table, name, reading.decimal), placement, len(keys), reading
        )
        for name in roles.values
    }
    if DOWN in table:
        down = np.zeros((len(keys), len(placement.axis.labels)), bool)
        rows = table[DOWN].arg_true().to_numpy()
        down[series[rows], placement.slots[rows]] = True
        for name, measure in measures.items():
            idle = down if measure.inactive is None else down | measure.inactive
            measures[name] = replace(measure, inactive=idle)
    carried = {name: carry(table[name], placement, len(keys)) for name in roles.others}
    layout = LongLayout(tuple(data_columns(table)), carried)
    return Dataset(measures, keys, modes, placement.axis, layout, (roles.describe(),))


def index_series(
    table: pl.DataFrame, names: list[str], all_pairs: bool = False
) -> tuple[tuple[Mode, ...], np.ndarray, np.ndarray]:
    """The modes, each series' indices into them, and each row's series."""
    encoded = [encode_labels(table[name]) for name in names]
    labels, codes = [pair[0] for pair in encoded], [pair[1] for pair in encoded]
    for name, own, code in zip(names[:2], labels, codes, strict=False):
        _refuse_rare_blanks(table, name, own, code)
    if len(names) >= 2 and _same_nodes(labels[0], labels[1]):
        nodes = in_natural_order(pl.concat([labels[0], labels[1].alias(names[0])]).unique())
        for mode in (0, 1):
            labels[mode], codes[mode] = nodes, positions(labels[mode], nodes)[codes[mode]]
    modes = tuple(map(Mode, names, labels))
    lengths = [len(own) for own in labels]
    if all_pairs and names:
        check_dense_size((*lengths, 1))
        keys = np.indices(lengths).reshape(len(lengths), -1).T
        return modes, keys, np.ravel_multi_index(codes, lengths)
    return modes, *_distinct_rows(codes, lengths, len(table))


def _refuse_rare_blanks(table: pl.DataFrame, name: str, own: pl.Series, codes: np.ndarray) -> None:
    """A label may be blank throughout a series, but one blank cell would start a false series."""
    if own.dtype == pl.String and own[0] == "" and len(own) > 1:
        counts = np.bincount(codes)
        if 10 * counts[0] < np.median(counts):
            row = locate(table, int(codes.argmin()))
            raise NetmendError(f"{row}: column {name!r} is empty; fill it in or delete that row")


def _same_nodes(first: pl.Series, second: pl.Series) -> bool:
    shared = len(set(first) & set(second))
    return first.dtype == second.dtype and 2 * shared >= max(len(first), len(second))


def _distinct_rows(
    codes: list[np.ndarray], lengths: list[int], rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` over rows of codes, one mode at a time, so that no flat index overflows."""
    keys = np.zeros((1, 0), np.int64)
    series: np.ndarray = np.zeros(rows, np.int32)
    for code, length in zip(codes, lengths, strict=True):
        size = len(keys) * length
        flat = series.astype(np.int32 if size < 2**31 else np.int64, copy=False) * length + code
        if size <= 4 * rows:
            occurs = np.zeros(size, bool)
            occurs[flat] = True
            distinct, series = np.flatnonzero(occurs), (np.cumsum(occurs, dtype=np.int32) - 1)[flat]
        else:
            distinct, series = np.unique(flat, return_inverse=True)
        keys = np.column_stack([keys[distinct // length], distinct % length])
    return keys, series


def carry(column: pl.Series, placement: Placement, count: int) -> Carried:
    """What is constant in each series goes on its filled rows too; the rest stays on its row."""
    numbers = np.arange(len(column), dtype=np.int32)
    one_row = np.full(count, -1, np.int32)
    one_row[placement.series] = numbers
    if column.gather(one_row[placement.series]).equals(column):
        return Carried(column, one_row[:, None])
    rows = np.full((count, len(placement.axis.labels)), -1, np.int32)
    rows[placement.series, placement.slots] = numbers
    return Carried(column, rows)


def to_long(mended: Mended, compact: bool = False) -> pl.DataFrame:
    """The input's columns, then the bounds and status of each value column.

    `compact` makes text labels enums, which take a byte or two a row instead of 16.
    """
    dataset = mended.dataset
    if compact:
        modes = tuple(Mode(name, _as_enum(labels)) for name, labels in dataset.modes)
        time = replace(dataset.time, labels=_as_enum(dataset.time.labels))
        dataset = replace(dataset, modes=modes, time=time)
    layout = long_layout(dataset)
    parts = {part: mended.part(part) for part in PARTS}
    added = {column: parts[part][name] for column, (name, part) in added_columns(dataset).items()}
    return layout.restore(dataset, mended.part("values") | added)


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
    several = len(dataset.measures) > 1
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
