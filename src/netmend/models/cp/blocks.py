"""Observed cells in blocks cut along time: all that the solvers ever see of the data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from netmend.cells import Cells, nothing_observed, repeated_cell
from netmend.compute.distinct import distinct_rows
from netmend.compute.rows import Rows
from netmend.compute.threads import thread_map

# `map(task, blocks, *more)` gives `task(block, ...)` for each block, in order.
Map = Callable[..., Iterable[Any]]
# `reduce(combine, task, blocks, *more)` gives `in_pairs(combine, map(task, blocks, *more))`.
Reduce = Callable[..., Any]

SMALL_BLOCK = 16_000  # cells worth a thread
GOOD_BLOCK = 250_000  # cells that outweigh the cost of combining a block's equations
GOOD_SERIES = 100  # the same, for each series in a block
LARGE_BLOCK = 16_000_000  # bounds the scratch memory of building a block
# A block costs as much as ten more cells in each series, so many series call for larger ones.
FEWEST_IN_SERIES, HUGE_BLOCK = 32, 32_000_000
MANY_BLOCKS = 16


class Block(NamedTuple):
    """A stretch of slots. Each cell is held twice, in 8 bytes; values are divided by the scale.

    `series`, of shape (series, order − 1), gives the indices of each row of `by_series`.
    """

    by_slot: Rows
    by_series: Rows
    series: np.ndarray

    def with_cells(self, by_series: Rows) -> "Block":
        """The same series and slots, with other cells."""
        return Block(by_series.transposed(len(self.by_slot.starts) - 1), by_series, self.series)


class Tally(NamedTuple):
    """What the driver knows of the values. `entropy` is Σ x·log x over the positive ones."""

    cells: int
    lowest: float
    total: float
    norm: float
    entropy: float
    nonzero: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Tally":
        x = values[values == values].astype(np.float64, copy=False)
        lowest, peak = x.min(initial=np.inf), max(x.max(initial=0), -x.min(initial=0)) or 1.0
        entropy = x @ np.log(np.maximum(x, 1e-300)) if lowest >= 0 else 0.0
        norm = peak * float(np.linalg.norm(x / peak))
        return cls(len(x), lowest, x.sum(), norm, entropy, int(np.count_nonzero(x)))

    @classmethod
    def combined(cls, tallies: Iterable["Tally"]) -> "Tally":
        cells, lowest, total, norm, entropy, nonzero = zip(*tallies, strict=True)
        if not sum(cells):
            raise nothing_observed()
        return cls(
            sum(cells), min(lowest), sum(total), np.hypot.reduce(norm), sum(entropy), sum(nonzero)
        )

    @property
    def scale(self) -> float:
        """The RMS of the values, or 1 if all are zero."""
        return float(self.norm / np.sqrt(self.cells)) or 1.0


def in_pairs(combine: Callable[[Any, Any], Any], results: Iterable[Any]) -> Any:
    """Combine neighbours, then neighbouring pairs, and so on.

    A worker can then combine any aligned run of 2^k results, and the rounding stays the same.
    """
    stack = []
    for count, result in enumerate(results, 1):
        stack.append(result)
        while count % 2 == 0:
            stack[-2:], count = [combine(*stack[-2:])], count // 2
    while len(stack) > 1:
        stack[-2:] = [combine(*stack[-2:])]
    return stack[0]


@dataclass(frozen=True)
class Blocks:
    """Block b covers slots `cuts[b]` to `cuts[b + 1]`.

    Only `map`, `derive` and `reduce` look inside `parts`. What `derive` gives are new parts, which
    on a cluster stay with their workers.
    """

    shape: tuple[int, ...]
    cuts: np.ndarray
    parts: Sequence[Any]
    tally: Tally
    map: Map = thread_map
    derive: Map = thread_map
    reduce: Reduce | None = None

    def combined(self, combine: Callable[[Any, Any], Any], task: Callable, *more: Iterable) -> Any:
        """The task's results for all blocks, combined where they are if there is a `reduce`."""
        if self.reduce is None:
            return in_pairs(combine, self.map(task, self.parts, *more))
        return self.reduce(combine, task, self.parts, *more)

    def split(self, time_factor: np.ndarray) -> list[np.ndarray]:
        return [time_factor[start:stop] for start, stop in pairwise(self.cuts)]


