"""InfluxDB's annotated CSV: a block, with a header of its own, for each set of columns."""

import csv
import re
from collections.abc import Iterator

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE
from netmend.parsing.options import Reading
from netmend.sources.files import delimited
from netmend.sources.files.guards import check_cells
from netmend.sources.files.paths import RawFile

MAX_BLOCKS = 2000
_HEADER = re.compile(rb"(?m)^(?:(?:#(?:group|datatype|default),.*\n)+.*|,result,table,.*)")


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    tables = []
    for above, annotations, block in _blocks(source.utf8(reading.encoding), source.name):
        part = RawFile(source.name, block)
        try:
            table = delimited.read(part, Reading(time="_time"))
        except NetmendError as error:
            message = re.sub(r"^line (\d+)", lambda n: f"line {int(n[1]) + above}", str(error))  # noqa: B023
            raise NetmendError(message) from error
        if len(table) and {"error", "reference"} <= set(table.columns):
            raise NetmendError(f"{source.name} ends in InfluxDB's error {table['error'][0]!r}")
        if annotations.get("#datatype", {}).get("_value") in ("string", "boolean"):
            part.passed_over += table.select(LINE, pl.col("_value").fill_null("")).rows()
            table = table.clear()
        source.passed_over += [(above + line, text) for line, text in part.passed_over]
        defaults = annotations.get("#default", {})
        columns = [c.fill_null(defaults[c.name]) if defaults.get(c.name) else c for c in table]
        tables.append(pl.DataFrame(columns).with_columns(pl.col(LINE) + above))
    if not tables:
        return delimited.read(source, reading)
    width = len({name for table in tables for name in table.columns})
    check_cells(source.name, width * sum(len(table) + 100 for table in tables), len(source.data))
    return pl.concat(tables, how="diagonal")


def _blocks(data: bytes, name: str) -> Iterator[tuple[int, dict[str, dict[str, str]], bytes]]:
    """The number of lines above each block, what its annotations say of each column, and it."""
    headers = list(_HEADER.finditer(data))
    if len(headers) > MAX_BLOCKS:
        raise NetmendError(f"{name} has more than the limit of {MAX_BLOCKS:,} blocks; split it")
    above = data.count(b"\n", 0, headers[0].start()) if headers else 0
    for header, after in zip(headers, [*headers[1:], None], strict=False):
        block = data[header.start() : after.start() if after else None]
        try:
            *rows, names = csv.reader(header[0].decode().splitlines())
        except csv.Error as error:
            raise NetmendError(f"line {above + 1} of {name} is not CSV ({error})") from error
        yield above, {r[0]: dict(zip(names, r, strict=False)) for r in rows if r}, block
        above += block.count(b"\n")
