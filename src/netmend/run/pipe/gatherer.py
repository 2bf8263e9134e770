"""Rows in the order that they come, gathered into slots."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, data_columns, locate
from netmend.parsing.durations import show_duration
from netmend.parsing.options import listed
from netmend.parsing.stamps import parse_stamps
from netmend.run.pipe.register import Register
from netmend.run.pipe.schema import Contradiction, Schema
from netmend.run.pipe.watermark import FAR, MOST_WAIT, Arrival, Watermark
from netmend.slots.backlog import Backlog
from netmend.slots.labels import NEVER
from netmend.slots.samples import Samples, Slotted

log = logging.getLogger("netmend")
FORGET_AFTER = 4096  # slots of silence, for a series' number and phase
MOST_BARREN = 24  # polls in a row from which no increase came
CELLS_AT_ONCE, SLOTS_AT_ONCE = 200_000, 2000


class Closed(NamedTuple):
    """The slots from `first` up to `stop`. The samples of `table`'s `rows` lie in them, and belong
    to `series` and `slots`. `labels` has a row for each series, and `known` is the samples' own."""

    first: int
    stop: int
    columns: list[Slotted]
    series: np.ndarray
    slots: np.ndarray
    rows: np.ndarray
    table: pl.DataFrame
    labels: pl.DataFrame
    known: dict[str, np.ndarray]
    rewound: bool


