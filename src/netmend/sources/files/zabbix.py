"""Zabbix's real-time export of item values and trends."""

from dataclasses import replace

import polars as pl

from netmend.parsing.options import Reading

_NUMERIC_TYPES = ("0", "3")  # floats and unsigned integers; the others are text, logs and binary


def is_export(table: pl.DataFrame) -> bool:
    names = set(table.columns)
    return {"itemid", "clock", "groups"} <= names and not names.isdisjoint(("value", "avg"))


def to_measurements(table: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, Reading]:
    """The rows of the numeric items. An item's id names its series, and its host groups them."""
    if "type" in table:
        table = table.filter(pl.col("type").cast(pl.String).is_in(_NUMERIC_TYPES))
    host = [name for name in ("host.host", "host") if name in table][:1]
    values = reading.values or ("value" if "value" in table else "avg")
    return table, replace(reading, time="clock", keys=[*host, "itemid"], values=values)
