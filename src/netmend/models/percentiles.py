"""The billing percentile of series with gaps, from two estimates weighed by their precision."""

from collections.abc import Iterator, Sequence
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from netmend.compute.threads import thread_map
from netmend.models.draws import DRAWS, Draws
from netmend.models.error_table import ErrorTable
from netmend.models.result import Estimate
from netmend.models.runs import Gaps
from netmend.models.settings import Settings

TASK_CELLS = 50_000
# How far one series' tail strays from the pooled errors, as a share of its intervals' width.
TAIL_DOUBT = 0.06
TIMING_DOUBT = 0.4


class Percentiles(NamedTuple):
    """One number for each series: the estimate, its bounds, and that of measured cells alone.

    `estimated` is the share of the ranked samples that were filled.
    """

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    measured: np.ndarray
    estimated: np.ndarray


class Direction(NamedTuple):
    """Traffic one way. Series s of the estimate is added to the bill's row `rows[s]`; -1 is none.

    `off_grid` is for counters: how far from the slots' times each row's were read, in slots.
    `limits` is as in `Draws.of`.
    """

    estimate: Estimate
    errors: ErrorTable
    rows: np.ndarray
    off_grid: np.ndarray
    limits: np.ndarray

    def row_limits(self, count: int) -> np.ndarray:
        """Those of each row, whichever of its series are active."""
        rows, (least, most) = self.rows[self.rows >= 0], self.limits[:, self.rows >= 0]
        lowest = np.full(count, np.inf)
        np.minimum.at(lowest, rows, least)
        lowest = np.minimum(lowest, np.bincount(rows, least, count))
        highest = np.bincount(rows, np.maximum(most, 0), count)
        return np.array([lowest, highest])


