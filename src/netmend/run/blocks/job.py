"""What the tasks of a block-wise fill share, and the one that fills and writes a part."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netmend.models.batch.context import Context
from netmend.models.batch.plan import Plan
from netmend.parsing.options import Reading
from netmend.run.blocks.estimating import estimate_part
from netmend.run.blocks.output import write_parts
from netmend.run.blocks.pieces import Piece
from netmend.run.blocks.sizes import Span
from netmend.slots.dataset import Dataset, Mended
from netmend.slots.downtime import downtime
from netmend.slots.finish import sum_groups
from netmend.slots.lifespans import in_long_gaps
from netmend.status import WORDS


class Stretch(NamedTuple):
    """One value column over some slots. `unknown` marks the inactive cells past `max_gap`."""

    values: np.ndarray
    inactive: np.ndarray
    unknown: np.ndarray | None


@dataclass(frozen=True)
class Job:
    """`lifespans` has each value column's, or is empty. `written` is the outline of the output,
    in which series s is added to `group[s]` if there are sums."""

    outline: Dataset
    reading: Reading
    table: bool
    lifespans: list[np.ndarray]
    max_gap: int | None
    exclude: Any
    written: Dataset
    group: np.ndarray | None

    @property
    def keys(self) -> np.ndarray:
        return self.outline.coords

    def padded(self, span: Span) -> Span:
        """With the slots that show whether a gap at either end passes `max_gap`."""
        margin = 0 if self.max_gap is None else self.max_gap + 1
        return max(span[0] - margin, 0), min(span[1] + margin, len(self.outline.time.labels))

    def values(self, pieces: list[Piece], span: Span, column: int) -> np.ndarray:
        start, stop = span
        dtype = list(self.outline.measures.values())[column].values.dtype
        absent = 0 if self.reading.absent == "zero" else np.nan
        values = np.full((len(self.outline.keys), stop - start), absent, dtype)
        for piece in pieces:
            values[piece.series, piece.slots - start] = piece.columns[column]
        return values

    def stretch(self, pieces: list[Piece], span: Span, column: int) -> Stretch:
        """`pieces` has the cells of the `padded` span."""
        start, stop = padded = self.padded(span)
        values, idle = self.values(pieces, padded, column), self.downtime(padded)
        if self.lifespans:
            first, end = self.lifespans[column][:, :, None]
            slots = np.arange(start, stop)
            idle |= (slots < first) | (slots >= end)
        if self.max_gap is None:
            return Stretch(values, idle, None)
        unknown = in_long_gaps(np.isnan(values) & ~idle, self.max_gap)
        own = slice(span[0] - start, span[1] - start)
        return Stretch(values[:, own], (idle | unknown)[:, own], unknown[:, own])

    def downtime(self, span: Span) -> np.ndarray:
        if self.exclude is None:
            return np.zeros((len(self.outline.keys), span[1] - span[0]), bool)
        exclude = self.exclude
        if getattr(exclude, "shape", ())[-1:] == self.outline.shape[-1:]:
            exclude = exclude[..., slice(*span)] if exclude.dtype == bool else exclude
        return downtime(during(self.outline, *span), exclude, self.reading)


def during(outline: Dataset, start: int, stop: int) -> Dataset:
    time = outline.time
    time = replace(time, start=time.start + start * time.step, labels=time.labels[start:stop])
    return replace(outline, time=time)


def fill_part(
    pieces: list[Piece],
    span: Span,
    contexts: list[Context],
    job: Job,
    plans: list[Plan],
    *,
    folder: Path,
    rows: int,
) -> np.ndarray:
    """Write the span's slots to `folder`. Counts the cells, by value column and status."""
    stretches = [job.stretch(pieces, span, n) for n in range(len(job.outline.measures))]
    values, inactive, unknown = zip(*stretches, strict=True)
    filled = estimate_part(plans, contexts, values, inactive, span[0])
    del stretches, values, inactive
    if job.group is not None:
        filled = [sum_groups(e, job.group, u)[1] for e, u in zip(filled, unknown, strict=True)]
    estimates = dict(zip(job.outline.measures, filled, strict=True))
    write_parts(Mended(during(job.written, *span), estimates), span[0], folder, rows)
    codes = range(len(WORDS))
    return np.array([[np.count_nonzero(e.status == c) for c in codes] for e in estimates.values()])
