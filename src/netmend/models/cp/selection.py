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
# From a random start; from another trial's model; from that cut back to a cheap rank.
TRIAL_SWEEPS = {"newton": (8, 5, 20), "multiplicative": (200, 200, 200)}
CHEAP_RANK = 16
TRIAL_TOL = 1e-3
FIRST_NOISE = 0.1  # of the RMS
STRENGTH_STEP = 3.0
# A short trial keeps some of its start's overfitting, and so acts as if this many steps weaker.
LAG = 0.5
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
    advised: float  # the strength for a longer fit


def leaves_a_choice(rank: int | None, ridge: float | None, smooth: float | None) -> bool:
    """With no ridge there can be no smoothing, so that is no choice."""
    return rank is None or ridge is None or (smooth is None and ridge > 0)


def choose_and_fit(blocks: Blocks, request: Request, schedule: Schedule) -> Fit:
    if not leaves_a_choice(request.rank, request.ridge, request.smooth):
        return fit(blocks, _problem(blocks, request, request.rank or 1, 0.0), schedule)
    if blocks.tally.cells < FEWEST_CELLS:
        return fit(blocks, _problem(blocks, request, request.rank or 1, 0.01), schedule)
    best = _Search(blocks, request, schedule).best()
    return fit(
        blocks,
        _problem(blocks, request, request.rank or best.model.rank, best.advised),
        schedule,
        best.model,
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


def _first_strength(shape: tuple[int, ...], cells: int) -> float:
    """The strength that just removes the largest component to be found in `FIRST_NOISE`."""
    seen = cells / prod(shape)
    largest = FIRST_NOISE * np.sqrt(shape).sum() / np.sqrt(seen)
    return float(np.clip(seen / 2 * (largest / 2) ** (2 - 2 / len(shape)), *STRENGTH_RANGE))


class _Search:
    def __init__(self, blocks: Blocks, request: Request, schedule: Schedule) -> None:
        self.request, self.stage, self.trials = request, schedule.stage, 0
        self.solver, self.seed = schedule.solver, schedule.seed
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
        first = _first_strength(shape, cells)
        trials = [self._tuned(self._trial(self.request.rank or min(RANKS[0], most), first))]
        if self.request.rank:
            return trials[0]
        good_enough = trials[0].score * TOLERANCE
        for rank in (rank for rank in RANKS if rank < trials[0].model.rank):
            start = trials[-1].model.largest(rank)
            trials.append(self._trial(rank, trials[0].strength, start, cut_back=True))
            good_enough = min(good_enough, trials[-1].score * TOLERANCE)
            if trials[-1].score > HOPELESS * good_enough:
                break
        smallest = [trial for trial in trials if trial.score <= good_enough][-1]
        return smallest if smallest is trials[0] else self._tuned(smallest)

    def _tuned(self, first: _Trial) -> _Trial:
        """Walk the strength up, or else down, for as long as that helps.

        Each trial goes on from the last one's model. Its extra sweeps call for a margin.
        """
        best = first
        if self.request.ridge is not None and self.request.smooth is not None:
            return best
        scores = {0: first.score}
        for way in (1, -1):
            at = 0
            while STRENGTH_RANGE[0] <= best.strength * STRENGTH_STEP**way <= STRENGTH_RANGE[1]:
                # A weaker penalty gives the components that were pruned a new start.
                rank = best.model.rank if way > 0 else first.rank
                trial = self._trial(rank, best.strength * STRENGTH_STEP**way, best.model)
                scores[at + way] = trial.score
                if not trial.score * TOLERANCE < best.score:
                    break
                best, at = trial, at + way
            if best is not first:
                break
        below, above = (scores.get(at + way, np.nan) - best.score for way in (-1, 1))
        steps = _vertex(below, above) - LAG * (at > 0)
        return best._replace(advised=best.strength * STRENGTH_STEP**steps)

    def _trial(
        self, rank: int, strength: float, start: Model | None = None, cut_back: bool = False
    ) -> _Trial:
        self.trials += 1
        if self.stage:
            progress.advance("choosing settings", self.trials, max(self.trials + 1, USUAL_TRIALS))
        problem = _problem(self.training, self.request, rank, strength)
        cold, warm, cut = TRIAL_SWEEPS[self.solver]
        sweeps = cold if start is None else cut if cut_back and rank <= CHEAP_RANK else warm
        schedule = Schedule(self.solver, sweeps, TRIAL_TOL, self.seed)
        model = fit(self.training, problem, schedule, start).model
        losses = slot_losses(self.held, problem.loss.code, scaled_factors(model, self.held))
        # With the roots of the slots' losses, no single spike decides.
        score = float(np.sqrt(np.maximum(losses, 0)).sum())
        return _Trial(score, rank, strength, model.largest(rank), strength)


def _vertex(below: float, above: float) -> float:
    """Where, within half a step, a parabola through (−1, below), (0, 0) and (1, above) is least."""
    curved = below + above > 0
    return float(np.clip((below - above) / (below + above) / 2, -0.5, 0.5)) if curved else 0.0


def _share(block: Block, seed: list[int], held: bool) -> Block:
    """The block's held-out cells, or all the others."""
    draws = np.random.default_rng(seed).random(len(block.by_series.values), np.float32)
    return block.with_cells(block.by_series.where((draws < HELD_OUT) == held))
