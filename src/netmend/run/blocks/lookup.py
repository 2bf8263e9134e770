"""Rows of labels as numbers, a column at a time: hashing a million whole rows is far slower."""

import numpy as np
import polars as pl

from netmend.compute.distinct import distinct_rows
from netmend.parsing.columns import encode

SPARSE = 16  # past this many possible rows for each known one, they are searched for


def distinct(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """One row for each combination of these columns' values."""
    encoded = [encode(table[name]) for name in names]
    lengths = [len(values) for values, _ in encoded]
    found, numbers = distinct_rows([codes for _, codes in encoded], lengths, len(table))
    rows = np.empty(len(found), np.uint32)
    rows[numbers] = np.arange(len(table), dtype=np.uint32)
    return table[np.sort(rows)]


class Lookup:
    """Gives each row of a table the number of the row of `known` that it repeats."""

    def __init__(self, known: pl.DataFrame, numbers: np.ndarray) -> None:
        self.levels: list[tuple[pl.Series, np.ndarray, np.ndarray | None]] = []
        places, count = np.zeros(len(known), np.int64), 1
        for column in known:
            values, codes = encode(column)
            occurring, places = np.unique(places * len(values) + codes, return_inverse=True)
            direct = None
            if count * len(values) <= SPARSE * len(known):
                direct = np.zeros(count * len(values), np.int32)
                direct[occurring] = np.arange(len(occurring))
            self.levels.append((values, occurring, direct))
            count = len(occurring)
        self.numbers = np.zeros(count, np.int32)
        self.numbers[places] = numbers[: len(places)]

    def __call__(self, table: pl.DataFrame) -> np.ndarray:
        places = np.zeros(len(table), np.int64)
        for values, occurring, direct in self.levels:
            own, codes = encode(table[values.name])
            book = values.to_frame().with_row_index("#code")
            matched = own.to_frame().join(
                book, values.name, "left", nulls_equal=True, maintain_order="left"
            )
            flat = np.multiply(places, len(values), dtype=np.int64)
            flat += matched["#code"].to_numpy()[codes]
            places = np.searchsorted(occurring, flat) if direct is None else direct[flat]
        return self.numbers[places]
