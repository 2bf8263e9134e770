"""The search for the length of a day in a stream that has no clock."""

import numpy as np

SIGNAL_SLOTS = 8192
LEAST_REBOUND = 0.3


class PeriodSearch:
    """Looks for a cycle in the stream's signal: how far its series lie above their means."""

    def __init__(self, over: bool) -> None:
        self.over = over
        self.signal = np.full(0 if over else SIGNAL_SLOTS, np.nan, np.float32)
        self.latest = -1
        self.next_look = 16
        self.candidate = 0

    def rewind(self, now: int) -> None:
        self.latest, self.next_look = now, min(self.next_look, now + 512)

    def add(self, now: int, level: float) -> int:
        """Note one slot's signal. Returns a period when two looks in a row find it, or else 0."""
        if now > self.latest + 1:
            self.signal[np.arange(max(self.latest + 1, now - SIGNAL_SLOTS), now) % SIGNAL_SLOTS] = (
                np.nan
            )
        self.signal[now % SIGNAL_SLOTS], self.latest = level, now
        if now < self.next_look:
            return 0
        self.next_look = now + min(max(now // 12, 4), 512)
        earlier = self.candidate
        self.candidate = _cycle(np.roll(self.signal, -now - 1)[-now - 1 :].astype(float))
        return earlier if earlier == self.candidate else 0


def _cycle(signal: np.ndarray) -> int:
    """The shortest lag at which the autocorrelation rebounds about as high as it ever does."""
    seen = ~np.isnan(signal)
    if seen.sum() < 12:
        return 0
    centred = np.where(seen, signal - signal[seen].mean(), 0)
    spectra = np.abs(np.fft.rfft([centred, seen], 2 * len(signal))) ** 2
    products, pairs = np.fft.irfft(spectra)[:, : len(signal) * 2 // 5]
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
