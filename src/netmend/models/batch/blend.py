"""The blend: two networks, each calibrated on the trial cells that the other learned from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.batch import gate
from netmend.models.batch.evidence import Clues
from netmend.models.batch.gate import Opinion
from netmend.models.batch.network import Network
from netmend.models.batch.trials import Trial
from netmend.models.error_table import error_class
from netmend.models.settings import Settings
from netmend.models.statistics import expectile_multiple, weighted_quantiles

# Of all the uncertainty, the shares below which lie the classes that are trusted separately.
TRUST_CLASSES = (0.5, 0.8, 0.93)
SURGES = np.array([20, 60], np.float32)  # usual jumps from the level, past which a burst is rare
ENSEMBLE_BONUS = 0.1  # trust is measured on one network, and the mean of two deserves more
OUTCLASSED = 0.6  # of interpolation's L2 error: a candidate this good is the one to fall back on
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


@dataclass(frozen=True)
class Blend:
    """With no networks it interpolates."""

    networks: tuple[Network, ...]
    settings: Settings
    familiar: tuple = (-np.inf, np.inf)
    fallback: int | None = None  # the candidate to lean on in doubt, if not interpolation
    trust: Steps = ALWAYS_ONE
    surge_trust: Steps = ALWAYS_ONE
    stretch: Steps = ALWAYS_ONE
    lean: float = 0.0

    def __call__(self, clues: Clues) -> Guess:
        # Past what the trials held, the networks would answer at random.
        clues = clues._replace(features=np.clip(clues.features, *self.familiar))
        opinions = [gate.opinion(network, clues) for network in self.networks]
        return self.guess(clues, Opinion(*np.mean(opinions or [self.plain(clues)], axis=0)))

    def plain(self, clues: Clues) -> Opinion:
        width = clues.unit * NormalDist().inv_cdf(0.5 + self.settings.interval / 2)
        return Opinion(clues.interpolated, width, width, clues.unit)

    def guess(self, clues: Clues, opinion: Opinion) -> Guess:
        trust = np.minimum(self.trust(clues.unit), self.surge_trust(clues.surge))
        safe = _candidate(clues, self.fallback)
        mean = np.maximum(safe + trust * (opinion.mean - safe), clues.floor)
        value = np.maximum(mean + self.lean * opinion.lean, clues.floor)
        stretch = self.stretch(opinion.mean)
        # In a rare burst the bounds widen to hold the fill as well as the networks' opinion.
        moved = (1 - self.surge_trust(clues.surge)) * (mean - opinion.mean)
        lower = np.maximum(
            opinion.mean + np.minimum(moved, 0) - stretch * opinion.below, clues.floor
        )
        upper = opinion.mean + np.maximum(moved, 0) + stretch * opinion.above
        return Guess(value, np.minimum(lower, value), np.maximum(upper, value), mean)


def learn_blend(trial: Trial, settings: Settings, simple: bool) -> tuple[Blend, Guess]:
    """The blend, and its guesses at the trial cells by networks that never saw them."""
    (clues, _, weights, stretch), truth = trial, trial.truth
    half = stretch % 2 == 1
    blend = Blend((), settings)
    opinion = blend.plain(clues)
    if not len(truth):
        return blend, blend.guess(clues, opinion)
    if not simple:

        def learn_half(side: bool) -> tuple[Network, Opinion]:
            own = half == side
            seed = [settings.seed, 0xB1, side]
            network = gate.trained(clues.pick(own), truth[own], weights[own], settings, seed)
            return network, gate.opinion(network, clues.pick(~own))

        networks, (on_second, on_first) = zip(*thread_map(learn_half, (False, True)), strict=True)
        crossed = np.empty((len(opinion), len(truth)), np.float32)
        crossed[:, half], crossed[:, ~half] = on_second, on_first
        opinion = Opinion(*crossed)
        familiar = tuple(end(clues.features, axis=1, keepdims=True) for end in (np.min, np.max))
        blend = replace(blend, networks=networks, familiar=familiar, fallback=_fallback(trial))
        shares = partial(_best_shares, truth, _candidate(clues, blend.fallback), opinion.mean)
        blend = replace(blend, trust=_trust(trial, shares), surge_trust=_surge_trust(trial, shares))
    blend = replace(blend, stretch=_stretch(trial, opinion, settings.interval))
    misses = truth - blend.guess(clues, opinion).mean
    blend = replace(
        blend, lean=expectile_multiple(misses, opinion.lean, weights, settings.expectile)
    )
    return blend, blend.guess(clues, opinion)


def _standard_errors(truth: np.ndarray, guess: Guess) -> np.ndarray:
    """Where the truth lies: 0 at the mean, −1 at the lower bound and 1 at the upper."""
    misses = truth - guess.mean
    reach = np.where(misses > 0, guess.upper - guess.mean, guess.mean - guess.lower)
    return np.divide(misses, reach, out=np.zeros_like(misses), where=reach > 0)


def error_quantiles(trial: Trial, guess: Guess, own: np.ndarray) -> np.ndarray:
    """For each class of the trial cells that are `own`, the quantiles of their errors."""
    if not len(trial.truth):
        return np.tile(2 * ERROR_LEVELS - 1, (ERROR_CLASSES, 1))
    errors, varies = _standard_errors(trial.truth, guess), _enough(own, _varies(trial))
    classes = error_class(guess.mean, guess.mean - guess.lower, guess.upper - guess.mean)
    pools = [_enough(classes == each, varies) for each in range(ERROR_CLASSES)]
    return np.nan_to_num(
        [weighted_quantiles(errors[p], trial.weights[p], ERROR_LEVELS) for p in pools]
    )


def _varies(trial: Trial) -> np.ndarray:
    """Cells of constant series are always right, and must not make up for the others' misses."""
    return np.ptp(trial.clues.offsets, axis=0) * trial.clues.unit > 1e-6 * np.abs(trial.clues.base)


