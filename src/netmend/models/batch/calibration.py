"""How far to believe the networks, and how wide to make the intervals, from held-out cells."""

from typing import NamedTuple

import numpy as np

from netmend.models.batch.evidence import LEVEL, ONE_SIDED, Clues
from netmend.models.batch.gate import Opinion
from netmend.models.batch.stacking import scatter, separate_times
from netmend.models.batch.trials import Trial
from netmend.models.statistics import weighted_quantiles

# Of all the uncertainty, the shares below which lie the classes that are trusted separately.
TRUST_CLASSES = (0.5, 0.8, 0.93)
FEWEST_IN_CLASS = 200
KIND_EDGES = np.arange(ONE_SIDED)


class Steps(NamedTuple):
    """A step function: `levels` has one entry more than `edges`."""

    edges: np.ndarray
    levels: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.levels.take(
            sum((points > edge for edge in self.edges), np.zeros(len(points), np.int16))
        )


class Growth(NamedTuple):
    """In gaps that span more than any trial's did, errors grow by a power.

    They stop at `most` times, unless a random walk's would be larger.
    """

    reach: float
    power: float
    most: float

    def __call__(self, span: np.ndarray) -> np.ndarray:
        times = np.maximum(span / np.float32(self.reach), 1)
        ceiling = np.maximum(np.sqrt(times), np.float32(self.most))
        return np.minimum(times ** np.float32(self.power), ceiling)


ALWAYS_ONE = Steps(np.empty(0, np.float32), np.ones(1, np.float32))
NO_GROWTH = Growth(np.inf, 0.0, 1.0)


def trust(trial: Trial, opinion: Opinion, bonus: float) -> Steps:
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
    levels = np.clip((gained + 1e-60) / (risked + 1e-60) + bonus, 0, 1)
    return Steps(edges, levels.astype(np.float32))


def times_tried(trial: Trial) -> np.ndarray:
    """For each kind of cell. Many cells of gaps at a few times teach those times, and no more."""
    stakes = trial.weights * scatter(trial.clues.plain, trial.clues).astype(float)
    return separate_times(trial.clues.kind, trial.began, stakes).astype(np.float32)


def shortfall(trial: Trial, mean: np.ndarray, steps: np.ndarray, shares: np.ndarray) -> float:
    """The multiple of `shares * steps` that sets the total right, as far as that is sure."""
    missed = np.bincount(trial.stretch, trial.weights * shares * (trial.truth - mean))
    sure = max(1 - len(missed) * missed.var() / (missed.sum() ** 2 + 1e-60), 0)
    return float(sure * missed.sum() / (trial.weights @ steps))


def conformal(
    trial: Trial, needed: np.ndarray, points: np.ndarray, edges: np.ndarray, interval: float
) -> Steps:
    """For each class of the points, the factor by which its intervals come to hold as stated."""
    classes, pool, levels = np.searchsorted(edges, points), varies(trial.clues), []
    for each in range(len(edges) + 1):
        members = enough(classes == each, pool)
        level = np.array([min(interval * (1 + 1 / (members.sum() + 1)), 1)])
        found = weighted_quantiles(needed[members], trial.weights[members], level)
        levels.append(np.clip(found[0], 0.4, 100) if members.sum() >= 5 else 1.3)
    return Steps(edges, np.array(levels, np.float32))


def growth(trial: Trial, mean: np.ndarray, unknown: float) -> Growth:
    """From how the error grew over the trial's widest spans; `unknown` is the power otherwise."""
    span, errors = trial.clues.span, np.abs(trial.truth - mean, dtype=float)
    reach, by_level = float(np.quantile(span, 0.99)), np.abs(trial.truth - trial.clues.plain[LEVEL])
    far, near = span > reach / 2, (span > reach / 8) & (span <= reach / 2)
    # The series' mean errs as much in any gap.
    most = 1.5 * max(float(trial.weights @ by_level / (trial.weights @ errors + 1e-30)), 1)
    if min(far.sum(), near.sum()) < FEWEST_IN_CLASS / 10:
        return Growth(reach, unknown, most)
    late, early = (
        (errors[part].sum() + 1e-30) / (np.abs(trial.truth[part]).sum() + 1e-30)
        for part in (far, near)
    )
    power = np.log(late / early) / np.log(span[far].mean() / span[near].mean())
    return Growth(reach, float(np.clip(power, 0, 2)), most)


def varies(clues: Clues) -> np.ndarray:
    """Cells of constant series are always right, and must not make up for the others' misses."""
    return np.ptp(clues.plain, axis=0) > 1e-6 * np.abs(clues.plain[0])


def enough(members: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """A class's members within a pool or, if they are too few to go by, the whole pool."""
    return members & pool if np.count_nonzero(members & pool) >= FEWEST_IN_CLASS else pool
