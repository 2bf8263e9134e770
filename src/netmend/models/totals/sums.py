"""Totals as arrays: their readings, and the share of each series in each."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.compute.rows import Rows
from netmend.errors import NetmendError
from netmend.models.statistics import row_quantiles

STILL_BUSY = 0.1  # of its usual reading, for a total whose series have not all retired
MOST_TOTALS = 2000  # the work in a slot grows with the cube of their number


class Membership(NamedTuple):
    """Row s of `shares` has the totals that count series s, and how much of it each counts.

    Totals of one of the `sources`, such as a file, are likely to have one unit and one clock.
    A reading may span several slots: source s has slot t in its reading (t + offset) // width,
    where `spans[s]` is that width and offset.
    """

    shares: Rows
    names: tuple[str, ...]
    sources: np.ndarray
    spans: tuple[tuple[float, float], ...]

    @property
    def widths(self) -> np.ndarray:
        return np.array([width for width, _ in self.spans])[self.sources]

    def only(self, series: np.ndarray) -> "Membership":
        """The totals as if they counted only the marked series."""
        return self._replace(shares=self.shares.where(self.shares.spread(series)))

    def counting(self, series: np.ndarray) -> np.ndarray:
        """Marks the totals that count any of the marked series."""
        return np.bincount(self.only(series).shares.columns, minlength=len(self.names)) > 0

    def add_up(self, cells: np.ndarray, power: int = 1) -> np.ndarray:
        """Sum (series, slots) into (totals, slots). Variances take the shares to the `power` 2."""
        sums = np.zeros((len(self.names), cells.shape[1]))
        shares = self.shares._replace(values=self.shares.values**power)
        _add_up(shares, np.ascontiguousarray(cells), sums)
        return sums

    def as_read(self, sums: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Average `sums` over the adjacent `slots` that share a reading, in place."""
        for source, (width, offset) in enumerate(self.spans):
            if width > 1:
                own = self.sources == source
                starts = np.flatnonzero(np.diff((slots + offset) // width, prepend=-np.inf))
                sizes = np.diff(starts, append=len(slots))
                sums[own] = (np.add.reduceat(sums[own], starts, axis=1) / sizes).repeat(sizes, 1)
        return sums


class Sums(NamedTuple):
    """The totals of one value column. `readings` has shape (totals, slots), with NaN for none."""

    members: Membership
    readings: np.ndarray

    def lengthened(self, lifespans: np.ndarray) -> np.ndarray:
        """Where all of a total's series fall silent and yet it reads on, an exporter has failed:
        they have not retired. Likewise before they begin. `lifespans` has shape (2, series)."""
        slots = self.readings.shape[1]
        stops = self._stops(lifespans[1], self.readings, lifespans[0] < lifespans[1])
        firsts = self._stops(
            slots - lifespans[0], self.readings[:, ::-1], lifespans[0] < lifespans[1]
        )
        return np.array([slots - firsts, stops])

    def _stops(self, stops: np.ndarray, readings: np.ndarray, lived: np.ndarray) -> np.ndarray:
        shares, longer = self.members.only(lived).shares, stops.copy()
        owners, lasts = shares.owners(), np.zeros(len(readings), int)
        np.maximum.at(lasts, shares.columns, stops[owners])
        for total in np.flatnonzero((lasts > 0) & (lasts < readings.shape[1])):
            sizes, last = np.abs(readings[total]), lasts[total]
            usual = np.nan_to_num(row_quantiles(sizes[None, :last], 0.5)[0], nan=np.inf)
            if len(busy := np.flatnonzero(sizes[last:] > STILL_BUSY * usual)) > 2:
                series = owners[shares.columns == total]
                series = series[stops[series] >= last - len(busy) // 2]
                longer[series] = np.maximum(longer[series], last + busy[-1] + 1)
        return longer


def check_count(totals: int) -> None:
    if totals > MOST_TOTALS:
        raise NetmendError(
            f"{totals:,} totals are past the limit of {MOST_TOTALS:,}; leave out the smallest, "
            "or fill each part of the network by itself"
        )


@kernel
def _add_up(shares: Rows, cells: np.ndarray, sums: np.ndarray) -> None:
    for series in range(len(cells)):
        for at in range(shares.starts[series], shares.starts[series + 1]):
            total, share = sums[shares.columns[at]], shares.values[at]
            for slot in range(len(total)):
                total[slot] += share * cells[series, slot]
