"""The stretches of time that a block-wise fill learns from, and those that it fills."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netmend.blockwise.budget import PIECE_BYTES, Budget
from netmend.blockwise.source import Source


class Cost(NamedTuple):
    """Copies of each cell's float, whether it is measured or not; and bytes for a measured one."""

    copies: float
    measured: float


# What a fill holds at its peak, as `python -m benchmarks.scale costs` measures it.
SERIES_BYTES = 13_000
LEARNING, FILLING = Cost(2.5, 250), Cost(6, 400)
ROW_BYTES = 100  # more in one piece: for each row read, and half that for each written

MARGIN_SHARE = 8  # a window is this many margins wide, where they are not too wide already
NARROWEST, WIDEST = 8, 512  # slots in a margin
MARGIN_GAPS = 3  # a margin spans at least this many usual gaps, up to `SPARSEST` slots
SPARSEST = 64
SAMPLE_STRETCHES = 8
SHORTEST_STRETCH = 96

Span = tuple[int, int]


class Window(NamedTuple):
    """The slots from `start` to `stop` are read, and those from `first` to `end` are filled."""

    start: int
    first: int
    end: int
    stop: int

    @property
    def own(self) -> slice:
        return slice(self.first - self.start, self.end - self.start)


@dataclass(frozen=True)
class Sizes:
    """The slots in all, in the sample, in a window, and on each side of it that only inform."""

    slots: int
    sampled: int
    width: int
    margin: int

    @classmethod
    def of(cls, source: Source, measured: float, budget: Budget, max_gap: int | None) -> "Sizes":
        """`measured` is the number of cells in a slot. A job with no room is refused."""
        usual_gap = source.series / measured if measured else 0
        # A gap's length is known only once it has ended or passed `max_gap`.
        least = max(min(int(MARGIN_GAPS * usual_gap), SPARSEST), NARROWEST, (max_gap or 0) + 1)
        fixed, slot = source.series * SERIES_BYTES, slot_bytes(source, measured, FILLING)
        fewest = min(4 * least, source.slots)
        what = f"filling {source.series:,} series, even {fewest:,} slots at a time,"
        remedy = "a shorter --max-gap" if least > SPARSEST else "fewer series at once"
        budget.require((fixed + fewest * slot) * 1.12, what, f"give {remedy}")
        room = budget.room - min(budget.room / 10, budget.piece_cells * PIECE_BYTES)
        width = min(int((room - fixed) / slot), source.slots)
        sampled = int((budget.room - fixed) / slot_bytes(source, measured, LEARNING))
        sampled = min(sampled, source.slots)
        return cls(source.slots, sampled, width, max(min(width // MARGIN_SHARE, WIDEST), least))

    def windows(self) -> list[Window]:
        slots, margin = self.slots, self.margin
        count = 1 if self.width == slots else -(-slots // (self.width - 2 * margin))
        return [
            Window(max(first - margin, 0), first, end, min(end + margin, slots))
            for first, end in pairwise(n * slots // count for n in range(count + 1))
        ]

    def sample(self, cells_in_slot: np.ndarray, period: int | None) -> list[Span]:
        """Stretches of whole periods, spread evenly over the measured cells."""
        if self.sampled == self.slots:
            return [(0, self.slots)]
        unit = period if period and period <= self.sampled else 1
        length = unit * -(-max(self.sampled // SAMPLE_STRETCHES, SHORTEST_STRETCH) // unit)
        count = max(self.sampled // length, 1)
        length = self.sampled // count // unit * unit
        spans: list[Span] = []
        for middle in spread_over(cells_in_slot, count):
            start = min(middle - length // 2, self.slots - length) // unit * unit
            start = max(start, spans[-1][1] if spans else 0)
            if start + length <= self.slots:
                spans.append((start, start + length))
        return spans


def spread_over(cells_in_slot: np.ndarray, count: int) -> list[int]:
    totals = np.cumsum(cells_in_slot)
    return np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count).tolist()


def busiest(cells_in_slot: np.ndarray) -> float:
    """Cells in a slot, in the stretch that has the most."""
    run = min(4 * NARROWEST, len(cells_in_slot))
    return float(np.convolve(cells_in_slot, np.ones(run), "valid").max() / run)


def slot_bytes(source: Source, measured: float, cost: Cost) -> float:
    floats = sum(measure.values.itemsize for measure in source.outline.measures.values())
    return source.series * cost.copies * floats + measured * cost.measured


def one_piece_bytes(source: Source, written: bool) -> float:
    """What filling in memory would take."""
    measured = min(source.rows / source.slots, source.series)
    cells = source.slots * slot_bytes(source, measured, FILLING)
    rows = source.rows * source.table + source.series * source.slots * written / 2
    return source.series * SERIES_BYTES + cells + rows * ROW_BYTES
