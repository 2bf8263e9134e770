"""Learn a plan for the value columns of a source, from all of their cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.period import find_period
from netmend.models.batch.plan import learn
from netmend.models.batch.recover import to_fill
from netmend.models.batch.suspects import Screen
from netmend.models.batch.units import Units, stacked, stacked_keys
from netmend.models.error_table import ErrorTable
from netmend.models.result import HeldOut, Method
from netmend.models.settings import Settings
from netmend.run.blocks.job import Job
from netmend.run.blocks.panels import StoredPanels
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle
from netmend.run.blocks.sizes import Sizes, Span, busiest, spread_over
from netmend.slots.absence import gaps_follow_tiny_values

PERIOD_SLOTS, PERIOD_CELLS = 20_000, 4_000_000  # the most in which a period is looked for


class Learned(NamedTuple):
    """`plans`, and one of `contexts` for each of `spans`, stand for what `estimate_part` takes.

    The rest have an entry for each value column.
    """

    spans: list[Span]
    plans: Handle
    contexts: list[Handle]
    methods: list[Method]
    errors: list[ErrorTable]
    zeros_left_out: list[bool]
    held_out: list[HeldOut]


def learn_columns(
    shelf: Shelf,
    job: Job,
    shared: Handle,
    settings: Settings,
    sizes_for: Callable[[float, list[int | None]], Sizes],
) -> Learned:
    """`sizes_for` takes the cells in a slot, and each value column's period."""
    columns = [Column(shelf, job, shared, n) for n in range(len(job.outline.measures))]
    fullest = sorted(columns, key=lambda column: -column.measured_in_slot.sum())
    period = settings.period or next(filter(None, map(Column.find_period, fullest)), None)
    dense, runner = job.reading.absent == "zero", shelf.runner
    sizes = sizes_for(
        len(job.keys) if dense else busiest(shelf.cells_in_slot), [period] * len(columns)
    )
    samples, spans = [column.sample(sizes) for column in columns], sizes.parts()
    units, screens, doubts = zip(*runner.map(itemgetter(slice(3)), samples), strict=True)
    screening = Units.joined(units), Screen.joined(screens)
    same = ([item] * len(spans) for item in (shared, runner.share(screening)))
    parts = runner.derive(_part, [shelf.window(*job.padded(span)) for span in spans], spans, *same)
    cells, wanted = ([runner.defer(itemgetter(n), part) for part in parts] for n in (0, 1))
    sampled = runner.defer(stacked, [runner.defer(itemgetter(3), each) for each in samples])
    keys = stacked_keys(job.keys, len(columns))
    panels = StoredPanels(runner, keys, cells, sizes, (sampled, (0, sizes.width)))
    plan, findings = learn(panels, wanted, job.keys, *screening, replace(settings, period=period))
    methods, errors, held_out = map(list, zip(*findings, strict=True))
    return Learned(
        spans, runner.share(plan), panels.contexts(), methods, errors, list(doubts), held_out
    )


@dataclass(frozen=True)
class Column:
    """The value column `number` of a job's cells. `shared` stands for the job on the runner."""

    shelf: Shelf
    job: Job
    shared: Handle
    number: int

    @cached_property
    def measured_in_slot(self) -> np.ndarray:
        return self.shelf.measured_in_slot(self.number)

    def find_period(self) -> int | None:
        """From a long run of some of the series."""
        shelf, runner, slots = self.shelf, self.shelf.runner, len(self.shelf.cells_in_slot)
        (middle,), length = spread_over(self.measured_in_slot, 1), min(slots, PERIOD_SLOTS)
        start = int(np.clip(middle - length // 2, 0, slots - length))
        most = min(PERIOD_CELLS, 2 * runner.budget.piece_cells)
        span, stride = (start, start + length), len(self.job.keys) * length // most + 1
        pieces = [runner.defer(_every, piece, stride) for piece in shelf.window(*span)]
        (period,) = runner.map(partial(_period, span=span, column=self.number), [pieces])
        return period

    def sample(self, sizes: Sizes) -> Handle:
        """Stands for what `_sample` finds in stretches spread over the measured cells."""
        spans = sizes.sample(self.measured_in_slot)
        windows = [self.shelf.window(*span) for span in spans]
        task = partial(_sample, spans=spans, column=self.number)
        return self.shelf.runner.derive(task, [windows], [self.shared])[0]


def _sample(
    windows: list[list[Piece]], job: Job, spans: list[Span], column: int
) -> tuple[Units, Screen, bool, Rows]:
    """The units, the screen, whether zeros seem left out, and the sound cells."""
    values = np.hstack(list(map(partial(job.values, column=column), windows, spans)))
    doubt = job.table and job.reading.absent is None and gaps_follow_tiny_values(values)
    units = Units.of(values)
    screen = Screen.of(panel := units.panel([values], job.keys))
    return units, screen, doubt, screen(panel).sound.cells


def _part(
    pieces: list[Piece], span: Span, job: Job, screening: tuple[Units, Screen]
) -> tuple[Rows, np.ndarray]:
    """The sound cells, and the packed mask of those to fill."""
    stretches = [job.stretch(pieces, span, n) for n in range(len(job.outline.measures))]
    values, inactive = [s.values for s in stretches], [s.inactive for s in stretches]
    units, screen = screening
    return screen(units.panel(values, job.keys)).sound.cells, to_fill(values, inactive)


def _every(piece: Piece, stride: int) -> Piece:
    kept = piece.pick(piece.series % stride == 0)
    return kept._replace(series=kept.series // stride)


def _period(pieces: list[Piece], span: Span, column: int) -> int | None:
    piece = Piece.joined(pieces)
    values = piece.columns[column]
    if not np.nanmax(np.abs(values), initial=0):
        return None
    matrix = np.full((piece.series.max() + 1, span[1] - span[0]), np.nan, values.dtype)
    matrix[piece.series, piece.slots - span[0]] = values
    return find_period(Units.of(matrix).panel([matrix], np.arange(len(matrix))[:, None]))
