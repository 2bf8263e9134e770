"""Fill a source block by block."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from netmend import progress
from netmend.cells import nothing_observed
from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.models.settings import Settings
from netmend.run.blocks.crossing import spans_of_blocks
from netmend.run.blocks.estimating import estimate_part
from netmend.run.blocks.job import Job
from netmend.run.blocks.learning import Learned, learn_columns
from netmend.run.blocks.output import Destination, KeptCells
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle, Runner, Task
from netmend.run.blocks.sizes import Sizes, Span
from netmend.run.blocks.slotting import Facts
from netmend.run.blocks.source import Source
from netmend.run.order import Order, Outcome, honest
from netmend.sinks.summary import count_cells
from netmend.slots.absence import refuse_unlisted_zeros, zeros_left_out
from netmend.slots.dataset import Dataset, Mended, Spans
from netmend.slots.shown import Shown
from netmend.slots.window import Window, longer_axis, longer_lives, within
from netmend.sources.long import LongLayout, added_columns


def fill_source(
    source: Source, runner: Runner, order: Order, destination: Destination
) -> tuple[Outcome, np.ndarray]:
    """Also counts the cells, by value column and status."""
    _check(source, runner, order)
    with destination.opened() as destination:
        shelf, slots, facts = source.load(True)
        outline = replace(source.outline, time=source.outline.time.during(0, slots))
        window = order.window(outline)
        if window.stop > slots:
            outline = replace(outline, time=longer_axis(source.outline.time, window.stop))
        shelf, (settings, finishing) = (
            shelf.resized(slots).resized(len(outline.time.labels)),
            order.on(outline.time),
        )
        added = len(outline.time.labels) - slots
        sums, notes = order.totals(outline, added) if order.totals else ({}, ())
        job = Job(
            replace(outline, notes=outline.notes + notes), finishing, source.table, source.extras
        )
        _refuse_empty(shelf, job)
        lives = [_lifespans(own, outline, slots) for own in facts]
        for n, name in zip(range(len(lives)), outline.measures, strict=False):
            lives[n] = sums[name].lengthened(lives[n]) if name in sums else lives[n]
        fit_to_rank = settings.expectile == 0.5 and all(
            finishing.fits_a_bill(outline, x) for x in lives
        )
        job = replace(
            job,
            facts=tuple(
                Facts(finishing.lifespans(outline, x), None, own.limits)
                for x, own in zip(lives, facts, strict=True)
            ),
        )
        job = _with_shown(job, shelf)
        shared = runner.share(job)
        sizes_for = partial(
            Sizes.of, replace(source, outline=outline), runner.budget, finishing.max_gap
        )
        learned = learn_columns(shelf, job, shared, settings, sizes_for)
        learned, totals = _with_totals(sums, shelf, job, shared, learned, settings)
        names = list(outline.measures)
        methods, warnings = honest(
            job.chunk([], (0, 1)), dict(zip(names, learned.methods, strict=True))
        )
        written = _written(job, window, learned, warnings)
        kept = (
            KeptCells(written, [own.column.name for own in job.extras])
            if destination.keep
            else None
        )
        counts = _fill(shelf, job, shared, learned, totals, facts, window, destination, kept)
    members = outline.measures | {
        name: replace(outline.measures[name], off_grid=own.off_grid)
        for name, own in zip(names, facts, strict=False)
    }
    outcome = Outcome(
        mended := Mended(written, {}) if kept is None else kept.mended(),
        settings,
        methods,
        dict(zip(names, learned.errors, strict=True)),
        window.ranked - window.first,
        fit_to_rank and finishing.sum_by is None,
        replace(outline, measures=members),
        mended,
        finishing.sum_by,
    )
    return outcome, counts


def _check(source: Source, runner: Runner, order: Order) -> None:
    """Whatever is wrong with the options shows here, before any cell is read."""
    settings, finishing = order.on(source.outline.time)
    dense = finishing.reading.absent == "zero"
    least = source.series if dense else source.rows / source.slots if source.table else 0
    periods = [settings.period] * len(source.outline.measures)
    Sizes.of(source, runner.budget, finishing.max_gap, min(least, source.series), periods)
    order.window(source.outline)
    added_columns(_first_slot(Job(source.outline, finishing, source.table)))


def _first_slot(job: Job) -> Dataset:
    """A slot with nothing in it, finished, which shows the output's labels and units."""
    chunk = job.chunk([], (0, 1))
    zeros = np.zeros((len(chunk.keys), 1))
    empty = Estimate(zeros, zeros, zeros, zeros.astype(np.uint8))
    return job.finishing.finish(chunk, dict.fromkeys(chunk.measures, empty)).dataset


def _written(job: Job, window: Window, learned: Learned, more: tuple[str, ...]) -> Dataset:
    """The outline of the output."""
    written, blocks = _first_slot(job), len(learned.spans)
    doubts = zip(written.measures.items(), learned.zeros_left_out, strict=True)
    warnings = [
        zeros_left_out(name) for (name, _), doubt in doubts if doubt and not job.reading.counter
    ]
    return replace(
        written,
        time=job.outline.time.during(window.first, window.stop),
        notes=(*written.notes, f"the slots in {blocks:,} block{'s' * (blocks > 1)}"),
        warnings=(*written.warnings, *warnings, *more),
    )


