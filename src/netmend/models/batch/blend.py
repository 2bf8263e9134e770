"""The blend: two gates, each calibrated on the trial cells that the other learned from."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.batch.evidence import ONE_SIDED, TILE, Clues
from netmend.models.batch.gate import Gate, Opinion, trained
from netmend.models.batch.stacking import scatter, separate_times, stack
from netmend.models.batch.trials import Trial
from netmend.models.error_table import error_class
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple, weighted_quantiles

# Of all the uncertainty, the shares below which lie the classes that are trusted separately.
TRUST_CLASSES = (0.5, 0.8, 0.93)
ENSEMBLE_BONUS = 0.1  # trust is measured on one network, and the mean of two deserves more
FEW_GAPS = 20  # separate times: a network that has learned from this many is trusted half
SIZE_CLASSES = (0.5, 0.9)  # quantiles of the fills, between which intervals are scaled separately
FEWEST_IN_CLASS = 200
ERROR_CLASSES = 8
ERROR_LEVELS = (np.arange(1024) + 0.5) / 1024


class Guess(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    mean: np.ndarray


class Steps(NamedTuple):
    """A step function: `levels` has one entry more than `edges`."""

    edges: np.ndarray
    levels: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.levels.take(
            sum((points > edge for edge in self.edges), np.zeros(len(points), np.int8))
        )


ALWAYS_ONE = Steps(np.empty(0, np.float32), np.ones(1, np.float32))


class Growth(NamedTuple):
    """Farther than `reach` from a measurement, where no trial went, errors grow by this power."""

    reach: float = np.inf
    power: float = 0.0

    def __call__(self, distance: np.ndarray) -> np.ndarray:
        return np.maximum(distance / np.float32(self.reach), 1) ** np.float32(self.power)


NO_GROWTH = Growth()


@dataclass(frozen=True)
class Blend:
    """With no gate it interpolates.

    The networks are followed away from the stack as far as `trust`, by the width of their bounds,
    and `experience`, by kind of cell, allow. Intervals are scaled by kind, by the size of the fill
    and by series.
    """

    gate: Gate | None
    settings: Settings
    trust: Steps = ALWAYS_ONE
    experience: Steps = ALWAYS_ONE
    stretches: tuple[Steps, Steps, Steps] = (ALWAYS_ONE, ALWAYS_ONE, ALWAYS_ONE)
    growth: Growth = NO_GROWTH
    shortfall: float = 0.0
    lean: float = 0.0

    def __call__(self, clues: Clues, series: np.ndarray) -> Guess:
        return self.guess(clues, series, (self.gate or self.plain)(clues))

    def plain(self, clues: Clues) -> Opinion:
        unit = scatter(clues.candidates, clues)
        width = unit * NormalDist().inv_cdf(0.5 + self.settings.interval / 2)
        return Opinion(clues.plain[0], clues.plain[0], width, width, unit)

    def guess(self, clues: Clues, series: np.ndarray, opinion: Opinion) -> Guess:
        experience = self.experience(clues.kind)
        trust = self.trust(opinion.below + opinion.above) * experience
        mean = opinion.stacked + trust * (opinion.mean - opinion.stacked)
        mean = np.maximum(mean + self.shortfall * experience**2 * opinion.above, clues.floor)
        value = np.maximum(mean + self.lean * opinion.lean, clues.floor)
        stretch = self.growth(clues.distance)
        for steps, points in zip(self.stretches, (clues.kind, mean, series), strict=True):
            stretch *= steps(points)
        lower = np.maximum(mean - stretch * opinion.below, clues.floor)
        upper = mean + stretch * opinion.above
        return Guess(value, np.minimum(lower, value), np.maximum(upper, value), mean)


def learn_blend(
    trial: Trial, settings: Settings, in_column: int, simple: bool
) -> tuple[Blend, Guess]:
    """The blend, and its guesses at the trial cells by gates that never saw them."""
    clues, series, truth, weights = trial.clues, trial.cells.series, trial.truth, trial.weights
    blend = Blend(None, settings)
    if simple:
        opinion = blend.plain(clues)
    else:
        gate, opinion = _cross_fitted(trial, settings)
        blend = Blend(gate, settings, _trust(trial, opinion), _experience(trial, opinion))
    if not len(truth):
        return blend, blend.guess(clues, series, opinion)
    if not simple:
        blend = replace(blend, shortfall=_shortfall(trial, blend, opinion))
    mean = blend.guess(clues, series, opinion).mean
    needed = np.maximum((truth - mean) / opinion.above, (mean - truth) / opinion.below)
    stretches, varies = [], _varies(clues)
    for points, edges in (
        (clues.kind, np.arange(ONE_SIDED)),
        (mean, np.quantile(mean, SIZE_CLASSES)),
        (series, np.arange(in_column - 1, series.max(), in_column)),
    ):
        stretches.append(_conformal(needed, weights, varies, points, edges, settings.interval))
        needed = needed / stretches[-1](points)
    lean = expectile_multiple(truth - mean, opinion.lean, weights, settings.expectile)
    blend = replace(blend, stretches=tuple(stretches), lean=lean)
    return replace(blend, growth=_growth(trial, mean, simple)), blend.guess(clues, series, opinion)


def _cross_fitted(trial: Trial, settings: Settings) -> tuple[Gate, Opinion]:
    halves = [np.flatnonzero(trial.stretch % 2 == side) for side in (0, 1)]
    parts = [trial.clues.pick(half) for half in halves]

    def learn_half(side: int) -> tuple[Gate, np.ndarray]:
        lesson = parts[side], trial.truth[halves[side]], trial.weights[halves[side]]
        gate, other = (
            trained(
                stack(*lesson, trial.began[halves[side]]),
                *lesson,
                settings,
                [settings.seed, 0xB1, side],
            ),
            parts[1 - side],
        )
        tiles = [other.pick(slice(at, at + TILE)) for at in range(0, len(other.kind), TILE)]
        return gate, np.hstack(list(map(gate, tiles)))

    gates, opinions = zip(*thread_map(learn_half, (0, 1)), strict=True)
    crossed = np.empty((len(Opinion._fields), len(trial.truth)), np.float32)
    crossed[:, halves[1]], crossed[:, halves[0]] = opinions
    return gates[0].pooled(gates[1]), Opinion(*crossed)


def _trust(trial: Trial, opinion: Opinion) -> Steps:
    """The share of the way from the stack to the networks that errs least, by the uncertainty.

    The few most uncertain cells own the squared error, and are those the networks know least.
    """
    width = opinion.below + opinion.above
    edges = weighted_quantiles(width, width, np.array(TRUST_CLASSES))
    moves, needed = (
        np.subtract(end, opinion.stacked, dtype=float) for end in (opinion.mean, trial.truth)
    )
    gained, risked = (
        np.bincount(np.searchsorted(edges, width), trial.weights * moves * each, len(edges) + 1)
        for each in (needed, moves)
    )
    levels = np.clip((gained + 1e-60) / (risked + 1e-60) + ENSEMBLE_BONUS, 0, 1)
    return Steps(edges, levels.astype(np.float32))


def _experience(trial: Trial, opinion: Opinion) -> Steps:
    """Many cells in gaps at a few times teach a network those times, and little else."""
    stakes = trial.weights * (opinion.below + opinion.above).astype(float)
    count = separate_times(trial.clues.kind, trial.began, stakes)
    return Steps(np.arange(ONE_SIDED), (count / (count + FEW_GAPS)).astype(np.float32))


def _shortfall(trial: Trial, blend: Blend, opinion: Opinion) -> float:
    """The share of the way to the upper bound that sets the total right, as far as that is sure."""
    weights = trial.weights * blend.experience(trial.clues.kind) ** 2
    misses = trial.truth - blend.guess(trial.clues, trial.cells.series, opinion).mean
    missed = np.bincount(trial.stretch, weights * misses)
    sure = max(1 - len(missed) * missed.var() / (missed.sum() ** 2 + 1e-60), 0)
    return float(sure * missed.sum() / (trial.weights @ opinion.above))


def _conformal(
    needed: np.ndarray,
    weights: np.ndarray,
    pool: np.ndarray,
    points: np.ndarray,
    edges: np.ndarray,
    interval: float,
) -> Steps:
    """For each class of the points, the factor by which its intervals come to hold as stated."""
    classes, levels = np.searchsorted(edges, points), []
    for each in range(len(edges) + 1):
        members = _enough(classes == each, pool)
        level = np.array([min(interval * (1 + 1 / (members.sum() + 1)), 1)])
        found = weighted_quantiles(needed[members], weights[members], level)
        levels.append(np.clip(found[0], 0.4, 100) if members.sum() >= 5 else 1.3)
    return Steps(edges, np.array(levels, np.float32))


def _growth(trial: Trial, mean: np.ndarray, simple: bool) -> Growth:
    """From how the error grew over the trial's farthest cells; as in a random walk if unknown."""
    distance, errors = trial.clues.distance, np.abs(trial.truth - mean)
    reach = float(np.quantile(distance, 0.99))
    far, near = distance > reach / 2, (distance > reach / 8) & (distance <= reach / 2)
    if simple or min(far.sum(), near.sum()) < FEWEST_IN_CLASS / 10:
        return Growth(reach, 0.5 * simple)
    relative = [
        (errors[part].sum() + 1e-30) / (np.abs(trial.truth[part]).sum() + 1e-30)
        for part in (far, near)
    ]
    power = np.log(relative[0] / relative[1]) / np.log(distance[far].mean() / distance[near].mean())
    return Growth(reach, float(np.clip(power, 0, 1)))


