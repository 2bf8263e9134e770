"""The default solver: Newton steps on each factor in turn, with momentum between sweeps."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from math import prod
from typing import Any, NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.lane_arithmetic import larger, minus
from netmend.compute.lanes import WIDTH, add_product, load, splat, store, times
from netmend.models.cp.blocks import Block, Blocks, series_grid
from netmend.models.cp.descent import Descent, keep_share, solve_rows
from netmend.models.cp.equations import SHORT
from netmend.models.cp.modes import fold_equations
from netmend.models.cp.passes import (
    SLOT_PASSES,
    Equations,
    Stretch,
    other_points,
    series_points,
    side_equations,
    update_slots,
)
from netmend.models.cp.problem import Factors, Problem, column_squares

SIDE_PASSES = 10
SIDE_ROUNDS = 2  # turns that the other modes take on one set of series' equations
# Shares of the other modes' step to try, where it proves too long, before giving up.
RETREATS = (1.0, 0.5, 0.1, 0.0)
MAX_TIME_RMS = 1e3
REUSE = 4  # sweeps that the series' Hessians serve for, after as many with their own
SETTLED = 0.1  # or sooner, once a sweep lowers the objective by less than this share

# Runs of rows of the time factor, and the equations there.
Stepped = tuple[list[np.ndarray], Equations]


class State(NamedTuple):
    factors: Factors
    equations: Equations
    objective: float


def sweeps(blocks: Blocks, problem: Problem, start: Factors) -> Iterator[tuple[Factors, float]]:
    """Yield the factors and objective after each sweep, until no step lowers the objective."""
    solver = _Solver(blocks, problem)
    state = solver.step_time(start, phase=1)
    yield state.factors, state.objective
    previous, momentum, ceiling, settled = None, 0.5, 1.0, False
    for phase in count():
        stepped = [*solver.step_sides(state), state.factors[-1]]
        scales = _balancing_scales(stepped, problem)
        trial = None
        if previous is not None:
            # Momentum grows while it pays, to a ceiling where it last failed.
            ahead = solver.extrapolated(previous, stepped, momentum, scales)
            # An expectile step seldom overshoots, and this one is checked as a whole just below.
            guarded, stale = problem.loss.code.poisson, phase % REUSE == REUSE - 1
            known = solver.reusable(state, scales) if settled and not stale else None
            trial = solver.step_time(ahead, phase, guarded, known)
            if trial.objective <= state.objective:
                momentum, ceiling = min(ceiling, 1.1 * momentum), min(1.0, 1.02 * ceiling)
            else:
                trial, momentum, ceiling = None, momentum / 1.5, momentum
        for share in RETREATS if trial is None else ():
            partway = [
                old + share * (new - old) for old, new in zip(state.factors, stepped, strict=True)
            ]
            trial = solver.step_time(_rescaled(partway, scales if share == 1 else None), phase)
            if trial.objective <= state.objective:
                break
        if trial is None or not trial.objective <= state.objective:
            return
        settled = phase + 1 >= REUSE or trial.objective > (1 - SETTLED) * state.objective
        previous, state = _rescaled(stepped, scales), trial
        yield state.factors, state.objective


class _Solver:
    def __init__(self, blocks: Blocks, problem: Problem) -> None:
        self.blocks, self.problem = blocks, problem
        self.keep = keep_share(problem.loss.code, problem.nonnegative)
        series, cells = prod(blocks.shape[:-1]), blocks.tally.cells / len(blocks.parts)
        # With few series, their own equations come back and one pass serves every mode.
        few = len(blocks.shape) == 2 or series * problem.rank <= min(cells, 200_000)
        self.first_mode = None if few else 0
        self.series = series_grid(blocks.shape) if few else None
        self.bridges = None
        if problem.smooth:
            self.bridges = _Bridges(np.concatenate(list(blocks.map(_seen_slots, blocks.parts))))

    def step_time(
        self, factors: Factors, phase: int, guarded: bool = True, hessians: np.ndarray | None = None
    ) -> State:
        """Uses up the time factor. `hessians` stand in for those of the new state."""
        *sides, time = factors
        if self.bridges:
            self.bridges.lay(time)
        mode, curved = self.first_mode, hessians is None
        task = partial(
            _stepped, sides=sides, problem=self.problem, phase=phase, mode=mode, curved=curved
        )
        # Where slots have few cells the passes take most of the time, and a late sweep needs fewer.
        brief = phase >= REUSE and self.blocks.tally.cells < SHORT * len(time)
        stretches = self._stretches(time, guarded, SLOT_PASSES - brief)
        rows, total = self.blocks.combined(_joined, task, stretches)
        total = total if hessians is None else total._replace(hessians=hessians)
        factors = [*sides, np.concatenate(rows)]
        return State(factors, total, total.loss + self.problem.penalty(factors))

    def reusable(self, state: State, scales: np.ndarray | None) -> np.ndarray | None:
        """The series' Hessians, for the next sweep. Poisson's change too fast to be used again."""
        if self.series is None or self.problem.loss.code.poisson:
            return None
        hessians = state.equations.hessians
        if scales is not None:
            hessians = hessians * (scales[-1, : len(hessians), None, None] * scales[-1])
        return hessians

    def _stretches(self, time: np.ndarray, guarded: bool, passes: int) -> list[Stretch]:
        """Tie each block to the midpoints of its cuts, twice as hard: all can then move at once."""
        cuts, ties = self.blocks.cuts, np.full(len(self.blocks.cuts), 2.0 * self.problem.smooth)
        middles = (time[np.maximum(cuts - 1, 0)] + time[np.minimum(cuts, len(time) - 1)]) / 2
        ties[[0, -1]] = 0
        return [
            Stretch(rows, middles[at : at + 2], ties[at], ties[at + 1], guarded, passes)
            for at, rows in enumerate(self.blocks.split(time))
        ]

    def step_sides(self, state: State) -> Factors:
        *sides, time = state.factors
        descent = Descent(float(self.problem.ridge), self.keep, SIDE_PASSES)
        if len(sides) == 1:
            _, hessians, gradients = state.equations
            return [solve_rows(hessians, gradients, sides[0], descent)]
        if self.series is None:
            for mode, side in enumerate(sides):
                task = partial(side_equations, sides=list(sides), problem=self.problem, mode=mode)
                _, hessians, gradients = (
                    self.blocks.combined(_added, task, self.blocks.split(time))
                    if mode
                    else state.equations
                )
                sides[mode] = solve_rows(hessians, gradients, side, descent)
            return sides
        start = series_points(sides, self.series)
        for _ in range(SIDE_ROUNDS):
            for mode, side in enumerate(sides):
                moves = series_points(sides, self.series) - start
                others, owners = other_points(sides, self.series, mode), self.series[:, mode].copy()
                _, hessians, gradients = Equations.zeros(self.problem.rank, *side.shape)
                fold_equations(*state.equations[1:], moves, others, owners, hessians, gradients)
                sides[mode] = solve_rows(hessians, gradients, side, descent)
        return sides

    def extrapolated(
        self, previous: Factors, factors: Factors, momentum: float, scales: np.ndarray | None
    ) -> Factors:
        """The factors carried on past their last move, and rescaled."""
        if scales is None:
            scales = np.ones((len(factors), factors[0].shape[1]), np.float32)
        ahead = [np.empty_like(factor) for factor in factors]
        for old, new, scale, out in zip(previous, factors, scales, ahead, strict=True):
            _extrapolate(old, new, momentum, self.keep, scale, out)
        return ahead


@kernel
def _extrapolate(
    old: np.ndarray,
    new: np.ndarray,
    momentum: float,
    keep: float,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    width = len(scale)
    for row in range(len(new)):
        for lane in range(0, width, WIDTH):
            u = load(new, row * width + lane)
            moved = add_product(u, splat(momentum), minus(u, load(old, row * width + lane)))
            if keep >= 0:
                moved = larger(moved, times(u, splat(keep)))
            store(out, row * width + lane, times(moved, load(scale, lane)))


def _added(total: Equations, more: Equations) -> Equations:
    loss, hessians, gradients = total
    hessians += more.hessians
    gradients += more.gradients
    return Equations(loss + more.loss, hessians, gradients)


def _stepped(block: Block, stretch: Stretch, **shared: Any) -> Stepped:
    rows, equations = update_slots(block, stretch, **shared)
    return [rows], equations


def _joined(early: Stepped, late: Stepped) -> Stepped:
    return early[0] + late[0], _added(early[1], late[1])


def _seen_slots(block: Block) -> np.ndarray:
    return block.by_slot.lengths > 0


class _Bridges:
    """Empty slots belong on the line between their neighbours, where the penalty is least."""

    def __init__(self, seen: np.ndarray) -> None:
        known, self.empty = np.flatnonzero(seen), np.flatnonzero(~seen)
        place = np.interp(self.empty, known, np.arange(len(known)))
        self.left, self.right = (known[end(place).astype(int)] for end in (np.floor, np.ceil))
        self.share = (place % 1)[:, None]

    def lay(self, time: np.ndarray) -> None:
        time[self.empty] = time[self.left] + self.share * (time[self.right] - time[self.left])


def _balancing_scales(factors: Factors, problem: Problem) -> np.ndarray | None:
    """Column scales, of shape (order, width), that keep the model and lower the penalty."""
    if not problem.ridge:
        return None
    penalties = problem.penalties(factors)
    # A component constant in time has no penalty there, and would grow without bound.
    bounded = column_squares(factors[-1], False) < len(factors[-1]) * MAX_TIME_RMS**2
    live = (penalties > 1e-20).all(axis=0) & bounded
    logs = np.log(np.where(live, penalties, 1))
    change = (logs.mean(axis=0) - logs) / 2
    return np.exp(change / np.maximum(np.abs(change).max(axis=0), 1)).astype(np.float32)


def _rescaled(factors: Factors, scales: np.ndarray | None) -> Factors:
    return factors if scales is None else [f * s for f, s in zip(factors, scales, strict=True)]
