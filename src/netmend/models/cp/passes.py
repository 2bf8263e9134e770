"""What the solvers ask of one block. Only factors go in; only equations come out."""

from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from netmend.compute.lanes import aligned_zeros, in_lanes
from netmend.models.cp.blocks import Block, Blocks
from netmend.models.cp.descent import Descent, keep_share, newton_step
from netmend.models.cp.equations import fold_equations, row_equations, row_losses
from netmend.models.cp.losses import LossCode
from netmend.models.cp.model import row_products
from netmend.models.cp.problem import Factors, Problem

SLOT_PASSES = 3
CHUNK = 128  # rows whose equations stay in the second-level cache


class Equations(NamedTuple):
    """The loss, with a Hessian (rank, rows, width) and a gradient (rows, width) for some rows."""

    loss: float
    hessians: np.ndarray
    gradients: np.ndarray

    @classmethod
    def zeros(cls, rank: int, rows: int, width: int) -> "Equations":
        return cls(0.0, aligned_zeros(rank, rows, width), aligned_zeros(rows, width))


class Stretch(NamedTuple):
    """A block's time rows, an anchor at each end with its spring, and whether to guard the step."""

    rows: np.ndarray
    anchors: np.ndarray
    left: float = 0.0
    right: float = 0.0
    guarded: bool = True


def update_slots(
    block: Block,
    stretch: Stretch,
    sides: Factors,
    problem: Problem,
    phase: int,
    mode: int | None,
    curved: bool = True,
) -> tuple[np.ndarray, Equations]:
    """Step the block's rows of the time factor, then return them with `side_equations` there.

    Unless `curved`, those have Hessians of rank 0, which take no time to add up.
    """
    (slots, width), design = stretch.rows.shape, series_points(sides, block.series)
    chain = aligned_zeros(slots + 2, width)
    chain[1:-1], chain[[0, -1]] = stretch.rows, stretch.anchors
    springs = np.full(slots + 1, float(problem.smooth))
    springs[0], springs[-1] = stretch.left, stretch.right
    loss = problem.loss.code
    keep = keep_share(loss, problem.nonnegative)
    descent = Descent(float(problem.time_ridge), keep, SLOT_PASSES, stretch.guarded)
    _, *scratch = Equations.zeros(problem.rank, min(CHUNK + 1, slots), width)
    # The chunks' edges shift from sweep to sweep, so that none holds the chain back.
    for edge in range(-(phase % 2) * CHUNK // 2, slots, CHUNK):
        start, stop = max(edge, 0), min(edge + CHUNK, slots)
        links, ties = chain[start : stop + 2], springs[start : stop + 1]
        newton_step(block.by_slot, start, design, links, ties, loss, descent, *scratch)
    rows = chain[1:-1]
    return rows, _side_equations(block, rows, design, sides, loss, problem.rank * curved, mode)


def side_equations(
    block: Block, time_rows: np.ndarray, sides: Factors, problem: Problem, mode: int | None
) -> Equations:
    """The equations of one mode's rows or, with no mode, of every series of the tensor."""
    points, loss = series_points(sides, block.series), problem.loss.code
    return _side_equations(block, in_lanes(time_rows), points, sides, loss, problem.rank, mode)


def _side_equations(
    block: Block,
    time_rows: np.ndarray,
    points: np.ndarray,
    sides: Factors,
    code: LossCode,
    rank: int,
    mode: int | None,
) -> Equations:
    width, lengths = points.shape[1], [len(side) for side in sides]
    if mode is None and len(points) == prod(lengths):
        result = Equations.zeros(rank, len(points), width)[1:]
        losses = row_equations(block.by_series, 0, time_rows, points, code, *result)
        return Equations(losses.sum(), *result)

    if mode is None:
        rows, owners = prod(lengths), np.ravel_multi_index(block.series.T, lengths).astype(np.int32)
        others = np.ones_like(points)
    else:
        rows, owners = lengths[mode], block.series[:, mode].copy()
        others = other_points(sides, block.series, mode)
    loss, result = 0.0, Equations.zeros(rank, rows, width)[1:]
    scratch = Equations.zeros(rank, CHUNK + 1, width)[1:]
    unmoved = aligned_zeros(CHUNK, width)
    for start in range(0, len(points), CHUNK):
        part = slice(start, start + CHUNK)
        loss += row_equations(block.by_series, start, time_rows, points[part], code, *scratch).sum()
        fold_equations(*scratch, unmoved, others[part], owners[part], *result)
    return Equations(loss, *result)


def slot_losses(blocks: Blocks, loss: LossCode, factors: Factors) -> np.ndarray:
    task = partial(_slot_losses, sides=factors[:-1], loss=loss)
    return np.concatenate(list(blocks.map(task, blocks.parts, blocks.split(factors[-1]))))


def _slot_losses(block: Block, time_rows: np.ndarray, sides: Factors, loss: LossCode) -> np.ndarray:
    design = series_points(sides, block.series)
    return row_losses(block.by_slot, 0, design, in_lanes(time_rows), loss)


def series_points(sides: Factors, series: np.ndarray) -> np.ndarray:
    """Each series' product of rows: its loading on the time factor."""
    return in_lanes(row_products(sides, series))


def other_points(sides: Factors, series: np.ndarray, mode: int) -> np.ndarray:
    """`series_points` with one mode left out."""
    return row_products([*sides[:mode], np.ones_like(sides[mode]), *sides[mode + 1 :]], series)
