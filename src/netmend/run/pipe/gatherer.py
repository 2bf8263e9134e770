"""Rows in the order that they come, gathered into slots."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.parsing.columns import LINE
from netmend.parsing.stamps import parse_stamps
from netmend.run.pipe.contradictions import check_pace, check_repeats, fitted
from netmend.run.pipe.register import Register
from netmend.run.pipe.schema import Schema
from netmend.run.pipe.watermark import FAR, MOST_WAIT, Arrival, Watermark
from netmend.slots.backlog import Backlog
from netmend.slots.labels import NEVER
from netmend.slots.samples import Samples, Slotted

log = logging.getLogger("netmend")
FORGET_AFTER = 4096  # slots of silence, for a series' number and phase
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
    that is still open. `tally` counts rows: all, late, stray, repeated ones."""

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
        return self.backlog.place(self._samples(fitted(table, self.schema)), learn=False)[
            :: self.width
        ]

    def add(self, table: pl.DataFrame) -> Iterator[Closed]:
        table = fitted(table, self.schema)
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
        held = is_among(fitted(table, self.schema), self.table, self.schema.columns)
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
            self._count_repeats(series[inside], inside)
            columns, needed = backlog.close(first, first + 1 if empty else end, series)
            if self.schema.slotter.counters:
                self._count_barren(columns, inside)
            known = {kind: own[inside] for kind, own in backlog.samples.known.items()}
            self.done = end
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

    def _count_repeats(self, series: np.ndarray, inside: np.ndarray) -> None:
        slots, schema = self.backlog.slots[inside], self.schema
        cells = (slots - slots.min(initial=NEVER)) * (series.max(initial=0) + 1) + series
        order = np.argsort(cells, kind="stable")
        again = np.flatnonzero(np.diff(cells[order]) == 0)
        self.tally["repeated"] += len(again) // self.width * (not schema.grid.binned)
        if len(again) and schema.reading.repeats is None:
            pairs = inside[order[np.array([again, again + 1])]]
            waits = np.ptp(self.backlog.samples.ticks[pairs], axis=0)
            check_repeats(self.table, self.rows[pairs], waits, schema)

    def _count_barren(self, columns: list[Slotted], inside: np.ndarray) -> None:
        """The slots with a counter's reading since the last that had an increase."""
        given = self.backlog.samples.columns.values()
        read = inside[np.logical_or.reduce([own.floats[inside] > 0 for own in given])]
        last = max(own.slots.max(initial=-NEVER) for own in columns)
        before = self.tally["barren"] if last == -NEVER else 0
        self.tally["barren"] = before + int(np.sum(np.unique(self.backlog.slots[read]) > last))
        check_pace(self.tally["barren"], self.schema)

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
