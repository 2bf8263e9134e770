"""The loop of `netmend stream`, and a checkpoint of how far it got."""

import logging
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from netmend.errors import NetmendError
from netmend.models.online.settings import StreamSettings
from netmend.parsing.durations import show_duration
from netmend.parsing.options import Reading, listed
from netmend.run.live.core import Core
from netmend.run.pipe.gather import Closed, Gatherer, Plan
from netmend.run.pipe.output import Output
from netmend.run.pipe.parsed import Parsed
from netmend.run.pipe.reader import RowReader
from netmend.run.pipe.writer import RowWriter, open_writer
from netmend.slots.dataset import TimeAxis
from netmend.slots.lengths import in_slots
from netmend.sources.roles import Roles
from netmend.status import WORDS

CELLS_AT_ONCE, SLOTS_AT_ONCE = 200_000, 500
SECONDS_BETWEEN_CHECKPOINTS = 1.0
log = logging.getLogger("netmend")


@dataclass(frozen=True)
class Request:
    """`period` and `max_gap` may be lengths of time, so they wait for the slots' own length."""

    settings: StreamSettings
    reading: Reading
    period: str | None = None
    max_gap: str | None = None
    wait: int = 0
    long: bool = False

    def to_plain(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("period", "max_gap", "wait", "long")}
        reading = asdict(self.reading) | {"format": None, "encoding": None}
        return self.settings.to_plain() | {f"--{k}": v for k, v in (reading | own).items()}


