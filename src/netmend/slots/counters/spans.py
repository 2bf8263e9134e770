"""Fills held to what a counter gained across a gap."""

import numpy as np

from netmend.models.result import Estimate
from netmend.models.runs import run_cells
from netmend.models.statistics import row_quantiles
from netmend.slots.counters.readings import TOP
from netmend.slots.dataset import Measure, Spans
from netmend.slots.limits import at_cells
from netmend.status import Status

TURNS = 3  # on either side of the likeliest, that a counter may have made unseen
REBOOTS = 0.05  # the share of gaps that hide a reset
CONVINCING = 0.8
JITTER = 1.1  # Late polls can take a difference this far past a limit.
LEAP = 100  # times its peak, which no series keeps up through a gap
ROUNDS = 20
SHORT_SPANS = (2, 4, 8, 16)
FEWEST_RUNS = 20  # of measured slots, to show how a series varies within one


def span_sums(estimate: Estimate, measure: Measure, spans: Spans) -> np.ndarray:
    """Shape (8, spans): sums of the fills, each bound, the maximum, the peak, the least and the
    most that can be believed, and unknown cells.

    They add up over the parts of a span.
    """
    cells, span = _cells(estimate, spans)
    parts = [part.ravel()[cells] for part in estimate[:3]]
    parts.append(at_cells(measure.maximum, cells, estimate.values.shape, np.inf))
    peaks = np.fmax.reduce(measure.values, axis=1, keepdims=True)
    parts.append(at_cells(peaks, cells, estimate.values.shape, np.inf))
    parts.append(at_cells(measure.minimum, cells, estimate.values.shape, 0))
    parts.append(at_cells(_believable(measure, peaks), cells, estimate.values.shape, np.inf))
    sums = [np.bincount(span, part, len(spans.total)) for part in parts]
    cells, span = _cells(estimate, spans, active=False)
    unknown = np.bincount(
        span, at_cells(measure.unknown, cells, estimate.values.shape, 0), len(spans.total)
    )
    return np.array([*sums, unknown])


def likely_totals(spans: Spans, sums: np.ndarray) -> np.ndarray:
    """Each span's total, or NaN where that cannot be told.

    The turns that a 32-bit counter made unseen, and a reset, are weighed by what the fills expect.
    """
    totals = np.where(sums[7] > 0, np.nan, spans.total)
    doubtful = np.flatnonzero(spans.wraps & (totals > 0))
    expected, lower, upper, most, peak = (own[doubtful, None] for own in sums[:5])
    expected, rest = np.maximum(expected, 1), totals[doubtful, None] % TOP
    nearest = np.rint((expected - rest) / TOP)
    rivals = rest + TOP * (np.maximum(nearest, TURNS) + np.arange(-TURNS, TURNS + 1))
    # Student's t with three degrees of freedom, on the logarithm of the total.
    spread = np.maximum(np.log1p((upper - lower) / expected / 2) / 2, 0.02)
    sizes = np.maximum(rivals, 1)
    weights = 0.37 * (1 + np.log(sizes / expected) ** 2 / spread**2 / 3) ** -2 / (spread * sizes)
    # It takes a reading to believe in a rate that the series never came near.
    weights *= rivals <= np.minimum(1.02 * most, np.max([1.5 * peak, upper, rest], axis=0))
    # After a reset, any count up to the gap's traffic is as likely as another.
    ample = np.maximum(upper, expected)[:, 0]
    reset = REBOOTS * (spans.restart[doubtful] <= ample) / ample
    convincing = weights.max(axis=1, initial=0) > CONVINCING * (weights.sum(axis=1) + reset)
    best = rivals[np.arange(len(rivals)), weights.argmax(axis=1)]
    totals[doubtful] = np.where(convincing, best, np.nan)
    # Far outside the limits, it is another counter: a swapped device, or a renumbered port.
    return np.where((totals * JITTER < sums[5]) | (totals > JITTER * sums[6]), np.nan, totals)


def _believable(measure: Measure, peaks: np.ndarray) -> np.ndarray:
    """The most in a slot. A ceiling that was only inferred yields to the counter."""
    most = np.maximum(LEAP * peaks, TOP)
    if measure.maximum is None:
        return most
    inferred = measure.shown is not None and measure.maximum == measure.shown.ceilings[:, None]
    return np.fmin(most, np.where(inferred, np.nan, measure.maximum))


