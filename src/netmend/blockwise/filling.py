"""Fill a source block by block."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netmend import progress
from netmend.blockwise.job import Job, Lesson, fill_window, learn_column
from netmend.blockwise.lifespans import record_of
from netmend.blockwise.output import folder_for
from netmend.blockwise.pieces import Piece, Shelf
from netmend.blockwise.runner import Runner
from netmend.blockwise.source import Source
from netmend.blockwise.windows import Sizes, Span, busiest, spread_over
from netmend.cells import nothing_observed
from netmend.errors import NetmendError
from netmend.recovery.period import find_period
from netmend.recovery.plan import panel_of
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

PERIOD_SLOTS, PERIOD_CELLS = 20_000, 4_000_000  # the most in which a period is looked for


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
    Sizes.of(source, min(least, source.series), runner.budget, order.max_gap)
    with folder_for(out) as folder:
        shelf = source.shelve()
        if not (dense or shelf.cells_in_slot.any()):
            raise nothing_observed()
        cells = np.full(source.slots, source.series) if dense else shelf.cells_in_slot
        sizes = Sizes.of(source, busiest(cells), runner.budget, order.max_gap)
        lifespans = _lifespans(source, shelf, order.reading)
        if job.group is not None:
            lifespans = [lifespans_in_sums(own, job.group, job.outline.time) for own in lifespans]
        shared = runner.share(replace(job, lifespans=lifespans))
        lessons = _learn(source, shelf, shared, sizes, cells, order.settings)
        counts = _fill(shelf, shared, lessons, sizes, folder)
        methods, doubts = zip(*runner.map(_findings, lessons), strict=True)
    names = [name for name, doubt in zip(job.written.measures, doubts, strict=True) if doubt]
    learned = sum(stop - start for start, stop in sizes.sample(cells, methods[0].period))
    note = f"the slots in {len(sizes.windows()):,} blocks, after learning from {learned:,} of them"
    outline = replace(
        job.written, notes=(*job.written.notes, note), warnings=tuple(map(zeros_left_out, names))
    )
    return Outcome(outline, list(methods), counts)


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


def _learn(
    source: Source, shelf: Shelf, job: Any, sizes: Sizes, cells: np.ndarray, settings: Settings
) -> list[Any]:
    """A handle on each value column's `Lesson`."""
    lessons = []
    for column in range(len(source.outline.measures)):
        period = settings.period
        if period is None and sizes.sampled < sizes.slots:
            period = _find_period(source, shelf, column, cells)
        spans = sizes.sample(cells, period)
        task = partial(
            learn_column, spans=spans, column=column, settings=replace(settings, period=period)
        )
        lessons += shelf.runner.derive(task, [[shelf.window(*span) for span in spans]], [job])
    return lessons


def _find_period(source: Source, shelf: Shelf, column: int, cells: np.ndarray) -> int | None:
    """From a long run of some of the series, since a sample must be cut at whole periods."""
    (middle,), slots = spread_over(cells, 1), min(source.slots, PERIOD_SLOTS)
    start = int(np.clip(middle - slots // 2, 0, source.slots - slots))
    most = min(PERIOD_CELLS, 2 * shelf.runner.budget.piece_cells)
    stride, span = source.series * slots // most + 1, (start, start + slots)
    thinned = partial(_every, stride=stride)
    pieces = [shelf.runner.defer(thinned, piece) for piece in shelf.window(*span)]
    (period,) = shelf.runner.map(partial(_period, span=span, column=column), [pieces])
    return period


def _every(piece: Piece, stride: int) -> Piece:
    kept = piece.pick(piece.series % stride == 0)
    return kept._replace(series=kept.series // stride)


def _period(pieces: list[Piece], span: Span, column: int) -> int | None:
    piece = Piece.joined(pieces)
    values = piece.columns[column]
    if not (size := np.nanmax(np.abs(values), initial=0)):
        return None
    matrix = np.full((piece.series.max() + 1, span[1] - span[0]), np.nan, values.dtype)
    matrix[piece.series, piece.slots - span[0]] = values
    panel = panel_of(matrix, np.arange(len(matrix))[:, None], float(size))
    return find_period(panel, bool(np.nanmin(values) < 0))


def _fill(shelf: Shelf, job: Any, lessons: list[Any], sizes: Sizes, folder: Path) -> np.ndarray:
    windows, runner = sizes.windows(), shelf.runner
    task = partial(fill_window, folder=folder, rows=runner.budget.piece_cells)
    pieces = [shelf.window(window.start, window.stop) for window in windows]
    counts = []
    for more in runner.map(task, pieces, windows, [job] * len(windows), [lessons] * len(windows)):
        counts.append(more)
        progress.advance("blocks", len(counts), len(windows))
    return np.sum(counts, axis=0)


def _findings(lesson: Lesson) -> tuple[Method, bool]:
    return lesson.plan.method, lesson.zeros_left_out
