"""Choose the rank and the penalties by the loss on held-out cells."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from netmend import progress
from netmend.cp.blocks import Block, Blocks
from netmend.cp.driver import Fit, Schedule, fit, scaled_factors
from netmend.cp.losses import Loss
from netmend.cp.model import Model
from netmend.cp.passes import total_loss
from netmend.cp.problem import Problem

RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)
HELD_OUT = 0.1
FEWEST_CELLS = 50  # below this, held-out cells say nothing
TRIAL_SWEEPS = {"newton": 20, "multiplicative": 100}
STRENGTH_STEP = 3.0
STRENGTH_RANGE = (1e-5, 1e5)
WORTHWHILE = 0.99  # a larger rank must bring the held-out loss under this share


@dataclass(frozen=True)
class Request:
    """A `Problem` in which None leaves a setting to be chosen."""

    loss: Loss
    rank: int | None
    ridge: float | None
    smooth: float | None
    nonnegative: bool


class _Trial(NamedTuple):
    score: float
    strength: float
    model: Model


def choose_and_fit(blocks: Blocks, request: Request, schedule: Schedule) -> Fit:
    if None not in (request.rank, request.ridge, request.smooth):
        return fit(blocks, _problem(blocks, request, request.rank or 1, 0.0), schedule)
    if blocks.tally.cells < FEWEST_CELLS:
        return fit(blocks, _problem(blocks, request, request.rank or 1, 0.01), schedule)
    best = _Search(blocks, request, schedule).best()
    return fit(
        blocks, _problem(blocks, request, best.model.rank, best.strength), schedule, best.model
    )


def _problem(blocks: Blocks, request: Request, rank: int, strength: float) -> Problem:
    """Set the open penalties to one strength.

    Scale moves freely between factors, so only ridge^(order − 1) · smooth affects the model.
    """
    order, ridge, smooth = len(blocks.shape), request.ridge, request.smooth
    problem = Problem(request.loss, rank, 0.0, 0.0, request.nonnegative)
    strength *= problem.penalty_unit(blocks.tally, order)
    if ridge is None:
        ridge = (strength**order / smooth) ** (1 / (order - 1)) if smooth else strength
    if smooth is None:
        smooth = strength**order / ridge ** (order - 1) if ridge else 0.0
    return replace(problem, ridge=float(ridge), smooth=float(smooth))


class _Search:
    def __init__(self, blocks: Blocks, request: Request, schedule: Schedule) -> None:
        self.request, self.stage = request, schedule.stage
        self.schedule = Schedule(
            schedule.solver, TRIAL_SWEEPS[schedule.solver], 1e-3, schedule.seed
        )
        seeds = [[schedule.seed, 0x5E, number] for number in range(len(blocks.parts))]
        self.training, self.held = (
            replace(
                blocks, parts=list(blocks.derive(partial(_share, held=held), blocks.parts, seeds))
            )
            for held in (False, True)
        )

    def best(self) -> _Trial:
        """Climb the ranks, each from the last one's model, until two in turn gain nothing."""
        shape, cells = self.training.shape, self.training.tally.cells
        most = min(prod(shape) // max(shape), max(cells // sum(shape), 1) * 4)
        ranks = [self.request.rank] if self.request.rank else [r for r in RANKS if r <= most]
        best, latest, misses = None, None, 0
        for done, rank in enumerate(ranks):
            if self.stage:
                progress.advance("choosing the rank", done, len(ranks))
            latest = self._tuned(rank, latest)
            if best is None or latest.score < WORTHWHILE * best.score:
                best, misses = latest, 0
            elif (misses := misses + 1) == 2:
                break
        assert best is not None
        return best

    def _tuned(self, rank: int, start: _Trial | None) -> _Trial:
        """Walk the strength up or down for as long as that helps."""
        first = self._trial(rank, start.strength if start else 0.1, start)
        if self.request.ridge is not None and self.request.smooth is not None:
            return first
        # A second round at the same strength, so that a rival does not win by its extra sweeps.
        best = level = self._trial(rank, first.strength, first)
        for step in (STRENGTH_STEP, 1 / STRENGTH_STEP):
            origin = first
            while STRENGTH_RANGE[0] <= origin.strength * step <= STRENGTH_RANGE[1]:
                origin = self._trial(rank, origin.strength * step, origin)
                if not origin.score < 0.998 * best.score:
                    break
                best = origin
            if best is not level:
                break
        return best

    def _trial(self, rank: int, strength: float, start: _Trial | None) -> _Trial:
        problem = _problem(self.training, self.request, rank, strength)
        model = fit(self.training, problem, self.schedule, start.model if start else None).model
        score = total_loss(self.held, problem.loss.code, scaled_factors(model, self.held))
        print(rank, strength, score)
        return _Trial(score, strength, model)


def _share(block: Block, seed: list[int], held: bool) -> Block:
    """The block's held-out cells, or all the others."""
    draws = np.random.default_rng(seed).random(len(block.by_series.values), np.float32)
    by_series = block.by_series.where((draws < HELD_OUT) == held)
    return Block(by_series.transposed(len(block.by_slot.starts) - 1), by_series, block.series)
