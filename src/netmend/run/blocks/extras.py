"""Columns with no role that change within a series, as whole numbers that travel with the cells."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from netmend.run.blocks.lookup import places_among
from netmend.run.blocks.runner import Runner
from netmend.run.blocks.scan import Batch, Scan
from netmend.sources.long import ALL, Carried

ENTRY_BYTES = 60  # beside its text, while the distinct entries are collected
# No entry is -1, so bits are flipped to give that code to a NaN that no program makes.
_FLIPPED = ~0x7FF4_0000_0000_0001
_NO_ROWS = np.empty((0, 0), np.int64)


@dataclass(frozen=True)
class Listed(Carried):
    """Remarks and the like, whose `column` has each distinct entry once."""

    def codes(self, entries: pl.Series) -> np.ndarray:
        return places_among(entries, self.column).astype(np.int64)


@dataclass(frozen=True)
class Numeric(Carried):
    """Numbers and times, which need no list: `rows` has their bits, and `column` only the type."""

    def codes(self, entries: pl.Series) -> np.ndarray:
        bits = entries.to_physical().fill_null(0).to_numpy().astype(self._kind).view(np.int64)
        return np.where(entries.is_null().to_numpy(), -1, bits ^ _FLIPPED)

    def gather(self, shape: tuple[int, int], window: slice = ALL) -> pl.Series:
        codes = np.broadcast_to(self.rows, shape)[:, window].T.ravel()
        numbers = pl.Series(self.column.name, (codes ^ _FLIPPED).view(self._kind))
        numbers = numbers.set(pl.Series(codes == -1), None)
        return numbers.cast(self.column.to_physical().dtype).cast(self.column.dtype)

    @property
    def _kind(self) -> Any:
        dtype = self.column.dtype
        return np.float64 if dtype.is_float() else np.uint64 if dtype == pl.UInt64 else np.int64


Extra = Listed | Numeric


def extras_of(scan: Scan, columns: pl.DataFrame, runner: Runner) -> tuple[Extra, ...]:
    """One for each of these columns. Listing the entries of text takes a pass of its own."""
    plain = [own for own in columns.clear() if _is_plain(own)]
    lists = [own for own in columns.clear() if not _is_plain(own)]
    task = partial(_distinct_entries, names=[own.name for own in lists])
    for more in runner.map(task, scan.batches(runner.budget.piece_cells) if lists else []):
        pairs = zip(lists, more, strict=True)
        lists = [pl.concat(pair).unique(maintain_order=True) for pair in pairs]
        longest = max(lists, key=len)
        runner.budget.require(
            sum(len(own) * ENTRY_BYTES + 2 * own.estimated_size() for own in lists),
            f"keeping the {len(longest):,} or more different entries of column {longest.name!r}",
            "drop that column",
        )
    return *(Numeric(own, _NO_ROWS) for own in plain), *(Listed(own, _NO_ROWS) for own in lists)


def _is_plain(column: pl.Series) -> bool:
    dtype = column.dtype
    narrow = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)
    return narrow or dtype.is_float() or dtype.is_temporal()


def _distinct_entries(batch: Batch, names: list[str]) -> list[pl.Series]:
    return [own.unique(maintain_order=True) for own in batch.read().select(names)]
