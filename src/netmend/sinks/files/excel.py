"""Excel workbooks, through XlsxWriter, which is twice as fast at it as openpyxl."""

import io
from collections.abc import Callable, Iterable
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from netmend.errors import NetmendError, require
from netmend.parsing.columns import is_text
from netmend.parsing.durations import DAY
from netmend.parsing.stamps import DAYS_TO_1970
from netmend.sinks.files.delimited import as_flat, as_iso_text

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
_SHOWN_AS = {pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Date: "yyyy-mm-dd"}


class _Exact(float):
    """XlsxWriter's own spelling would drop the last digit."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


class _Spool(io.BytesIO):
    """Never closes: after a failure, XlsxWriter's zip file writes again when it is collected."""

    def close(self) -> None:
        pass


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    xlsxwriter = require("xlsxwriter", "files")
    if len(table) >= MAX_ROWS or table.width > MAX_COLUMNS:
        raise NetmendError(
            f"{len(table):,} rows of {table.width:,} columns do not fit a sheet "
            f"({MAX_ROWS:,} by {MAX_COLUMNS:,}); write .csv or .parquet"
        )
    with TemporaryDirectory(prefix="netmend-") as scratch:
        spool = _Spool()
        settings = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        try:
            _write_book(table, xlsxwriter.Workbook(spool, settings))
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error
        file.write(spool.getvalue())


def _write_book(table: pl.DataFrame, book: Any) -> None:
    with book:
        sheet = book.add_worksheet("filled")
        for at, column in enumerate(table):
            sheet.write_string(0, at, column.name)
            if shown := _SHOWN_AS.get(type(column.dtype)):
                sheet.set_column(at, at, len(shown), book.add_format({"num_format": shown}))
        writers, columns = zip(*(_cells(column, sheet) for column in table), strict=True)
        for line, row in enumerate(zip(*columns, strict=True), 1):
            for at, cell in enumerate(row):
                if cell is not None:
                    writers[at](line, at, cell)


def _cells(column: pl.Series, sheet: Any) -> tuple[Callable[..., Any], Iterable[Any]]:
    """A column's cells, and how each is written. Text never becomes a formula or a link."""
    column = as_flat(column)
    if getattr(column.dtype, "time_zone", None):
        column = as_iso_text(column)
    elif type(column.dtype) in _SHOWN_AS:
        column = column.dt.epoch("us") / DAY + DAYS_TO_1970
    if column.dtype.is_float():
        finite = column.set(~column.is_finite().fill_null(True), None)
        return sheet.write_number, (x and _Exact(x) for x in finite)
    if column.dtype == pl.Boolean:
        return sheet.write_boolean, column

    def write_any(line: int, at: int, cell: Any) -> None:
        # A sheet's numbers are floats, so a larger integer goes in as text.
        if isinstance(cell, int | Decimal) and -(2**53) <= cell <= 2**53:
            sheet.write_number(line, at, cell)
        else:
            sheet.write_string(line, at, str(cell))

    return sheet.write_string if is_text(column) else write_any, column
