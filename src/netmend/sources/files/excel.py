"""Excel workbooks, through openpyxl."""

import io
import re
from datetime import datetime, timedelta
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError, require
from netmend.parsing.columns import LINE
from netmend.parsing.options import Reading, listed
from netmend.sources.files.guards import check_cells, check_zipped, refusing_damage
from netmend.sources.files.headers import HEAD_ROWS, find_header, without_blanks
from netmend.sources.files.json_lines import column_of
from netmend.sources.files.paths import RawFile
from netmend.sources.files.rows import RowSorter
from netmend.sources.roles import has_time

# A sheet's rows that hold something, by number.
Rows = dict[int, tuple[Any, ...]]
_LAST_ROW = 1_048_576
_FORMATTED_ROWS = 120


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    """The sheet named by `variable`, or the only visible one that holds a table with times."""
    tables, faults, parts = {}, [], {}
    for title, rows in _load(source, reading.variable).items():
        parts[title] = RawFile(f"{source.name}, sheet {title!r}", source.data)
        try:
            tables[title] = _table(rows, parts[title], reading)
        except NetmendError as fault:
            faults.append(fault)
    dated = {title: table for title, table in tables.items() if has_time(table)}
    if faults and not dated:
        raise faults[0]
    if len(found := dated or tables) != 1:
        raise NetmendError(
            f"{source.name} has the sheets {listed(list(found))}; choose one with --variable"
        )
    title, table = found.popitem()
    source.passed_over += parts[title].passed_over
    return table


def _load(source: RawFile, wanted: str | None) -> dict[str, Rows]:
    openpyxl = require("openpyxl", "files")
    with refusing_damage(source.name, "an xlsx file"):
        check_zipped(source.name, source.data)
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        sheets = [
            s
            for s in book.worksheets
            if s.title == wanted or (wanted is None and s.sheet_state == "visible")
        ]
        if not sheets:
            raise NetmendError(f"there is no sheet {wanted!r} among {listed(book.sheetnames)}")
        return {sheet.title: _rows(sheet, source) for sheet in sheets}


def _rows(sheet: Any, source: RawFile) -> Rows:
    """The rows and columns that hold something. A stray format may be a million rows away."""
    sheet.reset_dimensions()  # Many programs write a wrong size, which would cut the table short.
    rows, cells = {}, 0
    for number, row in enumerate(islice(sheet.values, _LAST_ROW), 1):
        if row:
            check_cells(source.name, cells := cells + len(row), len(source.data))
            if row.count(None) < len(row):
                rows[number] = row
    used = sorted({at for row in rows.values() for at, x in enumerate(row) if x not in (None, "")})
    check_cells(source.name, len(rows) * len(used), len(source.data))
    # Formats take longer to read than values, so a column's is taken from its first rows.
    padded = {
        cell.column - 1: len(cell.number_format)
        for row in sheet.iter_rows(max_row=_FORMATTED_ROWS, max_col=max(used, default=0) + 1)
        for cell in row
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format or "")
    }

    def cell(row: tuple[Any, ...], at: int) -> Any:
        x = row[at] if at < len(row) else None
        return str(x).zfill(padded[at]) if at in padded and type(x) is int else x

    plain = not padded and used == list(range(len(used)))
    return {
        number: row if plain and len(row) == len(used) else tuple(cell(row, at) for at in used)
        for number, row in rows.items()
    }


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


def _table(rows: Rows, sheet: RawFile, reading: Reading) -> pl.DataFrame:
    numbers = list(rows)
    head = [_as_text(rows[number]) for number in numbers[:HEAD_ROWS]]
    header = find_header(head, sheet.name, reading.time)
    for number, row in zip(numbers[: header.above - header.named], head, strict=False):
        sheet.pass_over(number, " ".join(row))
    body, sorter = numbers[header.above :], RowSorter(sheet, header, head)
    if header.time is not None and any(
        isinstance(rows[number][header.time], str | None) for number in body
    ):
        body = []
        for number, _ in sorter.data((n, _as_text(rows[n])) for n in numbers[header.above :]):
            if sorter.names != header.names:
                raise NetmendError(f"row {number} of {sheet.name} is under a second header")
            body.append(number)
    kept = [rows[number] for number in body]
    columns = [_column(x, list(map(itemgetter(at), kept))) for at, x in enumerate(header.names)]
    return without_blanks(pl.DataFrame([pl.Series(LINE, body, pl.UInt32), *columns]))


def _as_text(row: tuple[Any, ...]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]
