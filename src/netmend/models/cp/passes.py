"""What the solvers ask of one block. Only factors go in; only equations come out."""

from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from netmend.compute.lanes import aligned_zeros, in_lanes, padded
from netmend.models.cp.blocks import Block, Blocks, series_grid
from netmend.models.cp.descent import Descent, keep_share, newton_step
from netmend.models.cp.equations import row_equations, row_losses
from netmend.models.cp.losses import LossCode
from netmend.models.cp.modes import BATCH, Sides, mode_equations, multiply_rows
from netmend.models.cp.problem import Factors, Problem

SLOT_PASSES = 3
CHUNK = 128  # the most rows that are stepped together
CHUNK_BYTES = 600_000  # of their Hessians, which then stay in the second-level cache


class Equations(NamedTuple):
    """The loss, with a Hessian (rank, rows, width) and a gradient (rows, width) for some rows."""

    loss: float
    hessians: np.ndarray
    gradients: np.ndarray

    @classmethod
    def zeros(cls, rank: int, rows: int, width: int) -> "Equations":
        return cls(0.0, aligned_zeros(rank, rows, width), aligned_zeros(rows, width))


class Stretch(NamedTuple):
    """A block's time rows, an anchor at each end with its spring, and how to take the step."""

    rows: np.ndarray
    anchors: np.ndarray
    left: float = 0.0
    right: float = 0.0
    guarded: bool = True
    passes: int = SLOT_PASSES


def update_slots(
    block: Block,
    stretch: Stretch,
    sides: Factors,
    problem: Problem,
    phase: int,
    mode: int | None,
    curved: bool = True,
) -> tuple[np.ndarray, Equations]:
    """Step the block's rows of the time factor, then return them with a mode's equations there.

    With no mode they are those of every series. Unless `curved`, these have Hessians of rank 0,
    which take no time to add up.
    """
    (slots, width), design = stretch.rows.shape, series_points(sides, block.series)
    chain = aligned_zeros(slots + 2, width)
    chain[1:-1], chain[[0, -1]] = stretch.rows, stretch.anchors
    springs = np.full(slots + 1, float(problem.smooth))
    springs[0], springs[-1] = stretch.left, stretch.right
    loss = problem.loss.code
    keep = keep_share(loss, problem.nonnegative)
    descent = Descent(float(problem.time_ridge), keep, stretch.passes, stretch.guarded)
    chunk = min(CHUNK, slots, padded(CHUNK_BYTES // (4 * problem.rank * width) + 1))
    _, *scratch = Equations.zeros(problem.rank, chunk + 1, width)
    # The chunks' edges shift from sweep to sweep, so that none holds the chain back.
    edges = [0, chunk // 2, slots] if phase % 2 and slots > chunk else [0, slots]
    for start, stop in pairwise(edges):
        links, ties = chain[start : stop + 2], springs[start : stop + 1]
        newton_step(block.by_slot, start, design, links, ties, loss, descent, *scratch)
    rows = chain[1:-1]
    if mode is None:
        return rows, _series_equations(block, rows, design, sides, loss, problem.rank * curved)
    return rows, side_equations(block, rows, sides, problem, mode)


def side_equations(
    block: Block, time_rows: np.ndarray, sides: Factors, problem: Problem, mode: int
) -> Equations:
    """The equations of one mode's rows."""
    (rows, width), cells, code = sides[mode].shape, block.by_series, problem.loss.code
    scratch, result = (
        aligned_zeros(2, BATCH + 1, width),
        Equations.zeros(problem.rank, rows, width)[1:],
    )
    series, time_rows = np.ascontiguousarray(block.series, np.int32), in_lanes(time_rows)
    loss = mode_equations(cells, series, Sides.of(sides), mode, time_rows, code, scratch, *result)
    return Equations(loss, *result)


def _series_equations(
    block: Block,
    time_rows: np.ndarray,
    points: np.ndarray,
    sides: Factors,
    code: LossCode,
    rank: int,
) -> Equations:
    """The equations of every series of the tensor, given the points of the block's own."""
    cells, lengths = block.by_series, tuple(len(side) for side in sides)
    if len(points) < prod(lengths):
        own = np.ravel_multi_index(tuple(block.series.T), lengths)
        cells = cells._replace(starts=cells.starts[own.searchsorted(np.arange(prod(lengths) + 1))])
        points = series_points(sides, series_grid((*lengths, 1)))
    result = Equations.zeros(rank, *points.shape)[1:]
    return Equations(row_equations(cells, 0, time_rows, points, code, *result).sum(), *result)


def slot_losses(blocks: Blocks, loss: LossCode, factors: Factors) -> np.ndarray:
    task = partial(_slot_losses, sides=factors[:-1], loss=loss)
    return np.concatenate(list(blocks.map(task, blocks.parts, blocks.split(factors[-1]))))


def _slot_losses(block: Block, time_rows: np.ndarray, sides: Factors, loss: LossCode) -> np.ndarray:
    design = series_points(sides, block.series)
    return row_losses(block.by_slot, 0, design, in_lanes(time_rows), loss)


def series_points(sides: Factors, series: np.ndarray) -> np.ndarray:
    """Each series' product of rows: its loading on the time factor."""
    return other_points(sides, series, -1)


def other_points(sides: Factors, series: np.ndarray, mode: int) -> np.ndarray:
    """`series_points` with one mode left out."""
    points = aligned_zeros(len(series), sides[0].shape[1])
    series, every = np.ascontiguousarray(series, np.int32), np.arange(len(series), dtype=np.int32)
    multiply_rows(Sides.of(sides), series, every, mode, points)
    return points
