"""Each series' percentile, from two estimates that are weighed by their precision."""

from statistics import NormalDist

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.error_table import ErrorTable, error_class
from netmend.models.result import Estimate, Percentiles
from netmend.models.runs import Gaps
from netmend.models.settings import Settings
from netmend.models.statistics import row_quantiles
from netmend.status import Status

DRAWS = 16
TASK_CELLS = 200_000
# How far one series' tail strays from the pooled errors, as a share of its intervals' width.
TAIL_DOUBT = 0.06


def percentiles(
    estimate: Estimate, means: np.ndarray, table: ErrorTable, settings: Settings, q: float
) -> Percentiles:
    """Fills are smoother than the truth, so their own percentile would come out too central."""
    reach = NormalDist().inv_cdf(0.5 + settings.interval / 2)

    def of_rows(rows: slice) -> np.ndarray:
        # A power of two keeps variances in range and loses no digit.
        unit = np.ldexp(means.dtype.type(0.5), np.frexp(np.fmax.reduce(np.abs(means[rows]), 1))[1])
        numbers = (field[rows] / unit[:, None] for field in (means, estimate.lower, estimate.upper))
        part = Estimate._make([*numbers, estimate.status[rows]])
        rng = np.random.default_rng([settings.seed, 0x9C, rows.start])
        drawn, drawn_variance = _by_drawing(part, table, q, rng)
        width = row_quantiles(part.upper, q) - row_quantiles(part.lower, q)
        drawn_variance += (TAIL_DOUBT * 1.645 / reach * width) ** 2
        measured, measured_variance = _by_sampling(part, q)
        share = np.nan_to_num(drawn_variance / (drawn_variance + measured_variance + 1e-300))
        value = drawn + share * np.nan_to_num(measured - drawn)
        # The two estimates share their measurements, so together they are little surer than one.
        margin = reach * np.sqrt(drawn_variance * (1 - share / 2)) * (1 + 2 / DRAWS)
        return unit * np.array(
            [value, np.maximum(value - margin, table.floor), value + margin, measured]
        )

    height = max(TASK_CELLS // means.shape[1], 1)
    parts = thread_map(of_rows, [slice(top, top + height) for top in range(0, len(means), height)])
    return Percentiles(*np.concatenate(list(parts), axis=1))


def _by_drawing(
    part: Estimate, table: ErrorTable, q: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The quantile's mean and variance, with the missing cells drawn from the trial's errors."""
    mean, errors, levels = part.values, table.quantiles.astype(np.float32), table.quantiles.shape[1]
    below, above = mean - part.lower, part.upper - mean
    pool = error_class(mean, below, above).astype(np.int32) * levels
    # All cells of a gap share their luck: the cautious view of how errors hang together.
    starts = part.status <= Status.SUSPECT
    starts[:, 0] = True
    gap = starts.cumsum().reshape(starts.shape) - 1
    # Each gap takes every stratum of the errors once, in an order of its own.
    luck = rng.integers(levels, size=gap[-1, -1] + 1)
    stride = (2 * rng.integers(DRAWS // 2, size=len(luck)) + 1) * (levels // DRAWS)
    draws = []
    for draw in range(DRAWS):
        error = errors.take(pool + ((luck + draw * stride) % levels).take(gap))
        values = np.maximum(mean + error * np.where(error > 0, above, below), table.floor)
        draws.append(row_quantiles(values, q))
    return np.mean(draws, axis=0), np.var(draws, axis=0, ddof=1)


def _by_sampling(part: Estimate, q: float) -> tuple[np.ndarray, np.ndarray]:
    """The quantile of the measured cells alone, and its variance as an estimate for all cells."""
    measured = part.status <= Status.SUSPECT
    filled = ~measured & (part.status != Status.INACTIVE)
    seen, missing, gaps = measured.sum(axis=1), filled.sum(axis=1), Gaps.of(filled)
    lost = missing / np.maximum(seen + missing, 1)
    # Gaps longer than chance would make leave a sample that is worth fewer cells.
    length = np.bincount(gaps.series, gaps.lengths**2.0, len(seen)) / np.maximum(missing, 1)
    clumping = np.maximum(length * (1 - lost) / (1 + lost), 1)
    shift = 2 * np.sqrt(q * (1 - q) * lost * clumping / np.maximum(seen, 1))
    levels = np.clip(q + np.outer([-1, 0, 1], shift), 0, 1)
    low, middle, high = row_quantiles(np.where(measured, part.values, np.nan), levels)
    # A sample too thin to reach past the quantile says nothing of it, and nor does one that
    # regular gaps have thinned, since it may always miss the same times of day.
    unfit = (shift > min(q, 1 - q)) | (length * (1 - lost) < 0.7 * (1 + lost))
    return middle, np.where(unfit, np.inf, ((high - low) / 4) ** 2)


def of_sums(estimate: Estimate, q: float) -> Percentiles:
    """The quantiles of the values, of each bound, and of wholly measured slots."""
    measured = np.where(estimate.status <= Status.SUSPECT, estimate.values, np.nan)
    parts = np.stack([*estimate[:3], measured])
    some = ~np.isnan(parts).all(axis=2)
    result = np.full(some.shape, np.nan)
    result[some] = np.nanquantile(parts[some], q, axis=1)
    return Percentiles(*result)
