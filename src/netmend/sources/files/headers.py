"""Find the header among the first rows of a CSV file or a sheet, and tidy the table under it."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, data_columns
from netmend.parsing.options import listed
from netmend.parsing.spellings import looks_like_a_date

HEAD_ROWS = 60
# A comment, or one of the annotations above InfluxDB's header.
_REMARK = re.compile(r"# |#(group|datatype|default)$")


def find_header(rows: Sequence[Sequence[str]], source: str) -> tuple[int, list[str]]:
    """How many rows come before the data, and the column names. Titles above are passed over."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise NetmendError(f"{source} is empty")
    usual = sorted(width for width in widths if width)[-1 - sum(map(bool, widths)) // 4]
    # pandas and R leave the first column's name blank.
    at = next(
        index
        for index, (row, width) in enumerate(zip(rows, widths, strict=True))
        if width and width + (not row[0].strip()) >= usual and not _REMARK.match(row[0])
    )
    cells = [cell.strip() for cell in rows[at]]
    if _is_data(cells):
        return at, [f"column {n}" for n in range(1, len(cells) + 1)]
    names = [cell or f"column {n}" for n, cell in enumerate(cells, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise NetmendError(
            f"line {at + 1} of {source}: the header has {listed(twice)} more than once; "
            "keep one header row, with a different name for each column"
        )
    return at + 1, names


def _is_data(cells: list[str]) -> bool:
    dates = sum(map(looks_like_a_date, cells))
    if dates > 2 and 2 * dates > len(cells):
        raise NetmendError("the times run along the header; transpose the table to a row a time")
    numbers = [bool(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell)) for cell in cells]
    return bool(dates) or all(numbers) or any(re.fullmatch(r"1\d{9,18}", cell) for cell in cells)


def without_blanks(table: pl.DataFrame) -> pl.DataFrame:
    """Drop empty rows, and the nameless empty columns that trailing separators make."""
    names = data_columns(table)
    unused = [n for n in names if re.fullmatch(r"column \d+", n) and not table[n].count()]
    first, *rest = names
    if table[first].null_count() or (rest and table[rest[0]].null_count()):
        blank = pl.col(first).cast(pl.String).str.strip_chars().fill_null("") == ""
        table = table.filter(~pl.all_horizontal(blank, *(pl.col(n).is_null() for n in rest)))
    return table.drop(unused, strict=False)


def numbered(table: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return table.with_row_index(LINE, first_line)
