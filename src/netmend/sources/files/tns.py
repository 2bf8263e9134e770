"""Coordinate lists: FROSTT's and SPLATT's .tns, and the Tensor Toolbox's text export."""

import io
import warnings
from dataclasses import replace

import numpy as np

from netmend.cells import Cells
from netmend.errors import NetmendError
from netmend.parsing.options import Reading
from netmend.slots.dataset import Dataset, Mode
from netmend.sources.arrays import from_array, mode_names
from netmend.sources.files.guards import dense
from netmend.sources.files.paths import RawFile

# Each index of a mode takes memory, whether or not a value has it.
FREE_LENGTH, INDICES_A_VALUE = 1_000_000, 50


def read(source: RawFile, reading: Reading) -> Dataset:
    cells, bases = read_cells(source, reading)
    tensor = dense(source.name, cells)
    *labels, times = (np.arange(n) + base for n, base in zip(cells.shape, bases, strict=True))
    dataset = from_array(tensor, reading, list(map(Mode, mode_names(len(labels)), labels)))
    return replace(
        dataset,
        time=replace(dataset.time, labels=times[: dataset.shape[-1]]),
        notes=(f"modes counted from {', '.join(map(str, bases))}",),
    )


def read_cells(source: RawFile, reading: Reading) -> tuple[Cells, np.ndarray]:
    """The cells, and the index that each mode counts from: 1, or 0 where the mode has a 0."""
    text = io.StringIO(source.text(reading.encoding))
    try:
        shape, count = None, None
        if source.data.startswith(b"sptensor"):
            _, _, sizes, total = (text.readline() for _ in range(4))
            shape, count = tuple(map(int, sizes.split())), int(total)
        with warnings.catch_warnings(action="ignore"):
            rows = np.loadtxt(text, ndmin=2)
    except ValueError as error:
        raise NetmendError(f"{source.name} is not a list of indices and values: {error}") from error
    indices = rows[:, :-1]
    if not indices.size or count not in (None, len(rows)):
        raise NetmendError(f"{source.name} is empty or cut short")
    bases = np.where((indices.min(axis=0) == 0) & (shape is None), 0, 1)
    whole = (indices >= bases) & (indices == np.floor(indices))
    if (bad := ~whole.all(axis=1)).any():
        raise NetmendError(
            f"entry {bad.argmax() + 1} of {source.name}: indices are whole numbers counted from 1"
        )
    if (longest := max(shape or [indices.max()])) > max(FREE_LENGTH, INDICES_A_VALUE * len(rows)):
        raise NetmendError(
            f"{source.name} has a mode of length {longest:,.0f} for {len(rows):,} values, past the "
            f"limit of {INDICES_A_VALUE} a value; renumber the indices so that none is unused"
        )
    coords = indices.astype(np.int64) - bases
    return Cells(coords, rows[:, -1], shape or tuple(coords.max(axis=0) + 1)), bases
