"""How a stream's rows are read: the roles and the time grid that its first rows show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from netmend.parsing.columns import data_columns, is_text
from netmend.parsing.numbers import looks_numeric
from netmend.parsing.options import Reading, as_names
from netmend.parsing.pinning import pinned
from netmend.parsing.spellings import looks_like_a_date
from netmend.parsing.stamps import Stamps, parse_stamps
from netmend.slots.counters.detection import (
    may_be_cumulative,
    refuse_cumulative,
    refuse_cumulative_columns,
)
from netmend.slots.counters.increases import increases
from netmend.slots.gauges import without_copies
from netmend.slots.grid import Grid
from netmend.slots.placement import strays
from netmend.slots.samples import Samples
from netmend.slots.series import index_series
from netmend.slots.slotter import Slotter
from netmend.slots.steps import is_round
from netmend.sources.roles import Roles, find_roles, resolve
from netmend.sources.samples import WIDE, long_samples, wide_samples

# The first rows settle a schema once they hold this many cells, and this many polls of a series.
HEAD_CELLS, HEAD_POLLS, MOST_HEAD_CELLS = 2**16, 16, 2**22
FIRST_ROUND = 1024
FIRST_POLLS = 4  # show the step, unless two lie exactly a round step apart


@dataclass(frozen=True)
class Schema:
    """`reading` has what the first rows showed. If `exact`, every poll was at its slot's time."""

    roles: Roles
    columns: list[str]
    grid: Grid
    reading: Reading
    dated: bool
    exact: bool

    @property
    def slotter(self) -> Slotter:
        if self.roles.wide:
            return Slotter.of_columns(self.grid, WIDE, self.roles.values, self.reading)
        return Slotter.of(self.grid, self.roles.values, self.reading)

    def samples(self, table: pl.DataFrame, series: np.ndarray, ticks: np.ndarray) -> Samples:
        """A wide table's come row by row too, a sample for each column."""
        if not self.roles.wide:
            return long_samples(table, self.roles, series, ticks, self.reading)
        samples = wide_samples(table, self.roles, ticks, self.reading)
        return samples.take(np.arange(len(samples)).reshape(len(self.roles.values), -1).T.ravel())


@dataclass(frozen=True)
class Inference:
    """The schema that some rows show, how many polls of a series they hold, and if it is likely.

    It is `unclear` while what looks like one series may be many, polled one after another.
    """

    schema: Schema
    polls: int
    likely: bool
    unclear: bool

    @classmethod
    def of(
        cls, head: pl.DataFrame, reading: Reading, more_to_come: bool, waiting: bool
    ) -> "Inference":
        # A JSON record may leave out a value.
        known = {name.casefold() for name in head.columns}
        absent = [name for name in as_names(reading.values or ()) if name.casefold() not in known]
        head = head.with_columns(
            pl.lit(None).alias(name) for name in absent * (reading.format == "jsonl")
        )
        if not (reading.counter is None or isinstance(reading.counter, bool)):
            resolve(reading.counter, data_columns(head))
        roles = find_roles(head, reading)
        reading = pinned(reading, head, roles.time, roles.values)
        series = index_series(head, roles.keys)[2]
        stamps = parse_stamps(head, roles.time, reading, series)
        visits = (
            pl.DataFrame({"series": series, "time": stamps.codes}).unique()["series"].to_numpy()
        )
        polls = int(np.bincount(visits).max())
        grid = _grid(head, roles.time, stamps, series, reading)
        ticks = grid.ticks_of(stamps)
        exact = not ((ticks - grid.origin) % grid.step).any()
        schema = Schema(roles, data_columns(head), grid, reading, stamps.clock, exact)
        round_times = (
            exact and is_round(grid.step) and not (grid.origin + stamps.offset) % grid.step
        )
        spanned = reading.step is not None and np.ptp(ticks) >= grid.step
        likely = spanned or polls >= (2 if round_times else FIRST_POLLS)
        unclear = reading.keys is None and not roles.keys and _in_first_round(head, roles)
        samples = schema.samples(head, series, ticks)
        if reading.counter is None and not (unclear and more_to_come):
            # A gauge may rise for a few polls too, so a stream that can wait does.
            if polls >= HEAD_POLLS or not waiting:
                _refuse_counters(schema, samples)
            rising = any(may_be_cumulative(samples, name) for name in samples.columns)
            likely = likely and (polls >= HEAD_POLLS or not rising)
        for name in schema.slotter.counters if schema.slotter.gauges is None else ():
            _refuse_too_fast(samples, name, grid)
        return cls(schema, polls, bool(likely) and not unclear, unclear)


def _in_first_round(head: pl.DataFrame, roles: Roles) -> bool:
    """Whether some text has yet to come often enough to show that it names series."""
    words = [head[name].cast(pl.String) for name in roles.others if is_text(head[name])]
    labels = [own for own in words if not (looks_numeric(own) or looks_like_a_date(own[0] or ""))]
    rare = (own.n_unique() > max(len(head) / FIRST_POLLS, 1) for own in labels)
    return len(head) < FIRST_ROUND and any(rare)


def _grid(
    head: pl.DataFrame, time: str, stamps: Stamps, series: np.ndarray, reading: Reading
) -> Grid:
    """From the rows near the middle in time, so that a stray one is no obstacle."""
    spacing = int(np.median(np.diff(np.sort(stamps.ticks)))) if len(stamps.ticks) > 1 else 1
    if not (usual := ~strays(stamps.ticks, spacing)[stamps.codes]).all():
        stamps, series = (
            parse_stamps(head.filter(usual), time, reading, series[usual]),
            series[usual],
        )
    return Grid.of(stamps, series, reading)


def _refuse_too_fast(samples: Samples, name: str, grid: Grid) -> None:
    """A stream's few latest readings seldom show it, so the first rows are read as a file's are."""
    rows = samples.in_order(np.flatnonzero(samples.columns[name].floats >= 0))
    increases(samples.take(without_copies(samples, name, rows, live=True)), name, grid, live=False)


def _refuse_counters(schema: Schema, samples: Samples) -> None:
    names = schema.roles.values
    if schema.roles.wide:
        refuse_cumulative_columns(samples.columns[WIDE].floats.reshape(-1, len(names)).T, names)
    else:
        for name in names:
            refuse_cumulative(samples, name)
