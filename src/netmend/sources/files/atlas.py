"""RIPE Atlas ping results."""

from dataclasses import replace

import polars as pl

from netmend.parsing.columns import DOWN, FILE, LINE
from netmend.parsing.options import Reading, as_names


def is_ping(table: pl.DataFrame) -> bool:
    return {"prb_id", "dst_addr", "timestamp", "avg"} <= set(table.columns)


def to_measurements(table: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, Reading]:
    """A round-trip time of -1 says that the host was down, which is no gap to fill."""
    values = [name for name in as_names(reading.values or "avg") if name in table]
    down = pl.col("avg").cast(pl.Float64, strict=False) < 0
    table = table.drop_nulls("dst_addr").select(
        "timestamp",
        "prb_id",
        "dst_addr",
        *(pl.when(down).then(None).otherwise(name).alias(name) for name in values),
        down.alias(DOWN),
        *(name for name in (LINE, FILE) if name in table),
    )
    return table, replace(reading, time="timestamp", keys=["prb_id", "dst_addr"])
