"""Each series' daily profile, and the search for the day's length when it is not given."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.state import Stateful, roomy

MAX_BINS = 144
MAX_ENTRIES = 4_000_000  # Bins × series: streams of many series get coarser profiles.
HALF_LIFE_DAYS = 14
PULSE_SLOTS = 8192
LEAST_REBOUND = 0.3


class Profile(Stateful):
    """Sums and counts of values by time of day, shape (2, bins, series or more).

    A value waits half a day before it enters. The profile then tells of earlier days alone, and
    a trial cannot read through it what it was meant to miss.
    """

    def __init__(self, period: int | None, half_life: float) -> None:
        self.half_life = half_life
        self.restart(period, series=0, now=0)

    def restart(self, period: int | None, series: int, now: int) -> None:
        self.period = period if period and period > 1 else 0
        bins = min(self.period, MAX_BINS, max(24, MAX_ENTRIES // max(series, 1)))
        self.settled = np.zeros((2, bins, series), np.float32)
        self.waiting = self.settled.copy()
        self.anchor, self.position = [now, 0], 0

    def retune(self, period: int, series: int, now: int) -> None:
        """Take a period found in the data. A slight correction keeps what has been learned."""
        if abs(period - self.period) > 0.05 * period:
            self.restart(period, series, now)
        elif period != self.period:
            self.anchor, self.period = [now, self._position(now)], period

    def rearrange(self, kept: np.ndarray, before: int, series: int, now: int) -> None:
        """Of the series there were `before`, keep some, and add new ones up to `series`."""
        if not len(kept):
            self.restart(self.period, series, now)
        elif len(kept) < before or series > self.settled.shape[2]:
            own = kept if len(kept) < before else slice(before)
            for name in ("settled", "waiting"):
                table = getattr(self, name)
                moved = np.zeros((*table.shape[:2], roomy(series, len(kept))), np.float32)
                # Series mostly arrive while few bins are in use, and untouched memory is free.
                for used in np.flatnonzero(table[1].any(axis=1)):
                    moved[:, used, : len(kept)] = table[:, used][:, own]
                setattr(self, name, moved)

    def add(self, now: int, rows: np.ndarray, values: np.ndarray) -> None:
        if bins := self.settled.shape[1]:
            position = self._position(now)
            days = min(HALF_LIFE_DAYS, self.half_life / self.period)
            for passed in range(max(self.position, position - bins) + 1, position + 1):
                opposite = (passed + bins // 2) % bins
                self.settled[:, opposite] *= 0.5 ** (1 / days)
                self.settled[:, opposite] += self.waiting[:, opposite]
                self.waiting[:, opposite] = 0
            self.position = position
            self.waiting[0, position % bins, rows] += values
            self.waiting[1, position % bins, rows] += 1

    def at(self, now: int, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fine and the broad profile, shrunk to each series' mean where data is thin."""
        if not (bins := self.settled.shape[1]):
            return means, means
        broad = _smooth(self.settled, self._position(now), 1 + bins // 20, means)
        return _smooth(self.settled, self._position(now), bins // 72, broad), broad

    def _position(self, now: int) -> int:
        """Bins passed so far. `anchor` has a slot and its position."""
        return self.anchor[1] + (now - self.anchor[0]) * self.settled.shape[1] // self.period


@kernel
def _smooth(profile: np.ndarray, position: int, reach: int, prior: np.ndarray) -> np.ndarray:
    sums, counts = np.zeros(len(prior)), np.full(len(prior), 0.3)
    for away in range(-reach, reach + 1):
        index, weight = (position + away) % profile.shape[1], 1 - abs(away) / (reach + 1)
        for series in range(len(prior)):
            count = profile[1, index, series]
            sums[series] += weight * (profile[0, index, series] - count * prior[series])
            counts[series] += weight * count
    return prior + sums / counts


class PeriodSearch(Stateful):
    """Looks for a cycle in the stream's pulse: how far its series lie above their means."""

    def __init__(self, over: bool) -> None:
        self.over = over
        self.pulse = np.full(PULSE_SLOTS, np.nan)
        self.latest = -1
        self.next_look = 16
        self.candidate = 0

    def add(self, now: int, beat: float) -> int:
        """Note one slot's pulse. Returns a period when two looks in a row find it, or else 0."""
        if now > self.latest + 1:
            self.pulse[np.arange(max(self.latest + 1, now - PULSE_SLOTS), now) % PULSE_SLOTS] = (
                np.nan
            )
        self.pulse[now % PULSE_SLOTS], self.latest = beat, now
        if now < self.next_look:
            return 0
        self.next_look = now + min(max(now // 12, 4), 512)
        earlier = self.candidate
        self.candidate = _cycle(np.roll(self.pulse, -now - 1)[-now - 1 :])
        return earlier if earlier == self.candidate else 0


def _cycle(pulse: np.ndarray) -> int:
    """The shortest lag at which the autocorrelation rebounds about as high as it ever does."""
    seen = ~np.isnan(pulse)
    if seen.sum() < 12:
        return 0
    centred = np.where(seen, pulse - pulse[seen].mean(), 0)
    spectra = np.abs(np.fft.rfft([centred, seen], 2 * len(pulse))) ** 2
    products, pairs = np.fft.irfft(spectra)[:, : len(pulse) * 2 // 5]
    if products[0] <= 0:
        return 0
    match = products / np.maximum(pairs, 1) * pairs[0] / products[0]
    rebound = match - np.minimum.accumulate(match)
    beyond_chance = np.maximum(LEAST_REBOUND, 3.5 / np.sqrt(np.maximum(pairs, 1)))
    peaks = np.where(np.minimum(rebound, match) < beyond_chance, 0, match)
    first = int(np.argmax(peaks >= 0.6 * peaks.max()))
    lag = first + int(peaks[first : first * 3 // 2 + 1].argmax())
    if peaks[lag] == 0 or lag + lag // 16 >= len(match) - 1:
        return 0
    # An error of one slot grows with each cycle, so the later peaks settle the exact length.
    near = np.arange(lag - lag // 16, lag + lag // 16 + 1)
    cycles = np.arange(1, (len(match) - 1) // near[-1] + 1)
    return int(near[match[np.outer(near, cycles)].sum(axis=1).argmax()])
