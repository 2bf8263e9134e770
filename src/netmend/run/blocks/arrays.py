"""Arrays as a source: NumPy, Dask, either of them in xarray, and `Cells`."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from netmend.cells import Cells, as_floats, as_tensor, repeated_cell
from netmend.errors import NetmendError
from netmend.parsing.numbers import Numbers
from netmend.parsing.options import Reading
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.slotting import Slotting
from netmend.run.blocks.source import Shelved, Source, is_lazy, needs_one_piece
from netmend.slots.dataset import Dataset, Measure, Mode, TimeAxis
from netmend.slots.samples import Samples
from netmend.slots.slotter import Slotter
from netmend.sources.arrays import ArrayLayout, big_integers, mode_names

SERIES_BYTES = 32  # for each mode, to list the series


def array_source(data: Any, reading: Reading, runner: Runner) -> Source:
    if hasattr(data, "dims"):
        return _xarray_source(data, reading, runner)
    outline = _outline(data, runner)
    if isinstance(data, Cells):
        if reading.counter or reading.step is not None:
            raise needs_one_piece("--counter or --step on Cells", "pass the readings as a table")
        return Source(outline, len(data.values), False, partial(_shelve_cells, data, runner))
    return _source(outline, data, None, reading, runner)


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
    import pandas as pd

    from netmend.sources.pandas_frames import to_polars
    from netmend.sources.xarrays import time_dimension

    time = time_dimension(data, reading)
    data = data.transpose(..., time)
    array, index = data.data if data.ndim > 1 else data.data[None], data.get_index(time)
    outline = _outline(array, runner)
    modes = tuple(Mode(str(dim), np.asarray(data.get_index(dim))) for dim in data.dims[:-1])
    outline = replace(
        outline,
        measures={str(data.name or "value"): outline.measures["value"]},
        keys=outline.keys[:, : len(modes)],
        modes=modes,
        time=replace(outline.time, name=time, labels=np.asarray(index)),
    )
    times = to_polars(time, pd.Series(index)) if index.dtype.kind == "M" else None
    return _source(outline, array, times, reading, runner)


def _source(outline: Dataset, array: Any, times: Any, reading: Reading, runner: Runner) -> Source:
    """`times`, a Polars column, has the time of each position along the array's last axis."""
    slots, slotting = np.arange(array.shape[-1]), None
    if times is not None or reading.counter or reading.step is not None:
        from netmend.sources.regrid import place_times

        placement = place_times(times, array.shape[-1], 1, reading)
        outline, slots = replace(outline, time=placement.axis), placement.slots
        if reading.counter or len(np.unique(slots)) < len(slots):
            reading, slots = (
                replace(reading, extend=True, counter=bool(reading.counter)),
                placement.ticks,
            )
            slotter, ((name, measure),) = (
                Slotter.of(placement.grid, outline.measures, reading),
                outline.measures.items(),
            )
            measures = {name: slotter.outline(name, len(outline.keys), measure.values.dtype)}
            slotting = Slotting(outline := replace(outline, measures=measures), slotter, reading)

    def load(with_facts: bool) -> Shelved:
        chunks, corners = (_dask_chunks if is_lazy(array) else _numpy_chunks)(array, runner)
        task, shared = partial(_piece_of_chunk, shape=array.shape), runner.share((slots, slotting))
        pieces = runner.derive(task, chunks, corners, [shared] * len(chunks))
        del chunks
        if slotting is not None:
            return slotting.shelve(runner, pieces, with_facts)._replace(
                slots=len(outline.time.labels)
            )
        return Shelved(Shelf.of(runner, pieces, len(outline.time.labels)), len(outline.time.labels))

    return Source(outline, prod(array.shape), False, load)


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
    chunk: np.ndarray,
    corner: tuple[int, ...],
    shared: tuple[np.ndarray, Slotting | None],
    shape: tuple[int, ...],
) -> Piece:
    """`shared` has each position's slot; or its tick, and the slotting that it is to go through."""
    (slots, slotting), exact = (
        shared,
        big_integers(chunk, (-1, chunk.shape[-1])) if chunk.size else None,
    )
    if exact is not None and slotting is None:
        raise needs_one_piece("a whole number past 2^53", "convert the array to floats")
    try:
        floats = as_floats(chunk)
    except NetmendError as error:
        raise NetmendError(f"in the chunk that starts at {corner}, {error}") from error
    sides = [start + np.arange(n) for start, n in zip(corner[:-1], chunk.shape, strict=False)]
    series = np.ravel_multi_index(np.ix_(*sides), shape[:-1]).ravel().astype(np.int32)
    matrix = floats.reshape(len(series), chunk.shape[-1]).T
    times, rows = np.nonzero(matrix == matrix)
    at, values = slots[corner[-1] :][times], matrix[times, rows]
    if slotting is None:
        return Piece(at.astype(np.int32), series[rows], (values,)).in_order()
    numbers = Numbers(values, None if exact is None else exact[rows, times])
    return slotting.packed(Samples(series[rows], at, {"": numbers}))


def _shelve_cells(cells: Cells, runner: Runner, _: bool) -> Shelved:
    size = runner.budget.piece_cells
    parts = [slice(start, start + size) for start in range(0, len(cells.values) or 1, size)]
    coords, values = (
        [runner.share(a[part]) for part in parts] for a in (cells.coords, cells.values)
    )
    pieces = runner.derive(partial(_piece_of_cells, shape=cells.shape), coords, values)
    shelf = Shelf.of(runner, pieces, cells.shape[-1])
    return Shelved(shelf.regrouped(_unrepeated, cells.shape), cells.shape[-1])


def _piece_of_cells(coords: np.ndarray, values: np.ndarray, shape: tuple[int, ...]) -> Piece:
    series = np.ravel_multi_index(tuple(coords.T[:-1]), shape[:-1]).astype(np.int32)
    return Piece(coords[:, -1].astype(np.int32), series, (values,)).in_order()


def _unrepeated(pieces: list[Piece], shape: tuple[int, ...]) -> Piece:
    piece = Piece.joined(pieces)
    for cell in piece.repeats(shape[-1])[:1]:
        raise repeated_cell(np.unravel_index(cell, shape))
    return piece.in_order()
