"""xarray in and out, with dimensions, coordinates and attributes kept."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from netmend.errors import NetmendError
from netmend.parsing.columns import as_labels
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset, Matrices, Mode
from netmend.sources.arrays import ArrayLayout, from_array
from netmend.sources.pandas_frames import PandasLayout, to_polars


@dataclass(frozen=True)
class XarrayLayout(PandasLayout):
    """`template` is the input itself; its long form is a pandas table."""

    def restore(self, dataset: Dataset, matrices: Matrices) -> xr.DataArray:
        source, time = self.template, dataset.time.name
        tensor = ArrayLayout().restore(dataset, matrices)
        dims = [*(mode.name for mode in dataset.modes), time]
        tensor = tensor if dataset.modes else tensor[0]
        coords = {name: c for name, c in source.coords.items() if set(c.dims) <= set(dims)}
        if time in self.dtypes or not np.array_equal(source.get_index(time), dataset.time.labels):
            stamps = self.to_pandas(as_labels(dataset.time.labels).to_frame(time))[time]
            if not pd.Index(stamps).equals(source.get_index(time)):
                coords = {name: c for name, c in coords.items() if time not in c.dims}
                coords[time] = pd.Index(stamps)
        attrs = {} if tensor.dtype == object else source.attrs
        restored = xr.DataArray(tensor, coords, dims, source.name, attrs)
        return restored.transpose(*(dim for dim in source.dims if dim in dims))

    def summed(self) -> "XarrayLayout":
        return self

    def per_series(self, dataset: Dataset, columns: Matrices) -> xr.Dataset:
        dims = [mode.name for mode in dataset.modes]
        coords = {name: c for name, c in self.template.coords.items() if set(c.dims) <= set(dims)}
        shape = dataset.shape[:-1]
        return xr.Dataset({name: (dims, a.reshape(shape)) for name, a in columns.items()}, coords)


def from_xarray(data: Any, reading: Reading) -> Dataset:
    if not isinstance(data, xr.DataArray):
        raise NetmendError("pass one variable of the xarray Dataset, as in dataset['traffic']")
    time = time_dimension(data, reading)
    ordered = data.transpose(..., time)
    modes = [Mode(str(dim), np.asarray(ordered.get_index(dim))) for dim in ordered.dims[:-1]]
    index = data.get_index(time)
    dated = index.dtype.kind == "M"
    times = to_polars(time, pd.Series(index)) if dated else None
    values = ordered.to_numpy()
    dataset = from_array(values if modes else values[None], reading, modes, times)
    axis = replace(dataset.time, name=time)
    if not dated and len(axis.labels) == len(index):
        axis = replace(axis, labels=np.asarray(index))
    return replace(
        dataset,
        measures={str(data.name or "value"): dataset.measures["value"]},
        keys=dataset.keys[:, : len(modes)],
        time=axis,
        layout=XarrayLayout(dataset.layout, data, [], {time: index.dtype} if dated else {}),
    )


def time_dimension(data: xr.DataArray, reading: Reading) -> str:
    if reading.time is not None and reading.time not in data.dims:
        raise NetmendError(f"there is no dimension {reading.time!r} among {listed(data.dims)}")
    dated = [dim for dim in data.dims if data.get_index(dim).dtype.kind == "M"]
    named = [dim for dim in data.dims if str(dim).lower() == "time"]
    return reading.time or str((named or dated or data.dims)[-1])
