"""Flows cut into one piece for each slot that they last into."""

from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import locate
from netmend.parsing.durations import DAY, SECOND, parse_duration, show_duration
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading
from netmend.parsing.stamps import Stamps, parse_stamps

DEFAULT_STEP = 300 * SECOND
MAX_EXTRA_PIECES = 20_000_000
# NetFlow's clock of 2^32 ms wraps after 49.7 days, and a flow across the wrap seems that long.
_WRAPPED = 49 * DAY
_UNSET = r"^\s*(0000-|1970-01-01|0(\.0*)?\s*$)"


class Pieces(NamedTuple):
    """Piece p is the `shares[p]` of flow `flows[p]` in the slot that begins at `times[p]`.

    `last` marks the piece in which its flow ends.
    """

    flows: np.ndarray
    times: pl.Series
    shares: np.ndarray
    last: np.ndarray
    step: int


def cut_into_slots(flows: pl.DataFrame, reading: Reading) -> Pieces:
    """A flow's traffic is taken to be even from its start to its end."""
    if (unset := _unset(flows["start"])).any():
        raise NetmendError(
            f"{locate(flows, unset.arg_true()[0])}: the flow's time is unset, as it is in "
            f"{unset.sum():,} records; filter them out, or have the exporter send start times"
        )
    stamps = parse_stamps(flows, "start", reading)
    starts, step = stamps.ticks[stamps.codes], _step(flows, reading)
    lengths = _lengths(flows, starts, reading)
    _refuse_endless(flows, starts, lengths, step)
    ends = starts + np.maximum(lengths, 1)

    def lead(ticks: np.ndarray) -> np.ndarray | int:
        """Days keep to local midnight, while shorter slots keep their length."""
        return stamps.offset if step % DAY else stamps.offsets_at(ticks)

    def edge(slots: np.ndarray) -> np.ndarray:
        return slots * step - lead(slots * step - lead(slots * step))

    first = (starts + lead(starts)) // step
    counts = (ends - 1 + lead(ends - 1)) // step - first + 1
    rows = np.repeat(np.arange(len(flows)), counts)
    slots = np.arange(len(rows)) + (first - np.cumsum(counts) + counts)[rows]
    opens, closes = edge(slots), edge(slots + 1)
    inside = np.minimum(closes, ends[rows]) - np.maximum(opens, starts[rows])
    shares = inside / (ends - starts)[rows]
    return Pieces(rows, _as_times(opens, stamps), shares, closes >= ends[rows], step)


def _unset(times: pl.Series) -> pl.Series:
    return times.cast(pl.String).str.contains(_UNSET)


def _step(flows: pl.DataFrame, reading: Reading) -> int:
    if reading.step is not None:
        return parse_duration(reading.step)
    if "bin" not in flows:
        return DEFAULT_STEP
    bins = parse_stamps(flows, "bin", reading)
    return int(np.gcd.reduce(np.diff(bins.ticks + bins.offsets_at(bins.ticks)))) or DEFAULT_STEP


def _lengths(flows: pl.DataFrame, starts: np.ndarray, reading: Reading) -> np.ndarray:
    """In ticks; zero where the record does not say."""
    lengths = np.zeros(len(flows), np.int64)
    if "duration" in flows:
        seconds = np.nan_to_num(parse_numbers(flows, "duration", reading.decimal).floats)
        lengths = np.rint(np.clip(seconds, 0, 1e10) * SECOND).astype(np.int64)
    elif "end" in flows and (known := ~_unset(flows["end"]).fill_null(True)).any():
        ends, rows = parse_stamps(flows.filter(known), "end", reading), known.to_numpy()
        lengths[rows] = np.maximum(ends.ticks[ends.codes] - starts[rows], 0)
    return lengths


def _refuse_endless(
    flows: pl.DataFrame, starts: np.ndarray, lengths: np.ndarray, step: int
) -> None:
    row, span = int(lengths.argmax()), np.ptp(np.quantile(starts, [0.01, 0.99], method="nearest"))
    said = f"{locate(flows, row)}: the flow lasts {lengths[row] / SECOND:,.0f} s"
    if lengths[row] > min(max(2 * span, 500 * step, DAY), _WRAPPED):
        raise NetmendError(f"{said}, far beyond the other records; filter it out")
    if (lengths / step).sum() > MAX_EXTRA_PIECES:
        raise NetmendError(
            f"{said}, and all together last over {MAX_EXTRA_PIECES:,} slots of "
            f"{show_duration(step)}, which is the limit; pass a longer --step"
        )


def _as_times(ticks: np.ndarray, stamps: Stamps) -> pl.Series:
    zone = (stamps.zone or "UTC") if stamps.zoned else None
    return pl.Series("time", ticks).cast(pl.Datetime("us", zone))
