"""Cells in pieces that a runner keeps, from which any stretch of time can be fetched."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netmend.compute.ordering import stable_order
from netmend.run.blocks.runner import Handle, Runner, Task


class Piece(NamedTuple):
    """Cells in order of slot. `columns` has an array for each value column; NaN is missing.

    `series` has each cell's series: its number or, with shape (cells, modes), its indices.
    """

    slots: np.ndarray
    series: np.ndarray
    columns: tuple[np.ndarray, ...]

    @classmethod
    def joined(cls, pieces: Sequence["Piece"]) -> "Piece":
        """One after another, so no longer in order."""
        slots, series, columns = zip(*pieces, strict=True)
        values = tuple(map(np.concatenate, zip(*columns, strict=True)))
        return cls(np.concatenate(slots), np.concatenate(series), values)

    def pick(self, which: np.ndarray | slice) -> "Piece":
        return Piece(self.slots[which], self.series[which], tuple(c[which] for c in self.columns))

    def in_order(self) -> "Piece":
        if (self.slots[1:] >= self.slots[:-1]).all():
            return self
        return self.pick(stable_order(self.slots))

    def repeats(self, slots: int) -> np.ndarray:
        """The cells that occur again, as flat indices into series × slots."""
        cells = np.sort(self.series.astype(np.int64) * slots + self.slots)
        return cells[1:][cells[1:] == cells[:-1]]

    def between(self, start: int, stop: int) -> "Piece":
        return self.pick(slice(*np.searchsorted(self.slots, np.array([start, stop], np.int32))))


@dataclass(frozen=True)
class Shelf:
    """Piece p lies within the slots from `spans[p, 0]` up to `spans[p, 1]`."""

    runner: Runner
    pieces: list[Handle]
    spans: np.ndarray
    cells_in_slot: np.ndarray

    @classmethod
    def of(cls, runner: Runner, pieces: list[Handle], slots: int) -> "Shelf":
        spans, cells_in_slot = [], np.zeros(slots, np.int64)
        for first, counts in runner.map(_slot_counts, pieces):
            spans.append((first, first + len(counts)))
            cells_in_slot[first : first + len(counts)] += counts
        return cls(runner, pieces, np.array(spans), cells_in_slot)

    def measured_in_slot(self, column: int) -> np.ndarray:
        """`cells_in_slot`, less those in which this value column is missing."""
        counts, task = np.zeros_like(self.cells_in_slot), partial(_measured_counts, column=column)
        for (first, stop), more in zip(self.spans, self.runner.map(task, self.pieces), strict=True):
            counts[first:stop] += more
        return counts

    def window(self, start: int, stop: int) -> list[Handle]:
        """The cells of these slots, in one piece or more."""
        touched = np.flatnonzero((self.spans[:, 0] < stop) & (self.spans[:, 1] > start))
        return [
            self.pieces[p]
            if start <= self.spans[p, 0] and self.spans[p, 1] <= stop
            else self.runner.defer(Piece.between, self.pieces[p], start, stop)
            for p in touched.tolist() or [0]
        ]

    def resized(self, slots: int) -> "Shelf":
        """Without any cells past these slots."""
        if self.spans[:, 1].max() > slots:
            return Shelf.of(self.runner, self.window(0, slots), slots)
        counts = np.pad(self.cells_in_slot[:slots], (0, max(slots - len(self.cells_in_slot), 0)))
        return replace(self, cells_in_slot=counts)

    def stretches(self, least: float = 0) -> list[tuple[int, int]]:
        """Time cut so that each stretch has about one piece's worth of cells, at `least` a slot."""
        size, totals = (
            self.runner.budget.piece_cells,
            np.cumsum(np.maximum(self.cells_in_slot, least)),
        )
        inner = np.searchsorted(totals, np.arange(size, totals[-1], size)) + 1
        cuts = np.unique([0, *inner, len(totals)]).tolist()
        return list(pairwise(cuts))

    def regrouped(self, merge: Task, *shared: Handle) -> "Shelf":
        """One piece for each stretch, made by `merge(pieces, *shared)`."""
        windows = [self.window(*stretch) for stretch in self.stretches()]
        pieces = self.runner.derive(merge, windows, *([item] * len(windows) for item in shared))
        del windows
        return Shelf.of(self.runner, pieces, len(self.cells_in_slot))


def as_matrix(
    pieces: list[Piece], series: int, span: tuple[int, int], column: int, absent: np.generic
) -> np.ndarray:
    """One column of cells that lie within the span, with shape (series, slots)."""
    matrix = np.full((series, span[1] - span[0]), absent)
    for piece in pieces:
        cells = np.multiply(piece.series, matrix.shape[1], dtype=np.int64)
        cells += piece.slots - span[0]
        matrix.ravel()[cells] = piece.columns[column]
    return matrix


def _measured_counts(piece: Piece, column: int) -> np.ndarray:
    first, counts = _slot_counts(piece)
    return counts - np.bincount(
        piece.slots[np.isnan(piece.columns[column])] - first, None, len(counts)
    )


def _slot_counts(piece: Piece) -> tuple[int, np.ndarray]:
    first, stop = (int(piece.slots[0]), int(piece.slots[-1]) + 1) if len(piece.slots) else (0, 0)
    if 16 * (stop - first) > len(piece.slots):
        return first, np.bincount(piece.slots - first)
    edges = np.arange(first, stop + 1, dtype=piece.slots.dtype)
    return first, np.diff(np.searchsorted(piece.slots, edges))
