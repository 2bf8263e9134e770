"""Totals that are stamped a reading earlier or later than the data.

Some tools stamp a slot by its start, and others by its end.
"""

import numpy as np

from netmend.models.statistics import row_quantiles
from netmend.models.totals.sensors import MOST_SLOTS, USUAL_NOISE
from netmend.models.totals.sums import Sums

LAGS = np.array([0, 1, -1, 2, -2])  # in readings
CLEARLY = 0.97  # of the misfit with no lag


def find_lags(
    sums: Sums, slots: np.ndarray, expected: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """For each source, the slots by which it is late. The other arrays describe `slots`."""
    members, readings = sums
    lags, every = np.zeros(len(members.spans), int), len(slots) // MOST_SLOTS + 1
    for source, (width, _) in enumerate(members.spans):
        own, tried = members.sources == source, LAGS * round(width)
        inside = (slots >= tried.max()) & (slots < readings.shape[1] - tried.max())
        at = np.flatnonzero(inside)[::every]
        if len(at):
            lagged = readings[own][:, slots[at] + tried[:, None]].swapaxes(0, 1)
            costs = misfits(lagged, expected[own][:, at], variance[own][:, at]).sum(axis=1)
            lags[source] = tried[costs.argmin()] * (costs.min() < CLEARLY * costs[0])
    return lags


def misfits(lagged: np.ndarray, expected: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A robust cost of each lag and total, from readings of shape (lags, totals, slots)."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = lagged / expected
        misses = ratios / row_quantiles(ratios[0], 0.5)[:, None] - 1
        costs = np.log1p(misses**2 / (variance / expected**2 + USUAL_NOISE**2))
    return np.where(np.isfinite(costs).all(axis=0), costs, 0).sum(axis=2)


def shifted(sums: Sums, lags: np.ndarray) -> Sums:
    """The totals on the data's clock."""
    readings, slots = sums.readings.copy(), sums.readings.shape[1]
    for source in np.flatnonzero(lags):
        own, late = sums.members.sources == source, np.arange(slots) + lags[source]
        moved = readings[own].take(late, axis=1, mode="clip")
        readings[own] = np.where((late >= 0) & (late < slots), moved, np.nan)
    return sums._replace(readings=readings)
