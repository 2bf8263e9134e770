"""Each series' record of measurements: which values are wild, which suspect, and who is silent."""

import numpy as np

from netmend.compute.jit import kernel
from netmend.models.online.state import Stateful

COUNT, SEEN_AT, LAST, PEAK, USUAL_GAP, WILD_RUN = range(6)
WILD = 100.0  # Times the series' peak, and the mean peak of all series.
WILD_RUN_LIMIT = 5  # After so many in a row, it is the new level.
PEAK_DECAY = 0.999
SUSPECT_DEVIATIONS = 6.0
SUSPECT_AFTER = 8  # Measurements of the series.
SILENCE_LEAST = 30  # Slots.
SILENCE_RATIO = 10.0
GAP_DECAY = 0.98


class Watch(Stateful):
    def __init__(self) -> None:
        self.records = np.zeros((6, 0))
        # The smallest change seen in any series: 1 for counts, where 1 after many 0s is no news.
        self.resolution = 0.0

    def rearrange(self, kept: np.ndarray, series: int, now: int) -> None:
        new = np.zeros((len(self.records), series - len(kept)))
        new[SEEN_AT] = now
        self.records = np.concatenate([self.records.take(kept, axis=1), new], axis=1)

    def rewind(self, now: int) -> None:
        np.minimum(self.records[SEEN_AT], now, out=self.records[SEEN_AT])

    def note(self, now: int, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Record a slot's measurements, and say which are too far out to learn from."""
        wild, self.resolution = _note(self.records, now, rows, values, self.resolution)
        return wild

    def suspects(
        self, rows: np.ndarray, values: np.ndarray, estimates: np.ndarray, deviations: float
    ) -> np.ndarray:
        """Which values lie far outside their bounds, which reach out by `deviations`."""
        return _suspects(self.records, rows, values, estimates, deviations, self.resolution)

    def ages(self, now: int) -> np.ndarray:
        """Slots since each series was last measured or, if it never was, since it was added."""
        return now - self.records[SEEN_AT]

    def patience(self) -> np.ndarray:
        """The silence that is far longer than each series' usual gaps."""
        return np.maximum(SILENCE_RATIO * self.records[USUAL_GAP], SILENCE_LEAST)


@kernel
def _note(
    records: np.ndarray, now: int, rows: np.ndarray, values: np.ndarray, resolution: float
) -> tuple[np.ndarray, float]:
    wild = np.zeros(len(rows), np.bool_)
    mean_peak = records[PEAK].sum() / max(np.count_nonzero(records[COUNT]), 1)
    top_peak = records[PEAK].max()
    for n, row in enumerate(rows):
        value, count = values[n], records[COUNT, row]
        usual = max(records[PEAK, row], mean_peak) if count else top_peak
        wild[n] = 0 < WILD * usual < abs(value) and records[WILD_RUN, row] < WILD_RUN_LIMIT
        records[WILD_RUN, row] = records[WILD_RUN, row] + 1 if wild[n] else 0
        if not wild[n]:
            records[PEAK, row] = max(abs(value), PEAK_DECAY * records[PEAK, row])
        if count:
            gap, change = now - records[SEEN_AT, row], abs(value - records[LAST, row])
            records[USUAL_GAP, row] += (gap - records[USUAL_GAP, row]) * max(
                1 / count, 1 - GAP_DECAY
            )
            if change > 0 and (change < resolution or resolution == 0) and not wild[n]:
                resolution = change
        records[COUNT, row], records[SEEN_AT, row], records[LAST, row] = count + 1, now, value
    return wild, resolution


@kernel
def _suspects(
    records: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    estimates: np.ndarray,
    deviations: float,
    resolution: float,
) -> np.ndarray:
    out = np.zeros(len(rows), np.bool_)
    for n, row in enumerate(rows):
        expected = estimates[0, row]
        reach = estimates[2 if values[n] > expected else 1, row]
        deviation = max(reach / deviations, 0.7 * resolution, 1e-4 * abs(expected))
        far = abs(values[n] - expected) > SUSPECT_DEVIATIONS * deviation
        out[n] = far and records[COUNT, row] > SUSPECT_AFTER
    return out
