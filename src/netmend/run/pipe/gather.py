"""Rows in the order that they arrive, gathered into slots.

A slot closes when a row comes that is more than `wait` slots later. What becomes of a row
depends only on the rows around it, never on how the input was cut into pieces, so a replayed
input gives the same slots.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, locate
from netmend.parsing.durations import parse_duration
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, listed
from netmend.parsing.stamps import parse_stamps
from netmend.run.live.clock import MAX_JUMP
from netmend.slots.counters import looks_cumulative
from netmend.slots.grid import Placement, place
from netmend.sources.long import index_series
from netmend.sources.roles import Roles, find_roles
from netmend.sources.table import with_date_and_time_joined

STRAY = 10  # Slots ahead of the rows on either side, from which a row's time is a mistake.
MAX_HEAD_ROWS = 2_000_000
NOT_YET = -(2**62)


@dataclass
class Plan:
    """How rows are read. Slot k is centred on `origin + k·step`, or starts there if `binned`."""

    roles: Roles
    columns: list[str]
    origin: int
    step: int
    binned: bool
    dated: bool

    @classmethod
    def of(cls, head: pl.DataFrame, reading: Reading, ended: bool) -> "Plan | None":
        """None until the rows show the length of a slot, and so the roles of the columns."""
        ended = ended or len(head) > MAX_HEAD_ROWS
        if len(head) < 2 and not ended:
            return None
        roles = find_roles(head, reading)
        series = index_series(head, roles.keys)[2]
        stamps = parse_stamps(head, roles.time, reading, series)
        ticks = stamps.ticks[stamps.codes]
        visits = pl.DataFrame({"series": series, "tick": ticks}).n_unique()
        spanned = reading.step is not None and np.ptp(ticks) >= parse_duration(reading.step)
        if visits == series.max() + 1 and not (spanned or ended):
            return None
        # The grid comes from the rows near the middle in time, so a stray one is no obstacle.
        low, high = np.quantile(ticks, [0.02, 0.98], method="nearest")
        usual = (ticks >= 2 * low - high) & (ticks <= 2 * high - low) | (low == high)
        placed = place(head.filter(usual), roles.time, series[usual], 1, reading)
        if reading.counter is None:
            _refuse_counters(placed, roles, reading)
        axis = placed.axis
        return cls(roles, data_columns(head), axis.start, axis.step, placed.binned, axis.clock)

    def slots(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks - self.origin + (0 if self.binned else self.step // 2)) // self.step


def _refuse_counters(placed: Placement, roles: Roles, reading: Reading) -> None:
    for name in roles.values:
        if looks_cumulative(parse_numbers(placed.table, name, reading.decimal), placed):
            raise NetmendError(
                f"column {name!r} only ever rises, like a cumulative counter; stream its rate, use "
                "netmend fill --counter, or pass --no-counter to fill it as it is"
            )


class Closed(NamedTuple):
    """One slot's rows, and how many rows came late, or strayed, since the last slot closed."""

    slot: int
    rows: np.ndarray
    late: int
    stray: int


class Gatherer:
    def __init__(self, reading: Reading, wait: int, plan: Plan | None) -> None:
        self.reading, self.wait, self.plan = reading, wait, plan
        # The first `_sorted` rows of the table are in open slots; the rest are yet to be judged.
        self._table = pl.DataFrame()
        self._sorted = 0
        self._open: dict[int, list[np.ndarray]] = {}
        self._front = NOT_YET
        self.late = self._stray = self.rows = 0

    def batches(
        self, tables: Iterable[pl.DataFrame]
    ) -> Iterator[tuple[pl.DataFrame, list[Closed]]]:
        """The slots that each piece of input closes, and the table that their rows are in."""
        for table in chain(tables, [None]):
            if table is not None and len(table):
                table = table if self.reading.time else with_date_and_time_joined(table)
                self._table = pl.concat([self._table, table], how="diagonal_relaxed")
                self.rows += len(table)
            if len(self._table) and self._ready(ended=table is None):
                if closed := self._sort(ended=table is None):
                    yield self._table, closed
                self._compact()

    def _ready(self, ended: bool) -> bool:
        self.plan = plan = self.plan or Plan.of(self._table, self.reading, ended)
        if plan is not None:
            if lacking := [n for n in (plan.roles.time, *plan.roles.keys) if n not in self._table]:
                raise NetmendError(f"the rows lack the columns {listed(lacking)} of the stream")
            # A JSON record may leave out a value.
            absent = [name for name in plan.columns if name not in self._table]
            self._table = self._table.with_columns(pl.lit(None).alias(name) for name in absent)
        return plan is not None

    def _sort(self, ended: bool) -> list[Closed]:
        assert self.plan is not None
        first, closed = self._sorted, []
        slots = later = np.zeros(0, np.int64)
        if first < len(self._table):
            stamps = parse_stamps(self._table[first:], self.plan.roles.time, self.reading)
            passes = np.array([stamps.ticks] * 2) if stamps.passes is None else stamps.passes
            slots, later = (own[stamps.codes] for own in self.plan.slots(passes))
        edges = np.flatnonzero(np.diff(slots, prepend=NOT_YET, append=NOT_YET)).tolist()
        for start, stop in pairwise(edges):
            slot, rows = int(slots[start]), np.arange(first + start, first + stop)
            if slot + int(later[start]) <= 2 * self._front:
                slot = int(later[start])  # Of an hour that comes twice, the pass that is nearer.
            alone = len(rows) == 1 and slot - self._front > STRAY + self.wait
            if alone and stop == len(slots) and not ended:
                break  # Only the next row can tell whether this one strays.
            if alone and stop < len(slots) and slot - slots[stop] > STRAY + self.wait:
                self._stray += 1
            elif slot < self._front - self.wait:
                self.late += len(rows)
            else:
                self._refuse_leap(slot, int(rows[0]))
                self._open.setdefault(slot, []).append(rows)
                self._front = max(self._front, slot)
                closed += self._close(before=self._front - self.wait)
            self._sorted = first + stop
        return closed + self._close(before=self._front + 1) if ended else closed

    def _close(self, before: int) -> list[Closed]:
        closed = []
        for slot in sorted(slot for slot in self._open if slot < before):
            rows = np.concatenate(self._open.pop(slot))
            closed.append(Closed(slot, rows, self.late, self._stray))
            self.late = self._stray = 0
        return closed

    def _compact(self) -> None:
        """Let go of the rows that are in no open slot."""
        pieces = [rows for pieces in self._open.values() for rows in pieces]
        kept = np.sort(np.concatenate([*pieces, np.arange(self._sorted, len(self._table))]))
        for pieces in self._open.values():
            pieces[:] = [np.searchsorted(kept, np.concatenate(pieces))]
        self._sorted = int(np.searchsorted(kept, self._sorted))
        self._table = self._table[kept]

    def _refuse_leap(self, slot: int, row: int) -> None:
        if self._front != NOT_YET and slot - self._front > MAX_JUMP:
            raise NetmendError(
                f"{locate(self._table, row)}: the time leaps ahead by more than {MAX_JUMP:,} "
                "slots; correct it or the row before it, or start a new stream"
            )
