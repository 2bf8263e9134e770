"""Fill a source block by block."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.cells import nothing_observed
from netmend.errors import NetmendError
from netmend.models.result import Method
from netmend.models.settings import Settings
from netmend.parsing.durations import DAY
from netmend.parsing.options import Names, Reading, as_names
from netmend.run.blocks.job import Job, fill_part
from netmend.run.blocks.learning import Learned, learn_columns
from netmend.run.blocks.lifespans import record_of
from netmend.run.blocks.output import folder_for
from netmend.run.blocks.pieces import Shelf
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.sizes import Sizes
from netmend.run.blocks.source import Source
from netmend.slots.absence import zeros_left_out
from netmend.slots.dataset import Dataset
from netmend.slots.finish import group_series
from netmend.slots.lifespans import lifespans_in_sums
from netmend.sources.long import added_columns
from netmend.storage import PathLike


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
        learned = learn_columns(shelf, job, shared, order.settings, sizes_for)
        counts = _fill(shelf, job, shared, learned, folder)
    names = [
        n for n, doubt in zip(job.written.measures, learned.zeros_left_out, strict=True) if doubt
    ]
    blocks = len(learned.spans)
    note = f"the slots in {blocks:,} block{'s' * (blocks > 1)}"
    outline = replace(
        job.written, notes=(*job.written.notes, note), warnings=tuple(map(zeros_left_out, names))
    )
    return Outcome(outline, learned.methods, counts)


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


def _fill(shelf: Shelf, job: Job, shared: Handle, learned: Learned, folder: Path) -> np.ndarray:
    runner, spans, counts = shelf.runner, learned.spans, []
    task = partial(fill_part, folder=folder, rows=runner.budget.piece_cells)
    pieces = [shelf.window(*job.padded(span)) for span in spans]
    same = ([item] * len(spans) for item in (shared, learned.plans))
    for more in runner.map(task, pieces, spans, learned.contexts, *same):
        counts.append(more)
        progress.advance("blocks", len(counts), len(spans))
    return np.sum(counts, axis=0)