def _enough(members: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """A class's members within a pool or, if they are too few to go by, the whole pool."""
    return members & pool if np.count_nonzero(members & pool) >= FEWEST_IN_CLASS else pool


def _candidate(clues: Clues, number: int | None) -> np.ndarray:
    return clues.interpolated if number is None else clues.base + clues.unit * clues.offsets[number]


def _fallback(trial: Trial) -> int | None:
    """Where the data has a strong rhythm, interpolation is no safe choice, and a model is."""
    plain, *errors = (
        trial.weights @ np.square(trial.truth - _candidate(trial.clues, number), dtype=float)
        for number in (None, *range(len(trial.clues.offsets)))
    )
    return int(np.argmin(errors)) if min(errors) < OUTCLASSED**2 * plain else None


def _trust(trial: Trial, shares: Callable[..., np.ndarray]) -> Steps:
    """How far to follow the networks away from the fallback, by the size of the uncertainty.

    The few most uncertain cells own the squared error, and are those the networks know least.
    """
    unit = trial.clues.unit
    edges = weighted_quantiles(unit, unit, np.array(TRUST_CLASSES))
    return Steps(edges, shares(np.searchsorted(edges, unit), trial.weights, len(edges) + 1))


def _surge_trust(trial: Trial, shares: Callable[..., np.ndarray]) -> Steps:
    """The same inside bursts, which get the fallback unless the trial held many of them."""
    classes, count = np.searchsorted(SURGES, trial.clues.surge), len(SURGES) + 1
    weights, seen = trial.weights / trial.clues.unit, np.bincount(classes, minlength=count)
    levels = shares(classes, weights, count)
    levels *= np.minimum(seen / FEWEST_IN_CLASS, 1)
    levels[0] = 1
    return Steps(SURGES, levels)


def _best_shares(
    truth: np.ndarray,
    safe: np.ndarray,
    bold: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> np.ndarray:
    """For each class, the share of the way from `safe` to `bold` that errs least."""
    moves, needed = (np.subtract(end, safe, dtype=float) for end in (bold, truth))
    gained, risked = (np.bincount(classes, weights * moves * x, count) for x in (needed, moves))
    return np.clip((gained + 1e-60) / (risked + 1e-60) + ENSEMBLE_BONUS, 0, 1).astype(np.float32)


def _stretch(trial: Trial, opinion: Opinion, interval: float) -> Steps:
    """By how much to scale the intervals so that they cover as stated, by the size of the fill."""
    misses = trial.truth - opinion.mean
    needed = np.maximum(misses / opinion.above, -misses / opinion.below)
    varies = _varies(trial)
    edges = np.quantile(opinion.mean, SIZE_CLASSES)
    classes, levels = np.searchsorted(edges, opinion.mean), []
    for size in range(len(edges) + 1):
        members = _enough(classes == size, varies)
        level = np.array([min(interval * (1 + 1 / (members.sum() + 1)), 1)])
        found = weighted_quantiles(needed[members], trial.weights[members], level)
        levels.append(np.clip(found[0], 0.4, 100) if members.sum() >= 5 else 2.0)
    return Steps(edges, np.array(levels, np.float32))
