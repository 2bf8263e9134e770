"""Arrays as a source: NumPy, Dask, either of them in xarray, and `Cells`."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from netmend.cells import Cells, as_floats, as_tensor, repeated_cell
from netmend.errors import NetmendError
from netmend.parsing.options import Reading
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.source import Source, needs_one_piece
from netmend.slots.dataset import Dataset, Measure, Mode, TimeAxis
from netmend.sources.arrays import ArrayLayout, mode_names

SERIES_BYTES = 32  # for each mode, to list the series


def is_lazy(data: Any) -> bool:
    """Whether this is a Dask array, bare or in xarray."""
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | Cells) or (
        hasattr(data, "chunks") and hasattr(data, "ndim")
    )


def array_source(data: Any, reading: Reading, runner: Runner) -> Source:
    if reading.step is not None:
        raise needs_one_piece("--step on an array", "resample the array first")
    if hasattr(data, "dims"):
        return _xarray_source(data, reading, runner)
    outline = _outline(data, runner)
    slots = data.shape[-1]
    if isinstance(data, Cells):
        return Source(outline, len(data.values), False, partial(_shelve_cells, data, runner))
    return _source(outline, data, np.arange(slots, dtype=np.int32), runner)


def _outline(data: Any, runner: Runner) -> Dataset:
    if not all(length == length for length in data.shape):
        raise NetmendError("the array's shape is unknown; call compute_chunk_sizes() on it first")
    dtype = (data.values if isinstance(data, Cells) else data).dtype
    # One cell stands in for the array in the checks of its type and order.
    dtype = as_tensor(np.zeros([min(length, 1) for length in data.shape], dtype)).dtype
    *lengths, slots = data.shape
    needed = prod(lengths) * len(lengths) * SERIES_BYTES
    runner.budget.require(needed, f"listing {prod(lengths):,} series", "pass fewer series")
    keys = np.indices(lengths).reshape(len(lengths), -1).T
    modes = tuple(map(Mode, mode_names(len(lengths)), map(np.arange, lengths)))
    measures = {"value": Measure(np.empty((len(keys), 0), dtype))}
    return Dataset(measures, keys, modes, TimeAxis.numbered(slots), ArrayLayout())


def _xarray_source(data: Any, reading: Reading, runner: Runner) -> Source:
    from netmend.sources.xarrays import from_xarray, time_dimension

    time = time_dimension(data, reading)
    data = data.transpose(..., time)
    array = data.data if data.ndim > 1 else data.data[None]
    outline = _outline(array, runner)
    # A series that holds its own positions shows where the time grid puts each.
    probe = data.isel({dim: slice(1) for dim in data.dims[:-1]})
    positions = np.arange(data.shape[-1], dtype=float)
    reading = Reading(time=time, timezone=reading.timezone, counter=False, repeats="last")
    placed = from_xarray(probe.copy(data=positions.reshape(probe.shape)), reading)
    ((name, measure),) = placed.measures.items()
    slots = np.flatnonzero(~np.isnan(measure.values[0])).astype(np.int32)
    if len(slots) < len(positions):
        raise needs_one_piece("an array with several times in one slot", "resample it first")
    modes = tuple(Mode(str(dim), np.asarray(data.get_index(dim))) for dim in data.dims[:-1])
    outline = replace(
        outline,
        measures={name: outline.measures["value"]},
        keys=outline.keys[:, : len(modes)],
        modes=modes,
        time=placed.time,
    )
    return _source(outline, array, slots[np.argsort(measure.values[0, slots])], runner)


def _source(outline: Dataset, array: Any, slots: np.ndarray, runner: Runner) -> Source:
    """`slots` has the slot of each position along the array's last axis."""

    def shelve() -> Shelf:
        chunks, corners = (_dask_chunks if is_lazy(array) else _numpy_chunks)(array, runner)
        task = partial(_piece_of_chunk, shape=array.shape)
        pieces = runner.derive(task, chunks, corners, [runner.share(slots)] * len(chunks))
        del chunks
        return Shelf.of(runner, pieces, len(outline.time.labels))

    return Source(outline, prod(array.shape), False, shelve)


def _dask_chunks(array: Any, runner: Runner) -> tuple[list[Handle], list[tuple[int, ...]]]:
    largest = prod(array.chunksize)
    runner.budget.require(largest * 40, f"a chunk of {largest:,} cells", "rechunk the array")
    edges = [np.cumsum([0, *lengths[:-1]]).tolist() for lengths in array.chunks]
    return runner.chunks(list(array.to_delayed().ravel())), list(product(*edges))


def _numpy_chunks(array: Any, runner: Runner) -> tuple[list[Handle], list[tuple[int, ...]]]:
    width = max(runner.budget.piece_cells // prod(array.shape[:-1]), 1)
    starts = range(0, array.shape[-1], width)
    chunks = [runner.share(array[..., start : start + width]) for start in starts]
    return chunks, [(*[0] * (array.ndim - 1), start) for start in starts]


def _piece_of_chunk(
    chunk: np.ndarray, corner: tuple[int, ...], slots: np.ndarray, shape: tuple[int, ...]
) -> Piece:
    if chunk.dtype.kind in "iu" and chunk.size and max(chunk.max(), -int(chunk.min())) > 2**53:
        raise needs_one_piece("a whole number past 2^53", "convert the array to floats")
    try:
        floats = as_floats(chunk)
    except NetmendError as error:
        raise NetmendError(f"in the chunk that starts at {corner}, {error}") from error
    sides = [start + np.arange(n) for start, n in zip(corner[:-1], chunk.shape, strict=False)]
    series = np.ravel_multi_index(np.ix_(*sides), shape[:-1]).ravel().astype(np.int32)
    matrix = floats.reshape(len(series), chunk.shape[-1]).T
    times, rows = np.nonzero(matrix == matrix)
    return Piece(slots[corner[-1] :][times], series[rows], (matrix[times, rows],)).in_order()


def _shelve_cells(cells: Cells, runner: Runner) -> Shelf:
    size = runner.budget.piece_cells
    parts = [slice(start, start + size) for start in range(0, len(cells.values) or 1, size)]
    coords, values = (
        [runner.share(a[part]) for part in parts] for a in (cells.coords, cells.values)
    )
    pieces = runner.derive(partial(_piece_of_cells, shape=cells.shape), coords, values)
    return Shelf.of(runner, pieces, cells.shape[-1]).regrouped(_unrepeated, cells.shape)


def _piece_of_cells(coords: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> Piece:
    series = np.ravel_multi_index(tuple(coords.T[:-1]), shape[:-1]).astype(np.int32)
    return Piece(coords[:, -1].astype(np.int32), series, (values,)).in_order()


def _unrepeated(pieces: list[Piece], shape: tuple[int, ...]) -> Piece:
    piece = Piece.joined(pieces)
    for cell in piece.repeats(shape[-1])[:1]:
        raise repeated_cell(np.unravel_index(cell, shape))
    return piece.in_order()
