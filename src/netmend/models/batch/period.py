"""Find the period of the data from its autocorrelation."""

import numpy as np

from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import Whole

MOST_SERIES = 128
MOST_CELLS = 2_000_000
SHORTEST = 4
CYCLES = 6  # over which a period is judged; more pin it down, until clocks drift
LEAST_SWING = 0.06
SECONDS_A_DAY = 86_400


def find_period(panel: Panel) -> int | None:
    """The shortest lag at whose multiples the series repeat clearly more than halfway between."""
    lags = np.arange(SHORTEST, panel.slots * 2 // 5)
    if not len(lags):
        return None
    correlation, pairs = _autocorrelation(panel)
    cycles = np.arange(1, CYCLES + 1)[:, None]
    inside = (cycles + 0.5) * lags < 0.9 * panel.slots
    peak, early, late = (
        correlation[np.minimum((cycles * lags + shift).astype(int), panel.slots - 1)]
        for shift in (0, -lags / 2, lags / 2)
    )
    swing = (np.minimum(peak - early, peak - late) * inside).sum(axis=0) / np.maximum(
        inside.sum(axis=0), 1
    )
    swing -= 3 / np.sqrt(np.maximum(pairs[lags], 1))
    swing *= np.where(SECONDS_A_DAY % lags == 0, 1.15, 1)  # polling steps tend to divide the day
    if swing.max() < LEAST_SWING:
        return None
    # A week swings more than a day, but holds it.
    first = lags[np.argmax(swing > 0.6 * swing.max())]
    nearby = (lags >= first) & (lags < 1.5 * first)
    return int(lags[nearby][swing[nearby].argmax()])


def _autocorrelation(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Pooled over the largest series, at each lag; and the number of pairs behind it."""
    traffic = panel.series_means(np.abs(panel.cells.values)) * panel.counts
    chosen = np.argsort(-traffic)[: max(min(MOST_SERIES, MOST_CELLS // panel.slots), 1)]
    panel = panel.where(panel.cells.spread(np.isin(np.arange(len(traffic)), chosen)))
    scores = Standard.of(Whole(panel), panel.series_sums(panel.cells.values < 0) > 0).clipped(panel)
    scores -= panel.cells.spread(panel.series_means(scores))
    scores /= panel.cells.spread(np.sqrt(panel.series_means(scores**2)) + 1e-3)
    length = 1 << (2 * panel.slots).bit_length()
    rows = np.searchsorted(np.sort(chosen), panel.spots.series)

    def lagged_sums(of_cells: np.ndarray | float) -> np.ndarray:
        matrix = np.zeros((len(chosen), panel.slots), np.float32)
        matrix[rows, panel.spots.slots] = of_cells
        power = np.abs(np.fft.rfft(matrix, length)) ** 2
        return np.fft.irfft(power.sum(axis=0, dtype=np.float64), length)[: panel.slots]

    pairs, lags = lagged_sums(1.0), np.arange(panel.slots)
    # Regular sampling leaves some lags without pairs, and is no period of the data.
    informed = (pairs >= 0.1 * pairs[1:].max() * (1 - lags / panel.slots)) | (lags == 0)
    correlation = (lagged_sums(scores) / (pairs + 10))[informed]
    return np.interp(lags, lags[informed], correlation), np.interp(
        lags, lags[informed], pairs[informed]
    )
