"""MATLAB files, through SciPy: plain arrays, and the Tensor Toolbox's tensor and sptensor."""

import io
from math import prod
from typing import Any

import numpy as np

from netmend.cells import Cells
from netmend.errors import require
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset
from netmend.sources.files.guards import check_cells, dense, refusing_damage
from netmend.sources.files.numpy_files import from_arrays
from netmend.sources.files.paths import RawFile


def read(source: RawFile, reading: Reading) -> Dataset:
    matlab = require("scipy.io.matlab", "files")
    with refusing_damage(source.name, "a MATLAB file saved with the option -v7"):
        listing = matlab.whosmat(io.BytesIO(source.data))
        cells = sum(prod(shape) for _, shape, kind in listing if kind != "sparse")
        check_cells(source.name, cells, len(source.data))
        variables = matlab.loadmat(io.BytesIO(source.data))
        arrays = {
            name: _array(item, source.name)
            for name, item in variables.items()
            if not name.startswith("__")
        }
    return from_arrays(arrays, source.name, reading)


def _array(item: Any, name: str) -> np.ndarray:
    if hasattr(item, "tocoo"):
        sparse = item.tocoo()
        coords = np.column_stack([sparse.row, sparse.col])
        return dense(name, Cells(coords, sparse.data, item.shape))
    fields = set(item.dtype.names or ())
    if {"data", "size"} <= fields:
        return item["data"].item()
    if {"subs", "vals", "size"} <= fields:
        subs, vals, size = (item[name].item() for name in ("subs", "vals", "size"))
        shape = tuple(size.astype(int).flat)
        return dense(name, Cells(subs.astype(int) - 1, vals.ravel(), shape))
    return item
