"""Columns that say again what another says: the time as a number, or a number with its unit."""

import re

import polars as pl

from netmend.parsing.columns import is_text

_TIMELY = re.compile(
    r"(?<![a-z])((date|unix)?time(stamp)?|date|epoch|clock|ts)(?![a-z])", re.IGNORECASE
)
_FORMATTED = r"^\s*[<>~]?\s*([-+]?\d[\d.,]*)\s*([^\d.,\s]\D*)$"
_NEARBY = 6  # Columns on either side among which the original is looked for.


def is_epoch(column: pl.Series) -> bool:
    return _all_like(column, r"^\s*1\d{9}(\d{3}){0,3}(\.\d+)?\s*$")


def is_time_copy(column: pl.Series) -> bool:
    """Named like a time, and holding epoch numbers or a spreadsheet's days."""
    if not _TIMELY.search(column.name):
        return False
    days = r"^\s*(3[7-9]|[45]\d)\d{3}[.,]\d+\s*$"
    if not (is_epoch(column) or _all_like(column, days)):
        return False
    # A duration of that size would go up and down.
    numbers = column.head(100).cast(pl.String).str.replace(",", ".").str.strip_chars().cast(float)
    steps = numbers.diff().drop_nulls()
    return 10 * min((steps < 0).sum(), (steps > 0).sum()) <= len(steps)


def formatted_copies(table: pl.DataFrame, text: list[str], plain: list[str]) -> list[str]:
    """Those of the `text` columns, like `23 MB`, that show one of the `plain` ones."""
    if not (text and plain):
        return []
    twins = {re.sub(r"(?i)[ _.-]*\(?raw\)?$", "", name) for name in plain}
    names, originals = table.columns, set(plain)
    places = {name: place for place, name in enumerate(names)}

    def is_copy(name: str) -> bool:
        nearby = names[max(places[name] - _NEARBY, 0) : places[name] + _NEARBY + 1]
        nearby = [own for own in nearby if own in originals]
        return bool(nearby) and _shows_one_of(table[name], [table[own] for own in nearby])

    return [name for name in text if name in twins or is_copy(name)]


def is_formatted_number(column: pl.Series) -> bool:
    return _all_like(column.head(100).drop_nulls(), _FORMATTED)


def _shows_one_of(column: pl.Series, originals: list[pl.Series]) -> bool:
    """Whether, within each unit, its numbers rise and fall with those of an original."""
    text = column.head(200)
    if not is_text(text) or text.n_unique() <= 16 or not is_formatted_number(text):
        return False
    digits, units = text.cast(pl.String).str.extract_groups(_FORMATTED).struct.unnest()
    digits = digits.str.replace_all(r",(\d{3})", "${1}").str.replace(",", ".")
    for original in originals:
        own = original.head(200).cast(pl.Float64, strict=False)
        pairs = pl.DataFrame({"own": own, "shown": digits.cast(float, strict=False), "unit": units})
        rises = pairs.drop_nulls().sort("own").select(pl.col("shown").diff().over("unit") >= 0)
        # Any two counters rise together.
        if (
            not own.drop_nulls().is_sorted()
            and 20 * rises["shown"].sum() > 19 * rises["shown"].count()
        ):
            return True
    return False


def _all_like(column: pl.Series, pattern: str) -> bool:
    if column.dtype.is_nested():
        return False
    text = column.head(100).cast(pl.String, strict=False)
    return len(text) > 0 and text.str.contains(pattern).all(ignore_nulls=False) is True
