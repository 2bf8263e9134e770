"""One Parquet file."""

from typing import IO

import polars as pl


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    table.write_parquet(file)
