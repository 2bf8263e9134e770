"""Counters' totals over gaps that reach across blocks, shared out by the fills in each."""

from functools import partial
from typing import Any

import numpy as np

from netmend.models.result import Estimate
from netmend.run.blocks.job import Job
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle
from netmend.run.blocks.sizes import Span
from netmend.run.blocks.slotting import spans_in
from netmend.slots.counters.spans import likely_totals, span_sums
from netmend.slots.dataset import Spans


def spans_of_blocks(
    shelves: list[Shelf | None], calls: list[list[Any]], estimates: list[Handle]
) -> list[list[Handle]]:
    """For each block, each value column's spans. `calls` has the jobs, the cells and the blocks."""
    columns = [
        [None] * len(estimates) if shelf is None else _of_column(shelf, column, calls, estimates)
        for column, shelf in enumerate(shelves)
    ]
    return list(map(list, zip(*columns, strict=True)))


def _of_column(
    shelf: Shelf, column: int, calls: list[list[Any]], estimates: list[Handle]
) -> list[Handle]:
    runner, blocks = shelf.runner, calls[-1]
    windows = [shelf.window(*block) for block in blocks]
    crossing = Spans.joined(list(runner.map(_leaving, windows, blocks)))
    touched = [
        np.flatnonzero((crossing.first < stop) & (crossing.stop > start)) for start, stop in blocks
    ]
    parts = [_cut_to(crossing.pick(own), block) for own, block in zip(touched, blocks, strict=True)]
    sums = list(runner.map(partial(_sums, column=column), *calls, estimates, parts))
    whole = np.zeros((len(sums[0]), len(crossing.total)))
    for own, more in zip(touched, sums, strict=True):
        whole[:, own] += more
    totals, lengths, handles = likely_totals(crossing, whole), crossing.stop - crossing.first, []
    for own, part, more, window, block in zip(touched, parts, sums, windows, blocks, strict=True):
        shares = (part.stop - part.first) / lengths[own]
        np.divide(more[0], whole[0, own], out=shares, where=whole[0, own] > 0)
        part = part._replace(total=totals[own] * shares, wraps=np.zeros(len(own), bool))
        handles.append(runner.defer(_with_inner, part, window, block))
    return handles


def _leaving(pieces: list[Piece], block: Span) -> Spans:
    spans = spans_in(pieces)
    return spans.pick(spans.stop > block[1])


def _cut_to(spans: Spans, block: Span) -> Spans:
    first, stop = np.clip([spans.first, spans.stop], *block) - block[0]
    return spans._replace(first=first, stop=stop)


def _sums(
    job: Job,
    pieces: list[Piece],
    block: Span,
    estimates: tuple[Estimate, ...],
    spans: Spans,
    column: int,
) -> np.ndarray:
    measure = list(job.chunk(pieces, block).measures.values())[column]
    return span_sums(estimates[column], measure, spans)


def _with_inner(crossing: Spans, pieces: list[Piece], block: Span) -> Spans:
    spans = spans_in(pieces)
    return Spans.joined([crossing, _cut_to(spans.pick(spans.stop <= block[1]), block)])