def hold_to_totals(estimate: Estimate, measure: Measure, spans: Spans, interval: float) -> Estimate:
    """Scale the fills in each span to add up to its total, within the limits if they allow it.

    Inactive cells take no share.
    """
    totals = likely_totals(spans, span_sums(estimate, measure, spans))
    spans = spans._replace(total=totals).pick(~np.isnan(totals))
    cells, span = _cells(estimate, spans)
    values, lower, upper = (np.array(part, order="C") for part in estimate[:3])
    before, total = values.ravel()[cells].astype(float), spans.total[span]

    def in_span(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(span, numbers)[span]

    low = np.maximum(at_cells(measure.minimum, cells, values.shape, 0), 0)
    high = at_cells(measure.maximum, cells, values.shape, np.inf)
    # The counter is a measurement, so it outranks limits that it just fails to meet.
    low, high = low * (in_span(low) <= total), np.where(in_span(high) >= total, high, np.inf)
    after = np.clip(before, low, high)
    for _ in range(ROUNDS):
        if not (np.abs(lack := total - in_span(after)) > 1e-12 * total).any():
            break
        shares = np.where(lack > 0, after * (after < high), after - low)
        # Where every fill that can rise is zero, they share evenly.
        shares = np.where(in_span(shares) > 0, shares, after < high)
        after = np.clip(after + lack * shares / np.maximum(in_span(shares), 1e-300), low, high)
    stretch = np.maximum(np.divide(after, before, out=np.ones_like(after), where=before > 0), 1)
    values.ravel()[cells] = after
    reach = _reach(values, measure, spans, interval)[span] * after
    for bound in (lower.ravel(), upper.ravel()):
        moved = after + np.fmax(np.fmin((bound[cells] - before) * stretch, reach), -reach)
        bound[cells] = np.clip(moved, low, np.maximum(np.minimum(high, total), after))
    return Estimate(values, lower, upper, estimate.status)


def _reach(values: np.ndarray, measure: Measure, spans: Spans, interval: float) -> np.ndarray:
    """How far a cell may lie from its share of a short span's total, as a part of it; else NaN.

    That is as far as the series' measured slots lie from the mean of as many in a row.
    """
    lengths, reach = spans.stop - spans.first, np.full(len(spans.total), np.nan)
    # One at a block's edge may be part of a longer span.
    inner = (spans.first > 0) & (spans.stop < values.shape[1])
    for size in (size for size in SHORT_SPANS if size < values.shape[1]):
        own = np.flatnonzero(inner & (lengths > size // 2) & (lengths <= size))
        series, place = np.unique(spans.series[own], return_inverse=True)
        slots = values.shape[1] // size * size
        runs = measure.values[series, :slots].reshape(len(series), slots // size, size)
        means = runs.mean(axis=2, keepdims=True)
        strays = np.abs(runs / np.where(means > 0, means, np.nan) - 1).reshape(-1, slots)
        enough = np.count_nonzero(strays == strays, axis=1) >= FEWEST_RUNS * size
        reach[own] = np.where(enough, row_quantiles(strays, interval), np.nan)[place]
    # What a span has over both of its neighbours may be a burst in just one slot.
    sides = values[spans.series, np.clip([spans.first - 1, spans.stop], 0, values.shape[1] - 1)]
    excess = 1 - np.fmax(*sides) * lengths / np.where(spans.total > 0, spans.total, np.nan)
    reach = np.maximum(reach, excess * (lengths - 1))
    return np.where((lengths == 1) & (spans.first > 0), 0, reach)


def _cells(estimate: Estimate, spans: Spans, active: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the spans' cells, and the span of each."""
    lengths = spans.stop - spans.first
    starts = np.multiply(spans.series, estimate.values.shape[1], dtype=np.int64) + spans.first
    cells, span = run_cells(starts, lengths), np.repeat(np.arange(len(lengths)), lengths)
    kept = (estimate.status.ravel()[cells] != Status.INACTIVE) == active
    return cells[kept], span[kept]