class Job:
    """`tally` counts cells by status, and rows that were late, stray or replayed."""

    def __init__(self, request: Request, checkpoint: str | None) -> None:
        self.request, self.checkpoint = request, checkpoint
        self.core = Core(request.settings)
        self.tally: Counter[str] = Counter()
        self.plan: Plan | None = None
        self.done: int | None = None
        self.mark = None
        self.replayed = 0
        if checkpoint is not None and Path(checkpoint).exists():
            self._resume(checkpoint)

    def run(self, source: str, target: str) -> None:
        reader = RowReader(source, self.request.reading)
        gatherer = Gatherer(self.request.reading, self.request.wait, self.plan)
        growing = reader.live or self.checkpoint is not None
        with open_writer(target, growing, self.mark, self.done is not None) as writer:
            saved_at, output = monotonic(), None
            for table, closed in gatherer.batches(reader):
                assert gatherer.plan is not None
                if self.plan is None:
                    _refuse_disorder(gatherer.late + sum(c.late for c in closed), gatherer.rows)
                    self._start(gatherer.plan)
                output = output or Output(gatherer.plan, self.request.long)
                fresh = [c for c in closed if self.done is None or c.slot > self.done]
                self.replayed += sum(len(c.rows) for c in closed[: len(closed) - len(fresh)])
                if not fresh:
                    continue
                rows = Parsed(table, gatherer.plan, self.request.reading)
                for at in range(0, len(fresh), SLOTS_AT_ONCE):
                    self._fill(rows, fresh[at : at + SLOTS_AT_ONCE], output, writer)
                    if reader.would_wait() or monotonic() > saved_at + SECONDS_BETWEEN_CHECKPOINTS:
                        self._save(writer)
                        saved_at = monotonic()
            if self.plan is None:
                raise NetmendError(f"{reader.name} has no rows of data")
            self._save(writer)

    def summary(self) -> str:
        counts, tally = self.core.counts, self.tally
        cells = ", ".join(f"{tally[word]:,} {word}" for word in WORDS if tally[word])
        lines = [f"{len(self.core.roster):,} series, {counts.slots:,} slots. Cells: {cells or 0}."]
        if self.plan is not None:
            step = f"; slots of {show_duration(self.plan.step)}" if self.plan.dated else ""
            lines.insert(0, f"Read {self.plan.roles.describe()}{step}.")
        if counts.repeated or tally["late"] or tally["stray"]:
            lines.append(
                f"Rows: {tally['late']:,} late and {tally['stray']:,} stray (not used), "
                f"{counts.repeated:,} repeated."
            )
        if self.replayed:
            lines.append(f"Passed over {self.replayed:,} rows from before the checkpoint.")
        return "\n".join(lines)

    def _start(self, plan: Plan) -> None:
        axis, request = TimeAxis("", plan.origin, plan.step, (), plan.dated), self.request
        lengths: dict[str, Any] = {
            name: in_slots(length, axis, name)
            for name in ("period", "max_gap")
            if (length := getattr(request, name)) is not None
        }
        self.plan, self.core = plan, Core(replace(request.settings, **lengths), plan.step)

    def _fill(self, rows: Parsed, closed: list[Closed], output: Output, writer: RowWriter) -> None:
        numbers: list[int] = []
        for slot in closed:
            # Slots with no rows are filled too, for as long as any series is active.
            while self.done is not None and self.done + 1 < slot.slot and self._any_active():
                empty = Closed(self.done + 1, slot.rows[:0], 0, 0)
                self._learn(rows, empty, numbers, output, writer)
            self._learn(rows, slot, numbers, output, writer)
        if output.cells:
            writer.write(output.take(rows.times(numbers), rows.table))

    def _learn(
        self, rows: Parsed, slot: Closed, numbers: list[int], output: Output, writer: RowWriter
    ) -> None:
        core, plan = self.core, rows.plan
        names, values, sources = rows.of(slot)
        filled = core.update_named(names, values, plan.origin + slot.slot * plan.step, plan.dated)
        self.done = slot.slot
        source = np.full(len(core.roster), -1)
        if plan.roles.others:
            source[core.roster.find(names)] = sources
        output.add(len(numbers), core.roster.lineup, filled, source)
        numbers.append(slot.slot)
        for estimate in filled:
            self.tally.update(dict(zip(WORDS, np.bincount(estimate.status).tolist(), strict=False)))
        for kind, count in (("late", slot.late), ("stray", slot.stray)):
            before, self.tally[kind] = self.tally[kind], self.tally[kind] + count
            # At each doubling, so that a daemon's log tells of them without drowning in them.
            if self.tally[kind].bit_length() > before.bit_length():
                log.warning("Rows not used so far for being %s: %d.", kind, self.tally[kind])
        if output.cells > CELLS_AT_ONCE:
            writer.write(output.take(rows.times(numbers), rows.table))
            numbers.clear()

    def _any_active(self) -> bool:
        return any((t.watch.ages(t.now) <= t.patience()).any() for t in self.core.trackers)

    def _save(self, writer: RowWriter) -> None:
        if self.checkpoint is not None and self.plan is not None and self.done is not None:
            position = {"plan": asdict(self.plan), "done": self.done, "mark": writer.mark()}
            own = {"request": self.request.to_plain(), "tally": dict(self.tally)}
            self.core.save(self.checkpoint, position | own)

    def _resume(self, checkpoint: str) -> None:
        self.core, own = Core.load(checkpoint)
        if "plan" not in own:
            raise NetmendError(
                f"{checkpoint} was saved by netmend.Stream; open it with Stream.load"
            )
        now = self.request.to_plain()
        if changed := [name.lstrip("-") for name in now if now[name] != own["request"].get(name)]:
            raise NetmendError(
                f"{checkpoint} was made with another {listed(changed)}; give the same options as "
                "then, or start anew with another --checkpoint"
            )
        self.plan = Plan(**own["plan"] | {"roles": Roles(*own["plan"]["roles"])})
        self.done, self.mark, self.tally = own["done"], own["mark"], Counter(own["tally"])


def _refuse_disorder(late: int, rows: int) -> None:
    if rows > 20 and 3 * late > rows:
        raise NetmendError(
            f"{late:,} of the first {rows:,} rows come after their slot has closed; sort them by "
            "time, allow for delay with --wait, or use netmend fill, which takes any order"
        )
