"""The loop of `netmend stream`.

The result must not depend on how fast rows come. So a slow input starts on a likely schema, and
goes over all its rows again if those that settle the schema show another.
"""

import logging
from collections.abc import Iterable
from contextlib import closing, nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from time import monotonic

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns
from netmend.parsing.durations import show_duration
from netmend.run.lock import sole_user
from netmend.run.pipe.contradictions import Contradiction
from netmend.run.pipe.gatherer import Closed, is_among
from netmend.run.pipe.reader import RowReader
from netmend.run.pipe.request import StreamRequest
from netmend.run.pipe.schema import (
    HEAD_CELLS,
    HEAD_POLLS,
    MOST_HEAD_CELLS,
    Inference,
    Schema,
)
from netmend.run.pipe.state import PipeState
from netmend.run.pipe.writer import RowWriter
from netmend.run.shutdown import Shutdown
from netmend.slots.labels import NEVER
from netmend.sources.table import with_date_and_time_joined
from netmend.status import WORDS

SECONDS_BETWEEN_CHECKPOINTS = 1.0
FEW_ROWS = 32  # may be unreadable only for being few
log = logging.getLogger("netmend")


class Pipeline:
    def __init__(self, request: StreamRequest, checkpoint: str | None) -> None:
        self.request, self.checkpoint, self.state = request, checkpoint, PipeState()
        self.shutdown, self.replayed, self._replaying = Shutdown(), 0, False
        self._unsaved_since: float | None = None
        self._head_rows = 0  # The next length at which the head may settle the schema.

    def run(self, source: str, target: str) -> None:
        """On a live input, SIGTERM and SIGINT act as its end."""
        with sole_user(self.checkpoint):
            if self.checkpoint is not None and Path(self.checkpoint).exists():
                self.state, self._replaying = PipeState.load(self.checkpoint, self.request), True
            self.reader = reader = RowReader(source, self.request.finishing.reading)
            with closing(RowWriter(target, self.state.mark, self._replaying)) as self.writer:
                with self.shutdown.on_signals() if reader.live else nullcontext():
                    for table in reader:
                        with self.shutdown.deferred():
                            self._take(table)
                        self._between_pieces()
                self._end()

    def summary(self) -> str:
        gatherer, filler = self.state.gatherer, self.state.filler
        if gatherer is None or filler is None:
            return "Kept the rows in the checkpoint, until more polls show the length of a slot."
        schema, rows, core = gatherer.schema, gatherer.tally, filler.core
        step = f"; slots of {show_duration(schema.grid.step)}" if schema.dated else ""
        cells = ", ".join(f"{filler.tally[word]:,} {word}" for word in WORDS if filler.tally[word])
        lines = [
            f"Read {schema.roles.describe()}{step}.",
            f"{len(core.roster):,} series, {core.counts.slots:,} slots. Cells: {cells or 0}.",
        ]
        if rows["repeated"] or rows["late"] or rows["stray"]:
            lines.append(
                f"Rows: {rows['late']:,} late and {rows['stray']:,} stray (not used), "
                f"{rows['repeated']:,} repeated."
            )
        if self.reader.passed_over:
            lines.append(f"Passed over {self.reader.passed_over:,} lines that are not data.")
        if self.replayed:
            lines.append(f"Passed over {self.replayed:,} rows from before the checkpoint.")
        return "\n".join(lines)

    def _take(self, table: pl.DataFrame) -> None:
        state = self.state
        if len(table) and self.request.finishing.reading.time is None:
            table = with_date_and_time_joined(table)
        if len(table) and self._replaying:
            table = self._unseen(table)
        if not len(table):
            return
        if state.head is not None:
            state.head = pl.concat([state.head, table], how="diagonal_relaxed")
            if self._settled() or (state.gatherer is not None and self._revised(when_grown=1.25)):
                return
        try:
            self._feed(table)
        except Contradiction:
            if not self._revised():
                raise

    def _unseen(self, table: pl.DataFrame) -> pl.DataFrame:
        state, given = self.state, len(table)
        if state.head is not None and len(state.head):
            columns = sorted(set(data_columns(table)) & set(state.head.columns))
            table = table.filter(~is_among(table, state.head, columns)) if columns else table
        if state.gatherer is not None and len(table):
            with suppress(Contradiction):
                table, over = state.gatherer.unseen(table)
                self._replaying = not over
        self.replayed += given - len(table)
        return table

    def _between_pieces(self) -> None:
        state, reader = self.state, self.reader
        if (paused := reader.would_wait()) and state.gatherer is None:
            with self.shutdown.deferred():
                self._start_if_likely()
        since = self._unsaved_since
        overdue = since is not None and monotonic() > since + SECONDS_BETWEEN_CHECKPOINTS
        due = (paused and since is not None) or (overdue and (reader.live or self.checkpoint))
        # Rows of an open slot are saved too, once they stop coming.
        if due or (paused and self.checkpoint and reader.would_wait(SECONDS_BETWEEN_CHECKPOINTS)):
            with self.shutdown.deferred():
                self._save(self.state)

    def _infer(self, rows: int | None = None, ended: bool = False) -> Inference:
        assert self.state.head is not None
        reading = replace(self.request.finishing.reading, format=self.reader.kind)
        more_to_come = not ended or self.checkpoint is not None
        found = Inference.of(self.state.head[:rows], reading, more_to_come, waiting=not ended)
        return replace(
            found, schema=replace(found.schema, reading=replace(found.schema.reading, format=None))
        )

    def _settled(self) -> bool:
        """Settle the schema if the head is long enough. True if all its rows were then fed."""
        head = self.state.head
        if head is not None and not self._head_rows:
            self._head_rows = max(HEAD_CELLS // max(head.width, 8), FEW_ROWS)
        while head is not None and len(head) >= (rows := self._head_rows):
            self._head_rows, last = 2 * rows, rows * head.width >= MOST_HEAD_CELLS
            try:
                found = self._infer(rows)
            except NetmendError:
                # Further on, a file may show what is in doubt so far, such as the order of a date.
                if last or (self.reader.live and len(head) < 2 * rows):
                    raise
                continue
            if found.polls >= HEAD_POLLS or last:
                changed, self.state.head = self._adopt(found.schema), None
                return changed
            self._head_rows = min(rows * HEAD_POLLS // found.polls + rows, 16 * rows)
        return False

    def _start_if_likely(self) -> None:
        head = self.state.head
        if head is None or len(head) < max(2, 1.03 * self.state.judged):
            return
        self.state.judged = len(head)
        with suppress(*[NetmendError] * (len(head) < FEW_ROWS)):
            found = self._infer()
            if found.likely:
                self._adopt(found.schema)

    def _revised(self, when_grown: float = 0) -> bool:
        head = self.state.head
        if head is None or len(head) < when_grown * self.state.judged:
            return False
        self.state.judged = len(head)
        return self._adopt(self._infer().schema)

    def _adopt(self, schema: Schema) -> bool:
        """Go over the head's rows with this schema, unless it is the one in use."""
        state, head = self.state, self.state.head
        assert head is not None
        if state.gatherer is not None and state.gatherer.schema == schema:
            return False
        shown = (
            state.filler is not None
            and state.filler.core.counts.slots > 1
            and self.writer.elsewhere
        )
        if shown and state.gatherer and schema.grid.step > 1.25 * state.gatherer.schema.grid.step:
            raise NetmendError(
                f"later rows call for slots of {show_duration(schema.grid.step)}, longer than "
                "those already written; start anew, with --step and --keys"
            )
        state.gatherer, state.filler = self.request.start(schema)
        if not self.writer.elsewhere:
            self.writer.restart()
        state.gatherer.meet(head[:HEAD_CELLS])
        self._feed(head, amends=False)
        return True

    def _feed(self, table: pl.DataFrame, amends: bool = True) -> None:
        if (gatherer := self.state.gatherer) is None:
            return
        before, rows = gatherer.tally.copy(), gatherer.tally
        grid, shown = gatherer.schema.grid, self.state.shown
        if (
            amends
            and shown is not None
            and (gatherer.done is None or grid.origin + gatherer.done * grid.step <= shown)
        ):
            ticks = grid.origin + grid.step * np.unique(gatherer.slots_of(table))
            self.state.amended += ticks[ticks <= shown].tolist()
        self._write(gatherer.add(table), self.state)
        if rows["late"] > 20 and 3 * rows["late"] > rows["rows"]:
            raise NetmendError(
                f"{rows['late']:,} of the first {rows['rows']:,} rows come after their slot has "
                "closed; sort them by time, allow for delay with --wait, or use netmend fill, "
                "which takes any order"
            )
        for kind in ("late", "stray"):
            # At each doubling, so that a daemon's log tells of them without drowning in them.
            if int(rows[kind]).bit_length() > int(before[kind]).bit_length():
                log.warning("Rows not used so far for being %s: %d.", kind, rows[kind])

    def _write(self, slots: Iterable[Closed], state: PipeState) -> None:
        """Where the output cannot be cut back, a slot comes out again only if it has changed."""
        assert state.filler is not None
        grid = state.filler.schema.grid
        for closed in slots:
            if closed.rewound:
                state.shown = None
            for table, numbers in state.filler.tables(closed):
                ticks = grid.origin + grid.step * numbers
                if state.shown is not None and self.writer.elsewhere:
                    table = table.filter(
                        (ticks > state.shown + grid.step // 2) | np.isin(ticks, state.amended)
                    )
                if len(table):
                    self.writer.write(table)
                state.shown = max(int(ticks[-1]), state.shown or -NEVER)
                state.amended = (
                    sorted(set(state.amended) - set(ticks.tolist())) if state.amended else []
                )
                self._unsaved_since = self._unsaved_since or monotonic()

    def _end(self) -> None:
        state = self.state
        if state.head is not None:
            if not len(state.head):
                raise NetmendError(f"{self.reader.name} has no rows of data")
            found = self._infer(ended=True)
            # One staggered round of polls would pass for many slots.
            one_time = state.head[found.schema.roles.time].n_unique() == 1
            if self.checkpoint is None or one_time or (found.polls > 1 and not found.unclear):
                self._adopt(found.schema)
        # The last slots may get more rows in the next run, so the checkpoint has them open.
        final, self.state = self.writer.length, deepcopy(state) if self.checkpoint else state
        if self.state.gatherer is not None:
            self._write(self.state.gatherer.flush(), self.state)
        self._save(replace(state, shown=self.state.shown, amended=[]), final)

    def _save(self, state: PipeState, final: int | None = None) -> None:
        state.mark, self._unsaved_since = self.writer.commit(final), None
        if self.checkpoint is not None:
            state.save(self.checkpoint, self.request)
