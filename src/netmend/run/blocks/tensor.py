"""A source's cells as the engine's blocks, kept by the source's runner."""

from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from math import prod

import numpy as np

from netmend.models.cp.blocks import (
    Block,
    Blocks,
    Tally,
    block_of_series,
    cut_points,
    numbered_series,
)
from netmend.run.blocks.budget import Budget
from netmend.run.blocks.pieces import Piece, Shelf, as_matrix
from netmend.run.blocks.runner import Runner, same
from netmend.run.blocks.source import Source

BUILD_BYTES, BLOCK_BYTES = 64, 16  # for each cell: while its block is built, and afterwards
DENSE_BYTES, ROW_BYTES = 20, 120  # to read a table in one piece: for each cell, and each row
TALLIED = 32_000  # cells at once


def one_piece_bytes(source: Source) -> float:
    return source.series * source.slots * DENSE_BYTES + source.rows * ROW_BYTES * source.table


def blocks_of_source(source: Source, runner: Runner, rank: int, zeros: bool = False) -> Blocks:
    """The blocks that `blocks_of` would cut, or smaller ones if the budget has no room for them.

    With `zeros`, a cell that is absent counts as 0.
    """
    outline = source.outline
    sides = outline.shape[:-1] or (1,)
    in_slot = source.series if zeros else source.rows / source.slots
    needed = sweep_bytes(source.series, (*sides, source.slots), rank) + BUILD_BYTES * in_slot
    what = f"rank {rank} on {source.series:,} series over {source.slots:,} slots"
    runner.budget.require(needed, what, "give a lower --rank")
    shelf, slots, facts = source.load(zeros)
    shelf = shelf.resized(slots)
    if zeros and not facts:
        spans, task = shelf.stretches(source.series), partial(_with_zeros, series=source.series)
        pieces = runner.derive(task, [shelf.window(*span) for span in spans], spans)
        shelf = Shelf.of(runner, pieces, slots)
    return blocks_of_shelf(shelf, outline.coords, (*sides, slots), rank, runner.budget)


def blocks_of_shelf(
    shelf: Shelf, keys: np.ndarray | None, shape: tuple[int, ...], rank: int, budget: Budget
) -> Blocks:
    """`keys` has each series' indices, unless the pieces hold those in place of its number."""
    runner, counts, series = shelf.runner, shelf.measured_in_slot(0), prod(shape[:-1])
    tally = Tally.combined(chain.from_iterable(runner.map(_tallies, shelf.pieces)))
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


def _with_zeros(pieces: list[Piece], span: tuple[int, int], series: int) -> Piece:
    values = as_matrix(pieces, series, span, 0, pieces[0].columns[0].dtype.type(0))
    slots, owners = np.indices(values.T.shape, np.int32).reshape(2, -1)
    return Piece(slots + span[0], owners, (values.T.ravel(),))


def _tallies(piece: Piece) -> list[Tally]:
    """A little at a time, so that the working arrays stay in the processor's cache."""
    values = piece.columns[0]
    return [Tally.of(values[at : at + TALLIED]) for at in range(0, len(values) or 1, TALLIED)]


def _block(
    pieces: list[Piece], span: tuple[int, int], keys: np.ndarray | None, shape: tuple, scale: float
) -> Block:
    cells = Piece.joined([piece._replace(columns=piece.columns[:1]) for piece in pieces])
    if np.isnan(cells.columns[0]).any():
        cells = cells.pick(~np.isnan(cells.columns[0]))
    slots, series, (values,) = cells
    del cells
    if keys is None or len(keys) > len(values):
        indices = series if keys is None else keys.take(series, axis=0)
        keys, series = numbered_series(indices, shape)
    return block_of_series(keys, series, slots, values, span, scale)