class Gatherer:
    """`table` has the rows of the backlog's samples, `rows` each sample's. `done` is the first slot
    that is still open. `tally` counts rows: all, late, stray, repeated and replayed ones."""

    def __init__(self, schema: Schema, watermark: Watermark) -> None:
        self.schema, self.watermark, roles = schema, watermark, schema.roles
        self.register = Register(pl.DataFrame(schema=dict.fromkeys(roles.keys, pl.String)))
        self.table = pl.DataFrame(schema=dict.fromkeys([*schema.columns, LINE], pl.Null))
        self.rows, self.width = np.arange(0), len(roles.values) if roles.wide else 1
        self.backlog = Backlog(schema.slotter)
        self.done: int | None = None
        self.tally: Counter[str] = Counter()
        self._rewound = False

    def meet(self, head: pl.DataFrame) -> None:
        if keys := self.schema.roles.keys:
            time = self.schema.roles.time
            for line in self.register.meet(head.select(LINE, time, *keys), time):
                log.warning("Warning: %s.", line)

    def slots_of(self, table: pl.DataFrame) -> np.ndarray:
        """Where these rows would go."""
        return self.backlog.place(self._samples(self._fitted(table)), learn=False)[:: self.width]

    def add(self, table: pl.DataFrame) -> Iterator[Closed]:
        table = self._fitted(table)
        samples = self._samples(table)
        slots = self.backlog.place(samples)
        rows = len(self.table) + np.arange(len(samples)) // self.width
        self.table = (
            pl.concat([self.table, table], how="diagonal_relaxed") if len(self.table) else table
        )
        kept, start = np.ones(len(slots), bool), 0

        def admit(stop: int) -> None:
            own = start + np.flatnonzero(kept[start:stop])
            self.backlog.add(samples.take(own), slots[own])
            self.rows = np.append(self.rows, rows[own])

        edges = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1, append=slots[-1] + 1)).tolist()
        for first, stop in pairwise(edges):
            slot, mark = int(slots[first]), self.watermark
            # What is closed must not see the rows that come after it, which may be held for it.
            if (
                mark.closed is not None
                and slot < mark.closed + mark.ahead
                and self.done != mark.closed
            ):
                admit(first)
                yield from self._close(mark.closed)
                start = first
            leapt = [own for own in mark.doubted if mark.was_leapt(own)]
            arrival = mark.see(slot)
            if arrival is Arrival.LATE:
                kept[first:stop] = False
                self.tally["late"] += (stop - first) // self.width
            if leapt and arrival is not Arrival.REWIND and leapt[0] not in mark.doubted:
                admit(first)
                self._drop("late", np.isin(self.backlog.slots, leapt))
                start = first
            if arrival is Arrival.REWIND:
                admit(first)
                start = first
                self._drop("stray", self.backlog.slots > (self.watermark.front or 0) + FAR)
                self.done, self._rewound = mark.closed, True
        admit(len(slots))
        self.tally["rows"] += len(table)
        yield from self._close(self.watermark.closed)
        self._tidy()

    def flush(self) -> Iterator[Closed]:
        """At the end of the input, close every slot that is not far past the rest."""
        mark, slots = self.watermark, self.backlog.slots
        self._drop("late", np.isin(slots, [own for own in mark.doubted if mark.was_leapt(own)]))
        if mark.front is not None and mark.first is not None:
            # Two slots after a leap, with no row from before it since, are an outage's end.
            front = max([mark.front, *mark.doubted[:-1]])
            self._drop("stray", self.backlog.slots > front + max(500, 2 * (front - mark.first)))
        if len(slots := self.backlog.slots):
            yield from self._close(int(slots.max()) + 1)

    def unseen(self, table: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
        """Without the rows that an earlier run has had; and whether the replay is over."""
        slots, mark = self.slots_of(table), self.watermark
        held = is_among(self._fitted(table), self.table, self.schema.columns)
        if mark.closed is None or mark.front is None:
            return table.filter(~held), not held[-1]
        leapt = bool(mark.leap) and (slots > mark.leap[0]) & (slots < mark.leap[1])
        old = held | (slots < mark.closed) & np.logical_not(leapt)
        fresh = np.flatnonzero(~old & (slots > mark.front) & (slots <= mark.front + FAR))
        until = fresh[0] if len(fresh) else len(old)
        # A time far ahead that is followed by old rows is an old mistake.
        far = (slots > mark.front + FAR) & (
            np.arange(len(old)) < np.flatnonzero(old[:until]).max(initial=0)
        )
        old = (old & (np.arange(len(old)) < until)) | far | held
        return table.filter(~old), bool(len(fresh))

    def _fitted(self, table: pl.DataFrame) -> pl.DataFrame:
        roles, columns, given = self.schema.roles, self.schema.columns, set(table.columns)
        if table.columns == self.table.columns:
            return table
        if lacking := [name for name in (roles.time, *roles.keys) if name not in given]:
            raise NetmendError(f"the rows lack the columns {listed(lacking)} of the stream")
        new = [n for n in sorted(set(data_columns(table)) - set(columns)) if table[n].count()]
        if new and self.schema.reading.values is None:
            raise Contradiction(
                f"{locate(table, table[new[0]].is_not_null().arg_max() or 0)}: the field "
                f"{new[0]!r} was not in the first rows; start anew, naming all in --values"
            )
        absent = (pl.lit(None).alias(name) for name in columns if name not in given)
        return table.with_columns(absent)[[*columns, LINE]]

    def _samples(self, table: pl.DataFrame) -> Samples:
        stamps = parse_stamps(table, self.schema.roles.time, self.schema.reading)
        ticks = self.schema.grid.ticks_of(stamps)
        if stamps.passes is not None and (twice := np.subtract(*stamps.passes) != 0).any():
            # Of an hour that comes twice, take the pass that is nearer to the row before.
            for row in np.flatnonzero(twice[stamps.codes]):
                before = ticks[row - 1] if row else np.append(0, self.backlog.samples.ticks)[-1]
                early, late = stamps.passes[:, stamps.codes[row]]
                ticks[row] = late if early + late <= 2 * before else early
        return self.schema.samples(table, self.register.numbers(table), ticks)

    def _close(self, stop: int | None) -> Iterator[Closed]:
        if stop is None or not len(self.backlog.slots):
            return
        if self.done is None:
            if (start := self.watermark.first) is not None:
                self._drop("stray", self.backlog.slots < start - MOST_WAIT)
            self.done = int(self.backlog.slots.min())
        while self.done < stop:
            backlog, first, slots = self.backlog, self.done, self.backlog.slots
            size = max(min(CELLS_AT_ONCE // max(len(self.register), self.width), SLOTS_AT_ONCE), 1)
            next_with_rows = int(slots.min(where=slots >= first, initial=stop))
            # Slots far from any row come as one run, with nothing to slot.
            empty = next_with_rows - first > FAR
            end = min(next_with_rows - 2 if empty else first + size, stop)
            series = backlog.samples.series
            if not self.schema.roles.wide:
                series = self.register.merged(series, slots, end)
            inside = np.flatnonzero((slots >= first) & (slots < end))
            self._check(series[inside], inside)
            columns, needed = backlog.close(first, first + 1 if empty else end, series)
            self._check_pace(columns, inside)
            self.done, known = (
                end,
                {kind: own[inside] for kind, own in backlog.samples.known.items()},
            )
            yield Closed(
                first,
                end,
                columns,
                series[inside],
                slots[inside],
                self.rows[inside],
                self.table,
                self.register.labels,
                known,
                self._rewound,
            )
            self._rewound = False
            self.register.seen[series[inside] // self.width] = end
            self._keep(needed)

    def _check(self, series: np.ndarray, inside: np.ndarray) -> None:
        """Count the samples that repeat a cell, and see that they are no sign of a wrong schema."""
        slots, schema = self.backlog.slots[inside], self.schema
        order = np.argsort(
            (slots - slots.min(initial=2**62)) * (series.max(initial=0) + 1) + series, kind="stable"
        )
        again = np.flatnonzero((np.diff(series[order]) == 0) & (np.diff(slots[order]) == 0))
        self.tally["repeated"] += len(again) // self.width * (not schema.grid.binned)
        if not len(again) or schema.reading.repeats is not None:
            return
        early, late = inside[order[again]], inside[order[again + 1]]
        waits = np.abs(self.backlog.samples.ticks[late] - self.backlog.samples.ticks[early])
        for name in schema.roles.others if schema.reading.keys is None else ():
            differs = self.table[name][self.rows[early]].ne_missing(
                self.table[name][self.rows[late]]
            )
            if (clash := differs.to_numpy() & (4 * waits < schema.grid.poll)).any():
                raise Contradiction(
                    f"{locate(self.table, self.rows[late[clash.argmax()]])}: {name!r} tells "
                    "series apart, as it did not in the first rows; start anew, naming it in --keys"
                )
        finer = (4 * waits >= schema.grid.step) & (schema.exact | (waits < 0.55 * schema.grid.step))
        if schema.reading.step is None and not schema.slotter.counters and finer.any():
            raise Contradiction(
                f"{locate(self.table, self.rows[late[finer.argmax()]])}: rows come more often "
                f"than every {show_duration(schema.grid.step)}, as the first did; set --step"
            )

    def _check_pace(self, columns: list[Slotted], inside: np.ndarray) -> None:
        """Counters polled less often than once a slot would leave every slot unmeasured."""
        if not self.schema.slotter.counters or not len(inside):
            return
        read = np.logical_or.reduce(
            [x.floats[inside] > 0 for x in self.backlog.samples.columns.values()]
        )
        last = max(own.slots.max(initial=-NEVER) for own in columns)
        polled = np.unique(self.backlog.slots[inside[read]])
        self.tally["barren"] = self.tally["barren"] * int(last == -NEVER) + int(
            np.sum(polled > last)
        )
        if self.tally["barren"] > MOST_BARREN:
            raise Contradiction(
                f"{locate(self.table, self.rows[inside[-1]])}: the counters no longer come every "
                f"{show_duration(self.schema.grid.step)}; start anew, with a longer --step"
            )

    def _drop(self, kind: str, dropped: np.ndarray) -> None:
        self.tally[kind] += int(np.count_nonzero(dropped)) // self.width
        self._keep(np.flatnonzero(~dropped))

    def _keep(self, samples: np.ndarray) -> None:
        self.backlog.keep(samples)
        self.rows = self.rows[samples]

    def _tidy(self) -> None:
        """Let go of the rows and the series that nothing needs."""
        mark, slots = self.watermark, self.backlog.slots
        if mark.front is not None:
            self._drop("stray", (slots > mark.front + MOST_WAIT) & ~np.isin(slots, mark.doubted))
        used, self.rows = np.unique(self.rows, return_inverse=True)
        self.table = self.table[used]
        if self.schema.roles.keys and self.done is not None:
            kept = self.register.seen > self.done - FORGET_AFTER
            kept[self.backlog.samples.series] = True
            if 2 * np.count_nonzero(kept) < len(kept):
                self.register.keep(kept)
                self.backlog.keep_series(kept)


def is_among(table: pl.DataFrame, others: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """Which rows are among the others, by their text."""
    text, known = (
        own.select(
            pl.concat_str(
                [pl.col(n).cast(pl.String).fill_null("") for n in columns], separator="\0"
            )
        ).to_series()
        for own in (table, others)
    )
    return text.is_in(known.implode()).to_numpy(writable=True)
