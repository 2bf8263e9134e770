"""The papers' solver: multiplicative updates of each factor in turn."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lanes import WIDTH, add_product, in_lanes, load, repeat, store
from netmend.compute.rows import Rows
from netmend.models.cp.blocks import Block, Blocks
from netmend.models.cp.equations import RUN, loss_slopes, model_values
from netmend.models.cp.losses import RATE_FLOOR, LossCode
from netmend.models.cp.passes import other_points, series_points, slot_losses
from netmend.models.cp.problem import Factors, Problem

MAX_HALVINGS = 12
# An entry at zero could never grow again, and one near it makes float32 arithmetic crawl.
SMALLEST = 1e-10


def sweeps(blocks: Blocks, problem: Problem, start: Factors) -> Iterator[tuple[Factors, float]]:
    """Yield the factors and objective after each sweep, until no step lowers the objective."""
    factors, objective = start, _objective(blocks, problem, start)
    while True:
        before = objective
        for mode, factor in enumerate(factors):
            push, pull = _gradient_parts(blocks, problem.loss.code, factors, mode)
            updated = in_lanes(_updated(factor, push, pull, problem)[:, : problem.rank])
            # Eq. 25 of Xie et al. holds only while no residual changes sign, so guard the step.
            for _ in range(MAX_HALVINGS):
                trial = [*factors[:mode], updated, *factors[mode + 1 :]]
                if (reached := _objective(blocks, problem, trial)) <= objective:
                    factors, objective = trial, reached
                    break
                updated = (updated + factor) / 2
        yield factors, objective
        if objective == before:
            return


def _updated(u: np.ndarray, push: np.ndarray, pull: np.ndarray, problem: Problem) -> np.ndarray:
    """Eq. 18 of Xie et al. or, under Poisson, the step that descends Eq. 8 of Ye and Mateos."""
    grown = u * pull
    if problem.loss.code.poisson:
        divisor = (push + np.sqrt(push**2 + 4 * problem.ridge * grown)) / 2
    else:
        divisor = push + problem.ridge * u
    unseen = np.zeros_like(grown) if problem.ridge else u.astype(np.float64)
    return np.maximum(np.divide(grown, divisor, out=unseen, where=divisor > 0), SMALLEST)


def _objective(blocks: Blocks, problem: Problem, factors: Factors) -> float:
    return slot_losses(blocks, problem.loss.code, factors).sum() + problem.penalty(factors)


def _gradient_parts(blocks: Blocks, loss: LossCode, factors: Factors, mode: int) -> np.ndarray:
    task = partial(_block_parts, sides=factors[:-1], loss=loss, mode=mode)
    parts = list(blocks.map(task, blocks.parts, blocks.split(factors[-1])))
    if mode == len(factors) - 1:
        return np.concatenate(parts, axis=1, dtype=np.float64)
    return np.sum(parts, axis=0)


def _block_parts(
    block: Block, time_rows: np.ndarray, sides: Factors, loss: LossCode, mode: int
) -> np.ndarray:
    points, time_rows = series_points(sides, block.series), in_lanes(time_rows)
    if mode == len(sides):
        return row_gradient_parts(block.by_slot, points, time_rows, loss)
    of_series = row_gradient_parts(block.by_series, time_rows, points, loss).astype(np.float64)
    of_series *= other_points(sides, block.series, mode)
    parts = np.zeros((2, *sides[mode].shape))
    for total, part in zip(parts, of_series, strict=True):
        np.add.at(total, block.series[:, mode], part)
    return parts


@kernel
def row_gradient_parts(
    cells: Rows, design: np.ndarray, points: np.ndarray, loss: LossCode
) -> np.ndarray:
    """Each row's gradient as two non-negative sums, `parts[0] − parts[1]`; shape (2, rows, width).

    Expectile: Σ p·m·z and Σ p·x·z, with p the cell's weight. Poisson: Σ z and Σ (x / m)·z.
    """
    width = design.shape[1]
    parts = np.zeros((2, len(points), width), np.float32)
    fitted, slope = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    push, pull = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    for row in range(len(points)):
        for start in range(cells.starts[row], cells.starts[row + 1], RUN):
            stop = min(start + RUN, cells.starts[row + 1])
            columns, values = cells.columns[start:stop], cells.values[start:stop]
            model_values(columns, design, points, row, fitted)
            loss_slopes(loss, values, fitted, slope, push)
            for cell in range(len(values)):
                if loss.poisson:
                    push[cell], pull[cell] = 1, values[cell] / max(fitted[cell], RATE_FLOOR)
                else:
                    push[cell], pull[cell] = push[cell] * fitted[cell], push[cell] * values[cell]
            for lane in range(0, width, WIDTH):
                up, down = row * width + lane, (len(points) + row) * width + lane
                pushed, pulled = load(parts, up), load(parts, down)
                for cell in range(len(columns)):
                    z = load(design, columns[cell] * width + lane)
                    pushed = add_product(pushed, z, repeat(push, cell))
                    pulled = add_product(pulled, z, repeat(pull, cell))
                store(parts, up, pushed)
                store(parts, down, pulled)
    return parts
