"""pandas in and out, by way of Polars, with the index, column types and time zone kept."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset, Layout, Matrices, Mode
from netmend.sources.roles import has_time
from netmend.sources.table import from_table
from netmend.sources.wide import WideLayout


@dataclass(frozen=True)
class PandasLayout:
    """`table` restores the Polars form, whose `index` columns go back into the index.

    `template` is the input with no rows, and `dtypes` holds the pandas type of each label column.
    """

    table: Layout
    template: Any
    index: list[str]
    dtypes: dict[str, Any]

    def restore(self, dataset: Dataset, matrices: Matrices) -> Any:
        frame = self.to_pandas(self.table.restore(dataset, matrices))
        if self.template is None:
            return frame
        if self.index:
            frame = frame.set_index(self.index).rename_axis(self.template.index.names)
        if isinstance(self.template, pd.Series):
            return frame.iloc[:, 0].rename(self.template.name)
        own = self.template.columns
        return frame.set_axis(own, axis=1) if len(own) == frame.shape[1] else frame

    def during(self, first: int, stop: int) -> Layout:
        return replace(self, table=self.table.during(first, stop))

    def summed(self) -> Layout:
        return PandasLayout(self.table.summed(), None, [], self.dtypes)

    def per_series(self, dataset: Dataset, columns: Matrices) -> Any:
        return self.to_pandas(self.table.per_series(dataset, columns))

    def to_pandas(self, table: pl.DataFrame) -> pd.DataFrame:
        columns = {c.name: _from_polars(c, self.dtypes.get(c.name)) for c in table}
        return pd.DataFrame(columns, copy=False)


def from_pandas(data: Any, reading: Reading) -> Dataset:
    frame = data.to_frame(data.name or "value") if isinstance(data, pd.Series) else data
    names = [_name(label) for label in frame.columns]
    if len(set(names)) < len(names):
        raise NetmendError("the frame has two columns of one name; rename or drop one")
    columns = {name: frame.iloc[:, i] for i, name in enumerate(names)}
    table = pl.DataFrame([to_polars(name, column) for name, column in columns.items()])
    index = frame.index
    just_row_numbers = index.names == [None] and index.dtype.kind in "iu"
    levels = {}
    if not (just_row_numbers and (reading.time or has_time(table))):
        for level, name in enumerate(index.names):
            unnamed = "time" if index.nlevels == 1 and "time" not in names else f"level_{level}"
            title = unnamed if name is None else str(name)
            if title not in names:
                levels[title] = pd.Series(index.get_level_values(level))
        table = pl.DataFrame([*(to_polars(n, level) for n, level in levels.items()), *table])
        if len(levels) == 1 and reading.time is None and not has_time(table):
            reading = replace(reading, time=next(iter(levels)))
        if len(levels) == 1 and reading.keys is None and _one_row_a_time(frame):
            reading = replace(reading, keys=())
    dataset = from_table(table, reading)
    titles = frame.columns.names
    if isinstance(dataset.layout, WideLayout) and len(titles) == len(dataset.modes) and all(titles):
        modes = (Mode(str(title), m.labels) for title, m in zip(titles, dataset.modes, strict=True))
        dataset = replace(dataset, modes=tuple(modes))
    labels = {dataset.time.name, *(mode.name for mode in dataset.modes)} - set(dataset.measures)
    dtypes = {name: column.dtype for name, column in (levels | columns).items() if name in labels}
    layout = PandasLayout(dataset.layout, data.iloc[:0], list(levels), dtypes)
    return replace(dataset, layout=layout)


def _one_row_a_time(frame: pd.DataFrame) -> bool:
    """Then every column is a series, whatever it is called."""
    return frame.index.is_unique and all(dtype.kind == "f" for dtype in frame.dtypes)


def _name(label: Any) -> str:
    return "->".join(map(str, label)) if isinstance(label, tuple) else str(label)


def to_polars(name: str, column: pd.Series) -> pl.Series:
    """Polars' own conversion would need pyarrow, which a pandas user need not have."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        utc = to_polars(name, column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(getattr(column.dtype.tz, "key", None) or "UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiubM":
        array = column.to_numpy()
        array = array.astype("M8[us]") if array.dtype == "M8[s]" else array
        return pl.Series(name, array, nan_to_null=True)
    codes, distinct = pd.factorize(column)
    items = distinct.tolist()
    kinds = {type(item) for item in items}
    if len(kinds) > 1:
        items = [str(item) for item in items]
    elif kinds == {int} and max(items) >= 2**63:
        items = np.array(items, np.uint64)
    rows = pl.Series(codes)
    return pl.Series(name, items).gather(rows.set(rows < 0, None))


def _from_polars(column: pl.Series, dtype: Any) -> Any:
    if isinstance(column.dtype, pl.Enum):
        return pd.Categorical.from_codes(
            column.to_physical().to_numpy(), list(column.dtype.categories)
        )
    if column.dtype.is_integer() and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype == pl.Date and dtype is not None:
        return pd.Series(column.to_list(), dtype=dtype)
    restored = pd.Series(column.to_numpy(writable=True), copy=False)
    if zone := getattr(column.dtype, "time_zone", None):
        restored = restored.dt.tz_localize("UTC").dt.tz_convert(getattr(dtype, "tz", zone))
    if isinstance(dtype, pd.PeriodDtype):
        return restored.dt.to_period(dtype.freq)
    if isinstance(dtype, pd.CategoricalDtype) and not restored.isin(dtype.categories).all():
        return restored.astype("category")
    return restored if dtype is None else restored.astype(dtype)
