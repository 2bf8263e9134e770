"""A source's cells as the engine's blocks, kept by the source's runner."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod

import numpy as np

from netmend.models.cp.blocks import Block, Blocks, Tally, block_of_cells, cut_points
from netmend.run.blocks.budget import Budget
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Runner, same
from netmend.run.blocks.source import Source

BUILD_BYTES, BLOCK_BYTES = 64, 16  # for each cell: while its block is built, and afterwards
DENSE_BYTES, ROW_BYTES = 20, 120  # to read a table in one piece: for each cell, and each row


def one_piece_bytes(source: Source) -> float:
    return source.series * source.slots * DENSE_BYTES + source.rows * ROW_BYTES * source.table


def blocks_of_source(source: Source, runner: Runner, rank: int) -> Blocks:
    """The blocks that `blocks_of` would cut, or smaller ones if the budget has no room for them."""
    outline = source.outline
    shape = outline.shape if outline.modes else (1, *outline.shape)
    needed = sweep_bytes(source.series, shape, rank) + BUILD_BYTES * source.rows / source.slots
    what = f"rank {rank} on {source.series:,} series over {source.slots:,} slots"
    runner.budget.require(needed, what, "give a lower --rank")
    return blocks_of_shelf(source.shelve(), outline.coords, shape, rank, runner.budget)


def blocks_of_shelf(
    shelf: Shelf, keys: np.ndarray | None, shape: tuple[int, ...], rank: int, budget: Budget
) -> Blocks:
    """`keys` has each series' indices, unless the pieces hold those in place of its number."""
    runner, counts, series = shelf.runner, shelf.measured_in_slot(0), prod(shape[:-1])
    tally = Tally.combined(runner.map(_tally, shelf.pieces))
    sweep = sweep_bytes(min(series, tally.cells) if keys is None else len(keys), shape, rank)
    spare = max(budget.room - sweep, budget.room / 10)
    cuts = cut_points(counts, series, min(budget.room / BUILD_BYTES, spare / BLOCK_BYTES))
    parts = runner.derive(
        partial(_block, shape=shape, scale=tally.scale),
        [shelf.window(*span) for span in pairwise(cuts.tolist())],
        list(pairwise(cuts.tolist())),
        [runner.share(None if keys is None else keys.astype(np.int32))] * (len(cuts) - 1),
    )
    sweeper = runner.for_tasks_of(sweep + BLOCK_BYTES * np.add.reduceat(counts, cuts[:-1]).max())
    return Blocks(shape, cuts, parts, tally, sweeper.map, runner.derive, sweeper.reduce)


def handed_over(blocks: Blocks, runner: Runner) -> Blocks:
    """Blocks that were cut in this process, for the runner to work on."""
    parts = runner.derive(same, blocks.parts)
    return replace(blocks, parts=parts, map=runner.map, derive=runner.derive, reduce=runner.reduce)


def sweep_bytes(series: int, shape: tuple[int, ...], rank: int) -> int:
    """Series' loadings, a few sums of equations, and the copies of the factors in a sweep."""
    return 4 * max(rank, 16) * (3 * series + 6 * rank * max(shape[:-1]) + 8 * sum(shape))


def _tally(piece: Piece) -> Tally:
    return Tally.of(*piece.columns)


def _block(
    pieces: list[Piece], span: tuple[int, int], keys: np.ndarray | None, shape: tuple, scale: float
) -> Block:
    cells = Piece.joined(pieces)
    if np.isnan(cells.columns[0]).any():
        cells = cells.pick(~np.isnan(cells.columns[0]))
    indices = cells.series if keys is None else keys.take(cells.series, axis=0)
    coords = np.column_stack([indices, cells.slots])
    (values,) = cells.columns
    del cells, indices
    return block_of_cells(coords, values, *span, shape, scale)