def _with_shown(job: Job, shelf: Shelf) -> Job:
    runner, spans, measures = shelf.runner, shelf.stretches(len(job.keys) / 4), {}
    calls = [shelf.window(*span) for span in spans], spans, [runner.share(job)] * len(spans)

    def reduce(task: Task, combine: Task, column: int) -> np.ndarray:
        return runner.reduce(combine, partial(_on_values, task, column), *calls)

    for column, (name, measure) in enumerate(job.outline.measures.items()):
        shown = Shown.over(partial(reduce, column=column), name, len(shelf.cells_in_slot))
        measures[name] = replace(measure, shown=shown)
        listed = job.table and isinstance(job.outline.layout, LongLayout)
        if listed and job.reading.absent is None and not job.reading.counter:
            middle = [[own[len(spans) // 2]] for own in calls]
            list(
                runner.map(
                    partial(_on_values, partial(refuse_unlisted_zeros, name), column), *middle
                )
            )
    return replace(job, outline=replace(job.outline, measures=measures))


def _on_values(task: Task, column: int, pieces: list[Piece], span: Span, job: Job) -> Any:
    return task(job.values(pieces, span, column))


def _refuse_empty(shelf: Shelf, job: Job) -> None:
    if not (shelf.cells_in_slot.any() or job.reading.absent == "zero"):
        raise nothing_observed()
    for column, name in enumerate(names := list(job.outline.measures)):
        if len(names) > 1 and not shelf.measured_in_slot(column).any():
            raise NetmendError(f"column {name!r} has no measured value; leave it out with --values")


def _lifespans(facts: Facts, outline: Dataset, slots: int) -> np.ndarray:
    """On the outline's slots, of which the data has `slots`."""
    whole = np.repeat([[0], [slots]], len(outline.keys), axis=1)
    lifespans = whole if facts.lifespans is None else np.minimum(facts.lifespans, slots)
    return longer_lives(lifespans, slots, len(outline.time.labels))


def _with_totals(
    sums: dict[str, Any],
    shelf: Shelf,
    job: Job,
    shared: Handle,
    learned: Learned,
    settings: Settings,
) -> tuple[Learned, list[Handle]]:
    """Also gives what corrects each block, if there are totals."""
    if not sums:
        return learned, [None] * len(learned.spans)
    from netmend.run.blocks.totals import learn_in_blocks

    def fill(block: int) -> Handle:
        span, context = learned.spans[block], learned.contexts[block]
        pieces = shelf.window(*job.padded(span))
        return shelf.runner.defer(_estimate, shared, pieces, span, learned.plans, context, None)

    columns = {list(job.outline.measures).index(name): own for name, own in sums.items()}
    return learn_in_blocks(columns, learned, fill, shelf.runner, settings)


def _fill(
    shelf: Shelf,
    job: Job,
    shared: Handle,
    learned: Learned,
    corrections: list[Handle],
    facts: tuple[Facts, ...],
    window: Window,
    destination: Destination,
    kept: KeptCells | None,
) -> np.ndarray:
    runner, spans = shelf.runner, learned.spans
    windows = [shelf.window(*job.padded(span)) for span in spans]
    calls = [[shared] * len(spans), windows, spans]
    models = [learned.plans] * len(spans), learned.contexts, corrections
    counters = [own.spans for own in facts]
    task: Task
    if any(own is not None for own in counters):
        # A counter's total across a cut is shared out once the fills on both sides are known.
        estimates = runner.derive(_estimate, *calls, *models)
        totals = spans_of_blocks(counters, calls, estimates)
        task, more = _finish, [estimates, totals]
    else:
        task, more = _estimate_and_finish, list(models)
    chosen = [
        n for n, (start, stop) in enumerate(spans) if start < window.stop and stop > window.first
    ]
    task = partial(task, window=window, destination=destination, rows=runner.budget.piece_cells)
    counts = []
    for count, start, cells in runner.map(
        task, *([own[n] for n in chosen] for own in calls + more)
    ):
        counts.append(count)
        if kept is not None:
            kept.put(start - window.first, cells)
        progress.advance("blocks", len(counts), len(chosen))
    return np.sum(counts, axis=0)


def _estimate(
    job: Job, pieces: list[Piece], span: Span, plans: Any, contexts: Any, correction: Any
) -> tuple[Estimate, ...]:
    measures = job.chunk(pieces, span).measures.values()
    values, inactive = zip(*((m.values, m.inactive) for m in measures), strict=True)
    estimates = estimate_part(plans, contexts, values, inactive, span[0])
    return correction.corrected(estimates) if correction else tuple(estimates)


def _estimate_and_finish(
    job: Job, pieces: list[Piece], span: Span, *models: Any, **where: Any
) -> tuple:
    return _finish(job, pieces, span, _estimate(job, pieces, span, *models), [], **where)


def _finish(
    job: Job,
    pieces: list[Piece],
    span: Span,
    estimates: tuple[Estimate, ...],
    totals: list[Spans | None],
    *,
    window: Window,
    destination: Destination,
    rows: int,
) -> tuple[np.ndarray, int, Any]:
    """Write the block. Gives its counts, its first slot, and its cells if they are to be kept."""
    chunk = job.chunk(pieces, span)
    for name, spans in zip(list(chunk.measures), totals, strict=False):
        chunk.measures[name] = replace(chunk.measures[name], spans=spans)
    mended = job.finishing.finish(chunk, dict(zip(chunk.measures, estimates, strict=True)))
    start, stop = max(span[0], window.first), min(span[1], window.stop)
    mended = within(mended, start - span[0], stop - span[0])
    destination.write(mended, start, rows)
    return count_cells(mended), start, mended if destination.keep else None
