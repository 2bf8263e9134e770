"""Each series' record of measurements: outliers, suspects, changes of scale, and silence.

A value far above a series' peak is an outlier, and is not learned. If such values last, or values
far below all earlier ones outlast those, the series has changed its scale and starts afresh. So a
corrupt value is remembered for no longer than it was reported.
"""

import numpy as np

from netmend.compute.jit import kernel

FIELDS = 9
COUNT, SEEN_AT, LAST, PEAK, USUAL_GAP, HIGH_RUN, LOW_RUN, FLOOR, AT_SCALE = range(FIELDS)
FAR = 100.0  # Times the peak, or under the floor.
HIGH_RUN_LIMIT = 5  # After so many outliers in a row, it is the new level.
STUCK = 0.125  # What an outlier counts for if it repeats exactly, as an error code does.
PEAK_DECAY = 0.999
SUSPECT_DEVIATIONS = 6.0
SUSPECT_AFTER = 8  # Measurements of the series.
SILENCE_LEAST = 30  # Slots.
SILENCE_RATIO = 10.0
GAP_DECAY = 0.98


class SeriesHealth:
    """With `any_size`, a series' first value is no outlier, however far above the others."""

    def __init__(self, any_size: bool) -> None:
        self.any_size = any_size
        self.records = np.zeros((FIELDS, 0))
        # The smallest change seen in any series: 1 for counts, where 1 after many 0s is no news.
        self.resolution = 0.0

    def rearrange(self, kept: np.ndarray, series: int, now: int) -> None:
        new = np.zeros((FIELDS, series - len(kept)))
        new[SEEN_AT] = now
        self.records = np.concatenate([self.records.take(kept, axis=1), new], axis=1)

    def rewind(self, now: int) -> None:
        np.minimum(self.records[SEEN_AT], now, out=self.records[SEEN_AT])

    def note(self, now: int, rows: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Record a slot's measurements. Marks the outliers, and those that begin a new scale."""
        outliers, rescaled, self.resolution = _note(
            self.records, now, rows, values, self.resolution, self.any_size
        )
        return outliers, rescaled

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
    records: np.ndarray,
    now: int,
    rows: np.ndarray,
    values: np.ndarray,
    resolution: float,
    any_size: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    outliers, rescaled = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.bool_)
    mean_peak = records[PEAK].sum() / max(np.count_nonzero(records[COUNT]), 1)
    top_peak = np.inf if any_size else records[PEAK].max()
    for n, row in enumerate(rows):
        record, value = records[:, row], values[n]
        count, peak, change = record[COUNT], record[PEAK], abs(value - record[LAST])
        # A quiet series may well rise to the others' size, but not from any depth.
        usual = max(peak, min(mean_peak, FAR * peak)) if peak else mean_peak if count else top_peak
        if 0 < FAR * usual < abs(value):
            rescaled[n] = record[HIGH_RUN] >= HIGH_RUN_LIMIT
            outliers[n] = not rescaled[n]
            record[HIGH_RUN] += 1 if change else STUCK
        else:
            rescaled[n] = _has_fallen(record, abs(value))
        if rescaled[n]:
            record[LOW_RUN] = record[AT_SCALE] = 0
        if not outliers[n]:
            record[HIGH_RUN] = 0
            _extend_range(record, abs(value))
        if count:
            gap = now - record[SEEN_AT]
            record[USUAL_GAP] += (gap - record[USUAL_GAP]) * max(1 / count, 1 - GAP_DECAY)
            if change > 0 and (change < resolution or resolution == 0) and not outliers[n]:
                resolution = change
        record[COUNT], record[SEEN_AT], record[LAST] = count + 1, now, value
    return outliers, rescaled, resolution


@kernel
def _has_fallen(record: np.ndarray, size: float) -> bool:
    """Whether values far below the floor have now outlasted those above it."""
    record[LOW_RUN] = record[LOW_RUN] + 1 if FAR * size < record[FLOOR] else 0
    if record[LOW_RUN] <= record[AT_SCALE] + 1:
        return False
    # A level that varied was real and may come back, so its peak is kept.
    if record[PEAK] == record[FLOOR]:
        record[PEAK] = 0
    return True


@kernel
def _extend_range(record: np.ndarray, size: float) -> None:
    if record[LOW_RUN] == 0:
        record[PEAK] = max(size, PEAK_DECAY * record[PEAK])
        record[FLOOR] = min(size, record[FLOOR]) if record[AT_SCALE] else size
        record[AT_SCALE] += 1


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
