"""The result as tensors: NumPy's .npy and .npz, MATLAB's .mat, and .tns coordinate lists."""

import re
from typing import IO

import numpy as np

from netmend.errors import NetmendError, require
from netmend.slots.dataset import Mended
from netmend.sources.arrays import to_tensor
from netmend.status import WORDS


def to_arrays(mended: Mended) -> dict[str, np.ndarray]:
    """Values, bounds and status codes as tensors, then the labels of each axis."""
    dataset = mended.dataset
    arrays = {}
    for part in ("values", "lower", "upper", "status"):
        for name, matrix in mended.part(part).items():
            key = part if len(dataset.measures) == 1 else f"{name}_{part}"
            arrays[key] = _plain(to_tensor(dataset, matrix))
    arrays["status_words"] = np.array(WORDS)
    for name, labels in [*dataset.modes, (dataset.time.name, dataset.time.labels)]:
        own = np.asarray(labels)
        arrays.setdefault(name, own.astype(str) if own.dtype == object else own)
    return arrays


def _plain(tensor: np.ndarray) -> np.ndarray:
    if np.ma.is_masked(tensor) or tensor.dtype == object:
        raise NetmendError(
            "an array cannot hold integers past 2^53 beside empty cells or fractions; "
            "write .csv or .parquet"
        )
    return np.ma.getdata(tensor)


def write_npz(mended: Mended, file: IO[bytes]) -> None:
    np.savez(file, allow_pickle=False, **to_arrays(mended))


def write_npy(mended: Mended, file: IO[bytes]) -> None:
    np.save(file, _plain(to_tensor(mended.dataset, only_values(mended))), allow_pickle=False)


def only_values(mended: Mended) -> np.ndarray:
    first, *others = mended.part("values").values()
    if others:
        raise NetmendError("that format holds one value column; choose it with --values")
    return first


def write_mat(mended: Mended, file: IO[bytes]) -> None:
    variables = {
        re.sub(r"\W|^(?=[\d_])", "x", name, flags=re.ASCII)[:31]: _storable(array)
        for name, array in to_arrays(mended).items()
    }
    require("scipy.io.matlab", "files").savemat(file, variables)


def _storable(array: np.ndarray) -> np.ndarray:
    """Text and times go in as cell arrays of strings."""
    return array.astype(str).astype(object) if array.dtype.kind in "UM" else array


def write_tns(mended: Mended, file: IO[bytes]) -> None:
    """Every active cell. Indices count from 1, unless the input was a list that counted from 0."""
    import polars as pl

    from netmend.parsing.columns import as_column

    dataset, values = mended.dataset, only_values(mended)
    count, slots = values.shape
    listed = any(note.startswith("modes counted") for note in dataset.notes)
    axes = [*(mode.labels for mode in dataset.modes), dataset.time.labels]
    indices = [*np.repeat(dataset.keys, slots, axis=0).T, np.tile(np.arange(slots), count)]
    columns = [
        pl.Series(str(mode), labels[index] if listed else index + 1)
        for mode, (labels, index) in enumerate(zip(axes, indices, strict=True))
    ]
    table = pl.DataFrame([*columns, as_column("value", values.ravel())]).drop_nulls()
    table.write_csv(file, separator=" ", include_header=False)
