"""Whatever a user passes as data, as the one labelled type."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.sources.arrays import from_array, libraries_of


def as_reading(options: Mapping[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading)]
    if unknown := [name for name in options if name not in known]:
        raise NetmendError(
            f"unknown option {listed(unknown)}; input options are {listed(known, 20)}"
        )
    for name in ("minimum", "maximum"):
        if not isinstance(options.get(name), str | None):
            raise NetmendError(f"{name} must be a column's name here; `fill` also takes numbers")
    return Reading(**options)


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def as_dataset(data: Any, reading: Reading, lead_in: bool = False) -> Dataset:
    """Each library is imported only when the data comes from it."""
    libraries = libraries_of(data)
    if isinstance(data, Dataset):
        return data
    if hasattr(type(data), "read_dataset"):
        return data.read_dataset(reading)  # A source from an extra, such as `Prometheus`.
    if is_paths(data):
        from netmend.sources.files.read import read_dataset

        return read_dataset(data, reading, lead_in)
    if "xarray" in libraries:
        from netmend.sources.xarrays import from_xarray

        return from_xarray(data, reading)
    if "pandas" in libraries:
        from netmend.sources.pandas_frames import from_pandas

        return from_pandas(data, reading)
    if "polars" in libraries and hasattr(data, "lazy"):
        from netmend.sources.table import from_table

        return from_table(data.lazy().collect(), reading)
    return from_array(data, reading)
