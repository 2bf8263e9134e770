"""From the value columns' own units to numbers near 1, which float32 can hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netmend.cells import nothing_observed
from netmend.compute.rows import Rows
from netmend.models.batch.panel import Panel
from netmend.models.statistics import row_quantiles

HEADROOM = 30  # times a series' range: any more distance from zero is taken off as an offset
SOME_SLOTS = 400


class Units(NamedTuple):
    """A value is `offset + scale * number`. The columns' series follow one another."""

    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray) -> "Units":
        offset = _offsets(column)
        return cls(offset, np.full(len(column), _scale(column, offset)))

    @classmethod
    def joined(cls, columns: Sequence["Units"]) -> "Units":
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def panel(self, columns: Sequence[np.ndarray], keys: np.ndarray, start: int = 0) -> Panel:
        """The columns' measured cells. With several, the column is one more mode of the keys."""
        parts = []
        for number, column in enumerate(columns):
            own = slice(number * len(keys), (number + 1) * len(keys))
            if self.offset[own].any():
                column = column - self.offset[own, None]
            with np.errstate(over="ignore"):
                parts.append(Rows.of_matrix(column, self.scale[own][0]))
        cells = stacked(parts)
        np.clip(cells.values, -1e15, 1e15, out=cells.values)  # Squares must stay within float32.
        return Panel(cells, stacked_keys(keys, len(columns)), columns[0].shape[1], start)

    def restore(self, numbers: np.ndarray, series: np.ndarray) -> np.ndarray:
        return numbers * self.scale.take(series) + self.offset.take(series)


def stacked(parts: Sequence[Rows]) -> Rows:
    fields = zip(*((part.lengths, part.columns, part.values) for part in parts), strict=True)
    lengths, slots, values = map(np.concatenate, fields)
    return Rows(np.append(0, lengths.cumsum()), slots, values)


def stacked_keys(keys: np.ndarray, columns: int) -> np.ndarray:
    if columns == 1:
        return keys
    numbers = np.arange(columns, dtype=keys.dtype).repeat(len(keys))
    return np.column_stack([np.tile(keys, (columns, 1)), numbers])


def _offsets(column: np.ndarray) -> np.ndarray:
    some = column[:, :: column.shape[1] // SOME_SLOTS + 1].astype(float)
    low, high = row_quantiles(some, np.array([[0.1], [0.9]]))
    # Only far past the headroom is it worth it, since ratios between series are lost.
    far = (high > low) & (np.abs(low) / HEADROOM**2 > high - low)
    return np.where(far, low - np.sign(low) * HEADROOM * np.where(far, high - low, 0), 0)


def _scale(column: np.ndarray, offset: np.ndarray) -> float:
    """The mean size but for the very largest, so that each column's errors count alike."""
    values = column - offset[:, None] if offset.any() else column
    sizes = np.abs(values[values == values])
    if not len(sizes):
        raise nothing_observed()
    sizes = sizes[sizes != 0]
    sizes = sizes[:: len(sizes) // 100_000 + 1].astype(float)
    if not len(sizes):
        return 1.0
    cap = np.quantile(sizes, 0.99, method="lower")
    return float(cap * (np.minimum(sizes, cap) / cap).mean())
