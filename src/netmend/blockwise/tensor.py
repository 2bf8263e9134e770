"""A source's cells as the engine's blocks, kept by the source's runner."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from netmend.blockwise.budget import Budget
from netmend.blockwise.pieces import Piece
from netmend.blockwise.runner import Runner
from netmend.blockwise.source import Source
from netmend.cp.blocks import Block, Blocks, Tally, block_of_cells, cut_points

BUILD_BYTES, BLOCK_BYTES = 64, 16  # for each cell: while its block is built, and afterwards
DENSE_BYTES, ROW_BYTES = 20, 120  # to read a table in one piece: for each cell, and each row


def one_piece_bytes(source: Source) -> float:
    return source.series * source.slots * DENSE_BYTES + source.rows * ROW_BYTES * source.table


def blocks_of_source(source: Source, runner: Runner, rank: int) -> Blocks:
    """The blocks that `blocks_of` would cut, or smaller ones if the budget has no room for them."""
    outline = source.outline
    shape = outline.shape if outline.modes else (1, *outline.shape)
    keys = outline.keys if outline.modes else np.zeros((1, 1))
    largest, sweep = _block_sizes(source, shape, rank, runner.budget)
    shelf, counts, tallies = source.shelve(), np.zeros(source.slots, np.int64), []
    for (first, stop), (tally, seen) in zip(
        shelf.spans, runner.map(_tally, shelf.pieces), strict=True
    ):
        tallies.append(tally)
        counts[first:stop] += seen
    tally, cuts = Tally.combined(tallies), cut_points(counts, prod(shape[:-1]), largest)
    parts = runner.derive(
        partial(_block, shape=shape, scale=tally.scale),
        [shelf.window(*span) for span in pairwise(cuts.tolist())],
        list(pairwise(cuts.tolist())),
        [runner.share(keys.astype(np.int32))] * (len(cuts) - 1),
    )
    sweeper = runner.for_tasks_of(sweep + BLOCK_BYTES * np.add.reduceat(counts, cuts[:-1]).max())
    return Blocks(shape, cuts, parts, tally, sweeper.map, runner.derive, sweeper.reduce)


def handed_over(blocks: Blocks, runner: Runner) -> Blocks:
    """Blocks that were cut in this process, for the runner to work on."""
    parts = runner.derive(_same, blocks.parts)
    return replace(blocks, parts=parts, map=runner.map, derive=runner.derive, reduce=runner.reduce)


def _block_sizes(source: Source, shape: tuple, rank: int, budget: Budget) -> tuple[float, float]:
    """Cells that a block may hold, and a sweep's bytes beside them. No room means a refusal."""
    row = 4 * max(rank, 16)
    # Series' loadings, a few sums of equations, and the copies of the factors that a sweep keeps.
    sweep = row * (3 * source.series + 6 * rank * max(shape[:-1]) + 8 * sum(shape))
    slot = BUILD_BYTES * source.rows / source.slots
    what = f"rank {rank} on {source.series:,} series over {source.slots:,} slots"
    budget.require(sweep + slot, what, "give a lower --rank")
    return min(budget.room / BUILD_BYTES, (budget.room - sweep) / BLOCK_BYTES), sweep


def _tally(piece: Piece) -> tuple[Tally, np.ndarray]:
    """Also the measured cells in each slot of the piece's span."""
    (values,) = piece.columns
    counts = np.bincount(piece.slots - piece.slots[:1], values == values)
    return Tally.of(values), counts.astype(np.int64)


def _block(
    pieces: list[Piece], span: tuple[int, int], keys: np.ndarray, shape: tuple, scale: float
) -> Block:
    cells = Piece.joined(pieces)
    if np.isnan(cells.columns[0]).any():
        cells = cells.pick(~np.isnan(cells.columns[0]))
    coords = np.column_stack([keys.take(cells.series, axis=0), cells.slots])
    (values,) = cells.columns
    del cells
    return block_of_cells(coords, values, *span, shape, scale)


def _same(item: Any) -> Any:
    return item
