"""Fill a source block by block."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.blockwise.job import Job, fill_part
from netmend.blockwise.learning import Column, Lesson
from netmend.blockwise.lifespans import record_of
from netmend.blockwise.output import folder_for
from netmend.blockwise.pieces import Shelf
from netmend.blockwise.runner import Handle, Runner
from netmend.blockwise.sizes import Sizes, Span, busiest
from netmend.blockwise.source import Source
from netmend.cells import nothing_observed
from netmend.errors import NetmendError
from netmend.recovery.result import Method
from netmend.recovery.settings import Settings
from netmend.storage import PathLike
from netmend.tables.activity import lifespans_in_sums
from netmend.tables.dataset import Dataset
from netmend.tables.durations import DAY
from netmend.tables.long import added_columns
from netmend.tables.options import Names, Reading, as_names
from netmend.tables.table import zeros_left_out
from netmend.tables.totals import group_series


@dataclass(frozen=True)
class Order:
    """What was asked for."""

    settings: Settings
    reading: Reading
    max_gap: int | None
    exclude: Any
    sum_by: Names | None


class Outcome(NamedTuple):
    """The outline of what was written; and each value column's method and cells by status."""

    outline: Dataset
    methods: list[Method]
    counts: np.ndarray


def fill_source(source: Source, runner: Runner, order: Order, out: PathLike) -> Outcome:
    job = _checked_job(source, order)
    dense = order.reading.absent == "zero"
    least = source.series if dense else source.rows / source.slots if source.table else 0
    sizes_for = partial(Sizes.of, source, runner.budget, order.max_gap)
    sizes_for(min(least, source.series), [order.settings.period] * len(job.outline.measures))
    with folder_for(out) as folder:
        shelf = source.shelve()
        if not (dense or shelf.cells_in_slot.any()):
            raise nothing_observed()
        lifespans = _lifespans(source, shelf, order.reading)
        if job.group is not None:
            lifespans = [lifespans_in_sums(own, job.group, job.outline.time) for own in lifespans]
        shared = runner.share(replace(job, lifespans=lifespans))
        columns = [Column(shelf, job, shared, n) for n in range(len(job.outline.measures))]
        periods = [order.settings.period or column.find_period() for column in columns]
        sizes = sizes_for(source.series if dense else busiest(shelf.cells_in_slot), periods)
        lessons = [
            column.learn(sizes, replace(order.settings, period=period))
            for column, period in zip(columns, periods, strict=True)
        ]
        counts = _fill(shelf, job, shared, lessons, sizes.parts(), folder)
    named = zip(job.written.measures, lessons, strict=True)
    names = [name for name, lesson in named if lesson.zeros_left_out]
    blocks = len(sizes.parts())
    note = f"the slots in {blocks:,} block{'s' * (blocks > 1)}"
    outline = replace(
        job.written, notes=(*job.written.notes, note), warnings=tuple(map(zeros_left_out, names))
    )
    return Outcome(outline, [lesson.plan.method for lesson in lessons], counts)


def _checked_job(source: Source, order: Order) -> Job:
    """Whatever is wrong with the options shows here, before any cell is read."""
    outline, written, group = source.outline, source.outline, None
    if order.sum_by is not None:
        written, group = group_series(outline, as_names(order.sum_by))
        written = replace(written, layout=outline.layout.summed())
    added_columns(written)
    job = Job(
        outline, order.reading, source.table, [], order.max_gap, order.exclude, written, group
    )
    job.downtime((0, 1))
    return job


def _lifespans(source: Source, shelf: Shelf, reading: Reading) -> list[np.ndarray]:
    time, names, lifespans = source.outline.time, list(source.outline.measures), []
    week = 7 * DAY / time.step if time.clock else np.inf
    for column, name in enumerate(names if source.table else []):
        record = record_of(shelf, column, source.series, reading.absent == "zero")
        if not record.cells.any():
            raise NetmendError(f"column {name!r} has no measured value; leave it out with --values")
        lifespans.append(record.lifespans(source.slots, reading.all_pairs, week))
    return [] if reading.extend else lifespans


def _fill(
    shelf: Shelf, job: Job, shared: Handle, lessons: list[Lesson], spans: list[Span], folder: Path
) -> np.ndarray:
    runner, counts = shelf.runner, []
    task = partial(fill_part, folder=folder, rows=runner.budget.piece_cells)
    pieces = [shelf.window(*job.padded(span)) for span in spans]
    contexts = map(list, zip(*(lesson.contexts for lesson in lessons), strict=True))
    plans = [runner.share(lesson.plan) for lesson in lessons]
    same = ([item] * len(spans) for item in (shared, plans))
    for more in runner.map(task, pieces, spans, contexts, *same):
        counts.append(more)
        progress.advance("blocks", len(counts), len(spans))
    return np.sum(counts, axis=0)
