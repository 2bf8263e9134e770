"""When each series of a table existed, found a stretch of time at once."""

from functools import partial
from typing import NamedTuple

import numpy as np

from netmend.run.blocks.pieces import Piece, Shelf
from netmend.slots.lifespans import far_longer

NEVER = np.iinfo(np.int32).max


class Record(NamedTuple):
    """For each series: its first and last measured slots, its cells, and the gaps between them."""

    first: np.ndarray
    last: np.ndarray
    cells: np.ndarray
    gaps: np.ndarray
    longest: np.ndarray

    def lifespans(self, slots: int, keep_unseen: bool, week: float) -> np.ndarray:
        """Each series' first active slot and its stop, shape (2, series): `outside_lifespans`."""
        mean = (self.last - self.first + 1 - self.cells) / np.maximum(self.gaps, 1)
        late = far_longer(self.first, self.longest, mean, week)
        early = far_longer(slots - 1 - self.last, self.longest, mean, week)
        spans = np.array([np.where(late, self.first, 0), np.where(early, self.last + 1, slots)])
        return np.where(self.cells > 0, spans, [[0], [slots * keep_unseen]])


def record_of(shelf: Shelf, column: int, series: int, absent_is_zero: bool) -> Record:
    stretches = shelf.stretches()
    task = partial(_record, column=column, count=series, absent_is_zero=absent_is_zero)
    return shelf.runner.reduce(_joined, task, [shelf.window(*s) for s in stretches], stretches)


def _record(
    pieces: list[Piece], span: tuple[int, int], column: int, count: int, absent_is_zero: bool
) -> Record:
    piece = Piece.joined(pieces)
    missing, width = np.isnan(piece.columns[column]), span[1] - span[0]
    cells = piece.series.astype(np.int64) * (width + 1) + piece.slots - span[0]
    # Runs of measured cells. A spare slot after each series keeps them apart.
    listed = np.sort(cells[missing if absent_is_zero else ~missing])
    if absent_is_zero:
        stops = np.union1d(listed, np.arange(count) * (width + 1) + width)
        starts = np.append(0, stops[:-1] + 1)
        starts, stops = starts[starts < stops], stops[starts < stops]
    else:
        starts = listed[np.diff(listed, prepend=-2) > 1]
        stops = listed[np.diff(listed, append=count * (width + 1) + 1) > 1] + 1
    series, slots = np.divmod(starts, width + 1)
    first, last, longest = np.full(count, NEVER, np.int64), np.full(count, -1), np.zeros(count, int)
    np.minimum.at(first, series, slots + span[0])
    np.maximum.at(last, series, slots + span[0] + stops - starts - 1)
    np.maximum.at(longest, series[1:], (starts[1:] - stops[:-1]) * (series[1:] == series[:-1]))
    gaps = np.maximum(np.bincount(series, minlength=count) - 1, 0)
    seen = np.bincount(series, stops - starts, count)
    return Record(*(part.astype(np.int32) for part in (first, last, seen, gaps, longest)))


def _joined(early: Record, late: Record) -> Record:
    between = np.where((early.cells > 0) & (late.cells > 0), late.first - 1 - early.last, 0)
    return Record(
        np.minimum(early.first, late.first),
        np.maximum(early.last, late.last),
        early.cells + late.cells,
        early.gaps + late.gaps + (between > 0),
        np.maximum.reduce([early.longest, late.longest, between]),
    )
