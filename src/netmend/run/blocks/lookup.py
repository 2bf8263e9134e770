"""Rows of labels as numbers, a column at a time: hashing a million whole rows is far slower."""

from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.compute.distinct import distinct_rows
from netmend.compute.jit import kernel
from netmend.parsing.columns import encode

SPARSE = 16  # past this many possible rows for each known one, they are searched for
UNKNOWN = -1


def distinct(table: pl.DataFrame, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each combination of these columns' values, and each row's combination."""
    encoded = [encode(table[name]) for name in names]
    lengths = [len(values) for values, _ in encoded]
    found, numbers = distinct_rows([codes for _, codes in encoded], lengths, len(table))
    rows = np.empty(len(found), np.uint32)
    rows[numbers[::-1]] = np.arange(len(table), dtype=np.uint32)[::-1]
    return rows, numbers


def places_among(values: pl.Series, known: pl.Series) -> np.ndarray:
    """Each value's index into `known`, or `UNKNOWN`."""
    book = known.alias("value").to_frame().with_row_index()
    own = values.alias("value").to_frame()
    matched = own.join(book, "value", "left", nulls_equal=True, maintain_order="left")
    return matched["index"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy(writable=True)


class _Level(NamedTuple):
    """A column's `values`, and which of them follow each combination of the columns before it.

    `occurring` has those pairs as flat indices; `direct`, unless empty, has their places in it.
    """

    values: pl.Series
    occurring: np.ndarray
    direct: np.ndarray


class Lookup:
    """Gives each row of a table the number of the row of `known` that it repeats, or `UNKNOWN`."""

    def __init__(self, known: pl.DataFrame, names: list[str], numbers: np.ndarray) -> None:
        self.levels: list[_Level] = []
        places, count = np.zeros(len(known), np.int32), 1
        for name in names:
            values, codes = encode(known[name])
            pairs, places = distinct_rows([places, codes], [count, len(values)], len(known))
            occurring, size = pairs[:, 0] * len(values) + pairs[:, 1], count * len(values)
            direct = np.full(size if size <= SPARSE * len(known) else 0, UNKNOWN, np.int32)
            if len(direct):
                direct[occurring] = np.arange(len(occurring))
            self.levels.append(_Level(values, occurring, direct))
            count = len(occurring)
        self.numbers = np.full(count + 1, UNKNOWN, np.int32)
        self.numbers[places] = numbers

    def __call__(self, table: pl.DataFrame) -> np.ndarray:
        places = np.zeros(len(table), np.int32)
        for values, occurring, direct in self.levels:
            own, codes = encode(table[values.name])
            codes = np.require(codes, requirements="W")  # Or the kernel is compiled twice.
            _descend(places, codes, places_among(own, values), len(values), occurring, direct)
        return self.numbers.take(places)


@kernel
def _descend(
    places: np.ndarray,
    codes: np.ndarray,
    known: np.ndarray,
    width: int,
    occurring: np.ndarray,
    direct: np.ndarray,
) -> None:
    """Go on to the next column, in which a row has the value `known[codes[row]]` of `width`."""
    for row in range(len(places)):
        flat = places[row] * width + known[codes[row]]
        if places[row] == UNKNOWN or known[codes[row]] == UNKNOWN:
            places[row] = UNKNOWN
        elif len(direct):
            places[row] = direct[flat]
        else:
            at = min(np.searchsorted(occurring, flat), len(occurring) - 1)
            places[row] = at if occurring[at] == flat else UNKNOWN
