"""JSON Lines."""

from typing import IO

import polars as pl

from netmend.sinks.files.delimited import as_iso_text


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    times = [as_iso_text(column) for column in table if column.dtype == pl.Datetime]
    table.with_columns(times).write_ndjson(file)
