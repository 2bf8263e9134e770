"""One slot in any of its forms, taken apart into names and values, and the ways back."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from netmend.cells import as_floats
from netmend.errors import NetmendError
from netmend.parsing.options import Reading
from netmend.run.live.roster import Lineup
from netmend.run.live.slot import Form, Slot
from netmend.slots.dataset import Dataset, Matrices
from netmend.sources.arrays import ArrayLayout, libraries_of
from netmend.status import WORDS


def as_slot(data: Any, reading: Reading, last: Form) -> Slot:
    """`last` is the form of the slot before, whose columns need not be examined again."""
    if type(data) is np.ndarray:
        return Slot(Form("array"), None, as_floats(data))
    libraries = libraries_of(data)
    if isinstance(data, Mapping) and "xarray" not in libraries:
        return Slot(Form("dict"), list(data), as_floats(list(data.values())).reshape(-1, 1))
    if "xarray" in libraries:
        if not hasattr(data, "to_series") or not data.ndim:
            raise NetmendError("pass one variable of an xarray Dataset, with its time selected")
        time = data.coords.variables["time"].values[()] if "time" in data.coords else None
        labels = [data.get_index(dim).tolist() for dim in data.dims]
        names = list(product(*labels)) if data.ndim > 1 else labels[0]
        values = as_floats(data.values).reshape(-1, 1)
        return Slot(Form("xarray", data.dims), names, values, time=time)
    if "pandas" in libraries and hasattr(data, "to_frame"):
        return _of_series(data)
    if hasattr(data, "columns") and libraries & {"pandas", "polars"}:
        from netmend.run.live.tables import slot_of_table

        return slot_of_table(data, reading, last)
    return Slot(Form("masked" if np.ma.isMaskedArray(data) else "array"), None, as_floats(data))


def _of_series(series: Any) -> Slot:
    plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiu"
    values = as_floats(series.to_numpy() if plain else series.to_numpy(object, na_value=np.nan))
    # A row of a frame indexed by time is named after its time.
    time = series.name if hasattr(series.name, "to_datetime64") else None
    form = Form("series", tuple(series.index.names))
    return Slot(form, series.index.tolist(), values.reshape(-1, 1), time=time)


@dataclass(frozen=True)
class SlotLayout:
    """Results in a slot's own form. With `ahead`, they are a forecast and keep their time axis."""

    form: Form
    lineup: Lineup
    ahead: bool

    def restore(self, dataset: Dataset, matrices: Matrices) -> Any:
        kind = self.form.kind
        if kind in ("array", "masked"):
            tensor = ArrayLayout(kind == "masked").restore(dataset, matrices)
            return tensor if self.ahead else tensor[..., 0]
        if kind in ("pandas", "polars"):
            from netmend.run.live.tables import table_of_slot

            table = table_of_slot(self.form, self.lineup, dataset, matrices)
            if kind == "polars":
                return table
            frame = self._from_polars(table)
            if self.form.index:
                frame = frame.set_index(list(self.form.index))
            return frame.rename_axis(None) if self.form.index == ("index",) else frame
        (matrix,) = matrices.values()
        if matrix.dtype == np.uint8:
            matrix = np.array(WORDS, object)[matrix]
        if kind == "dict":
            cells = matrix if self.ahead else matrix[:, 0].tolist()
            return dict(zip(self.lineup.names, cells, strict=True))
        return (self._gridded if kind == "xarray" else self._indexed)(dataset, matrix)

    def to_pandas(self, table: Any) -> Any:
        """`Filled.to_table` passes its Polars table through here."""
        by_pandas = self.form.kind in ("pandas", "series", "xarray")
        return self._from_polars(table) if by_pandas else table

    def during(self, first: int, stop: int) -> "SlotLayout":
        return self

    def summed(self) -> "SlotLayout":
        return self

    def per_series(self, dataset: Dataset, columns: Matrices) -> Any:
        raise NetmendError("a stream's result keeps no quantiles")

    def _index(self) -> Any:
        keys = self.form.keys
        return self.lineup.once(("index", keys), lambda: _index_of(self.lineup.names, keys))

    def _indexed(self, dataset: Dataset, matrix: np.ndarray) -> Any:
        import pandas as pd

        index = self._index().view()
        if not self.ahead:
            return pd.Series(matrix[:, 0], index)
        return pd.DataFrame(matrix.T, pd.Index(dataset.time.labels, name=dataset.time.name), index)

    def _gridded(self, dataset: Dataset, matrix: np.ndarray) -> Any:
        rows = self.lineup.once(("grid", self.form.keys), lambda: _grid_of(self._index()))
        cells = np.append(matrix, np.full_like(matrix[:1], np.nan), axis=0)[rows.values]
        if not self.ahead:
            return rows.copy(deep=False, data=cells[..., 0])
        time = {dataset.time.name: dataset.time.labels}
        return rows.expand_dims(time, axis=-1).copy(data=cells)

    @staticmethod
    def _from_polars(table: Any) -> Any:
        from netmend.sources.long import LongLayout
        from netmend.sources.pandas_frames import PandasLayout

        return PandasLayout(LongLayout(), None, [], {}).to_pandas(table)


def _index_of(names: list[Any], keys: tuple[Any, ...]) -> Any:
    import pandas as pd

    index = pd.Index(names)
    return index.set_names(list(keys)) if index.nlevels == len(keys) else index


def _grid_of(index: Any) -> Any:
    """A `DataArray` of each series' row, or -1 for none, with labels in the order first given."""
    import pandas as pd

    rows = pd.Series(np.arange(len(index)), index).to_xarray()
    order = {dim: index.unique(level).to_numpy() for level, dim in enumerate(rows.dims)}
    return rows.reindex(order).fillna(-1).astype(np.intp)
