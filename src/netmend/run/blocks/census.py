"""The first pass over a Parquet table, which lists its series and its times."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend import progress
from netmend.parsing.columns import FILE, LINE
from netmend.parsing.numbers import EXACT_FLOATS
from netmend.parsing.options import Reading
from netmend.parsing.stamps import parse_stamps
from netmend.run.blocks.lookup import UNKNOWN, Lookup, distinct
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.sources.roles import Roles

WATCHED_SERIES = 24  # whose rows show the polling interval, and whether values are counters
WATCHED_ROWS = 200_000
LABEL_BYTES = 250  # for each distinct series or time, while they are collected and numbered
WAVE_GROWTH = 4
TICK = "#tick"


class Census(NamedTuple):
    """One row for each distinct series, one for each distinct time, and the watched series'.

    Of the columns with no role, `series` has those that never change within a series. `extremes`
    has the least and greatest of each value column of 64-bit integers.
    """

    series: pl.DataFrame
    stamps: pl.DataFrame
    watched: pl.DataFrame
    extremes: pl.DataFrame

    def past_floats(self) -> dict[str, type]:
        """The value columns that floats cannot hold, and the integers that can."""
        ends = {own.name: own.drop_nulls().to_list() for own in self.extremes}
        return {
            name: np.uint64 if max(own) >= 2**63 else np.int64
            for name, own in ends.items()
            if max(map(abs, own), default=0) >= EXACT_FLOATS
        }


class _Known(NamedTuple):
    """The series so far, of which the first `watched` are so. `others` has a row for each."""

    lookup: Lookup
    others: pl.DataFrame
    watched: int


def take_census(
    scan: Scan, sample: pl.DataFrame, roles: Roles, reading: Reading, runner: Runner
) -> Census:
    """The batches go in ever larger waves, and give only the series that no earlier wave had."""
    width = len(roles.values) if roles.wide else 1
    batches = scan.batches(runner.budget.piece_cells // width + 1)
    most = (WATCHED_ROWS * min(WATCHED_SERIES, width) // width) // len(batches) + 100 // width + 2
    series = _one_for_each(sample.select(LINE, FILE, *roles.keys, *roles.others), roles)
    watched = np.arange(len(series)) % (len(series) // WATCHED_SERIES + 1) == 0
    series = series[np.argsort(~watched, kind="stable")]
    task = partial(_count, roles=roles, reading=reading, most=most)
    found: list[Census] = []
    done, listed = 0, None
    for wave in _waves(batches):
        if series.shape != listed:
            lookup = Lookup(series, roles.keys, np.arange(len(series)))
            others = series.drop(LINE, FILE, *roles.keys)
            known, listed = runner.share(_Known(lookup, others, int(watched.sum()))), series.shape
        for number, more in enumerate(runner.map(task, wave, [known] * len(wave)), 1):
            found.append(more)
            # Waiting until the new rows outnumber the old keeps the work in proportion to the rows.
            sizes = [len(each.series) + len(each.stamps) for each in found]
            if sum(sizes) > 2 * sizes[0] or number == len(wave):
                found = [_merged(series, found, roles, runner)]
                series = found[0].series
            progress.advance("listing series and times", done := done + 1, len(batches))
    return found[0]


def _waves(batches: list[Batch]) -> Iterator[list[Batch]]:
    start, size = 0, 1
    while start < len(batches):
        yield batches[start : start + size]
        start, size = start + size, size * WAVE_GROWTH


def _count(batch: Batch, known: _Known, roles: Roles, reading: Reading, most: int) -> Census:
    table = batch.read()
    numbers = known.lookup(table)
    new = numbers == UNKNOWN
    steady = [
        own.name
        for own in known.others
        if own.gather(numbers[~new]).equals(table[own.name].filter(~new))
    ]
    series = _one_for_each(table.select(LINE, FILE, *roles.keys, *steady).filter(new), roles)
    time = pl.col(roles.time)
    times = table.select(LINE, FILE, time).filter(time.ne(time.shift()).fill_null(True))
    times = _first_rows(times, [roles.time])
    stamps = parse_stamps(times, roles.time, reading)
    wide = table.select(n for n in roles.values if table[n].dtype in (pl.Int64, pl.UInt64))
    return Census(
        series,
        times.with_columns(pl.Series(TICK, stamps.ticks[stamps.codes])),
        table[np.flatnonzero((numbers < known.watched) & ~new)[:most]],
        pl.concat([wide.min(), wide.max()]),
    )


def _merged(known: pl.DataFrame, found: list[Census], roles: Roles, runner: Runner) -> Census:
    """The `known` series keep their places. Any that `found` starts with are those again."""
    tables, stamps, rows, extremes = zip(*found, strict=True)
    tables = (known, *(table for table in tables if table is not known))
    columns = [name for name in known.columns if all(name in table for table in tables)]
    series = pl.concat(table.select(columns) for table in tables)
    if len(series) > len(known):
        series = _one_for_each(series, roles)
    what = f"numbering {len(series):,} or more series"
    runner.budget.require(len(series) * LABEL_BYTES, what, "name fewer --keys")
    times = _first_rows(pl.concat(stamps), [roles.time])
    times = _thinned(times, max(runner.budget.piece_cells // 4, WATCHED_ROWS))
    return Census(series, times, pl.concat(rows), pl.concat(extremes))


def _first_rows(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return table[np.sort(distinct(table, names)[0])]


def _one_for_each(table: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """Each series' first row, less the columns with no role that change within a series."""
    if table.is_empty():
        return table
    rows, numbers = distinct(table, roles.keys)
    return table.drop(changing(table, roles.others, rows, numbers))[np.sort(rows)]


def changing(
    table: pl.DataFrame, names: Sequence[str], rows: np.ndarray, series: np.ndarray
) -> list[str]:
    """Those of the columns in which some row differs from `rows[series]`, one of its series."""
    return [n for n in names if n in table and not table[n].gather(rows[series]).equals(table[n])]


def _thinned(stamps: pl.DataFrame, most: int) -> pl.DataFrame:
    """Where every row has its own time, the first, the last and some between show the grid."""
    if len(stamps) <= most:
        return stamps
    stamps = stamps.sort(TICK)
    between = stamps[most // 4 : -1].gather_every(2 * len(stamps) // most + 1)
    return pl.concat([stamps.head(most // 4), between, stamps.tail(1)])
