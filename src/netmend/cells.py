"""Observed cells of a tensor, and the checks that all array input passes once."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from netmend.errors import NetmendError, check_whole

MAX_DENSE_CELLS = 500_000_000
MAX_MODE_LENGTH = 2**31 - 1


@dataclass(frozen=True, init=False, eq=False)
class Cells:
    """Sparse input: `values[n]` was measured at `coords[n]`; every other cell is missing.

    `coords` has shape (n, order) and counts from 0, with time last. A NaN value is missing too.
    """

    coords: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]

    def __init__(self, coords: ArrayLike, values: ArrayLike, shape: tuple[int, ...]) -> None:
        shape = _checked_shape(shape)
        coords, values = checked_coords(coords, shape), as_floats(values)
        if values.shape != (len(coords),):
            raise NetmendError(f"{len(coords)} coords need as many values, not {values.shape}")
        if (missing := np.isnan(values)).any():
            coords, values = coords[~missing], values[~missing]
        object.__setattr__(self, "coords", coords)
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "shape", shape)

    def to_array(self) -> np.ndarray:
        """The dense tensor, with NaN for missing."""
        check_dense_size(self.shape)
        array = np.full(self.shape, np.nan, self.values.dtype)
        array[tuple(self.coords.T)] = self.values
        if np.count_nonzero(~np.isnan(array)) < len(self.values):
            distinct, counts = np.unique(self.coords, axis=0, return_counts=True)
            raise repeated_cell(distinct[counts.argmax()])
        return array


def as_tensor(data: Any) -> np.ndarray:
    """An array of order 2 or more as float32 or float64, with NaN for missing. May share memory."""
    array = as_floats(data)
    _checked_shape(array.shape)
    return array


def as_floats(data: Any) -> np.ndarray:
    """Finite numbers as float32 or float64; masked entries become NaN. May share memory."""
    try:
        array = np.ma.asarray(data) if np.ma.isMaskedArray(data) else np.asarray(data)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"its type is {array.dtype}")
        kept = np.float32 if array.dtype == np.float32 else np.float64
        array = np.ma.filled(array.astype(kept, copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise NetmendError(f"the data must be an array of real numbers: {error}") from error
    if (infinite := np.isinf(array)).any():
        where = tuple(np.argwhere(infinite)[0].tolist())
        raise NetmendError(
            f"the value at {where} is infinite; correct it, or make it NaN (missing)"
        )
    return array


def checked_coords(coords: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Whole-number coordinates of shape (n, order) that lie inside `shape`."""
    array = np.asarray(coords)
    if array.size == 0:
        return np.empty((0, len(shape)), np.int32)
    if array.ndim != 2 or array.shape[1] != len(shape) or array.dtype.kind not in "iu":
        raise NetmendError(
            f"coords must be integers of shape (n, {len(shape)}), not {array.dtype} {array.shape}"
        )
    for mode, length in enumerate(shape):
        for index in (array[:, mode].min(), array[:, mode].max()):
            if not 0 <= index < length:
                raise NetmendError(f"index {index} is outside mode {mode}, 0 to {length - 1}")
    return array


def check_dense_size(shape: tuple[int, ...]) -> None:
    if (size := prod(shape)) > MAX_DENSE_CELLS:
        raise NetmendError(
            f"a dense result of shape {shape} has {size:,} cells ({size * 8 / 1e9:,.0f} GB), past "
            f"the limit of {MAX_DENSE_CELLS:,}; use decompose and model.at, or fill with out="
        )


def repeated_cell(coords: ArrayLike) -> NetmendError:
    where = tuple(np.asarray(coords).tolist())
    return NetmendError(f"the cell {where} is given more than once; sum or average its values")


def nothing_observed() -> NetmendError:
    return NetmendError("no cell is observed: there is nothing to learn from")


def _checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2:
        raise NetmendError(
            f"the data needs 2 or more modes with time last, not shape {tuple(shape)}; "
            "pass a single series as data[None, :]"
        )
    for length in shape:
        check_whole("the length of a mode", length)
        if length > MAX_MODE_LENGTH:
            raise NetmendError(f"a mode of length {length:,} is past the limit of 2^31 - 1")
    return tuple(int(length) for length in shape)
