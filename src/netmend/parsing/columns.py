"""Small tools on Polars columns: labels to indices, and rows named for messages."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from netmend.status import WORDS

# Readers add these two columns, so that a message can point into the file.
LINE, FILE = "#line", "#file"
# A reader may also mark rows that report downtime, which is no gap to fill.
DOWN = "#down"
_SHORT = 20_000  # rows, too few to repay a look at how they are arranged


def data_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in (LINE, FILE, DOWN)]


def usable_name(name: str) -> str:
    """In brackets, if Polars would take the name for a pattern, or it is one of the above."""
    pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return f"({name})" if pattern or name in (LINE, FILE, DOWN) else name


def locate(table: pl.DataFrame, row: int) -> str:
    if FILE in table and LINE not in table:
        row, file = int(row), table[FILE][int(row)]
        return f"row {row - (table[FILE] == file).arg_true()[0] + 1} of {file}"
    place = f"line {table[LINE][int(row)]}" if LINE in table else f"row {row}"
    return f"{place} of {table[FILE][int(row)]}" if FILE in table else place


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def on_every_core(column: pl.Series, step: Callable[[Any], Any]) -> pl.Series:
    """`step(column)`. Polars gives a lone column one core, except in its streaming engine."""
    if len(column) < 200_000 or pl.thread_pool_size() == 1:
        return step(column)
    return column.to_frame().lazy().select(step(pl.first())).collect(engine="streaming").to_series()


def encode(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, a null among them, and each row's index into them."""
    if column.dtype == pl.Null:
        column = column.cast(pl.String)
    if len(column) > _SHORT:
        # Most tables are sorted by something, and comparing neighbours is quicker than hashing.
        if 8 * column.head(_SHORT).rle().len() < _SHORT:
            lengths, values = column.rle().struct.unnest()
            distinct, codes = _encoded(values.alias(column.name))
            return distinct, np.repeat(codes, lengths.to_numpy())
        if column.dtype == pl.String:
            return _encoded_from_sample(column)
    return _encoded(column)


def _encoded(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    distinct = on_every_core(column, lambda c: c.unique()).sort(nulls_last=True)
    if is_text(column):
        codes = _places(column, distinct.drop_nulls().cast(pl.String))
    else:
        known = distinct.drop_nulls()
        codes = known.search_sorted(column).cast(pl.Int32).clip(0, len(distinct) - 1)
        codes = codes.set(column.is_null(), None) if column.null_count() else codes
    return distinct, codes.fill_null(len(distinct) - 1).to_numpy()


def _encoded_from_sample(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A sample has most rows' labels, which are then hashed once rather than twice."""
    rows = np.random.default_rng(0).integers(len(column), size=len(column) // 64)
    common = column.gather(rows).drop_nulls().unique().sort()
    if 2 * len(common) > len(rows):
        return _encoded(column)
    codes = _places(column, common)
    if not codes.null_count():
        return common, codes.to_numpy()
    missed = codes.is_null().arg_true()
    distinct, places = _encoded(pl.concat([common, column.gather(missed)]))
    renumbered = places[codes.fill_null(0).to_numpy()]
    renumbered[missed.to_numpy()] = places[len(common) :]
    return distinct, renumbered


def _places(text: pl.Series, labels: pl.Series) -> pl.Series:
    """Null for what is none of the labels."""
    kinds = pl.Enum(labels)
    return on_every_core(
        text, lambda c: c.cast(pl.String).cast(kinds, strict=False).to_physical().cast(pl.Int32)
    )


def encode_labels(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """`encode`, with text that differs only in padding or Unicode form taken as one label."""
    distinct, codes = encode(column)
    if distinct.dtype != pl.String:
        return distinct, codes
    tidy = distinct.str.normalize("NFC").str.replace_all("\xa0", " ").str.strip_chars()
    labels = in_natural_order(tidy.fill_null("").unique())
    return labels, positions(tidy.fill_null(""), labels)[codes]


def in_natural_order(labels: pl.Series) -> pl.Series:
    """Sorted so that node2 comes before node10."""
    if labels.dtype != pl.String:
        return labels.sort(nulls_last=True)
    ordered = sorted(labels, key=lambda x: (re.sub(r"\d+", lambda n: n[0].zfill(20), x), x))
    return pl.Series(labels.name, ordered, pl.String)


def positions(some: pl.Series, among: pl.Series) -> np.ndarray:
    place = {label: index for index, label in enumerate(among)}
    return np.array([place[label] for label in some], np.int32)


def as_labels(labels: Any) -> pl.Series:
    """A mode's or the time axis's labels as a Polars column."""
    if isinstance(labels, np.ndarray) and labels.dtype == object:
        return pl.Series([str(label) for label in labels])
    return labels if isinstance(labels, pl.Series) else pl.Series(labels)


def as_column(name: str, cells: np.ndarray) -> pl.Series:
    """A flat run of a layout's matrix as a column: status as words, empty cells as nulls."""
    if cells.dtype == np.uint8:
        return pl.Series(name, WORDS, pl.Enum(WORDS)).gather(cells)
    if not np.ma.isMaskedArray(cells):
        return pl.Series(name, cells, nan_to_null=True)
    plain = np.ma.getdata(cells)
    if plain.dtype == object:
        plain = plain.astype(float if isinstance(plain[0], float) else _integer_type(plain))
    return pl.Series(name, plain).set(pl.Series(np.ma.getmaskarray(cells)), None)


def _integer_type(integers: np.ndarray) -> type:
    return np.uint64 if integers.max() >= 2**63 else np.int64
