"""All the measured cells, as panels that follow one another in time: all that `learn` sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from netmend.cells import Cells
from netmend.models.batch.panel import Panel
from netmend.models.cp.blocks import Blocks, blocks_of

STRETCHES = 8  # of an excerpt

Task = Callable[..., Any]
# One number for each of a panel's cells.
OfCells = Callable[[Panel], np.ndarray]


class Panels(ABC):
    """Tasks take a panel, then one item from each list in `more`. They run where the panel is."""

    def __init__(self, keys: np.ndarray, slots: int, count: int) -> None:
        self.keys, self.slots, self.count = keys, slots, count

    @abstractmethod
    def map(self, task: Task, *more: Iterable[Any]) -> Iterable[Any]:
        """Each panel's result, in order."""

    @abstractmethod
    def derive(self, task: Task, *more: Iterable[Any]) -> list[Any]:
        """Results that stay with their panels, to be passed to later tasks."""

    @abstractmethod
    def where(self, task: Task, *more: Iterable[Any]) -> "Panels":
        """The cells that the task's masks keep."""

    @abstractmethod
    def blocks(self, cells_of: Callable[[Panel], Cells], shape: tuple, rank: int) -> Blocks:
        """For a fit of this rank, the tensor that has all the panels' `cells_of`."""

    @abstractmethod
    def map_in_context(self, task: Task, *more: Iterable[Any]) -> Iterable[Any]:
        """`map`, with each panel lengthened by its `Context`."""

    @abstractmethod
    def on_sample(self, task: Task) -> Any:
        """The task's result on one panel that stands for them all."""

    @abstractmethod
    def on_excerpt(self, matrix_of: Callable[[Panel], np.ndarray], task: Task, slots: int) -> Any:
        """The task's result on up to this many columns of the panels' matrices, and their times."""

    def total(self, task: Callable[[Panel], np.ndarray]) -> np.ndarray:
        """The sum of the results, made in the first one's place."""
        return reduce(iadd, self.map(task))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.total(lambda panel: panel.counts)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def series_means(self, *of_cells: OfCells) -> np.ndarray:
        """Shape (len(of_cells), series)."""
        sums = self.total(lambda panel: np.array([panel.series_sums(f(panel)) for f in of_cells]))
        return sums / np.maximum(self.counts, 1).astype(np.float32)


class Whole(Panels):
    """One panel, in memory."""

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel.keys, panel.slots, 1)
        self.panel = panel

    def map(self, task: Task, *more: Iterable[Any]) -> list[Any]:
        return list(map(task, [self.panel], *more))

    derive = map_in_context = map

    def where(self, task: Task, *more: Iterable[Any]) -> "Whole":
        return Whole(self.panel.where(*self.map(task, *more)))

    def blocks(self, cells_of: Callable[[Panel], Cells], shape: tuple, rank: int) -> Blocks:
        return blocks_of(cells_of(self.panel))

    def on_sample(self, task: Task) -> Any:
        return task(self.panel)

    def on_excerpt(self, matrix_of: Callable[[Panel], np.ndarray], task: Task, slots: int) -> Any:
        return task(*excerpt(self.panel, matrix_of, slots / self.slots, STRETCHES))


def excerpt(
    panel: Panel, matrix_of: Callable[[Panel], np.ndarray], share: float, stretches: int
) -> tuple[np.ndarray, np.ndarray]:
    """A share of the matrix's columns, in evenly spread stretches, and their slots of all time."""
    chosen = np.arange(panel.slots)[::-1] * stretches % panel.slots < share * panel.slots
    return matrix_of(panel).compress(chosen, axis=1), panel.times[chosen]
