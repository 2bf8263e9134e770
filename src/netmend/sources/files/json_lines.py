"""JSON Lines, or one JSON array of records."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, usable_name
from netmend.parsing.options import Reading
from netmend.sources.files.guards import check_cells, refusing_damage
from netmend.sources.files.headers import numbered
from netmend.sources.files.paths import RawFile

MAX_DEPTH = 32
_SPACE = re.compile(r"\s*")


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    data = source.utf8(reading.encoding)
    if not data or data.isspace():
        raise NetmendError(f"{source.name} is empty")
    with refusing_damage(source.name, "JSON"):
        table = _read_at_once(source.name, data)
        if table is None:
            table = _read_record_by_record(source, data.decode())
    if all(column.null_count() for column in table if column.name != LINE):
        return table.filter(pl.any_horizontal(False, pl.exclude(LINE).is_not_null()))
    return table


def documents(source: RawFile, text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value and its line. Lines of plain text between them are passed over."""
    decoder = json.JSONDecoder(parse_constant=float)
    at, line, counted = 0, 1, 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        rest = text[at : at + 200].partition("\n")[0]
        # A log's own brackets, as in "[error]" or "[2026-03-02 ...]", open no array.
        if not re.match(r'\{|\[\s*([\[\]{"]|$)|.*"\s*:', rest):
            source.pass_over(line, rest)
            at = text.find("\n", at) + 1 or len(text)
            continue
        try:
            item, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise NetmendError(
                f"line {error.lineno} of {source.name} is not valid JSON ({error.msg}); "
                "correct or delete it"
            ) from error
        except RecursionError as error:
            raise _too_deep(source.name) from error
        yield line, item


def _too_deep(name: str) -> NetmendError:
    return NetmendError(f"{name} nests its JSON past the limit of {MAX_DEPTH} levels")


def _read_at_once(name: str, data: bytes) -> pl.DataFrame | None:
    """The fast path. None unless every line is a record, and Polars can type each key."""
    lines, brackets = _count_lines_and_brackets(data)
    if brackets > MAX_DEPTH:  # Polars would overflow its stack on deep nesting.
        return None
    # Finding the types from every line takes three times as long as reading, so try a few.
    for sample in (1000, None):
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, RuntimeError):
            schema = pl.scan_ndjson(data, infer_schema_length=sample).collect_schema()
            check_cells(name, lines * sum(map(_count_fields, schema.values())), len(data))
            if any(key != usable_name(key) for key in schema):
                return None
            table = pl.read_ndjson(data, schema=schema)
            if sample is None or lines <= sample or _has_every_key(table, data):
                while nested := [key for key, kind in table.schema.items() if kind == pl.Struct]:
                    table = table.unnest(nested, separator=".")
                return numbered(table, 1)
    return None


def _count_lines_and_brackets(data: bytes) -> tuple[int, int]:
    """The number of lines, and the most brackets that one of them opens."""
    marks = np.frombuffer(data.translate(None, bytes(set(range(256)) - set(b"\n[{"))), np.uint8)
    ends = np.flatnonzero(marks == ord("\n"))
    lines = len(ends) + (not data.endswith(b"\n"))
    return lines, int(np.diff(ends, prepend=-1, append=len(marks)).max()) - 1


def _count_fields(kind: Any) -> int:
    if isinstance(kind, pl.Struct):
        return 1 + sum(_count_fields(field.dtype) for field in kind.fields)
    return _count_fields(kind.inner) if isinstance(kind, pl.List) else 1


def _has_every_key(table: pl.DataFrame, data: bytes) -> bool:
    """Polars refuses a later value of another type, but drops a later key, so keys are counted."""
    text = np.frombuffer(data, np.uint8)
    before_colons = np.bincount(text[np.flatnonzero(text[1:] == ord(":"))], minlength=256)
    unread = before_colons[ord('"')] - sum(map(_count_values, table))
    if unread:
        unread -= data.count(b'":null') + data.count(b'": null')
    return not unread and not before_colons[list(b" \t")].any()


def _count_values(column: pl.Series) -> int:
    """Its own, and those under keys within it, also in a list of objects."""
    inner = column
    while inner.dtype == pl.List:
        inner = inner.explode()
    fields = inner.struct.unnest() if inner.dtype == pl.Struct else ()
    return column.count() + sum(map(_count_values, fields))


def _read_record_by_record(source: RawFile, text: str) -> pl.DataFrame:
    """The slow path: arrays, records spread over lines, mixed types, NaN; or the line at fault."""
    lines, records = [], []
    for line, item in documents(source, text):
        for number, record in enumerate(item if isinstance(item, list) else [item]):
            if not isinstance(record, dict):
                raise NetmendError(f"{source.name} must hold JSON objects, one for each row")
            if record:
                records.append(_flattened(record, source.name))
                lines.append(line + number)
    names = dict.fromkeys(key for record in records for key in record)
    check_cells(source.name, len(names) * len(records), len(source.data))
    columns = [column_of(key, [record.get(key) for record in records]) for key in names]
    return pl.DataFrame([pl.Series(LINE, lines, pl.UInt32), *columns])


def _flattened(record: dict[str, Any], name: str, prefix: str = "", depth: int = 1) -> dict:
    if depth > MAX_DEPTH:
        raise _too_deep(name)
    flat: dict[str, Any] = {}
    for key, item in record.items():
        if isinstance(item, dict):
            flat |= _flattened(item, name, f"{prefix}{key}.", depth + 1)
        else:
            flat[usable_name(prefix + key)] = item
    return flat


def column_of(name: str, cells: list[Any]) -> pl.Series:
    """Typed where the cells are of one plain type, and text otherwise. A list is JSON text."""
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(OverflowError, TypeError):
        if kinds == {int, float} or kinds == {float}:
            return pl.Series(name, cells, pl.Float64, strict=False)
        if len(kinds) == 1 and not kinds & {dict, list}:
            return pl.Series(name, cells)
    return pl.Series(name, [None if cell is None else as_text(cell) for cell in cells], pl.String)


def as_text(cell: Any) -> str:
    nested = isinstance(cell, list | dict)
    return json.dumps(cell, ensure_ascii=False, default=str) if nested else str(cell)
