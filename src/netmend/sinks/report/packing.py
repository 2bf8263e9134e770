"""One series' chart as compressed bytes, which chart.js unpacks.

Where every slot does not fit the allowance, slots are merged into bins that keep their extremes.
The longest gaps keep their exact ends, and finer bins around them.
"""

import json
import zlib
from typing import Any

import numpy as np

from netmend.models.result import Estimate
from netmend.sinks.axes import is_fill, value_range
from netmend.status import Status

# Values take the levels from 1 up, and 0 is none. Levels are even up to a series' usual size and
# logarithmic beyond it, so that a spike leaves enough of them for the rest.
LEVELS = 1022
MOST_BINS, FEWEST_BINS = 20_000, 24
MOST_GAPS, MOST_SUSPECTS = 12, 50


def packed(series: Estimate, facts: dict[str, Any], allowance: int) -> bytes:
    """A line of JSON and then the bins, in `allowance` bytes unless the fewest bins need more."""
    fills, suspects = is_fill(series.status), np.flatnonzero(series.status == Status.SUSPECT)
    gaps = np.flatnonzero(np.diff(fills, prepend=False, append=False)).reshape(-1, 2)
    longest = gaps[np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")]
    suspects = suspects[np.argsort(-np.abs(series.values[suspects]))][:MOST_SUSPECTS]
    low, high = value_range(series)
    sizes = np.abs(series.values[np.abs(series.values) > (high - low) * 1e-9])
    usual = min(float(np.median(sizes)), high - low) if len(sizes) else high - low
    ends = np.arcsinh(np.array([low, high]) / usual).tolist()
    header = facts | {
        "usual": usual,
        "ends": ends,
        "filled": int(fills.sum()) / max(int(np.sum(series.status != Status.INACTIVE)), 1),
        "unsupported": int(np.sum(series.status == Status.UNSUPPORTED)),
        "gapCount": len(gaps),
        "gaps": longest[:MOST_GAPS].tolist(),
        "suspects": [(int(slot), float(f"{series.values[slot]:.4g}")) for slot in suspects],
    }
    line = json.dumps(header, separators=(",", ":")).encode() + b"\n"
    bins = min(len(fills), MOST_BINS, max(allowance // 2, FEWEST_BINS))
    while True:
        planes = _planes(series, _starts(len(fills), longest, bins), usual, *ends)
        # Like bytes side by side compress best.
        data = zlib.compress(
            line + planes.astype("<i4").view(np.uint8).reshape(-1, 4).T.tobytes(), 4
        )
        if len(data) <= allowance or bins <= FEWEST_BINS:
            return data
        bins = max(int(0.9 * bins * allowance / len(data)), FEWEST_BINS)


def _starts(slots: int, longest: np.ndarray, bins: int) -> np.ndarray:
    """The first slot of each of at most `bins` bins."""
    if bins >= slots:
        return np.arange(slots)
    close = longest[: min(max(bins // 200, 1), MOST_GAPS)]
    starts = [np.linspace(0, slots, bins // 2, endpoint=False), longest[: bins // 8].ravel()]
    for first, stop in close:
        count = bins // (4 * len(close))
        margin = max((stop - first) // 2, (count - stop + first) // 2)
        starts.append(np.linspace(first - margin, stop + margin, count, endpoint=False))
    return np.unique(np.clip(np.concatenate(starts).astype(int), 0, slots - 1))


def _planes(
    series: Estimate, starts: np.ndarray, usual: float, low: float, high: float
) -> np.ndarray:
    """Each bin's length, least and most measured, least and most filled, and widest bounds."""

    def extremes(least: np.ndarray, most: np.ndarray, where: np.ndarray) -> np.ndarray:
        found = [
            reduction.reduceat(np.where(where, values, np.nan), starts)
            for reduction, values in ((np.fmin, least), (np.fmax, most))
        ]
        shares = np.clip((np.arcsinh(np.array(found, float) / usual) - low) / (high - low), 0, 1)
        return np.nan_to_num(np.rint(shares * LEVELS) + 1)

    values, fills = series.values, is_fill(series.status)
    least, most = extremes(values, values, series.status == Status.MEASURED)
    least_fill, most_fill = extremes(values, values, fills)
    lower, upper = extremes(series.lower, series.upper, fills)
    lengths = np.diff(starts, append=len(values))
    # Differences are mostly zero or small.
    return np.array(
        [lengths, least, most - least, least_fill, most_fill - least_fill, lower, upper - lower]
    )
