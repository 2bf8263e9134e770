"""Learn a plan for one value column of a source, from all of its cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.batch.panel import panel_of, typical_size
from netmend.models.batch.period import find_period
from netmend.models.batch.plan import Plan, learn
from netmend.models.batch.suspects import Screen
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
    periods = [settings.period or column.find_period() for column in columns]
    dense = job.reading.absent == "zero"
    sizes = sizes_for(len(job.keys) if dense else busiest(shelf.cells_in_slot), periods)
    lessons = [
        column.learn(sizes, replace(settings, period=period))
        for column, period in zip(columns, periods, strict=True)
    ]
    plans, held_out, contexts, doubts = zip(*lessons, strict=True)
    return Learned(
        sizes.parts(),
        [shelf.runner.share(plan) for plan in plans],
        list(map(list, zip(*contexts, strict=True))),
        [plan.method for plan in plans],
        [plan.errors for plan in plans],
        list(doubts),
        list(held_out),
    )


class Lesson(NamedTuple):
    """`contexts` stands for each part's `Context`."""

    plan: Plan
    held_out: HeldOut
    contexts: list[Handle]
    zeros_left_out: bool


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

    def learn(self, sizes: Sizes, settings: Settings) -> Lesson:
        shelf, runner, spans = self.shelf, self.shelf.runner, sizes.sample(self.measured_in_slot)
        task = partial(_sample, spans=spans, column=self.number)
        (sample,) = runner.derive(task, [[shelf.window(*span) for span in spans]], [self.shared])
        ((scale, screen, doubt),) = runner.map(itemgetter(slice(3)), [sample])
        sampled = runner.defer(itemgetter(3), sample), (0, sum(b - a for a, b in spans))

        spans = sizes.parts()
        shared = ([item] * len(spans) for item in (self.shared, runner.share((scale, screen))))
        windows = [shelf.window(*self.job.padded(span)) for span in spans]
        parts = runner.derive(partial(_part, column=self.number), windows, spans, *shared)
        cells, wanted = ([runner.defer(itemgetter(n), part) for part in parts] for n in (0, 1))
        panels = StoredPanels(runner, self.job.keys, cells, sizes, sampled)
        return Lesson(*learn(panels, wanted, scale, screen, settings), panels.contexts(), doubt)


def _sample(
    windows: list[list[Piece]], job: Job, spans: list[Span], column: int
) -> tuple[float, Screen, bool, Rows]:
    """The scale, the screen, whether zeros seem left out, and the sound cells."""
    values = np.hstack(list(map(partial(job.values, column=column), windows, spans)))
    doubt = job.table and job.reading.absent is None and gaps_follow_tiny_values(values)
    panel = panel_of(values, job.keys, scale := typical_size(values))
    screen = Screen.of(panel)
    return scale, screen, doubt, screen(panel).sound.cells


def _part(
    pieces: list[Piece], span: Span, job: Job, screening: tuple[float, Screen], column: int
) -> tuple[Rows, np.ndarray]:
    """The sound cells, and the packed mask of those to fill."""
    (values, inactive, _), (scale, screen) = job.stretch(pieces, span, column), screening
    sound = screen(panel_of(values, job.keys, scale)).sound
    return sound.cells, np.packbits(np.isnan(values) & ~inactive)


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
    return find_period(panel_of(matrix, np.arange(len(matrix))[:, None], float(size)))
