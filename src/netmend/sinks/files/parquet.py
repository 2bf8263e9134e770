"""One Parquet file."""

from typing import IO

import polars as pl


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    try:
        table.write_parquet(file)
    except pl.exceptions.ComputeError as error:  # As Polars reports a full disk.
        raise OSError(str(error).rpartition("underlying IO error: ")[2]) from error
