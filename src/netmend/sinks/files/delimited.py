"""CSV and TSV, with labels that stay text in a spreadsheet."""

import re
from typing import IO

import polars as pl

from netmend.sources.files.delimited import FORMULA


def write(table: pl.DataFrame, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    risky = f"^('*{FORMULA})"
    table = table.rename(lambda name: re.sub(risky, r"'\1", name))
    for column in table:
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            if _distinct(column).str.contains(risky).any():
                table = table.with_columns(column.cast(pl.String).str.replace(risky, "'${1}"))
        elif column.dtype == pl.Datetime:
            table = table.with_columns(as_iso_text(column))
    table.write_csv(file, separator=separator, include_header=header)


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
