"""Dense arrays with time last. Every NaN asks for a fill, and no table library is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from netmend.cells import Cells, as_tensor, check_dense_size
from netmend.models.percentiles import Percentiles
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset, Matrices, Measure, Mode, TimeAxis
from netmend.status import WORDS


@dataclass(frozen=True)
class ArrayLayout:
    masked: bool = False

    def restore(self, dataset: Dataset, matrices: Matrices) -> np.ndarray:
        (matrix,) = matrices.values()
        tensor = to_tensor(dataset, matrix)
        if tensor.dtype == np.uint8:
            # As objects, the words take 8 bytes a cell instead of 44.
            return np.array(WORDS, object)[tensor]
        if np.ma.isMaskedArray(tensor):
            return tensor if self.masked or np.ma.is_masked(tensor) else np.ma.getdata(tensor)
        return np.ma.masked_invalid(tensor, copy=False) if self.masked else tensor

    def during(self, first: int, stop: int) -> "ArrayLayout":
        return self

    def summed(self) -> "ArrayLayout":
        return self

    def per_series(self, dataset: Dataset, columns: Matrices) -> Percentiles:
        return Percentiles(*(numbers.reshape(dataset.shape[:-1]) for numbers in columns.values()))


def to_tensor(dataset: Dataset, matrix: np.ndarray) -> np.ndarray:
    """A (series, slots) matrix with one axis for each mode. Series that never occur are empty."""
    shape = dataset.shape if dataset.modes else (1, *dataset.shape)
    if prod(shape) == matrix.size:
        return matrix.reshape(shape)
    check_dense_size(shape)
    if np.ma.isMaskedArray(matrix):
        tensor: np.ndarray = np.ma.masked_array(np.zeros(shape, matrix.dtype), True)
    else:
        empty = WORDS.index("inactive") if matrix.dtype == np.uint8 else np.nan
        tensor = np.full(shape, empty, matrix.dtype)
    tensor[tuple(dataset.keys.T)] = matrix
    return tensor


def from_array(
    data: Any, reading: Reading, modes: Sequence[Mode] | None = None, times: Any = None
) -> Dataset:
    """`times`, a Polars column with a stamp for each slot, puts the slots on a time grid."""
    tensor = as_tensor(data.to_array() if isinstance(data, Cells) else data)
    *lengths, slots = tensor.shape
    if modes is None:
        modes = [
            Mode(name, np.arange(n))
            for name, n in zip(mode_names(len(lengths)), lengths, strict=True)
        ]
    keys = np.indices(lengths).reshape(len(lengths), -1).T
    values = tensor.reshape(-1, slots)
    measure = Measure(values, exact=big_integers(data, values.shape))
    layout = ArrayLayout(np.ma.isMaskedArray(data))
    dataset = Dataset({"value": measure}, keys, tuple(modes), TimeAxis.numbered(slots), layout)
    if reading.absent == "zero":
        dataset.measures["value"] = replace(measure, values=np.nan_to_num(values))
    if times is None and not reading.counter and reading.step is None:
        return dataset
    from netmend.sources.regrid import regrid

    return regrid(dataset, times, reading)


def libraries_of(data: Any) -> set[str]:
    """The packages that its type comes from, so that none is imported just to ask."""
    return {kind.__module__.partition(".")[0] for kind in type(data).__mro__}


def mode_names(count: int) -> list[str]:
    return {1: ["series"], 2: ["origin", "destination"]}.get(count) or [
        f"mode_{mode}" for mode in range(count)
    ]


def big_integers(data: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if not (isinstance(data, np.ndarray) and data.dtype.kind in "iu" and data.itemsize == 8):
        return None
    whole = np.ma.filled(data, 0)
    return whole.reshape(shape) if max(int(whole.max()), -int(whole.min())) > 2**53 else None
