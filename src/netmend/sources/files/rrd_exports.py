"""What `rrdtool fetch` and `rrdtool xport` print: a row for each time, a column for each series."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import data_columns, usable_name
from netmend.parsing.options import Reading
from netmend.sources.files.guards import refusing_damage
from netmend.sources.files.paths import RawFile


def read_fetch(source: RawFile, reading: Reading) -> pl.DataFrame:
    with refusing_damage(source.name, "the output of `rrdtool fetch`"):
        names, *lines = source.text(reading.encoding).splitlines()
        rows = [line.replace(":", " ").split() for line in lines if line.strip()]
        # The row that is still being collected comes last, as unknown.
        while rows and all("nan" in cell.lower() for cell in rows[-1][1:]):
            rows.pop()
        return _table(names.split(), rows, source.name)


def read_xport(source: RawFile, reading: Reading) -> pl.DataFrame:
    with refusing_damage(source.name, "the output of `rrdtool xport`"):
        is_xml = b"<xport>" in source.data[:400]
        meta, rows = _from_xml(source.data) if is_xml else _from_json(source.text(reading.encoding))
        names, step = meta["legend"], int(meta["step"])
        if rows and len(rows[0]) == len(names):  # Without --showtime.
            rows = [[int(meta["start"]) + n * step, *row] for n, row in enumerate(rows)]
        return _table(names, rows, source.name)


def with_roles(table: pl.DataFrame, reading: Reading) -> Reading:
    """An RRD holds rates, never a counter's own readings."""
    values = reading.values or data_columns(table)[1:]
    return replace(reading, time="time", keys=[], values=values, counter=reading.counter or False)


def _from_xml(data: bytes) -> tuple[dict[str, Any], list[Any]]:
    root = ElementTree.fromstring(data)
    meta: dict[str, Any] = {tag: root.findtext(f"meta/{tag}") for tag in ("start", "step")}
    meta["legend"] = [entry.text or "" for entry in root.iterfind("meta/legend/entry")]
    return meta, [[cell.text for cell in row] for row in root.iterfind("data/row")]


def _from_json(text: str) -> tuple[dict[str, Any], list[Any]]:
    if not re.match(r'\s*\{\s*"', text):  # Before 1.5, rrdtool wrote JavaScript.
        text = re.sub(r"(?m)^(\s*\{?\s*)(\w+):", r'\1"\2":', text.replace("'", '"'))
    document = json.loads(text)
    return document["meta"], document["data"]


def _table(legend: Sequence[str], rows: list[Any], name: str) -> pl.DataFrame:
    if ragged := [row for row in rows if len(row) != len(legend) + 1]:
        raise NetmendError(
            f"{name} has a row without its {len(legend)} values, {ragged[0][:4]!r}; export it again"
        )
    # A legend may be empty, or the same as another.
    names = [usable_name(entry.strip()) for entry in legend]
    counts = Counter(["time", "", *names])
    names = [x if counts[x] == 1 else f"{x or 'column'} {n}" for n, x in enumerate(names, 1)]
    times = pl.Series("time", [int(row[0]) for row in rows], pl.Int64)
    columns = [
        pl.Series(name, [_number(row[n]) for row in rows], pl.Float64)
        for n, name in enumerate(names, 1)
    ]
    return pl.DataFrame([times, *columns])


def _number(cell: Any) -> float | None:
    """rrdtool prints with the locale's decimal mark, and never with thousands marks."""
    number = float("nan" if cell is None else str(cell).replace(",", "."))
    return number if abs(number) < float("inf") else None
