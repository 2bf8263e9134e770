"""The latest slots' cells and coefficients, which the Newton solver goes over again."""

import numpy as np

from netmend.compute.rows import Rows
from netmend.models.cp.blocks import Block


class SlotWindow:
    def __init__(self, width: int) -> None:
        self.starts = np.zeros(1, np.int64)
        self.series = np.zeros(0, np.int32)
        self.values = np.zeros(0, np.float32)
        self.coefficients = np.zeros((0, width), np.float32)

    def __len__(self) -> int:
        return len(self.coefficients)

    def append(self, rows: np.ndarray, values: np.ndarray, coefficients: np.ndarray) -> None:
        self.starts = np.concatenate([self.starts, self.starts[-1:] + len(rows)])
        self.series = np.concatenate([self.series, rows], dtype=np.int32)
        self.values = np.concatenate([self.values, values])
        self.coefficients = np.concatenate([self.coefficients, coefficients[None]])

    def excess(self, slots: int, cells: int) -> int:
        """How many of the oldest slots must go, to leave at most so many slots and cells."""
        return max(len(self) - slots, int(np.searchsorted(self.starts, len(self.values) - cells)))

    def drop(self, slots: int) -> None:
        first = self.starts[slots]
        self.starts, self.coefficients = self.starts[slots:] - first, self.coefficients[slots:]
        self.series, self.values = self.series[first:], self.values[first:]

    def renumber(self, kept: np.ndarray) -> None:
        stays = np.isin(self.series, kept)
        self.starts = np.concatenate([[0], np.cumsum(stays)])[self.starts]
        self.series = np.searchsorted(kept, self.series[stays]).astype(np.int32)
        self.values = self.values[stays]

    def block(self, slots: int, coords: np.ndarray) -> Block:
        """The oldest `slots` slots, as the batch engine takes them."""
        cells = self.starts[slots]
        series: np.ndarray = self.series[:cells]
        if len(coords) > cells:
            present, series = np.unique(series, return_inverse=True)
            coords = coords[present]
        by_slot = Rows(self.starts[: slots + 1], series.astype(np.int32), self.values[:cells])
        return Block(by_slot, by_slot.transposed(len(coords)), coords)
