"""MATLAB files, through SciPy: plain arrays, and the Tensor Toolbox's tensor and sptensor."""

import io
import zlib
from typing import Any

import numpy as np

from netmend.cells import Cells
from netmend.errors import NetmendError, require
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset
from netmend.sources.files.numpy_files import from_arrays
from netmend.sources.files.paths import RawFile


def read(source: RawFile, reading: Reading) -> Dataset:
    matlab = require("scipy.io.matlab", "files")
    try:
        variables = matlab.loadmat(io.BytesIO(source.data))
    except (matlab.MatReadError, NotImplementedError, OSError, ValueError, zlib.error) as error:
        raise NetmendError(
            f"cannot read {source.name}; in MATLAB, save it again with the option -v7"
        ) from error
    arrays = {name: _array(item) for name, item in variables.items() if not name.startswith("__")}
    return from_arrays(arrays, source.name, reading)


def _array(item: Any) -> np.ndarray:
    if hasattr(item, "tocoo"):
        sparse = item.tocoo()
        return Cells(np.column_stack([sparse.row, sparse.col]), sparse.data, item.shape).to_array()
    fields = set(item.dtype.names or ())
    if {"data", "size"} <= fields:
        return item["data"].item()
    if {"subs", "vals", "size"} <= fields:
        subs, vals, size = (item[name].item() for name in ("subs", "vals", "size"))
        return Cells(subs.astype(int) - 1, vals.ravel(), tuple(size.astype(int).flat)).to_array()
    return item
