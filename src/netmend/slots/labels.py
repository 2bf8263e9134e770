"""Labels typed two ways, such as `Paris` and `PARIS`, which would split one series in two."""

import re
import unicodedata
from collections import defaultdict

import polars as pl

from netmend.slots.dataset import Mode


def merge_twins(
    table: pl.DataFrame, time: str, modes: tuple[Mode, ...]
) -> tuple[pl.DataFrame, list[str]]:
    """Give twins their most used spelling, unless they occur together. Also says what was done."""
    done = []
    row = [time, *(mode.name for mode in modes)]
    for name, labels in modes:
        if not has_twins(labels):
            continue
        spellings = defaultdict(list)
        counts = table[name].drop_nulls().alias("label").value_counts()
        for label in counts.sort("count", "label", descending=True)["label"]:
            spellings[_plain(label)].append(label)
        twins = {other: usual for usual, *others in spellings.values() for other in others}
        merged = table.with_columns(pl.col(name).replace(twins))
        if twins and merged.select(row).n_unique() == table.select(row).n_unique():
            table = merged
            other, usual = next(iter(twins.items()))
            done.append(
                f"{name}: {other!r} was taken as {usual!r}, since the two never occur together"
                + (f" (and {len(twins) - 1} more like it)" if len(twins) > 1 else "")
            )
    return table, done


def has_twins(labels: pl.Series) -> bool:
    return labels.dtype == pl.String and len(set(map(_plain, labels))) < len(labels)


def _plain(label: str) -> str:
    """Without letter case, full-width forms, colour codes, padding or a closing full stop."""
    text = re.sub(r"\x1b\[[\d;]*m|\0", "", unicodedata.normalize("NFKC", label))
    return text.strip().removesuffix(".").casefold()
