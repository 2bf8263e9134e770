"""Excel workbooks, through openpyxl."""

import io
import re
import warnings
import zipfile
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from netmend.errors import NetmendError, require
from netmend.parsing.options import Reading, listed
from netmend.sources.files.headers import HEAD_ROWS, find_header, numbered, without_blanks
from netmend.sources.files.json_lines import column_of
from netmend.sources.files.paths import RawFile
from netmend.sources.roles import has_time


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    """The sheet named by `variable`, or the only visible one that holds a table with times."""
    sheets = _load(source, reading.variable)
    tables, faults = {}, []
    for title, columns in sheets.items():
        try:
            tables[title] = _table(columns, f"{source.name}, sheet {title!r}")
        except NetmendError as fault:
            faults.append(fault)
    dated = {title: table for title, table in tables.items() if has_time(table)}
    if faults and not dated:
        raise faults[0]
    if len(found := dated or tables) != 1:
        raise NetmendError(
            f"{source.name} has the sheets {listed(list(found))}; choose one with --variable"
        )
    return found.popitem()[1]


def _load(source: RawFile, wanted: str | None) -> dict[str, list[list[Any]]]:
    openpyxl = require("openpyxl", "files")
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
            sheets = [
                s
                for s in book.worksheets
                if s.title == wanted or (wanted is None and s.sheet_state == "visible")
            ]
            if not sheets:
                raise NetmendError(f"there is no sheet {wanted!r} among {listed(book.sheetnames)}")
            return {sheet.title: _columns(sheet) for sheet in sheets}
    except (zipfile.BadZipFile, KeyError, OSError, ParseError) as error:
        raise NetmendError(f"{source.name} is damaged or is not an xlsx file: {error}") from error


def _columns(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()  # Many programs write a wrong size, which would cut the table short.
    rows = list(sheet.values)
    width = max(map(len, rows), default=0)
    rows = [row if len(row) == width else (*row, *[None] * (width - len(row))) for row in rows]
    columns = [list(map(itemgetter(at), rows)) for at in range(width)]
    # Formats take longer to read than values, so a column's is taken from its first rows.
    padded = {
        cell.column - 1: len(cell.number_format)
        for row in sheet.iter_rows(max_row=2 * HEAD_ROWS)
        for cell in row
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format or "")
    }
    for at, digits in padded.items():
        columns[at] = [str(x).zfill(digits) if type(x) is int else x for x in columns[at]]
    return columns


def _column(name: str, cells: list[Any]) -> pl.Series:
    if isinstance(next(filter(None, cells), None), datetime):
        # Times repeat from row to row, and Polars is slow to take each.
        places = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        times = [_nearest_second(x) if isinstance(x, datetime) else x for x in places]
        return _typed(name, times)[np.fromiter(map(places.get, cells), np.uint32)]
    return _typed(name, cells)


def _typed(name: str, cells: list[Any]) -> pl.Series:
    """Empty text is an empty cell, and does not make a column one of text."""
    column = column_of(name, cells)
    if column.dtype == pl.String and (column == "").any():
        return column_of(name, [None if cell == "" else cell for cell in cells])
    return column


def _nearest_second(time: datetime) -> datetime:
    """A sheet holds times as fractions of a day, which miss the second by a little."""
    nearest = (time + timedelta(milliseconds=500)).replace(microsecond=0)
    return nearest if abs(nearest - time) <= timedelta(milliseconds=5) else time


def _table(columns: list[list[Any]], name: str) -> pl.DataFrame:
    used = [cells for cells in columns if any(cell not in (None, "") for cell in cells)]
    head = [["" if cell is None else str(cell) for cell in cells[:HEAD_ROWS]] for cells in used]
    above, names = find_header(list(zip(*head, strict=True)), name)
    table = pl.DataFrame(list(map(_column, names, (cells[above:] for cells in used))))
    return without_blanks(numbered(table, above + 1))
