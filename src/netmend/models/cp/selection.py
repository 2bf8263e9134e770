"""Choose the rank and the penalties by the loss on held-out cells."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from netmend import progress
from netmend.models.cp.blocks import Block, Blocks
from netmend.models.cp.driver import Fit, Schedule, fit, scaled_factors
from netmend.models.cp.losses import Loss
from netmend.models.cp.model import Model
from netmend.models.cp.passes import slot_losses
from netmend.models.cp.problem import Problem

RANKS = (64, 32, 24, 16, 12, 10, 8, 6, 5, 4, 3, 2, 1)
HELD_OUT = 0.1
FEWEST_CELLS = 50  # below this, held-out cells say nothing
TRIAL_SWEEPS = {"newton": 30, "multiplicative": 200}
STRENGTH_STEP = 3.0
STRENGTH_RANGE = (1e-5, 1e5)
TOLERANCE = 1.005  # the least rank wins whose score is within this of the best
HOPELESS = 1.25  # smaller ranks are not tried after one that scores this badly
USUAL_TRIALS = 10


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
    rank: int  # as tried; the model may have lost some components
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
        self.request, self.stage, self.trials = request, schedule.stage, 0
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
        """Tune the strength at a generous rank, letting the penalty prune; then cut back."""
        shape, cells = self.training.shape, self.training.tally.cells
        most = min(prod(shape) // max(shape), max(cells // sum(shape), 1) * 2)
        trials = [self._tuned(self._trial(self.request.rank or min(RANKS[0], most), 1.0))]
        if self.request.rank:
            return trials[0]
        good_enough = trials[0].score * TOLERANCE
        for rank in (rank for rank in RANKS if rank < trials[0].model.rank):
            trials.append(self._trial(rank, trials[0].strength, trials[-1].model.largest(rank)))
            good_enough = min(good_enough, trials[-1].score * TOLERANCE)
            if trials[-1].score > HOPELESS * good_enough:
                break
        smallest = [trial for trial in trials if trial.score <= good_enough][-1]
        return smallest if smallest is trials[0] else self._tuned(smallest)

    def _tuned(self, first: _Trial) -> _Trial:
        """Walk the strength up, or else down, for as long as that helps."""
        best, rank = first, first.rank
        if self.request.ridge is not None and self.request.smooth is not None:
            return best
        for step in (STRENGTH_STEP, 1 / STRENGTH_STEP):
            while STRENGTH_RANGE[0] <= best.strength * step <= STRENGTH_RANGE[1]:
                # Going down, the stronger penalty's model is a sound start, though its extra
                # sweeps call for a margin. Going up it would bring its overfitting along.
                start = best.model if step < 1 else None
                trial = self._trial(start.rank if start else rank, best.strength * step, start)
                if not trial.score * (TOLERANCE if start else 1) < best.score:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _trial(self, rank: int, strength: float, start: Model | None = None) -> _Trial:
        self.trials += 1
        if self.stage:
            progress.advance("choosing settings", self.trials, max(self.trials + 1, USUAL_TRIALS))
        problem = _problem(self.training, self.request, rank, strength)
        model = fit(self.training, problem, self.schedule, start).model
        losses = slot_losses(self.held, problem.loss.code, scaled_factors(model, self.held))
        # With the roots of the slots' losses, no single spike decides.
        score = float(np.sqrt(np.maximum(losses, 0)).sum())
        return _Trial(score, rank, strength, model if self.request.rank else model.largest(rank))


def _share(block: Block, seed: list[int], held: bool) -> Block:
    """The block's held-out cells, or all the others."""
    draws = np.random.default_rng(seed).random(len(block.by_series.values), np.float32)
    by_series = block.by_series.where((draws < HELD_OUT) == held)
    return Block(by_series.transposed(len(block.by_slot.starts) - 1), by_series, block.series)
