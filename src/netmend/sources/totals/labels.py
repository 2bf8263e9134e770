"""Rows of labels, which is all that matching totals to series needs of either."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns
from netmend.parsing.numbers import parse_numbers
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.sources.arrays import libraries_of

Row = tuple[str, ...]


class UnknownLabels(NetmendError):
    """`known` marks the rows that did match."""

    known: np.ndarray


class Labels(NamedTuple):
    """Each of `rows` has a label for each of the `keys`."""

    keys: tuple[str, ...]
    rows: list[Row]

    @classmethod
    def of_series(cls, dataset: Dataset) -> "Labels":
        columns = [
            np.array(list(map(as_text, mode.labels)), object)[indices]
            for mode, indices in zip(dataset.modes, dataset.keys.T, strict=False)
        ]
        rows: list[Row] = [*zip(*columns, strict=True)] if columns else [()]
        return cls(tuple(mode.name for mode in dataset.modes), rows)

    @classmethod
    def of_table(cls, table: pl.DataFrame) -> "Labels":
        keys = data_columns(table)
        return cls(tuple(keys), [tuple(map(as_text, row)) for row in table.select(keys).rows()])

    def find(self, key: str) -> str | None:
        """The key of this name, in whatever letter case."""
        return next((own for own in self.keys if own.casefold() == key.casefold()), None)

    def select(self, keys: Sequence[str]) -> list[Row]:
        places = [self.keys.index(self.find(key)) for key in keys]
        return [tuple(row[place] for place in places) for row in self.rows]

    def column(self, key: str) -> list[str]:
        return [label for (label,) in self.select([key])]


class Index:
    """Numbers distinct rows, and finds them in whatever letter case where that is not ambiguous."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._numbers: dict[Row, int] = {}
        self.codes = np.array([self._numbers.setdefault(r, len(self._numbers)) for r in rows], int)
        self.rows = list(self._numbers)
        self._folded: dict[Row, int] = {}
        for row, number in self._numbers.items():
            self._folded[_folded(row)] = -1 if _folded(row) in self._folded else number

    def find(self, rows: Iterable[Row]) -> np.ndarray:
        """-1 for a row that is not there."""
        exact, folded = self._numbers, self._folded
        return np.array([exact[r] if r in exact else folded.get(_folded(r), -1) for r in rows], int)

    def require(self, rows: Sequence[Row], what: str, where: str, remedy: str) -> np.ndarray:
        if ((numbers := self.find(rows)) < 0).any():
            unknown = dict.fromkeys(shown(rows[n]) for n in np.flatnonzero(numbers < 0).tolist())
            error = UnknownLabels(
                f"{what} {listed(list(unknown), 4)} match{'es' * (len(unknown) == 1)} nothing in "
                f"{where}, which has {listed(list(map(shown, self.rows)), 4)}; {remedy}"
            )
            error.known = numbers >= 0
            raise error
        return numbers


def as_text(label: Any) -> str:
    """Alike for a label from a file and from a frame, where 7 may have become 7.0."""
    whole = isinstance(label, float) and label.is_integer()
    return "" if label is None else str(int(label) if whole else label).strip()


def shown(row: Row) -> str:
    return "->".join(row)


def plain_table(given: Any, what: str, reading: Reading) -> pl.DataFrame:
    """A file or a frame that has no time column."""
    if isinstance(given, str | os.PathLike):
        from netmend.sources.files.read import read_table

        table = read_table(given, reading)
    elif "pandas" in libraries_of(given) and hasattr(given, "columns"):
        from netmend.sources.pandas_frames import to_polars

        frame = given.reset_index(drop=not any(given.index.names))
        table = pl.DataFrame([to_polars(str(name), column) for name, column in frame.items()])
    elif isinstance(given, pl.DataFrame | pl.LazyFrame):
        table = given.lazy().collect()
    else:
        raise NetmendError(f"{what} must be a file or a table, not a {type(given).__name__}")
    if table.is_empty():
        raise NetmendError(f"the table of {what} has no rows")
    return table


def numbers_in(table: pl.DataFrame, name: str | None, reading: Reading) -> np.ndarray:
    """An optional column of numbers, in which a blank is 1."""
    if name is None:
        return np.ones(len(table))
    return np.nan_to_num(parse_numbers(table, name, reading.decimal).floats.astype(float), nan=1)


def _folded(row: Row) -> Row:
    return tuple(label.casefold() for label in row)