def error_quantiles(trial: Trial, guess: Guess, own: np.ndarray) -> np.ndarray:
    """For each class of the trial cells that are `own`, the quantiles of their errors.

    An error is 0 at the mean, −1 at the lower bound and 1 at the upper.
    """
    if not len(trial.truth):
        return np.tile(2 * ERROR_LEVELS - 1, (ERROR_CLASSES, 1))
    misses, below, above = (
        trial.truth - guess.mean,
        guess.mean - guess.lower,
        guess.upper - guess.mean,
    )
    reach = np.where(misses > 0, above, below)
    errors = np.divide(misses, reach, out=np.zeros_like(misses), where=reach > 0)
    classes, varies = error_class(guess.mean, below, above), _enough(own, _varies(trial.clues))
    pools = [_enough(classes == each, varies) for each in range(ERROR_CLASSES)]
    return np.nan_to_num(
        [weighted_quantiles(errors[p], trial.weights[p], ERROR_LEVELS) for p in pools]
    )


def _varies(clues: Clues) -> np.ndarray:
    """Cells of constant series are always right, and must not make up for the others' misses."""
    return np.ptp(clues.plain, axis=0) > 1e-6 * np.abs(clues.plain[0])


def _enough(members: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """A class's members within a pool or, if they are too few to go by, the whole pool."""
    return members & pool if np.count_nonzero(members & pool) >= FEWEST_IN_CLASS else pool
