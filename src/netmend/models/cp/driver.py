"""One loop that runs either solver until there is a reason to stop."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from netmend import progress
from netmend.compute.lanes import in_lanes
from netmend.models.cp import multiplicative, newton
from netmend.models.cp.blocks import Blocks
from netmend.models.cp.model import Model
from netmend.models.cp.problem import Factors, Problem

SOLVERS = {"newton": newton.sweeps, "multiplicative": multiplicative.sweeps}
PATIENCE = 3  # sweeps over which `tol` is judged, since momentum makes single ones uneven


class Stop(StrEnum):
    CONVERGED = "converged: the objective fell by less than tol a sweep"
    STATIONARY = "converged: no step lowers the objective any further"
    MAX_SWEEPS = "reached max_sweeps: raise it to fit more closely"


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, the objective after each sweep, why the sweeps stopped, and the settings used.

    `corrupt`, of shape (n, order), has the coordinates of the cells that were left out as corrupt.
    """

    model: Model
    history: list[float]
    stop: Stop
    rank: int
    ridge: float
    smooth: float
    corrupt: np.ndarray

    def __repr__(self) -> str:
        return (
            f"{self.model}, ridge {self.ridge:.3g}, smooth {self.smooth:.3g}. "
            f"After {len(self.history)} sweeps, {self.stop}."
        )


@dataclass(frozen=True)
class Schedule:
    solver: str = "newton"
    max_sweeps: int = 200
    tol: float = 1e-4
    seed: int = 0
    stage: str | None = None  # the name under which progress is reported


def fit(blocks: Blocks, problem: Problem, schedule: Schedule, start: Model | None = None) -> Fit:
    """Minimise the problem's objective, from `start` or from random factors."""
    tally, order = blocks.tally, len(blocks.shape)
    unit = tally.scale ** (1 / order)
    factors = random_factors(blocks, problem, np.random.default_rng([schedule.seed, 0xC9]))
    if start is not None:
        for factor, given in zip(factors, scaled_factors(start, blocks), strict=True):
            factor *= 0.3  # components that the start lacks begin small
            factor[:, : start.rank] = given[:, : start.rank]

    scaled = problem.scaled(1 / problem.penalty_unit(tally, order))
    objectives: list[float] = []
    stop = Stop.STATIONARY
    for reached, objective in SOLVERS[schedule.solver](blocks, scaled, factors):
        factors = reached
        objectives.append(objective)
        if schedule.stage:
            progress.advance(schedule.stage, len(objectives), schedule.max_sweeps)
        fall = objectives[-1 - PATIENCE] - objective if len(objectives) > PATIENCE else np.inf
        if fall < PATIENCE * schedule.tol * objective:
            stop = Stop.CONVERGED
            break
        if len(objectives) == schedule.max_sweeps:
            stop = Stop.MAX_SWEEPS
            break

    model = Model([np.asfortranarray(f[:, : problem.rank], np.float64) * unit for f in factors])
    history = [float(problem.stated(objective, tally)) for objective in objectives]
    corrupt = np.empty((0, order), np.int64)
    return Fit(model, history, stop, problem.rank, problem.ridge, problem.smooth, corrupt)


def random_factors(blocks: Blocks, problem: Problem, rng: np.random.Generator) -> Factors:
    """Factors whose model is about as large as the scaled data."""
    tally, order, rank = blocks.tally, len(blocks.shape), problem.rank
    level = tally.total / tally.cells / tally.scale if tally.lowest >= 0 else 1.0
    size = 2 * (level / rank) ** (1 / order)
    *sides, time = (rng.random((length, rank), np.float32) for length in blocks.shape)
    # Components that start on different series part ways sooner than look-alikes do.
    factors = [*(2.5 * side**4 for side in sides), time]
    return [in_lanes(size * (f if problem.nonnegative else f - 0.25)) for f in factors]


def scaled_factors(model: Model, blocks: Blocks) -> Factors:
    unit = blocks.tally.scale ** (1 / len(blocks.shape))
    return [in_lanes(factor / unit) for factor in model.factors]
