"""One simulated tensor in each form that netmend takes, and each format's own reader and writer."""

from collections.abc import Callable
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple
from unittest.mock import MagicMock, Mock, patch

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import scipy.io
import xarray as xr

import netmend

PERIOD = 96


def simulated(shape, seen):
    """Heavy-tailed levels with a daily rhythm and noise; time last, and NaN where unseen."""
    rng = np.random.default_rng(0x5EED)
    levels = 100 * rng.lognormal(0, 0.5, (*shape[:-1], 1))
    for mode, length in enumerate(shape[:-1]):
        levels *= rng.lognormal(0, 0.7, (length,) + (1,) * (len(shape) - 1 - mode))
    phases = 2 * np.pi * np.arange(shape[-1]) / PERIOD + rng.random(levels.shape)
    values = levels * np.exp(0.5 * np.sin(phases) + rng.normal(0, 0.1, shape))
    return np.where(rng.random(shape) < seen, values, np.nan)


class Forms:
    """The tensor with labels. Long tables have rows for the measured cells only."""

    def __init__(self, array):
        self.array = array
        self.keys = [f"key{mode}" for mode in range(array.ndim - 1)]
        self.labels = [[f"node{n}" for n in range(length)] for length in array.shape[:-1]]
        self.times = pd.date_range("2026-01-01", periods=array.shape[-1], freq="15min", unit="us")

    def of(self, feature):
        """For counters, the readings of counters that rise by the values."""
        if feature != "counters":
            return self
        readings = np.rint(self._whole).cumsum(axis=-1)
        return Forms(np.where(np.isnan(self.array), np.nan, readings))

    @cached_property
    def _whole(self):
        return simulated(self.array.shape, 1)

    @cached_property
    def _sums(self):
        return self._whole.reshape(len(self.array), -1, len(self.times)).sum(axis=1)

    @cached_property
    def totals(self):
        """What each label of the first key sends in all."""
        return Forms(self._sums).polars

    @cached_property
    def array_totals(self):
        count, series = len(self.array), self.array[..., 0].size
        weights = np.eye(count, dtype=np.float32).repeat(series // count, axis=1)
        return netmend.Totals(self._sums, weights.reshape(count, *self.array.shape[:-1]))

    @cached_property
    def xarray(self):
        dims = [*self.keys, "time"]
        return xr.DataArray(self.array, [*self.labels, self.times], dims, name="value")

    @cached_property
    def polars(self):
        slots, *series = np.nonzero(np.moveaxis(~np.isnan(self.array), -1, 0))
        keys = zip(self.keys, self.labels, series, strict=True)
        columns = {key: pl.Series(labels).gather(index) for key, labels, index in keys}
        values = self.array[(*series, slots)]
        return pl.DataFrame({"time": self.times.to_numpy()[slots], **columns, "value": values})

    @cached_property
    def pandas(self):
        return pd.DataFrame({column.name: column.to_numpy() for column in self.polars})

    @cached_property
    def wide_pandas(self):
        names = map("->".join, pd.MultiIndex.from_product(self.labels))
        return pd.DataFrame(self.array.reshape(-1, len(self.times)).T, self.times, list(names))

    @cached_property
    def wide_polars(self):
        columns = {name: column.to_numpy() for name, column in self.wide_pandas.items()}
        return pl.DataFrame({"time": self.times.to_numpy(), **columns}, nan_to_null=True)

    @cached_property
    def arrays(self):
        return {"x": self.array}

    @cached_property
    def coordinates(self):
        seen = np.nonzero(~np.isnan(self.array))
        return pl.DataFrame([*(index + 1 for index in seen), self.array[seen]])

    def slots(self, form):
        """The slots one by one, as a stream takes them."""
        arrays = list(np.ascontiguousarray(np.moveaxis(self.array, -1, 0)))
        if form == "array":
            return arrays
        if form == "xarray":
            return [self.xarray.isel(time=slot) for slot in range(len(arrays))]
        if form == "Polars":
            return self.polars.partition_by("time")
        index = pd.MultiIndex.from_product(self.labels, names=self.keys)
        series = [pd.Series(array.ravel(), index) for array in arrays]
        return series if form == "pandas" else [one.to_dict() for one in series]


class Format(NamedTuple):
    """`form` names what the file holds. `read(path)` gives what `write(content, path)` takes."""

    ending: str
    form: str
    read: Callable
    write: Callable


@contextmanager
def instant_sheets(table, path):
    """Excel's libraries cut to nothing: their time varies by more than all the rest takes."""
    book, rows = openpyxl.Workbook(), [table.columns, *table.rows()]
    for row in rows[:200]:
        book.active.append(row)
    book.save(path)
    head = openpyxl.load_workbook(path, read_only=True).active
    sheet = Mock(title="", sheet_state="visible", values=rows, iter_rows=head.iter_rows)
    writer = MagicMock()
    page = writer.add_worksheet.return_value
    page.write_number = page.write_string = lambda *_: None
    with (
        patch("openpyxl.load_workbook", return_value=Mock(worksheets=[sheet])),
        patch("xlsxwriter.Workbook", return_value=writer),
        patch("netmend.sinks.files.excel.MAX_ROWS", 2**31),
    ):
        yield


def _read_mat(path):
    return {name: array for name, array in scipy.io.loadmat(path).items() if name[0] != "_"}


def _delimited(ending, form, separator, header=True):
    read = partial(pl.read_csv, separator=separator, has_header=header)
    write = partial(pl.DataFrame.write_csv, separator=separator, include_header=header)
    return Format(ending, form, read, write)


FRAMES = {"pandas": "pandas", "wide pandas": "wide_pandas", "Polars": "polars", "xarray": "xarray"}
FORMATS = {
    "CSV": _delimited("csv", "polars", ","),
    "wide CSV": _delimited("csv", "wide_polars", ","),
    "TSV": _delimited("tsv", "polars", "\t"),
    "JSON Lines": Format("jsonl", "polars", pl.read_ndjson, pl.DataFrame.write_ndjson),
    "Parquet": Format("parquet", "polars", pl.read_parquet, pl.DataFrame.write_parquet),
    ".npy": Format("npy", "array", np.load, lambda array, path: np.save(path, array)),
    ".npz": Format("npz", "arrays", lambda p: dict(np.load(p)), lambda a, p: np.savez(p, **a)),
    ".mat": Format("mat", "arrays", _read_mat, lambda a, p: scipy.io.savemat(p, a)),
    ".tns": _delimited("tns", "coordinates", " ", header=False),
}
