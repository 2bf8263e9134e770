"""Each series' mean by the time of day, or by the time of the week."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.growth import roomy


class Season(NamedTuple):
    """A cycle of `days` days, whose old values count half after `half_life` cycles at most.

    Streams of many series get coarser profiles, so that bins × series stays under `entries`.
    """

    days: int
    half_life: float
    least_bins: int
    most_bins: int
    entries: int
    strokes: int  # The broadest smoothing reaches over this part of the cycle.


DAY = Season(days=1, half_life=14, least_bins=24, most_bins=144, entries=4_000_000, strokes=20)
WEEK = Season(days=7, half_life=3, least_bins=7, most_bins=1008, entries=1_700_000, strokes=300)


class SeasonalProfile:
    """Sums and counts of values by their place in the cycle, shape (2, bins, series or more).

    A value waits until its bin is out of the reach of `smoothed`. The profile then tells of
    earlier cycles alone, and a holdout cannot read through it what it was meant to miss.
    """

    def __init__(self, season: Season, day: int | None, half_life: float) -> None:
        self.season, self.half_life = season, half_life
        self.start(day, series=0, now=0)

    @property
    def bins(self) -> int:
        return self.settled.shape[1]

    @property
    def reach(self) -> int:
        """The most bins to either side that may be smoothed over."""
        return 1 + self.bins // self.season.strokes

    def start(self, day: int | None, series: int, now: int) -> None:
        """Begin anew, with `day` slots in a day."""
        season, self.day = self.season, day if day and day > 1 else 0
        affordable = max(season.least_bins, season.entries // max(series, 1))
        bins = min(self.day * season.days, season.most_bins, affordable)
        self.settled = np.zeros((2, bins, series), np.float32)
        self.waiting = np.zeros((2, min(self.reach + 1, bins), series), np.float32)
        self.anchor, self.position = [now, 0], 0

    def retune(self, day: int, series: int, now: int) -> None:
        """Take a day found in the data. A slight correction keeps what has been learned."""
        if abs(day - self.day) > 0.05 * day:
            self.start(day, series, now)
        elif day != self.day:
            self.anchor, self.day = [now, int(self._place(now))], day

    def rearrange(self, kept: np.ndarray, before: int, series: int, now: int) -> None:
        """Of the series there were `before`, keep some, and add new ones up to `series`."""
        if not len(kept):
            self.start(self.day, series, now)
        elif len(kept) < before or series > self.settled.shape[2]:
            own = kept if len(kept) < before else slice(before)
            for name in ("settled", "waiting"):
                table = getattr(self, name)
                moved = np.zeros((*table.shape[:2], roomy(series, len(kept))), np.float32)
                # Series mostly arrive while few bins are in use, and untouched memory is free.
                for used in np.flatnonzero(table[1].any(axis=1)):
                    moved[:, used, : len(kept)] = table[:, used][:, own]
                setattr(self, name, moved)

    def restart(self, rows: np.ndarray) -> None:
        self.settled[..., rows] = self.waiting[..., rows] = 0

    def add(self, now: int, rows: np.ndarray, values: np.ndarray) -> None:
        if self.bins:
            self._settle(int(self._place(now)))
            _add(self.waiting, self.position % self.waiting.shape[1], rows, values)

    def smoothed(self, now: int, reach: int, prior: np.ndarray) -> np.ndarray:
        """The mean of the bins around `now`, shrunk to `prior` where data is thin."""
        if not self.bins:
            return prior
        # A bin stands for its middle, so a slot that is not there leans to the next one.
        middle = (self._place(now) + self._place(now + 1) - 1) / 2
        return _smooth(self.settled, middle, reach, prior)

    def _settle(self, position: int) -> None:
        wait = self.waiting.shape[1]
        cycles = min(self.season.half_life, self.half_life / (self.day * self.season.days))
        passed = min(position - self.position, self.bins) if position >= self.position else wait
        for reached in range(self.position + 1, self.position + 1 + passed):
            due = self.settled[:, (reached - wait) % self.bins]
            due *= 0.5 ** (1 / cycles)
            due += self.waiting[:, reached % wait]
            self.waiting[:, reached % wait] = 0
        self.position = position

    def _place(self, now: int) -> float:
        """Bins passed so far. `anchor` has a slot and its place."""
        return self.anchor[1] + (now - self.anchor[0]) * self.bins / (self.day * self.season.days)


@kernel
def _add(profile: np.ndarray, index: int, rows: np.ndarray, values: np.ndarray) -> None:
    for n, row in enumerate(rows):
        profile[0, index, row] += values[n]
        profile[1, index, row] += 1


@kernel
def _smooth(profile: np.ndarray, place: float, reach: int, prior: np.ndarray) -> np.ndarray:
    sums, counts = np.zeros(len(prior)), np.full(len(prior), 0.3)
    for near in range(int(np.floor(place)) - reach, int(np.ceil(place)) + reach + 1):
        index, weight = near % profile.shape[1], 1 - abs(near - place) / (reach + 1)
        for series in range(len(prior)):
            count = profile[1, index, series]
            sums[series] += weight * (profile[0, index, series] - count * prior[series])
            counts[series] += weight * count
    return prior + sums / counts
