"""Cells grouped by row, as in a compressed sparse matrix."""

from typing import NamedTuple

import numpy as np

from netmend.compute.jit import kernel


class Rows(NamedTuple):
    """Row i holds the cells from `starts[i]` to `starts[i + 1]`. Types: int64, int32, float32."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, lengths: np.ndarray) -> "Rows":
        starts = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)
        return cls(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32))

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, scale: float = 1.0) -> "Rows":
        """The cells of a matrix that are not NaN, divided by `scale`."""
        seen = matrix == matrix
        where = np.flatnonzero(seen)
        rows = cls.empty(np.diff(np.searchsorted(where, np.arange(len(seen) + 1) * seen.shape[1])))
        np.divide(matrix.ravel()[where], scale, out=rows.values, dtype=float, casting="unsafe")
        rows.columns[:] = where - rows.spread(np.arange(len(seen)) * seen.shape[1])
        return rows

    @classmethod
    def of_cells(cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, n: int) -> "Rows":
        """Group cells into `n` rows, keeping their order within each."""
        grouped = cls.empty(np.bincount(rows, minlength=n))
        cells = (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))
        _scatter(*cells, values.astype(np.float32, copy=False), grouped)
        return grouped

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def spread(self, for_each_row: np.ndarray) -> np.ndarray:
        """Repeat each row's number for each of its cells."""
        return np.repeat(for_each_row, self.lengths)

    def reduce(self, operation: np.ufunc, of_cells: np.ndarray) -> np.ndarray:
        """Combine each row's numbers, one for each cell; an empty row gives 0."""
        result, filled = np.zeros(len(self.starts) - 1, np.float32), self.lengths > 0
        result[filled] = operation.reduceat(of_cells, self.starts[:-1][filled])
        return result

    def owners(self) -> np.ndarray:
        """The row of each cell."""
        return self.spread(np.arange(len(self.starts) - 1, dtype=np.int32))

    def where(self, kept: np.ndarray) -> "Rows":
        places = np.flatnonzero(kept)
        return Rows(np.searchsorted(places, self.starts), self.columns[places], self.values[places])

    def transposed(self, width: int) -> "Rows":
        return Rows.of_cells(self.columns, self.owners(), self.values, width)


@kernel
def _scatter(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, grouped: Rows) -> None:
    free = grouped.starts.copy()
    for cell in range(len(rows)):
        place = free[rows[cell]]
        free[rows[cell]] += 1
        grouped.columns[place] = columns[cell]
        grouped.values[place] = values[cell]
