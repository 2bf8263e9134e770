"""Value columns as numbers. Text is parsed a whole column at a time, never guessed by row."""

import logging
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import is_text, locate, on_every_core
from netmend.parsing.units import in_base_units, split_units

log = logging.getLogger("netmend")

EXACT_FLOATS = 2**53
# "U" is rrdtool's unknown, and words that begin with # are spreadsheet errors.
_MISSING = r"(?i)^(|-+|–|—|\?|u|na|n/a|-?nan|null|none|nil|missing|undefined|<na>|\\n|#.*)$"
# What a probe writes in place of a number when its test fails.
_FAILED = r"(?i)^\W*([a-z].*\b)?(err\b|error|fail|time(d )?-?out|unreachable|refused|denied|unknown"
_FAILED += r"|cannot|could not|unable|no (data|such|reply|response|route))"
_SAMPLED = 2000
_SPACES = "[ \xa0\u202f'’]"


class Numbers(NamedTuple):
    """`floats` has NaN for missing. `exact` holds integers, if some are past 2^53."""

    floats: np.ndarray
    exact: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Numbers":
        return Numbers(self.floats[rows], None if self.exact is None else self.exact[rows])


def is_missing(cell: str) -> bool:
    return bool(re.match(_MISSING, cell))


def looks_numeric(column: pl.Series) -> bool:
    """Mostly numbers, so that one bad cell is reported instead of making the column a key."""
    if not is_text(column):
        return column.dtype.is_numeric() or column.dtype == pl.Null
    # Plain numbers need no patterns, which a wide table would compile for every column.
    sample = _sample(column)
    if 2 * np.isfinite(sample.cast(pl.Float64, strict=False).to_numpy()).sum() >= sample.count():
        return True
    if _mostly_words(sample := sample.drop_nulls()):
        return False
    text = _present(sample).drop_nulls()
    grouped = rf"\d{{1,3}}(,\d{{3}})+(\.\d+)?|\d{{1,3}}((\.|{_SPACES})\d{{3}})+,\d+|\d+( \d{{3}})+"
    plain = r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
    numeric = text.str.replace_all(_SPACES, " ").str.contains(rf"^[-+]?({plain}|{grouped})$")
    return 2 * numeric.sum() >= len(text)


def has_units(column: pl.Series) -> bool:
    """Mostly numbers with a unit, like `3 Mb/s`."""
    if not is_text(column) or _mostly_words(sample := _sample(column).drop_nulls()):
        return False
    text = _present(sample).drop_nulls()
    return 2 * split_units(text)[1].count() >= len(text) > 0


def _sample(column: pl.Series) -> pl.Series:
    if len(column) >= _SAMPLED:
        column = column[np.arange(0, len(column), len(column) // _SAMPLED + 1, dtype=np.uint32)]
    return column.cast(pl.String)


def _mostly_words(sample: pl.Series) -> bool:
    """As most labels are, which spares them the patterns."""
    counts = Counter(map(str.strip, sample.to_list())).items()
    words = sum(n for text, n in counts if text[:1].isalpha() and not re.match(_MISSING, text))
    return 2 * words > len(sample)


def parse_numbers(table: pl.DataFrame, name: str, decimal: str | None = None) -> Numbers:
    column = source = table[name]
    if is_text(column):
        source = column.cast(pl.String)
        column = on_every_core(source, lambda c: c.cast(pl.Float64, strict=False))
        if decimal == "," or column.null_count() > source.null_count():
            text, units = _without_failures(table, _present(source)), None
            if has_units(source):
                text, units = split_units(text)
            source = _plain(table, text.alias(name), decimal)
            column = source.cast(pl.Float64, strict=False)
            _refuse(table, name, column.is_null() & source.is_not_null(), "is not a number")
            if units is not None:
                column = source = in_base_units(table, source, units)
    elif not (column.dtype.is_numeric() or column.dtype in (pl.Null, pl.Boolean)):
        raise NetmendError(f"column {name!r} holds {column.dtype}, not numbers; see --values")
    column = column if column.dtype == pl.Float32 else column.cast(pl.Float64)
    floats = column.to_numpy()
    if np.isinf(floats).any():
        _refuse(table, name, column.is_infinite(), "is infinite")
    if source.dtype.is_float() or not (np.abs(floats) >= EXACT_FLOATS).any():
        return Numbers(floats)
    return Numbers(floats, _integers(source, floats))


def _integers(source: pl.Series, floats: np.ndarray) -> np.ndarray | None:
    if source.dtype == pl.String:
        source = source.str.replace(r"\.0*$", "")
    for kind in (pl.Int64, pl.UInt64):
        whole = source.cast(kind, strict=False)
        if whole.null_count() == np.isnan(floats).sum():
            return whole.fill_null(0).to_numpy()
    return None


def _present(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.str.contains(_MISSING).fill_null(False), None)


def _without_failures(table: pl.DataFrame, text: pl.Series) -> pl.Series:
    if not (failed := text.str.contains(_FAILED).fill_null(False)).any():
        return text
    row = failed.arg_true()[0]
    log.warning(
        "%s: %d cells of error text are taken as gaps, such as %r (%s).",
        *(text.name, failed.sum(), text[row], locate(table, row)),
    )
    return text.set(failed, None)


def _plain(table: pl.DataFrame, text: pl.Series, decimal: str | None) -> pl.Series:
    """The column with a decimal point and no thousands marks."""
    name = text.name
    if decimal != "," and not text.str.contains(f",|{_SPACES}").any():
        return text
    fits = {mark: _written_with(text, mark) for mark in (decimal or ".,")}
    marks = [mark for mark, fit in fits.items() if fit.all()]
    if len(marks) == 2 and (commas := text.str.contains(",")).any():
        remedy = "pass --decimal , if the comma is a decimal mark, or --decimal . if it is not"
        _refuse(table, name, commas, "is ambiguous", remedy)
    mark = max(fits, key=lambda mark: fits[mark].sum())
    _refuse(table, name, ~fits[mark], f"is not a number like 1{mark}5")
    thousands = "," if mark == "." else r"\."
    return text.str.replace_all(f"{thousands}|{_SPACES}", "").str.replace(",", ".", literal=True)


def _written_with(text: pl.Series, mark: str) -> pl.Series:
    thousands = "," if mark == "." else r"\."
    whole = rf"(\d*|[1-9]\d{{0,2}}(({thousands}|{_SPACES})\d{{3}})+)"
    return text.str.contains(rf"^[-+]?{whole}([{mark}]\d*)?([eE][-+]?\d+)?$")


def _refuse(
    table: pl.DataFrame,
    name: str,
    bad: pl.Series,
    fault: str,
    remedy: str = "correct it, or leave it empty to have it filled",
) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        raise NetmendError(
            f"{locate(table, row)}: {table[name][row]!r} in column {name!r} {fault}; {remedy}"
        )