def cut_points(cells_in_slot: np.ndarray, series: int, room: float = np.inf) -> np.ndarray:
    """Cut time into blocks of like size. The cuts, and so the answer, ignore the thread count.

    `room` is the most cells that a block may hold.
    """
    cells = int(cells_in_slot.sum())
    worthwhile = cells // max(GOOD_BLOCK, GOOD_SERIES * series)
    wanted = max(min(worthwhile, MANY_BLOCKS), min(cells // SMALL_BLOCK, 2), 1)
    count = 1 << (wanted.bit_length() - 1)
    while cells > count * min(max(LARGE_BLOCK, FEWEST_IN_SERIES * series), HUGE_BLOCK, room):
        count *= 2
    inner = np.searchsorted(np.cumsum(cells_in_slot), np.arange(1, count) * cells / count) + 1
    return np.unique([0, *inner, len(cells_in_slot)])


def blocks_of(data: np.ndarray | Cells) -> Blocks:
    """Cut checked input into blocks on this machine."""
    if isinstance(data, Cells):
        return _blocks_of_cells(data)
    matrix = data.reshape(-1, data.shape[-1])
    cuts = cut_points(np.count_nonzero(matrix == matrix, axis=0), len(matrix))
    pieces = [data[..., start:stop] for start, stop in pairwise(cuts)]
    tally = Tally.combined(thread_map(Tally.of, pieces))
    parts = thread_map(partial(block_of_array, scale=tally.scale), pieces)
    return Blocks(data.shape, cuts, list(parts), tally)


def block_of_array(piece: np.ndarray, scale: float) -> Block:
    by_series = Rows.of_matrix(piece.reshape(-1, piece.shape[-1]), scale)
    return Block(by_series.transposed(piece.shape[-1]), by_series, series_grid(piece.shape))


def numbered_series(indices: np.ndarray, shape: tuple) -> tuple[np.ndarray, np.ndarray]:
    """From each cell's indices less its slot: a block's series, and each cell's number in them."""
    if prod(shape[:-1]) <= len(indices):
        return series_grid(shape), np.ravel_multi_index(indices.T, shape[:-1]).astype(np.int32)
    series, numbers = distinct_rows(indices.T.astype(np.int32), shape[:-1], len(indices))
    return series.astype(np.int32), numbers


def block_of_series(
    series: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
    span: tuple[int, int],
    scale: float,
) -> Block:
    """The block of a span of slots. Cell n lies in `series[numbers[n]]`, in `slots[n]`."""
    start, width = span[0], span[1] - span[0]
    by_series = Rows.of_cells(numbers, slots - start, values / scale, len(series))
    if _first_out_of_order(by_series) >= 0:
        by_series = by_series.transposed(width).transposed(len(series))
        if (cell := _first_out_of_order(by_series)) >= 0:
            raise repeated_cell(
                [*series[by_series.owners()[cell]], start + by_series.columns[cell]]
            )
    return Block(by_series.transposed(width), by_series, series)


def _first_out_of_order(rows: Rows) -> int:
    """The first cell whose column is not past that of the cell before it in its row, or -1."""
    wrong = np.zeros(len(rows.columns) + 1, bool)
    np.less_equal(rows.columns[1:], rows.columns[:-1], out=wrong[1:-1])
    wrong[rows.starts] = False
    return int(wrong.argmax()) or -1


def series_grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.ascontiguousarray(np.indices(shape[:-1], np.int32).reshape(len(shape) - 1, -1).T)


def _blocks_of_cells(cells: Cells) -> Blocks:
    starts = range(0, max(len(cells.values), 1), GOOD_BLOCK)
    stretches = [slice(start, start + GOOD_BLOCK) for start in starts]
    tally = Tally.combined(thread_map(Tally.of, (cells.values[part] for part in stretches)))
    slots = cells.coords[:, -1]
    counts = np.zeros(cells.shape[-1], np.int64)
    for part in stretches:
        np.add.at(counts, slots[part], 1)
    cuts = cut_points(counts, prod(cells.shape[:-1]))

    def build(start: int, stop: int) -> Block:
        inside = np.concatenate(
            [
                part.start + np.flatnonzero((slots[part] >= start) & (slots[part] < stop))
                for part in stretches
            ]
        )
        coords, values = cells.coords.take(inside, axis=0), cells.values[inside]
        del inside
        series, numbers = numbered_series(coords[:, :-1], cells.shape)
        return block_of_series(series, numbers, coords[:, -1], values, (start, stop), tally.scale)

    parts = thread_map(build, cuts[:-1].tolist(), cuts[1:].tolist())
    return Blocks(cells.shape, cuts, list(parts), tally)
