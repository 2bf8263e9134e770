"""Each series' usual day and week, as far as it repeats them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.calendar import DAYS_A_WEEK, Calendar
from netmend.models.batch.panel import Panel, spots_where
from netmend.models.batch.panels import OfCells, Panels

FINEST, COARSEST = 1440, 24  # bins in a day
WEEKLY_FINEST = 144
FEWEST_DAYS = 9  # for a weekly cycle
TABLE_CELLS = 4_000_000  # bins are widened to keep a table within this, down to the coarsest
POOLED = 3  # harmonics' worth of weight that all series together have in each one's gain


class Cycle(NamedTuple):
    """`usual` has shape (series, days, bins)."""

    usual: np.ndarray
    calendar: Calendar

    def bins(self, slots: np.ndarray) -> np.ndarray:
        _, days, bins = self.usual.shape
        return _bins(self.calendar, days, bins, slots)[0]

    def during(self, slots: np.ndarray) -> np.ndarray:
        return self.usual.reshape(len(self.usual), -1).take(self.bins(slots), axis=1)


@dataclass(frozen=True)
class Profile:
    """The sum of a daily cycle and, with over a week of data, a weekly one."""

    series: int
    cycles: tuple[Cycle, ...]

    @classmethod
    def of(cls, panels: Panels, scores_of: OfCells, calendar: Calendar | None) -> "Profile":
        series = len(panels.keys)
        if not calendar:
            return cls(series, ())
        day = _cycle(panels, scores_of, calendar, 1)
        if panels.slots < FEWEST_DAYS * calendar.period:
            return cls(series, (day,))

        def left_over(panel: Panel) -> np.ndarray:
            return scores_of(panel) - day.during(panel.times).take(panel.places(panel.spots))

        return cls(series, (day, _cycle(panels, left_over, calendar, DAYS_A_WEEK)))

    def during(self, slots: np.ndarray) -> np.ndarray:
        """Scores of shape (series, slots), at these slots of all time."""
        usual = np.zeros((self.series, len(slots)), np.float32)
        for cycle in self.cycles:
            usual += cycle.during(slots)
        return usual


def day_bins(series: int, period: int, days: int) -> int:
    finest = FINEST if days == 1 else WEEKLY_FINEST
    return min(period, finest, max(TABLE_CELLS // (series * days), COARSEST))


def _bins(calendar: Calendar, days: int, bins: int, slots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each slot's bin, and whether its cycle is an odd one."""
    cycle, phase = np.divmod(calendar.local(slots).astype(np.int64), days * calendar.period)
    return phase * bins // calendar.period, cycle % 2


def _cycle(panels: Panels, scores_of: OfCells, calendar: Calendar, days: int) -> Cycle:
    """Means by time of the cycle, through a Wiener filter: odd and even cycles share the signal."""
    series = len(panels.keys)
    bins = day_bins(series, calendar.period, days)

    def tables(panel: Panel) -> np.ndarray:
        place, odd = _bins(calendar, days, bins, panel.times)
        places = (odd * series * days * bins + place).take(panel.spots.slots)
        places += panel.cells.spread(np.arange(series) * days * bins)
        both = np.zeros((2, 2, series, days * bins), np.float32)
        np.add.at(both[0].ravel(), places, scores_of(panel))
        np.add.at(both[1].ravel(), places, np.float32(1))
        return both

    sums, counts = panels.total(tables)
    parts = (*zip(sums, counts, strict=True), (sums.sum(axis=0), counts.sum(axis=0)))
    even, odd, whole = (_means(*part, bins // 4).reshape(series, days, bins) for part in parts)
    del sums, counts, parts
    # Days that are alike, such as weekdays, end up in one component.
    alike = np.einsum("sdb,seb->de", even, odd, optimize=True)
    kinds = np.linalg.eigh(alike + alike.T)[1].T
    even, odd, whole = (np.fft.rfft(kinds @ table) for table in (even, odd, whole))
    band = np.unique((2.5 * np.log2(np.arange(whole.shape[-1]) + 1)).astype(int), True, True, True)
    shared, power = (
        np.add.reduceat((a * b.conj()).real, band[1], axis=-1)
        for a, b in ((even, odd), (whole, whole))
    )
    size = power.sum(axis=(1, 2), keepdims=True) + 1e-9
    pooled = (shared / size).sum(axis=0) / ((power / size).sum(axis=0) + 1e-9)
    gain = (band[3] * shared / (power + 1e-9) + POOLED * pooled) / (band[3] + POOLED)
    whole *= np.clip(gain, 0, 1).astype(np.float32)[..., band[2]]
    return Cycle(kinds.T @ np.fft.irfft(whole, bins), calendar)


def _means(sums: np.ndarray, counts: np.ndarray, reach: int) -> np.ndarray:
    """Empty bins are interpolated, fading to zero at `reach` bins from any measurement."""
    means = sums / np.maximum(counts, 1)
    empty = (counts == 0) & counts.any(axis=1, keepdims=True)
    if empty.any():
        cells = Rows.of_matrix(np.where(counts > 0, means, np.nan))
        near = Panel(cells, means[:, :1], means.shape[1]).neighbours(spots_where(empty))
        fade = np.clip(2 - 2 * np.minimum(near.before, near.after) / max(reach, 1), 0, 1)
        means[empty] = near.interpolate(cells.values) * fade
    return means
