"""Whether values that were given as a gauge are a cumulative counter."""

from math import lgamma, log

import numpy as np

from netmend.errors import NetmendError
from netmend.slots.counters.readings import TOP
from netmend.slots.samples import Samples

SAMPLED_SERIES = 24
ENOUGH_BITS = 10  # against values that are as likely to fall as to rise


def refuse_cumulative(samples: Samples, name: str) -> None:
    """Where most series that move at all behave like counters."""
    bits = [evidence(own) for own in _some_series(samples, name)]
    moving = [own for own in bits if own is not None]
    if 2 * np.count_nonzero(moving) > len(moving) and sum(moving) >= ENOUGH_BITS:
        raise cumulative(name)


def may_be_cumulative(samples: Samples, name: str) -> bool:
    """For a stream's first polls: whether something rises, and nothing dips as a gauge does."""
    pairs = [(own[:-1], own[1:]) for own in _some_series(samples, name)]
    rises, falls = (
        sum(int(f(late, early).sum()) for early, late in pairs) for f in (np.greater, np.less)
    )
    dips = any(((late < early) & (2 * late > early)).any() for early, late in pairs)
    return rises > 2 * falls and not dips


def _some_series(samples: Samples, name: str) -> list[np.ndarray]:
    """Their values, in time order."""
    count, floats = int(samples.series.max(initial=0)) + 1, samples.columns[name].floats
    sampled = np.arange(count) % (count // SAMPLED_SERIES + 1) == 0
    rows = np.flatnonzero(sampled[samples.series])
    rows = samples.in_order(rows[~np.isnan(floats[rows])])
    return np.split(floats[rows], np.flatnonzero(np.diff(samples.series[rows])) + 1)


def refuse_cumulative_columns(matrix: np.ndarray, names: list[str]) -> None:
    """For a wide table, in time order. The more columns, the more chance can do in one."""
    steps = np.diff(matrix, axis=1)
    mostly_up = np.count_nonzero(steps > 0, axis=1) > np.count_nonzero(steps < 0, axis=1)
    for column in np.flatnonzero(mostly_up | (np.fmax.reduce(matrix, axis=1) > TOP / 2)):
        own = matrix[column]
        if (evidence(own[own == own]) or 0) >= ENOUGH_BITS + 2 * np.log2(len(names) / 2):
            raise cumulative(names[column])


def cumulative(name: str) -> NetmendError:
    return NetmendError(
        f"column {name!r} only ever rises or wraps, like a cumulative counter; pass --counter to "
        "fill its increase in each slot, --no-counter to fill it as it is, or leave it out "
        "with --values"
    )


def evidence(counts: np.ndarray) -> float | None:
    """The bits for one series' being a counter; None if it never rises."""
    steps = np.diff(counts.astype(float))
    ups, fell = steps[steps > 0], steps < 0
    if not len(ups):
        return None
    falls = int(np.count_nonzero(fell))
    if counts.min() < 0 or len(ups) < 4:
        return 0
    if falls >= 3 and TOP / 2 < counts.max() < TOP and len(ups) + falls > ENOUGH_BITS:
        wraps = steps[fell] + TOP <= 3 * np.median(ups)
        if np.mean(wraps) >= 0.6 and not (counts % 1).any():
            return len(ups) + falls
    if len(ups) < 5 * falls or not (counts[1:][fell] < counts[:-1][fell] / 2).all():
        return 0
    orders = lgamma(len(ups) + falls + 1) - lgamma(len(ups) + 1) - lgamma(falls + 1)
    return max(len(ups) + falls - orders / log(2), 0)