def percentiles(
    directions: Sequence[Direction], count: int, settings: Settings, q: float
) -> Percentiles:
    """For each of `count` rows, that of the largest direction in each slot.

    Fills are smoother than the truth, so their own percentile would come out too central.
    """
    height = max(TASK_CELLS // directions[0].estimate.values.shape[1], 1)
    reach = NormalDist().inv_cdf(0.5 + settings.interval / 2)
    least, most = np.max([own.row_limits(count) for own in directions], axis=0)
    off_grid = np.max([own.off_grid for own in directions], axis=0)

    def of_rows(top: int) -> np.ndarray:
        rng = np.random.default_rng([settings.seed, 0x9C, top])
        rows = range(top, min(top + height, count))
        sums = (reduce(Draws.plus, _members(own, rows, height, rng)) for own in directions)
        draws = reduce(Draws.larger, sums)
        found = _ranked(draws, q, reach)
        if off_grid[rows].any():
            blur = reach * _timing_error(draws.layers[0], off_grid[rows], q)
            found[1] = found[0] - np.hypot(found[0] - found[1], blur)
            found[2] = found[0] + np.hypot(found[2] - found[0], blur)
        found[1] = np.maximum(found[1], np.minimum(least[rows], found[0]))
        found[2] = np.minimum(found[2], np.maximum(most[rows], found[0]))
        return found

    return Percentiles(*np.hstack(list(thread_map(of_rows, range(0, count, height)))))


def place_of(q: float | np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Among sorted samples, the one that is billed: the top 1 − q are dropped, and it is next."""
    # Unrounded, 0.55 × 100 would be just over 55.
    return np.maximum(np.ceil(np.round(q * samples, 7)).astype(int) - 1, 0)


def _members(
    direction: Direction, rows: range, height: int, rng: np.random.Generator
) -> Iterator[Draws]:
    """Parts that add up to these rows, from `height` series at a time: they may be on disk."""
    estimate, errors, owners, _, limits = direction
    series = np.flatnonzero((owners >= rows.start) & (owners < rows.stop))
    series = series[np.argsort(owners[series], kind="stable")]
    for some in np.split(series, range(height, len(series), height)):
        draws = Draws.of(Estimate(*(part[some] for part in estimate)), errors, limits[:, some], rng)
        yield draws.summed(owners[some] - rows.start, len(rows))


def _ranked(draws: Draws, q: float, reach: float) -> np.ndarray:
    layers, estimated = draws
    samples, missing = np.count_nonzero(layers[0] == layers[0], axis=1), estimated.sum(axis=1)
    rows, place, seen = np.arange(len(samples)), place_of(q, samples), samples - missing
    ordered = np.sort(np.where(estimated, np.nan, layers[0]), axis=1)
    layers[1:].sort(axis=2)
    ranks = layers[1:, rows, place].astype(float)
    # A power of two keeps variances in range and loses no digit.
    unit = np.ldexp(0.5, np.frexp(np.abs(ranks).max(axis=0))[1])
    ranks /= unit
    # With few measurements to hold it, one wild draw of a long gap would carry a mean away.
    drawn = np.where(missing > seen, np.median(ranks[2:], axis=0), np.mean(ranks[2:], axis=0))
    variance = np.var(ranks[2:], axis=0, ddof=1)
    variance += (TAIL_DOUBT * 1.645 / reach * (ranks[1] - ranks[0])) ** 2
    levels, fit = _sampling_levels(estimated, seen, q)
    low, measured, high = ordered[rows, place_of(levels, seen)] / unit
    sampling_variance = np.where(fit, ((high - low) / 4) ** 2, np.inf)
    share = np.nan_to_num(variance / (variance + sampling_variance + 1e-300))
    value = drawn + share * np.nan_to_num(measured - drawn)
    # The two estimates share their measurements, so together they are little surer than one.
    margin = reach * np.sqrt(variance * (1 - share / 2)) * (1 + 2 / DRAWS)
    # However the gaps went, they move the billed sample by no more places than they have.
    least = np.where(place >= missing, ordered[rows, np.maximum(place - missing, 0)], -np.inf)
    most = np.where(place < seen, ordered[rows, place], np.inf)
    found = np.clip(unit * np.array([value, value - margin, value + margin]), least, most)
    return np.array([*found, unit * measured, missing / np.where(samples, samples, np.nan)])


def _timing_error(values: np.ndarray, off_grid: np.ndarray, q: float) -> np.ndarray:
    """A standard error for not knowing on which side of a slot's edge some traffic passed.

    It follows how far the percentile moves when the peaks are blurred, and sharpened, by that much.
    """
    moved = off_grid[:, None] * np.nan_to_num(np.diff(values, 2, prepend=np.nan, append=np.nan))
    place = place_of(q, np.count_nonzero(values == values, axis=1))
    blurred, sharpened = np.sort([values + moved, values - moved])[:, np.arange(len(place)), place]
    return TIMING_DOUBT * np.abs(sharpened - blurred)


def _sampling_levels(
    estimated: np.ndarray, seen: np.ndarray, q: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where q of all cells lies among the measured ones, less and plus two standard errors.

    Also says whether the measured cells are a fit sample.
    """
    missing, gaps = estimated.sum(axis=1), Gaps.of(estimated)
    lost = missing / np.maximum(seen + missing, 1)
    # Gaps longer than chance would make leave a sample that is worth fewer cells.
    length = np.bincount(gaps.series, gaps.lengths**2.0, len(seen)) / np.maximum(missing, 1)
    clumping = np.maximum(length * (1 - lost) / (1 + lost), 1)
    shift = 2 * np.sqrt(q * (1 - q) * lost * clumping / np.maximum(seen, 1))
    # A sample too thin to reach past the quantile says nothing of it, and nor does one that
    # regular gaps have thinned, since it may always miss the same times of day.
    unfit = (shift > min(q, 1 - q)) | (length * (1 - lost) < 0.7 * (1 + lost))
    return np.clip(q + np.outer([-1, 0, 1], shift), 0, 1), ~unfit
