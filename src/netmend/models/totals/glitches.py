"""Readings that are plainly false, as after a failed poll, a counter's reset or a missed wrap."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.rows import Rows
from netmend.models.statistics import row_quantiles
from netmend.models.totals.posterior import Conditions
from netmend.models.totals.sums import Membership

NEAR_ZERO = 0.03  # of a total's typical size
STARTLING = 5  # standard deviations
# The most of a false reading's excess that shows in the slots beside it, and anywhere else.
ABRUPT, ALONE = 0.04, 0.25


def zero_means_missing(readings: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Marks the totals that are never near zero but for exact zeros, which their series do not
    bear out. Those are failed polls, or sums over nothing."""
    sizes, expected = np.abs(np.where(readings == 0, np.nan, readings)), np.abs(expected)
    low, typical = row_quantiles(sizes, np.array([[0.01], [0.5]]))
    idle = (
        expected <= NEAR_ZERO * row_quantiles(np.where(sizes > 0, expected, np.nan), 0.5)[:, None]
    )
    return (low > NEAR_ZERO * typical) & ~(idle & (readings == 0)).any(axis=1)


def glitches(members: Membership, problem: Conditions, zeros: np.ndarray) -> np.ndarray:
    """Marks the readings that leap, or are among the `zeros`, for one slot alone.

    A real burst comes from some series, and so shows in their other totals too.
    """
    _, spread, residuals, noise, follows = problem
    beside = np.zeros_like(residuals)
    sizes = np.abs(np.nan_to_num(residuals))
    beside[:, 1:] = sizes[:, :-1] * follows[1:]
    np.maximum(beside[:, :-1], sizes[:, 1:] * follows[1:], out=beside[:, :-1])
    usual = np.sqrt(members.add_up(spread**2, 2) + noise**2)
    leaps = (beside < ABRUPT * sizes) & (residuals > STARTLING * usual)
    slots = np.flatnonzero(leaps.any(axis=0))
    excess = np.maximum(residuals[:, slots], 0).astype(np.float64, order="C")
    echoes = _echoes(members.shares, np.ascontiguousarray(spread[:, slots] > 0), excess)
    leaps[:, slots] &= echoes < ALONE * excess
    return leaps | zeros & (beside < ALONE * sizes)


@kernel
def _echoes(shares: Rows, gaps: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """How much of each total's excess its series could have, by their other totals."""
    (starts, totals, weights), echoes = shares, np.zeros_like(excess)
    for series in range(len(gaps)):
        for slot in range(gaps.shape[1]):
            for a in range(starts[series], starts[series + 1] if gaps[series, slot] else 0):
                most, lone = np.inf, starts[series + 1] - starts[series] == 1
                for b in range(starts[series], starts[series + 1]):
                    if b != a and excess[totals[b], slot] >= 0:
                        most = min(most, excess[totals[b], slot] / abs(weights[b]))
                echoes[totals[a], slot] += abs(weights[a]) * most if lone or most < np.inf else 0
    return echoes
