"""What the tasks of a block-wise fill share: how the cells of some slots become a chunk."""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from netmend.parsing.options import Reading
from netmend.run.blocks.pieces import Piece, as_matrix
from netmend.run.blocks.sizes import Span
from netmend.run.blocks.slotting import Facts
from netmend.slots.dataset import Dataset, Measure
from netmend.slots.finish import Finishing
from netmend.slots.lifespans import outside
from netmend.slots.window import cropped
from netmend.sources.long import carrying


@dataclass(frozen=True)
class Job:
    """`facts` has each value column's, without their spans, if the cells were slotted.

    `extras` are as in `Slotting`.
    """

    outline: Dataset
    finishing: Finishing
    table: bool
    extras: tuple[Any, ...] = ()
    facts: tuple[Facts, ...] = ()

    @property
    def keys(self) -> np.ndarray:
        return self.outline.coords

    @property
    def reading(self) -> Reading:
        return self.finishing.reading

    def padded(self, span: Span) -> Span:
        """With the slots that show whether a gap at either end passes `max_gap`."""
        margin = 0 if self.finishing.max_gap is None else self.finishing.max_gap + 1
        return max(span[0] - margin, 0), min(span[1] + margin, len(self.outline.time.labels))

    def values(self, pieces: list[Piece], span: Span, column: int) -> np.ndarray:
        dtype = list(self.outline.measures.values())[column].values.dtype
        absent = 0 if self.reading.absent == "zero" and not self.facts else np.nan
        return as_matrix(pieces, len(self.outline.keys), span, column, dtype.type(absent))

    def chunk(self, pieces: list[Piece], span: Span, only: int | None = None) -> Dataset:
        """The span's slots, prepared for a fill. `pieces` has the cells of the `padded` span."""
        start, stop = padded = self.padded(span)
        measures, count = {}, len(self.outline.keys)
        further = (
            partial(as_matrix, pieces, count, padded, column)
            for column in itertools.count(len(self.outline.measures))
        )
        for column, (name, measure) in enumerate(self.outline.measures.items()):
            if measure.exact is not None:
                measure = replace(measure, exact=next(further)(measure.exact.dtype.type(0)))
            if only in (None, column):
                facts = self.facts[column] if self.facts else Facts(None, None, {})
                limits = facts.limits_during(count, *padded)
                inactive = np.zeros((count, stop - start), bool)
                if facts.lifespans is not None:
                    inactive = outside(facts.lifespans - start, stop - start)
                if "increase" in measure.derived and start == 0:
                    inactive[:, 0] |= True if measure.gauges is None else ~measure.gauges
                values = self.values(pieces, padded, column)
                measures[name] = replace(measure, values=values, inactive=inactive, **limits)
        chunk = replace(self.outline, measures=measures, time=self.outline.time.during(*padded))
        if self.extras and only is None:
            rows = [(own, next(further)(np.int64(-1))) for own in self.extras]
            chunk = replace(chunk, layout=carrying(chunk.layout, rows))
        finishing = self.finishing.during(*padded, len(self.outline.time.labels))
        if only is not None:
            finishing = replace(finishing, minimum=None, maximum=None)
        return cropped(finishing.prepare(chunk), span[0] - start, span[1] - start)

    def stretch(self, pieces: list[Piece], span: Span, column: int) -> Measure:
        """One value column of the `chunk`."""
        (measure,) = self.chunk(pieces, span, column).measures.values()
        return measure
