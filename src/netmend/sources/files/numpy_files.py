"""NumPy's .npy and .npz. An array keeps its shape; labels beside it are carried along."""

import io
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from netmend.cells import as_tensor
from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset, Mode
from netmend.sources.arrays import from_array, mode_names
from netmend.sources.files.guards import check_zipped, refusing_damage
from netmend.sources.files.paths import RawFile


def read(source: RawFile, reading: Reading) -> Dataset:
    with refusing_damage(source.name, "a NumPy file of plain arrays"):
        if source.data.startswith(b"PK"):
            check_zipped(source.name, source.data)
        elif not source.data.startswith(b"\x93NUMPY"):
            raise ValueError("it does not begin like one")
        loaded = np.load(io.BytesIO(source.data), allow_pickle=False)
        arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    arrays = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    return from_arrays(arrays, source.name, reading)


def from_arrays(arrays: Mapping[str, np.ndarray], source: str, reading: Reading) -> Dataset:
    tensor = arrays[_choose(arrays, source, reading.variable)]
    tensor = tensor if tensor.size else as_tensor(tensor)  # Refuses it, before any labels are made.

    def labels(name: str, length: int) -> np.ndarray:
        beside = [arrays[key] for key in (name, name + "s") if key in arrays]
        return next((own for own in beside if own.shape == (length,)), np.arange(length))

    names = mode_names(tensor.ndim - 1)
    modes = [Mode(name, labels(name, n)) for name, n in zip(names, tensor.shape, strict=False)]
    dataset = from_array(tensor, reading, modes)
    return replace(dataset, time=replace(dataset.time, labels=labels("time", dataset.shape[-1])))


def _choose(arrays: Mapping[str, np.ndarray], source: str, wanted: str | None) -> str:
    if wanted in arrays:
        return str(wanted)
    found = [
        name for name, a in arrays.items() if np.squeeze(a).ndim >= 2 and a.dtype.kind in "fiu"
    ]
    found = found or list(arrays)
    if len(found) == 1 and wanted is None:
        return found[0]
    raise NetmendError(f"{source} holds the arrays {listed(found)}; choose one with --variable")
