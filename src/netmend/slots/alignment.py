"""A limit as the caller gave it, lined up with the series."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.slots.dataset import Dataset


def as_limit(limit: Any, name: str, dataset: Dataset) -> np.ndarray:
    """As an array that broadcasts to series × slots, with NaN for no limit.

    Labels decide where there are any. A plain array keeps to the order of the caller's data.
    """
    shape = dataset.shape if dataset.modes else (1, *dataset.shape)
    try:
        if isinstance(limit, Mapping):
            return _by_label(limit, _floats(list(limit.values())), name, dataset)
        if hasattr(limit, "to_series") and hasattr(limit, "dims") and limit.dims:
            return _by_dimension(limit, name, dataset)
        if hasattr(limit, "iloc") and _names_series(limit, dataset):
            return _by_label(limit.keys(), _floats(limit).T, name, dataset)
        array, columns = _floats(limit), _columns(dataset)
        if columns and array.shape in ((len(columns),), (shape[-1], len(columns))):
            return _by_label(columns, array.T, name, dataset)
        return _by_position(array, shape, dataset)
    except NetmendError:
        raise
    except (TypeError, ValueError) as error:
        raise NetmendError(
            f"--{name} must be a number, a column's name, or an array that fits shape {shape}"
        ) from error


def _floats(given: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(given, float), np.nan)


def _names_series(limit: Any, dataset: Dataset) -> bool:
    """Whether a pandas object's labels are those of series, and not times or row numbers."""
    labels = limit.keys()
    if type(labels).__name__ != "RangeIndex":
        return labels.dtype.kind != "M"
    return set(map(_key, labels)) == set(map(_key, _labels(dataset, [None])))


def _columns(dataset: Dataset) -> list[str]:
    """A wide table's series, in the caller's order."""
    layout: Any = getattr(dataset.layout, "table", dataset.layout)
    names = set(getattr(layout, "names", ()))
    return [name for name in getattr(layout, "columns", ()) if name in names]


def _by_position(array: np.ndarray, shape: tuple[int, ...], dataset: Dataset) -> np.ndarray:
    if array.shape == shape[:-1] and (array.ndim > 1 or len(array) != shape[-1]):
        array = array[..., None]
    width = array.shape[-1] if array.ndim else 1
    np.broadcast_to(array, shape)
    if array.ndim < 2:
        return array.reshape(1, width)
    return np.broadcast_to(array, (*shape[:-1], width))[tuple(dataset.coords.T)]


def _by_dimension(limit: Any, name: str, dataset: Dataset) -> np.ndarray:
    """For an xarray, whose dimensions may be any of the data's, in any order."""
    time = [dim for dim in limit.dims if dim == dataset.time.name]
    keys = [dim for dim in limit.dims if dim not in time]
    if not keys:
        return _by_position(_floats(limit), (1, dataset.shape[-1]), dataset)
    labels = limit.isel(dict.fromkeys(time, 0)).to_series().index
    values = _floats(limit.transpose(*keys, *time)).reshape(len(labels), -1)
    return _by_label(labels, values, name, dataset)


def _by_label(labels: Iterable[Any], rows: np.ndarray, name: str, dataset: Dataset) -> np.ndarray:
    """Row i belongs to label i. A series that no label names has no limit."""
    given = {_key(label): row for row, label in enumerate(labels)}
    levels = list(getattr(labels, "names", [None]))
    own = [_key(label) for label in _labels(dataset, levels)]
    if set(given).isdisjoint(own):
        own = [_key(dataset.series_labels(series)) for series in range(len(own))]
    # In a mesh, a pair of known nodes need not have a series.
    nodes = {str(label) for mode in dataset.modes for label in mode.labels}
    strays = [key for key in given.keys() - set(own) if len(key) < 2 or not nodes.issuperset(key)]
    if strays or given.keys().isdisjoint(own):
        names = listed(sorted(map(" ".join, strays or given)), 3)
        raise NetmendError(f"--{name} names {names}, and the data has no such series")
    rows = rows.reshape(len(rows), -1)
    np.broadcast_to(rows, (len(rows), dataset.shape[-1]))
    return np.vstack([rows, np.full_like(rows[0], np.nan)])[[given.get(key, -1) for key in own]]


def _labels(dataset: Dataset, levels: list[Any]) -> list[Any]:
    """Each series by the keys that `levels` name, or else by its column or all its keys."""
    modes = [mode.name for mode in dataset.modes]
    labels = [dataset.series_labels(series) for series in range(len(dataset.keys))]
    if set(levels) <= set(modes):
        return [tuple(own[modes.index(level)] for level in levels) for own in labels]
    return list(getattr(getattr(dataset.layout, "table", dataset.layout), "names", labels))


def _key(label: Any) -> tuple[str, ...]:
    return tuple(map(str, label if isinstance(label, tuple) else (label,)))
