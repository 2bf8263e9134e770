"""Measured cells of series × time, and searches among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from netmend.compute.distinct import distinct_rows
from netmend.compute.jit import kernel
from netmend.compute.rows import Rows


class Spots(NamedTuple):
    """Cells of a panel, in order of series and then slot. Both arrays are int32."""

    series: np.ndarray
    slots: np.ndarray

    def pick(self, which: np.ndarray | slice) -> "Spots":
        return Spots(self.series[which], self.slots[which])


class Neighbours(NamedTuple):
    """The nearest measurement on each side of some spots, as places among a panel's cells.

    Where a side has none, it names the other side's and its distance is `FAR`.
    """

    left: np.ndarray
    right: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @property
    def right_share(self) -> np.ndarray:
        return self.before / (self.before + self.after)

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        left = values.take(self.left)
        return left + self.right_share * (values.take(self.right) - left)

    def one_sided(self, blind: np.ndarray | None) -> "Neighbours":
        """Without the right neighbour where `blind` is 1, and the left where it is −1."""
        if blind is None:
            return self
        no_left, no_right = (blind < 0) & (self.after < FAR), (blind > 0) & (self.before < FAR)
        return Neighbours(
            np.where(no_left, self.right, self.left),
            np.where(no_right, self.left, self.right),
            np.where(no_left, FAR, self.before),
            np.where(no_right, FAR, self.after),
        )


FAR = 1e6


@dataclass(frozen=True)
class Panel:
    """`cells` has a row for each series, with slots in order; slot 0 is slot `start` of all time.

    `keys`, of shape (series, modes), gives each series' index in each mode but time.
    """

    cells: Rows
    keys: np.ndarray
    slots: int
    start: int = 0

    @property
    def size(self) -> int:
        return len(self.cells.values)

    @cached_property
    def spots(self) -> Spots:
        return Spots(self.cells.owners(), self.cells.columns)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.cells.lengths

    @cached_property
    def groupings(self) -> list[np.ndarray]:
        """Ways to put series in groups, numbered from 0: all together, then by up to two modes."""
        modes = [np.unique(mode, return_inverse=True)[1] for mode in self.keys.T]
        shared = [mode for mode in modes if 0 < mode.max() < len(self.keys) / 2]
        return [np.zeros(len(self.keys), np.int64), *shared[:2]]

    @property
    def times(self) -> np.ndarray:
        """The panel's slots, counted in all time."""
        return np.arange(self.start, self.start + self.slots)

    def places(self, spots: Spots) -> np.ndarray:
        """Where spots lie in a flattened matrix of series × slots."""
        return spots.series * np.int64(self.slots) + spots.slots

    def rows(self, series: slice, keys: np.ndarray) -> "Panel":
        """Some series that follow one another, under new keys."""
        starts = self.cells.starts[series.start : series.stop + 1]
        slots, values = (field[starts[0] : starts[-1]] for field in self.cells[1:])
        return replace(self, cells=Rows(starts - starts[0], slots, values), keys=keys)

    def where(self, kept: np.ndarray) -> "Panel":
        return replace(self, cells=self.cells.where(kept))

    def unpacked(self, bits: np.ndarray) -> np.ndarray:
        """The mask of series × slots that `np.packbits` made these from."""
        mask = np.unpackbits(bits, count=len(self.keys) * self.slots)
        return mask.view(bool).reshape(-1, self.slots)

    def series_sums(self, of_cells: np.ndarray) -> np.ndarray:
        return self.cells.reduce(np.add, of_cells.astype(np.float32, copy=False))

    def series_means(self, of_cells: np.ndarray) -> np.ndarray:
        return self.series_sums(of_cells) / np.maximum(self.counts, 1).astype(np.float32)

    def jumps(self, of_cells: np.ndarray) -> np.ndarray:
        """How far each cell's number lies from the line between its neighbours' numbers."""
        jumps = np.empty(self.size, np.float32)
        _jumps(self.cells._replace(values=of_cells.astype(np.float32, copy=False)), jumps)
        return jumps

    def neighbours(self, spots: Spots, itself: bool = False) -> Neighbours:
        """A measured spot is its own neighbour only with `itself`, or if it has no other."""
        count = len(spots.slots)
        places, distances = np.empty((2, count), np.int64), np.empty((2, count), np.float32)
        found = Neighbours(*places, *distances)
        _find_neighbours(self.cells, spots, itself, found)
        return found


@kernel
def _jumps(cells: Rows, jumps: np.ndarray) -> None:
    for series in range(len(cells.starts) - 1):
        own = slice(cells.starts[series], cells.starts[series + 1])
        slots, values, out = cells.columns[own], cells.values[own], jumps[own]
        for k in range(len(values) - 2):
            share = np.float32(slots[k + 1] - slots[k]) / np.float32(slots[k + 2] - slots[k])
            out[k + 1] = values[k + 1] - values[k] - share * (values[k + 2] - values[k])
        if len(values):
            inward = min(len(values) - 1, 1)
            out[0], out[-1] = values[0] - values[inward], values[-1] - values[-1 - inward]


@kernel
def _find_neighbours(cells: Rows, spots: Spots, itself: bool, found: Neighbours) -> None:
    series, first, end, place = -1, 0, 0, 0
    for spot in range(len(spots.slots)):
        slot = spots.slots[spot]
        if spots.series[spot] != series or slot < spots.slots[spot - 1]:
            series = spots.series[spot]
            first, end = cells.starts[series], cells.starts[series + 1]
            place, beyond = first, end
            while place < beyond:
                middle = (place + beyond) // 2
                place, beyond = (
                    (middle + 1, beyond) if cells.columns[middle] < slot else (place, middle)
                )
        while place < end and cells.columns[place] < slot:
            place += 1
        left, right = place - 1, place
        if not itself and place < end and cells.columns[place] == slot:
            right += 1
        found.before[spot] = slot - cells.columns[left] if left >= first else FAR
        found.after[spot] = cells.columns[right] - slot if right < end else FAR
        if left < first and right >= end:
            left = right = min(first, len(cells.columns) - 1)
        found.left[spot] = left if left >= first else right
        found.right[spot] = right if right < end else left


def spots_where(mask: np.ndarray, first_series: int = 0, first_slot: int = 0) -> Spots:
    series, slots = np.divmod(np.flatnonzero(mask).astype(np.int32), np.int32(mask.shape[1]))
    return Spots(series + np.int32(first_series), slots + np.int32(first_slot))


def mirrors(keys: np.ndarray) -> np.ndarray:
    """For each series (i, j, …) the number of the series (j, i, …), or −1 if there is none."""
    if keys.shape[1] < 2:
        return np.full(len(keys), -1)
    swapped = keys[:, [1, 0, *range(2, keys.shape[1])]]
    both = np.concatenate([keys, swapped])
    distinct, names = distinct_rows(both.T, (both.max(axis=0) + 1).tolist(), len(both))
    number = np.full(len(distinct), -1)
    number[names[: len(keys)]] = np.arange(len(keys))
    return np.where(keys[:, 0] == keys[:, 1], -1, number[names[len(keys) :]])
