"""CSV and TSV, with labels that stay text in a spreadsheet."""

import re
from typing import IO

import polars as pl

from netmend.parsing.columns import is_text
from netmend.sources.files.delimited import FORMULA

_RISKY = re.compile(f"^('*{FORMULA})")


def write(table: pl.DataFrame, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    columns = [_as_cells(column) for column in table]
    pl.DataFrame(columns).write_csv(file, separator=separator, include_header=header)


def _as_cells(column: pl.Series) -> pl.Series:
    if _RISKY.match(column.name):
        column = column.alias(f"'{column.name}")
    if column.dtype.is_numeric():
        return column
    if column.dtype == pl.Datetime:
        return as_iso_text(column)
    column = as_flat(column)
    if is_text(column) and _distinct(column).str.contains(_RISKY.pattern).any():
        return column.cast(pl.String).str.replace(_RISKY.pattern, "'${1}")
    return column


def as_flat(column: pl.Series) -> pl.Series:
    """Lists, such as Zabbix's tags, as JSON text, and whatever else a cell cannot hold as text."""
    if column.dtype.is_nested():
        text = column.alias("x").to_frame().to_struct().struct.json_encode()
        text = text.str.strip_prefix('{"x":').str.strip_suffix("}")
        return text.set(column.is_null(), None).alias(column.name)
    if column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, [None if x is None else str(x) for x in column], pl.String)
    return column


def _distinct(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Enum):
        return column.dtype.categories
    return column.unique().cast(pl.String)


def as_iso_text(times: pl.Series) -> pl.Series:
    """Each run of one time is formatted once."""
    offset = "%:z" if getattr(times.dtype, "time_zone", None) else ""
    text = times.rle().struct.field("value").dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset}")
    return text.gather(times.rle_id()).alias(times.name)


def write_tabs(table: pl.DataFrame, file: IO[bytes], header: bool = True) -> None:
    write(table, file, "\t", header)
