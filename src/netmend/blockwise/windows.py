"""The stretches of time in which a block-wise fill works, sized to its budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netmend.blockwise.budget import LIBRARY_BYTES, PIECE_BYTES, Budget
from netmend.blockwise.source import Source

# What a fill holds at its peak, with a margin over `python -m benchmarks.scale costs`.
SERIES_BYTES = 2_000
COPIES, MEASURED_BYTES = 6, 300  # of each cell's float, measured or not; more for a measured one
PROFILE_BYTES, PROFILING_BYTES = 4, 24  # for a series and slot of the period: kept, more briefly
EQUATION_BYTES = (
    25_000  # for each series or each slot, whichever are fewer, while models are fitted
)
ROW_BYTES = 100  # more in one piece: for each row read, and half that for each written

MARGIN_SHARE = 8  # a window is this many margins wide, where they are not too wide already
NARROWEST, WIDEST = 8, 512  # slots in a margin
MARGIN_GAPS = 3  # a margin spans at least this many usual gaps, up to `SPARSEST` slots
SPARSEST = 64
SAMPLE_STRETCHES = 8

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
    """The slots in all, in a window, and on each side of it that only inform."""

    slots: int
    width: int
    margin: int

    @classmethod
    def of(
        cls,
        source: Source,
        budget: Budget,
        max_gap: int | None,
        measured: float,
        periods: Sequence[int | None],
    ) -> "Sizes":
        """For `measured` cells in a slot, and each value column's period. No room is a refusal."""
        usual_gap = source.series / measured if measured else 0
        # A gap's length is known only once it has ended or passed `max_gap`.
        least = max(min(int(MARGIN_GAPS * usual_gap), SPARSEST), NARROWEST, (max_gap or 0) + 1)
        phases = source.series * sum(p for p in periods if p and 2 * p <= source.slots)
        fixed = source.series * SERIES_BYTES * len(periods) + phases * PROFILE_BYTES
        learning = max(phases * PROFILING_BYTES, min(source.series, source.slots) * EQUATION_BYTES)
        learning -= int(LIBRARY_BYTES / 5)  # so little, and so briefly, is not worth a refusal
        slot, fewest = slot_bytes(source, measured), min(4 * least, source.slots)
        what = f"filling {source.series:,} series, even {fewest:,} slots at a time,"
        remedy = "a shorter --max-gap" if least > SPARSEST else "fewer series at once"
        budget.require((fixed + max(fewest * slot, learning)) * 1.12, what, f"give {remedy}")
        room = budget.room - min(budget.room / 10, budget.piece_cells * PIECE_BYTES)
        width = min(int((room - fixed) / slot), source.slots)
        return cls(source.slots, width, max(min(width // MARGIN_SHARE, WIDEST), least))

    def windows(self) -> list[Window]:
        slots, margin = self.slots, self.margin
        own = self._cut(slots if self.width == slots else self.width - 2 * margin)
        return [Window(max(a - margin, 0), a, b, min(b + margin, slots)) for a, b in own]

    def parts(self) -> list[Span]:
        """All the slots in stretches with no margins, to learn from."""
        return self._cut(self.width)

    def sample(self, cells_in_slot: np.ndarray) -> list[Span]:
        """As many slots as a window has, in stretches spread evenly over the measured cells."""
        if self.width == self.slots:
            return [(0, self.slots)]
        length, spans = self.width // SAMPLE_STRETCHES, [(0, 0)]
        for middle in spread_over(cells_in_slot, SAMPLE_STRETCHES):
            start = max(min(middle - length // 2, self.slots - length), spans[-1][1])
            spans.append((start, min(start + length, self.slots)))
        return [(start, stop) for start, stop in spans if start < stop]

    def _cut(self, most: int) -> list[Span]:
        count = -(-self.slots // most)
        return list(pairwise(n * self.slots // count for n in range(count + 1)))


def spread_over(cells_in_slot: np.ndarray, count: int) -> list[int]:
    totals = np.cumsum(cells_in_slot)
    return np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count).tolist()


def busiest(cells_in_slot: np.ndarray) -> float:
    """Cells in a slot, in the stretch that has the most."""
    run = min(4 * NARROWEST, len(cells_in_slot))
    return float(np.convolve(cells_in_slot, np.ones(run), "valid").max() / run)


def slot_bytes(source: Source, measured: float) -> float:
    floats = sum(measure.values.itemsize for measure in source.outline.measures.values())
    return source.series * COPIES * floats + measured * MEASURED_BYTES


def one_piece_bytes(source: Source, written: bool) -> float:
    """What filling in memory would take."""
    measured = min(source.rows / source.slots, source.series)
    cells = source.slots * slot_bytes(source, measured)
    rows = source.rows * source.table + source.series * source.slots * written / 2
    return source.series * SERIES_BYTES + cells + rows * ROW_BYTES
