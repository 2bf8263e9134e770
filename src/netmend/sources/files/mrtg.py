"""MRTG's logs: the last counters, then rows of `time, in, out, most in, most out`, newest first."""

from dataclasses import replace

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.durations import SECOND, parse_duration
from netmend.parsing.options import Reading
from netmend.sources.files.guards import refusing_damage
from netmend.sources.files.paths import RawFile

STEPS = (300, 1800, 7200, 86400)  # A log has a part at each, which ends where the last one began.
_RESTLESS = 10  # Rates that mostly move by more than this seldom repeat by chance.


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    """The mean rates in the part of the log that has the step asked for, or else in the finest."""
    with refusing_damage(source.name, "an MRTG log"):
        lines = source.text(reading.encoding).strip().splitlines()[1:]
        rows = np.loadtxt(lines, np.int64, usecols=range(5), ndmin=2)
    wanted = parse_duration(reading.step) / SECOND if reading.step else None
    step = int(wanted) if wanted in STEPS else STEPS[0]
    rows = _part(rows, step)[::-1]
    # A new log is padded with zeros for the two years before it was made.
    rows = rows[np.logical_or.accumulate(rows[:, 1:].any(axis=1))]
    rates = rows[:, 1:3].astype(float)
    rates[_unmeasured(rates)] = np.nan
    return pl.DataFrame(
        {
            "time": np.repeat(rows[:, 0], 2),
            "direction": pl.Series(["in", "out"] * len(rows), dtype=pl.String),
            "value": rates.ravel(),
        }
    )


def with_roles(table: pl.DataFrame, reading: Reading) -> Reading:
    if table.is_empty():
        raise NetmendError("the MRTG log holds nothing but zeros at this step")
    return replace(reading, time="time", keys="direction", values="value", counter=False)


def _part(rows: np.ndarray, step: int) -> np.ndarray:
    """The rows at one step. Each covers the time since the row below; a few cover part of one."""
    whole = np.flatnonzero(-np.diff(rows[:, 0]) == step)
    if not len(whole):
        return rows[:0]
    first = 0 if step == STEPS[0] else whole[0]
    stop = len(rows) if whole[-1] == len(rows) - 2 else whole[-1] + 1
    phase = rows[whole[len(whole) // 2], 0] % step
    return rows[first:stop][rows[first:stop, 0] % step == phase]


def _unmeasured(rates: np.ndarray) -> np.ndarray:
    """MRTG has no mark for a failed poll: it repeats the last rates, or writes zeros.

    Those are gaps unless the link is so quiet or steady that they could be true.
    """
    moves = np.abs(np.diff(rates, axis=0, prepend=np.nan)).max(axis=1, initial=0)
    zero = ~rates.any(axis=1)
    if np.count_nonzero(moves > 0) < 10 or np.quantile(moves[moves > 0], 0.25) <= _RESTLESS:
        return np.zeros(len(rates), bool)
    return zero | (moves == 0)
