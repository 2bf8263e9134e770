"""Parquet files. Folders named `key=label` give their files a column."""

import re
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from netmend.parsing.columns import usable_name
from netmend.parsing.options import Reading
from netmend.sources.files.guards import check_cells, refusing_damage
from netmend.sources.files.paths import RawFile


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    with refusing_damage(source.name, "Parquet"):
        scan = pl.scan_parquet(source.data)
        cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        check_cells(source.name, cells, len(source.data))
        table = pl.read_parquet(source.data)
        table.columns = list(map(usable_name, table.columns))
    return tidied(table, source.name)


def tidied(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Rows of the file `name`, with its folders' columns."""
    for folder in PurePath(name).parent.parts:
        if (found := re.fullmatch(r"(\w+)=(.*)", folder)) and found[1] not in table:
            table = table.with_columns(pl.lit(unquote(found[2])).alias(found[1]))
    # pandas stores a frame's row numbers under this name.
    if table.schema.get("__index_level_0__") == pl.Int64:
        return table.drop("__index_level_0__")
    return table
