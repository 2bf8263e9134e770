"""Find a table's header by the shape of its first rows, and tidy the table under it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from statistics import median_low
from typing import NamedTuple

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, usable_name
from netmend.parsing.numbers import is_missing
from netmend.parsing.options import listed
from netmend.parsing.spellings import looks_like_a_date

HEAD_ROWS = 200
DATE, EPOCH, NUMBER, WORDS, BLANK = "date", "epoch", "number", "words", "blank"
# InfluxDB's annotations, and Excel's note of the separator.
ANNOTATION = re.compile(r"#(group|datatype|default)$|sep=.?$")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,'’\s]{0,40}([eE][-+]?\d+)?\s?[A-Za-zµμ%#/]{0,8}")
_CLOCK = re.compile(r"(\w{3},? [\w ,]{0,16})?\d\d?:\d\d(:\d\d)?([ .].{0,16})?")
_TIME_NAME = re.compile(r"(?i).{0,12}(time|date|stamp|clock|epoch|slot).{0,12}|ts?")
_EDGE = 32  # In a wide table, the time is looked for in this many columns at each end.

Row = Sequence[str]


class Header(NamedTuple):
    """The table starts `above` rows down. `time` is the column that seems to hold the times."""

    above: int
    names: list[str]
    time: int | None
    named: bool = True


@lru_cache(4096)
def shape_of(cell: str) -> str:
    cell = cell.strip()
    if looks_like_a_date(cell) or _CLOCK.fullmatch(cell):
        return DATE
    if _NUMBER.fullmatch(cell):
        return EPOCH if re.fullmatch(r"1\d{9}(\d{3}){0,3}(\.\d+)?", cell) else NUMBER
    return BLANK if is_missing(cell) else WORDS


def find_header(rows: Sequence[Row], source: str, time_name: str | None = None) -> Header:
    """The header is the row above the first measurements that is most like one, if any is."""
    filled = [_filled(row) for row in rows]
    if not any(filled):
        raise NetmendError(f"{source} is empty")
    _refuse_transposed(rows, filled)
    time, kind = _time_column(rows)
    wanted = (DATE, EPOCH) if kind == DATE else (DATE, EPOCH, NUMBER)
    timed = [at for at, row in enumerate(rows) if shape_of(cell_at(row, time)) in wanted]
    # A title may have a date in the same column, but fewer cells than a row of data, or no number.
    usual = median_low(filled[at] for at in timed) if timed else max(filled)
    data = [at for at in timed if filled[at] >= usual and _has_number(rows[at])] or timed
    width = median_low(_reach(rows[at]) for at in data) if data else usual
    length = median_low(len(rows[at]) for at in data) if data else usual
    candidates = set(range(data[0] if data else len(rows))) - set(timed)
    ranks = [(_rank(rows[at], width, length, time), at if data else -at) for at in candidates]
    if ranks and (best := max(ranks))[0]:
        at = abs(best[1])
        header = Header(at + 1, names_of(rows[at], f"line {at + 1} of {source}"), time)
    else:
        first = next((at for at in timed if len(rows[at]) >= width), filled.index(max(filled)))
        names = [f"column {n + 1}" for n in range(len(rows[first]))]
        header = Header(first, names, time, named=False)
    return header._replace(time=_by_name(header, kind, time_name))


def _by_name(header: Header, kind: str, time_name: str | None) -> int | None:
    """The column of times, now that the names are known. Numbers alone do not make one."""
    names = [name.casefold() for name in header.names]
    if time_name is not None and time_name.casefold() in names:
        return names.index(time_name.casefold())
    if header.time is None or header.time >= len(names):
        return None
    if kind != NUMBER and _TIME_NAME.fullmatch(names[header.time]):
        return header.time
    plain = (at for at, name in enumerate(names) if name in ("time", "timestamp", "slot", "t"))
    return next(plain, None if kind == NUMBER else header.time)


def names_of(row: Row, place: str) -> list[str]:
    """A header's cells as column names. Some tools write their header as a comment."""
    cells = [re.sub(r"^#+\s*(?=\w)", "", row[0].strip()), *(cell.strip() for cell in row[1:])]
    names = [usable_name(cell) or f"column {n}" for n, cell in enumerate(cells, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise NetmendError(
            f"{place}: the header has {listed(twice)} more than once; "
            "keep one header row, with a different name for each column"
        )
    return names


def cell_at(row: Row, column: int | None) -> str:
    return row[column].strip() if column is not None and column < len(row) else ""


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _reach(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    return next((len(row) - n for n, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _edges(row: Row) -> list[int]:
    return [*range(min(_EDGE, len(row))), *range(max(_EDGE, len(row) - _EDGE), len(row))]


def _has_number(row: Row) -> bool:
    return any(shape_of(cell) in (NUMBER, EPOCH) for cell in row)


def _time_column(rows: Sequence[Row]) -> tuple[int | None, str]:
    """The column where the rows have a date, or else an epoch, or else a number; and which."""
    shapes = [{(shape_of(row[at]), at) for at in _edges(row)} for row in rows]
    kinds = [{shape for shape, _ in row} for row in shapes]
    measured = [row for row, own in zip(shapes, kinds, strict=True) if own & {NUMBER, EPOCH}]
    for run in zip(measured, measured[1:], measured[2:], strict=False):
        if columns := [at for shape, at in set.intersection(*run) if shape == DATE]:
            return min(columns), DATE
    # Whatever comes before a table, its last rows here are the table's own.
    shapes = [row for row, own in zip(shapes, kinds, strict=True) if own - {WORDS, BLANK}]
    shapes = shapes[len(shapes) // 2 :]
    usual = [cell for cell, n in Counter(chain(*shapes)).items() if 2 * n >= len(shapes)]
    for kind in (DATE, EPOCH, NUMBER):
        if columns := [at for shape, at in usual if shape == kind]:
            return min(columns), kind
    return None, BLANK


def _rank(row: Row, width: int, length: int, time: int | None) -> tuple[bool, ...]:
    """How much a row is like a header; empty if it cannot be one.

    The rows of data have `length` cells, of which those past `width` are empty.
    """
    filled = _filled(row)
    if not filled or ANNOTATION.match(row[0]):
        return ()
    named = filled > 1 and bool(_TIME_NAME.fullmatch(cell_at(row, time)))
    # pandas and R leave the first column's name blank.
    whole = filled + (not row[0].strip()) >= width
    if not (whole or (2 * filled > width and (named or len(row) >= width))):
        return ()
    return named, whole, len(row) == length, not row[0].startswith("#"), not _has_number(row)


def _refuse_transposed(rows: Sequence[Row], filled: list[int]) -> None:
    def is_dates(row: Row) -> bool:
        dates = sum(looks_like_a_date(row[at]) for at in _edges(row))
        return dates > 2 and 2 * dates > len(_edges(row))

    widest = max(filled)
    first, *later = (row for row, count in zip(rows, filled, strict=True) if 2 * count > widest)
    if is_dates(first) and not any(map(is_dates, later[:3])):
        raise NetmendError("the times run along the header; transpose the table to a row a time")


def without_blanks(table: pl.DataFrame) -> pl.DataFrame:
    """Drop empty rows, and the nameless empty columns that trailing separators make."""
    columns = [column for column in table if column.name != LINE]
    unused = [c.name for c in columns if re.fullmatch(r"column \d+", c.name) and not c.count()]
    if all(column.null_count() for column in columns[1:]):
        blank = columns[0].cast(pl.String).str.strip_chars().fill_null("") == ""
        for column in columns[1:]:
            if not blank.any():
                break
            blank &= column.is_null()
        table = table.filter(~blank) if blank.any() else table
    return table.drop(unused) if unused else table


def numbered(table: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return table.with_row_index(LINE, first_line)
