"""The panels, kept by a runner, so that a fill learns from more than fits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from netmend.cells import Cells
from netmend.compute.rows import Rows
from netmend.compute.threads import serial_blas
from netmend.models.batch.context import Context, first_cells, last_cells
from netmend.models.batch.panel import Panel
from netmend.models.batch.panels import STRETCHES, Panels, Task, excerpt
from netmend.models.cp.blocks import Blocks
from netmend.run.blocks.budget import Budget
from netmend.run.blocks.pieces import Piece, Shelf
from netmend.run.blocks.runner import Handle, Runner
from netmend.run.blocks.sizes import Sizes, Span
from netmend.run.blocks.tensor import blocks_of_shelf


class StoredPanels(Panels):
    """`parts` stand for the `Rows` of `sizes.parts()`, and `sample` for those of a sample."""

    def __init__(
        self,
        runner: Runner,
        keys: np.ndarray,
        parts: list[Handle],
        sizes: Sizes,
        sample: tuple[Handle, Span],
    ) -> None:
        super().__init__(keys, sizes.slots, len(parts))
        self.runner, self.parts, self.sizes, self.sample = runner, parts, sizes, sample
        self.spans = sizes.parts()

    def map(self, task: Task, *more: Iterable[Any]) -> Iterable[Any]:
        return self.runner.map(_on_panel, *self._calls(task), *more)

    def derive(self, task: Task, *more: Iterable[Any]) -> list[Handle]:
        return self.runner.derive(_on_panel, *self._calls(task), *more)

    def map_in_context(self, task: Task, *more: Iterable[Any]) -> Iterable[Any]:
        def in_context(panel: Panel, context: Context, *items: Any) -> Any:
            return task(context.around(panel), *items)

        return self.map(in_context, self.contexts(), *more)

    def contexts(self) -> list[Handle]:
        """Each part's `Context`: the nearest cells are handed on from part to part, both ways."""
        runner, nothing = self.runner, Rows.empty(np.zeros(len(self.keys), np.int64))
        sides = []
        for nearest, way in ((last_cells, 1), (first_cells, -1)):
            side, task = [runner.share(nothing)], partial(nearest, count=self.sizes.context)
            for call in list(zip(*self._calls(task), strict=True))[::way][:-1]:
                side += runner.derive(_on_panel, *([item] for item in (*call, side[-1])))
            sides.append(side[::way])
        return [runner.defer(Context, *pair, self.sizes.reach) for pair in zip(*sides, strict=True)]

    def where(self, task: Task, *more: Iterable[Any]) -> "StoredPanels":
        parts = self.derive(lambda panel, *items: panel.cells.where(task(panel, *items)), *more)
        return StoredPanels(self.runner, self.keys, parts, self.sizes, self.sample)

    def blocks(self, cells_of: Callable[[Panel], Cells], shape: tuple, rank: int) -> Blocks:
        shelf = Shelf.of(self.runner, self.derive(partial(_piece, cells_of)), shape[-1])
        # Blocks are sized for two at once on any runner, since the answer depends on their cuts.
        budget = Budget(self.runner.budget.total, max(self.runner.budget.tasks, 2))
        builder = self.runner.for_tasks_of(0.99 * budget.room)
        return blocks_of_shelf(replace(shelf, runner=builder), None, shape, rank, budget)

    def on_sample(self, task: Task) -> Any:
        cells, span = self.sample
        (result,) = self.runner.map(_on_panel, [(task, self.keys)], [cells], [span])
        return result

    def on_excerpt(self, matrix_of: Callable[[Panel], np.ndarray], task: Task, slots: int) -> Any:
        share = min(slots, max(self.sizes.excerpt, self.sizes.width)) / self.slots
        stretches = max(STRETCHES // self.count, 1)
        parts = self.derive(partial(excerpt, matrix_of=matrix_of, share=share, stretches=stretches))
        (result,) = self.runner.map(_on_joined, [task], [parts])
        return result

    def _calls(self, task: Task) -> tuple[list[Any], ...]:
        return [self.runner.share((task, self.keys))] * self.count, self.parts, self.spans


def _on_panel(shared: tuple[Task, np.ndarray], cells: Rows, span: Span, *more: Any) -> Any:
    (task, keys), (start, stop) = shared, span
    with serial_blas():
        return task(Panel(cells, keys, stop - start, start), *more)


def _on_joined(task: Task, parts: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    with serial_blas():
        return task(*map(np.hstack, zip(*parts, strict=True)))


def _piece(cells_of: Callable[[Panel], Cells], panel: Panel) -> Piece:
    """The tensor's last mode takes the place of time."""
    cells = cells_of(panel)
    last, others = (np.ascontiguousarray(cells.coords[:, mode]) for mode in (-1, slice(-1)))
    return Piece(last, others, (cells.values,)).in_order()
