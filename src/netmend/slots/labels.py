"""Labels typed two ways, such as `Paris` and `PARIS`, which would split one series in two.

Two spellings name one series unless they ever occur together.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from netmend.slots.dataset import Mode

NEVER = 2**62
Spellings = dict[str, dict[str, str]]  # For each key, the usual form of each other spelling.


def merge_spellings(
    table: pl.DataFrame, time: str, modes: Sequence[Mode]
) -> tuple[pl.DataFrame, list[str]]:
    """The table with each label in its most used spelling, and what was done."""
    usual = usual_spellings(table, time, modes)
    return respelled(table, usual), describe(usual)


def usual_spellings(table: pl.DataFrame, time: str, modes: Sequence[Mode]) -> Spellings:
    """`table` need have only the rows whose labels are among the modes' `variants`."""
    found: Spellings = {}
    row = [time, *(mode.name for mode in modes)]
    for name, labels in modes:
        if not variants(labels):
            continue
        spellings = defaultdict(list)
        counts = table[name].drop_nulls().alias("label").value_counts()
        for label in counts.sort("count", "label", descending=True)["label"]:
            spellings[plain(label)].append(label)
        usual = {other: first for first, *others in spellings.values() for other in others}
        merged = respelled(table.select(row).unique(), {name: usual})
        together = set(merged.filter(merged.is_duplicated())[name])
        if usual := {other: first for other, first in usual.items() if first not in together}:
            found[name], table = usual, respelled(table, {name: usual})
    return found


def respelled(table: pl.DataFrame, usual: Spellings) -> pl.DataFrame:
    return table.with_columns(pl.col(name).replace(own) for name, own in usual.items())


def describe(usual: Spellings) -> list[str]:
    return [
        "{}: {!r} was taken as {!r}, since the two never occur together".format(
            name, *next(iter(own.items()))
        )
        + (f" (and {len(own) - 1} more like it)" if len(own) > 1 else "")
        for name, own in usual.items()
    ]


def same_series(labels: pl.DataFrame, distinct: Collection[str]) -> np.ndarray:
    """Each row's first row that differs from it only in spelling. `distinct` labels stay apart."""
    found = {own.name: set(variants(own.unique().drop_nulls())) - set(distinct) for own in labels}
    if not (usual := {name: {x: plain(x) for x in own} for name, own in found.items() if own}):
        return np.arange(len(labels))
    plainly = respelled(labels, usual).with_row_index("#")
    return plainly.select(pl.col("#").min().over(labels.columns))["#"].to_numpy().astype(np.int64)


def first_meetings(usual: np.ndarray, series: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """The first slot that each series shares with another of its `same_series`."""
    cells = pl.DataFrame({"own": series, "usual": usual[series], "slot": slots}).unique()
    shared = cells.filter(pl.len().over("usual", "slot") > 1)
    met = np.full(len(usual), NEVER)
    np.minimum.at(met, shared["own"].to_numpy(), shared["slot"].to_numpy())
    return met


def variants(labels: pl.Series) -> list[str]:
    """The labels that differ from another only in their spelling."""
    if labels.dtype != pl.String:
        return []
    spellings = defaultdict(list)
    for label in labels:
        spellings[plain(label)].append(label)
    return [label for own in spellings.values() if len(own) > 1 for label in own]


def plain(label: str) -> str:
    """Without letter case, full-width forms, colour codes, padding or a closing full stop."""
    text = re.sub(r"\x1b\[[\d;]*m|\0", "", unicodedata.normalize("NFKC", label))
    return text.strip().removesuffix(".").casefold()
