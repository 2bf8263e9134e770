"""JSON Lines, or one JSON array of records."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import Reading
from netmend.sources.files.headers import numbered
from netmend.sources.files.paths import RawFile


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    data = source.utf8(reading.encoding)
    if not data or data.isspace():
        raise NetmendError(f"{source.name} is empty")
    try:
        table = _read_lines(data)
    except (pl.exceptions.PolarsError, RuntimeError):
        table = _read_record_by_record(source.name, data.decode())
    while nested := [name for name, kind in table.schema.items() if kind == pl.Struct]:
        table = table.unnest(nested, separator=".")
    if not all(column.null_count() for column in table):
        return numbered(table, 1)
    return numbered(table, 1).filter(
        table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )


def _read_lines(data: bytes) -> pl.DataFrame:
    """Finding the types from every line takes three times as long as reading, so try a few.

    Polars refuses a later value of another type, but drops a later key, so the keys are counted.
    """
    with suppress(pl.exceptions.PolarsError):
        table = pl.read_ndjson(data, infer_schema_length=1000)
        text = np.frombuffer(data, np.uint8)
        before_colons = np.bincount(text[np.flatnonzero(text[1:] == ord(":"))], minlength=256)
        unread = before_colons[ord('"')] - sum(map(_count_values, table))
        if unread:
            unread -= data.count(b'":null') + data.count(b'": null')
        if not unread and not before_colons[list(b" \t")].any():
            return table
    return pl.read_ndjson(data, infer_schema_length=None)


def _count_values(column: pl.Series) -> int:
    inner = column.struct.unnest() if column.dtype == pl.Struct else ()
    return column.count() + sum(map(_count_values, inner))


def _read_record_by_record(name: str, text: str) -> pl.DataFrame:
    """The slow path: arrays, records spread over lines, mixed types, NaN; or the line at fault."""
    decoder, space = json.JSONDecoder(parse_constant=float), re.compile(r"\s*")
    records: list[Any] = []
    at = 0
    try:
        while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            item, at = decoder.raw_decode(text, at)
            records += item if isinstance(item, list) else [item]
    except json.JSONDecodeError as error:
        raise NetmendError(
            f"line {error.lineno} of {name} is not valid JSON ({error.msg}); correct or delete it"
        ) from error
    if not records or not all(isinstance(record, dict) for record in records):
        raise NetmendError(f"{name} must hold JSON objects, one for each row")
    records = [_flattened(record) for record in records]
    names = dict.fromkeys(key for record in records for key in record)
    return pl.DataFrame([column_of(key, [record.get(key) for record in records]) for key in names])


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, item in record.items():
        flat |= (
            _flattened(item, f"{prefix}{key}.") if isinstance(item, dict) else {prefix + key: item}
        )
    return flat


def column_of(name: str, cells: list[Any]) -> pl.Series:
    """Typed where the cells are of one plain type, and text otherwise."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float} or kinds == {float}:
        return pl.Series(name, cells, pl.Float64, strict=False)
    if len(kinds) == 1 and not kinds & {dict, list}:
        try:
            return pl.Series(name, cells)
        except (OverflowError, TypeError):
            pass
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
