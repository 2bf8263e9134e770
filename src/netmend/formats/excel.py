"""Excel workbooks, through openpyxl."""

import io
import math
import re
import warnings
import zipfile
from datetime import datetime, timedelta
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import polars as pl

from netmend.errors import NetmendError, require
from netmend.formats.delimited import as_iso_text
from netmend.formats.headers import HEAD_ROWS, find_header, numbered, without_blanks
from netmend.formats.json_lines import column_of
from netmend.formats.sources import Source
from netmend.tables.options import Reading, listed
from netmend.tables.roles import has_time

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384


def read(source: Source, reading: Reading) -> pl.DataFrame:
    """The sheet named by `variable`, or the only visible one that holds a table with times."""
    sheets = _load(source, reading.variable)
    tables, faults = {}, []
    for title, rows in sheets.items():
        try:
            tables[title] = _table(rows, f"{source.name}, sheet {title!r}")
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


def _load(source: Source, wanted: str | None) -> dict[str, list[tuple[Any, ...]]]:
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
            for sheet in sheets:
                # Many programs write a wrong size, which would cut the table short.
                sheet.reset_dimensions()
            return {sheet.title: [_cells(row) for row in sheet.rows] for sheet in sheets}
    except (zipfile.BadZipFile, KeyError, OSError, ParseError) as error:
        raise NetmendError(f"{source.name} is damaged or is not an xlsx file: {error}") from error


def _cells(row: Any) -> tuple[Any, ...]:
    return tuple(_value(cell) for cell in row)


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, datetime):
        # A sheet holds times as fractions of a day, which miss the second by a little.
        nearest = (value + timedelta(milliseconds=500)).replace(microsecond=0)
        return nearest if abs(nearest - value) <= timedelta(milliseconds=5) else value
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return None if value == "" else value


def _table(rows: list[tuple[Any, ...]], name: str) -> pl.DataFrame:
    width = max(map(len, rows), default=0)
    rows = [row + (None,) * (width - len(row)) for row in rows]
    used = [i for i in range(width) if any(row[i] is not None for row in rows)]
    head = [["" if row[i] is None else str(row[i]) for i in used] for row in rows[:HEAD_ROWS]]
    above, names = find_header(head, name)
    columns = [
        column_of(n, [row[i] for row in rows[above:]]) for n, i in zip(names, used, strict=True)
    ]
    return without_blanks(numbered(pl.DataFrame(columns), above + 1))


def _survives(value: Any) -> bool:
    """Whether openpyxl writes it faithfully unaided, which is much the quicker way."""
    if isinstance(value, float):
        return float(f"{value:.16g}") == value
    return isinstance(value, str) and value[:1].isalnum() and value.isprintable()


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    openpyxl = require("openpyxl", "files")
    if len(table) >= MAX_ROWS or table.width > MAX_COLUMNS:
        raise NetmendError(
            f"{len(table):,} rows of {table.width:,} columns do not fit a sheet "
            f"({MAX_ROWS:,} by {MAX_COLUMNS:,}); write .csv or .parquet"
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("filled")

    def cell(value: Any) -> Any:
        if _survives(value):
            return value
        # A sheet's numbers are floats, so a larger integer goes in as text.
        if isinstance(value, str) or (isinstance(value, int) and abs(value) > 2**53):
            text, kind = re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f]", "\ufffd", str(value)), "s"
        elif isinstance(value, float) and math.isfinite(value):
            text, kind = repr(value), "n"  # openpyxl's own spelling drops the last digit.
        else:
            return value
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        made.data_type = kind
        return made

    zoned = [as_iso_text(column) for column in table if getattr(column.dtype, "time_zone", None)]
    sheet.append([cell(name) for name in table.columns])
    for row in table.with_columns(zoned).iter_rows():
        sheet.append([cell(value) for value in row])
    book.save(file)
