"""The blend: two gates, each calibrated on the trial cells that the other learned from."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.batch import calibration
from netmend.models.batch.calibration import ALWAYS_ONE, KIND_EDGES, NO_GROWTH, Growth, Steps
from netmend.models.batch.capacity import Capacity
from netmend.models.batch.evidence import ONE_SIDED, TILE, Clues
from netmend.models.batch.gate import Gate, Opinion, trained
from netmend.models.batch.stacking import scatter, stack
from netmend.models.batch.trials import Trial
from netmend.models.error_table import error_class
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple, weighted_quantiles

# For each kind of cell: a network that has learned from this many separate times is trusted half.
FEW_GAPS = np.array([2, 4, 15, 15], np.float32)
BORROWED_TIMES = 10
SIZE_CLASSES = (0.5, 0.9)  # quantiles of the fills, between which intervals are scaled separately
ERROR_CLASSES = 8
ERROR_LEVELS = (np.arange(1024) + 0.5) / 1024


class Guess(NamedTuple):
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True)
class Blend:
    """With no gate it interpolates.

    The networks are followed away from the stack as far as `trust`, by the width of their bounds,
    and `experience`, by kind of cell, allow. Intervals are scaled by kind, by the size of the fill
    and by series; and widened for gaps of a kind seldom tried (`caution`) or longer than any.
    """

    gate: Gate | None
    settings: Settings
    trust: Steps = ALWAYS_ONE
    experience: Steps = ALWAYS_ONE
    stretches: tuple[Steps, ...] = (ALWAYS_ONE, ALWAYS_ONE, ALWAYS_ONE)
    caution: Steps = ALWAYS_ONE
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
        middle = np.maximum(mean + self.shortfall * experience**2 * opinion.above, clues.floor)
        mean = np.minimum(middle, clues.ceiling)
        value = np.maximum(mean + self.lean * opinion.lean, clues.floor)
        stretch = self.growth(clues.span) * self.caution(clues.kind)
        for steps, points in zip(self.stretches, (clues.kind, middle, series), strict=True):
            stretch *= steps(points)
        lower = np.maximum(mean - stretch * opinion.below, clues.floor)
        upper = middle + stretch * opinion.above
        return Guess(value, np.minimum(lower, value), np.maximum(upper, value), mean)


def learn_blend(
    trial: Trial, settings: Settings, in_column: int, capacity: Capacity | None
) -> tuple[Blend, Guess]:
    """The blend, and its guesses at the trial cells by gates that never saw them.

    With no `capacity` it interpolates.
    """
    clues, series, truth = trial.clues, trial.cells.series, trial.truth
    blend, caution = Blend(None, settings), ALWAYS_ONE
    if capacity is None:
        opinion = blend.plain(clues)
    else:
        times = calibration.times_tried(trial)
        experience = Steps(KIND_EDGES, times / (times + FEW_GAPS))
        gate, opinion = _cross_fitted(trial, settings, capacity, experience.levels)
        # A kind that was not tried is little riskier than a farther one.
        farther = np.maximum.accumulate(times[ONE_SIDED - 1 :: -1])[::-1]
        times[:ONE_SIDED] = np.maximum(times[:ONE_SIDED], np.minimum(farther, BORROWED_TIMES))
        caution = Steps(KIND_EDGES, np.sqrt(1 + 1 / (times + 1)))
        blend = Blend(gate, settings, calibration.trust(trial, opinion, capacity.bonus), experience)
        mean, shares = blend.guess(clues, series, opinion).mean, experience(clues.kind) ** 2
        blend = replace(blend, shortfall=calibration.shortfall(trial, mean, opinion.above, shares))
    guess = blend.guess(clues, series, opinion)
    if not len(truth):
        return blend, guess
    middle, stretches = guess.upper - opinion.above, []
    needed = np.maximum((truth - middle) / opinion.above, (guess.mean - truth) / opinion.below)
    for points, edges in (
        (clues.kind, KIND_EDGES),
        (middle, np.quantile(middle, SIZE_CLASSES)),
        (series, np.arange(in_column - 1, series.max(), in_column)),
    ):
        stretches.append(calibration.conformal(trial, needed, points, edges, settings.interval))
        needed = needed / stretches[-1](points)
    lean = expectile_multiple(truth - guess.mean, opinion.lean, trial.weights, settings.expectile)
    blend = replace(blend, stretches=tuple(stretches), lean=lean)
    growth = calibration.growth(trial, guess.mean, unknown=float(capacity is None))
    return replace(blend, growth=growth, caution=caution), blend.guess(clues, series, opinion)


def _cross_fitted(
    trial: Trial, settings: Settings, capacity: Capacity, experience: np.ndarray
) -> tuple[Gate, Opinion]:
    halves = [np.flatnonzero(trial.stretch % 2 == side) for side in (0, 1)]
    lessons = [(trial.clues.pick(half), trial.truth[half], trial.weights[half]) for half in halves]
    stacks = np.array(
        [
            stack(*lesson, trial.began[half], capacity.size_cap)
            for lesson, half in zip(lessons, halves, strict=True)
        ]
    )
    # Both end up with the mean stack, and may learn with it as far as it gives no answers away.
    stacks += experience * (stacks.mean(axis=0) - stacks)

    def learn_half(side: int) -> tuple[Gate, np.ndarray]:
        gate = trained(
            stacks[side], *lessons[side], settings, capacity, [settings.seed, 0xB1, side]
        )
        other = lessons[1 - side][0]
        tiles = [other.pick(slice(at, at + TILE)) for at in range(0, len(other.kind), TILE)]
        return gate, np.hstack([np.array(gate(tile)) for tile in tiles])

    gates, opinions = zip(*thread_map(learn_half, (0, 1)), strict=True)
    crossed = np.empty((len(Opinion._fields), len(trial.truth)), np.float32)
    crossed[:, halves[1]], crossed[:, halves[0]] = opinions
    return gates[0].pooled(gates[1]), Opinion(*crossed)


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
    classes, varies = (
        error_class(guess.mean, below, above),
        calibration.enough(own, calibration.varies(trial.clues)),
    )
    pools = [calibration.enough(classes == each, varies) for each in range(ERROR_CLASSES)]
    return np.nan_to_num(
        [weighted_quantiles(errors[p], trial.weights[p], ERROR_LEVELS) for p in pools]
    )
