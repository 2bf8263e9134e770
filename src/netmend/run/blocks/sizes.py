"""The stretches of time in which a block-wise fill works, sized to its budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from netmend.models.batch.evidence import LONGEST_GAP
from netmend.run.blocks.budget import LIBRARY_BYTES, PIECE_BYTES, Budget
from netmend.run.blocks.source import Source

# What a fill holds at its peak, with a margin over `python -m benchmarks.scale costs`.
SERIES_BYTES = 2_000
COPIES, MEASURED_BYTES = 6, 300  # of each cell's float, measured or not; more for a measured one
CELL_BYTES = 50  # for the estimators' scores of each cell, and their working arrays
PROFILE_BYTES, PROFILING_BYTES = 4, 24  # for a series and slot of the period: kept, more briefly
EQUATION_BYTES = 25_000  # while models are fitted: for each series, or each slot if fewer
ROW_BYTES = 100  # more in one piece: for each row read, and half that for each written
GROUP_BYTES, SLOT_BYTES = 80, 800  # in each slot that a context reaches: for a label, and for all

# A margin is the room, in slots, for the cells that inform a part from one side.
MARGIN_SHARE = 8  # of the slots that fit, where that is not too wide already
NARROWEST, WIDEST = 8, 512
MARGIN_GAPS = 3  # a margin spans at least this many usual gaps, up to `SPARSEST` slots
SPARSEST = 64
AMPLE_CONTEXT = 24  # cells a series on each side, which show its habits beside a narrow part
SAMPLE_STRETCHES = 8
EXCERPT_BYTES = 80  # for each cell that ties are learned from

Span = tuple[int, int]


@dataclass(frozen=True)
class Sizes:
    """The slots in all and in a part; and a `Context`'s cells a series, and its reach.

    Ties may be learned from `excerpt` slots at once.
    """

    slots: int
    width: int
    context: int
    reach: int
    excerpt: int = 0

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
        margin = max(min(width // MARGIN_SHARE, WIDEST), least)
        spare = (budget.room + LIBRARY_BYTES) / 20  # for each side of a context, beyond its margin
        ample = min(int(spare / source.series / MEASURED_BYTES), AMPLE_CONTEXT)
        context = max(int(margin / usual_gap) if measured else 0, ample, MARGIN_GAPS)
        groups = sum(len(mode.labels) for mode in source.outline.modes)
        reach = int(
            spare / (groups * GROUP_BYTES + source.series * len(periods) * CELL_BYTES + SLOT_BYTES)
        )
        own = width if width == source.slots else width - 2 * margin
        reach = max(min(reach, LONGEST_GAP), margin, context)
        excerpt = max(room - fixed, LIBRARY_BYTES / 10) / (
            source.series * len(periods) * EXCERPT_BYTES
        )
        return cls(source.slots, own, context, reach, int(excerpt))

    def parts(self) -> list[Span]:
        count = -(-self.slots // self.width)
        return list(pairwise(n * self.slots // count for n in range(count + 1)))

    def sample(self, cells_in_slot: np.ndarray) -> list[Span]:
        """As many slots as a part has, in stretches spread evenly over the measured cells."""
        if self.width == self.slots:
            return [(0, self.slots)]
        length, spans = self.width // SAMPLE_STRETCHES, [(0, 0)]
        for middle in spread_over(cells_in_slot, SAMPLE_STRETCHES):
            start = max(min(middle - length // 2, self.slots - length), spans[-1][1])
            spans.append((start, min(start + length, self.slots)))
        return [(start, stop) for start, stop in spans if start < stop]


def spread_over(cells_in_slot: np.ndarray, count: int) -> list[int]:
    totals = np.cumsum(cells_in_slot)
    return np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count).tolist()


def busiest(cells_in_slot: np.ndarray) -> float:
    """Cells in a slot, in the stretch that has the most."""
    run = min(4 * NARROWEST, len(cells_in_slot))
    return float(np.convolve(cells_in_slot, np.ones(run), "valid").max() / run)


def slot_bytes(source: Source, measured: float) -> float:
    floats = sum(measure.values.itemsize for measure in source.outline.measures.values())
    columns = len(source.outline.measures)
    return (
        source.series * (COPIES * floats + columns * CELL_BYTES)
        + measured * columns * MEASURED_BYTES
    )


def one_piece_bytes(source: Source, written: bool) -> float:
    """What filling in memory would take."""
    measured = min(source.rows / source.slots, source.series)
    cells = source.slots * slot_bytes(source, measured)
    rows = source.rows * source.table + source.series * source.slots * written / 2
    return source.series * SERIES_BYTES + cells + rows * ROW_BYTES
