"""Any supported file, or set of files, as a data set."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.slots.rates import of_rates
from netmend.sources.files.guards import check_cells
from netmend.sources.files.paths import (
    Paths,
    RawFile,
    expand,
    format_of,
    open_sources,
    relative_names,
)
from netmend.sources.files.signatures import format_by_signature

if TYPE_CHECKING:
    import polars as pl

    from netmend.sources.files.rrd import Database

# Each format's module loads when it is used, so that an .npy file waits for no table library.
_TABLES = {"csv": "delimited:read", "tsv": "delimited:read", "influxdb": "influxdb:read"}
_TABLES |= {"jsonl": "json_lines:read", "xlsx": "excel:read", "parquet": "parquet:read"}
# These formats fix their columns' roles, which their module's `with_roles` gives.
_TOOLS = {"fetch": "rrd_exports:read_fetch", "xport": "rrd_exports:read_xport", "mrtg": "mrtg:read"}
_TOOLS |= {"graphite": "series_json:read_graphite", "prometheus": "series_json:read_prometheus"}
_TRACES = {"xml": "matrix_xml:read_all", "abilene": "abilene:read_all"}
_ARRAYS = {"npy": "numpy_files:read", "npz": "numpy_files:read"}
_ARRAYS |= {"mat": "matlab:read", "tns": "tns:read"}
READABLE = (*_TABLES, "rrd", *_TOOLS, *_TRACES, *_ARRAYS)


def read_dataset(paths: Paths, reading: Reading, lead_in: bool = False) -> Dataset:
    """`paths` are files, globs, folders or archives of one format; "-" is standard input.

    `lead_in` says that the caller honours `Dataset.lead_in`.
    """
    kind, sources = _of_one_format(open_sources(expand(paths)), reading)
    if kind in _ARRAYS:
        first = next(sources)
        if next(sources, None):
            raise NetmendError("arrays are filled one file at a time; pass a single file")
        return _function(_ARRAYS[kind])(first, reading)
    if kind == "rrd":
        from netmend.sources.files.rrd_tables import read_archives

        return read_archives(_databases(sources, paths), reading, lead_in)
    if kind in _TRACES:
        from netmend.sources.table import from_table

        table, note, step = _function(_TRACES[kind])(sources)
        reading = replace(reading, step=reading.step or step)
        return replace(from_table(table, reading), notes=(note,))
    table, passed_over = _joined(sources, _function((_TABLES | _TOOLS)[kind]), reading)
    if table.is_empty() and kind in _TABLES and (note := _note_of(passed_over)):
        raise NetmendError(f"{next(iter(passed_over))} has no rows of data; read {note[0]}")
    if kind in _TOOLS:
        reading = _function(_TOOLS[kind].split(":")[0] + ":with_roles")(table, reading)
    if kind == "mrtg" and reading.path_key is None and len(passed_over) > 1:
        reading = replace(reading, path_key=True)
    labels = dict(zip(passed_over, relative_names(passed_over, paths), strict=True))
    dataset = _from_rows(table, labels, reading, labelled=kind == "prometheus")
    dataset = of_rates(dataset) if kind in ("fetch", "xport", "mrtg") else dataset
    return replace(dataset, notes=dataset.notes + _note_of(passed_over))


def read_table(paths: Paths, reading: Reading) -> "pl.DataFrame":
    """The rows as they are, for a table that is no time series."""
    kind, sources = _of_one_format(open_sources(expand(paths)), reading)
    if kind not in _TABLES:
        raise NetmendError(f"{kind} is not a table; use one of {listed(list(_TABLES))}")
    table, passed_over = _joined(sources, _function(_TABLES[kind]), reading)
    for note in _note_of(passed_over):
        logging.getLogger("netmend").warning("Read %s.", note)
    return table


def read_databases(paths: Paths) -> dict[str, "Database"]:
    """RRD files or dumps, whole, by their paths from the folder that holds them."""
    return _databases(open_sources(expand(paths)), paths)


def _databases(sources: Iterator[RawFile], paths: Paths) -> dict[str, "Database"]:
    from netmend.sources.files import rrd

    databases = [rrd.read(source) for source in sources]
    names = relative_names((database.file.name for database in databases), paths)
    return dict(zip(names, databases, strict=True))


def _from_rows(
    table: "pl.DataFrame", labels: dict[str, str], reading: Reading, labelled: bool
) -> Dataset:
    """Some tools' rows are known by their columns, in whichever format they come."""
    from netmend.sources.files import atlas, flows, zabbix
    from netmend.sources.files.path_keys import with_path_key
    from netmend.sources.long import PARTS, long_layout
    from netmend.sources.table import from_table

    if reading.keys is None and (dialect := flows.find_dialect(table)):
        return flows.from_flows(table, dialect, reading)
    if reading.flows_by is not None:
        raise NetmendError(
            "--flows-by needs flow records with times from nfdump, pmacct or goflow2"
        )
    count = len(table)
    if reading.keys is None and atlas.is_ping(table):
        table, reading = atlas.to_measurements(table, reading)
    elif reading.keys is None and zabbix.is_export(table):
        table, reading = zabbix.to_measurements(table, reading)
    dataset = from_table(*with_path_key(table, labels, reading) if count else (table, reading))
    if labelled and not set(PARTS).isdisjoint(table.columns):  # A label may be called `status`.
        dataset = replace(dataset, layout=replace(long_layout(dataset), prefixed=True))
    if left_out := count - len(table):
        note = f"past {left_out:,} rows that hold no measurement"
        return replace(dataset, notes=(*dataset.notes, note))
    return dataset


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(":")
    return getattr(import_module(f"netmend.sources.files.{module}"), function)


def _of_one_format(sources: Iterator[RawFile], reading: Reading) -> tuple[str, Iterator[RawFile]]:
    def kind_of(source: RawFile) -> str:
        if named := reading.format or format_by_signature(source.data) or format_of(source.name):
            return named
        return "jsonl" if source.data[:99].lstrip().startswith((b"{", b"[{")) else "csv"

    def checked(source: RawFile) -> RawFile:
        if kind_of(source) != kind:
            raise NetmendError(f"{source.name} is not {kind} like the rest; pass one format")
        return source

    if (first := next(sources, None)) is None:
        raise NetmendError("the archive holds no data file")
    if (kind := kind_of(first)) not in READABLE:
        raise NetmendError(f"cannot read the format {kind!r}; use one of {listed(READABLE, 20)}")
    return kind, chain([first], map(checked, sources))


PassedOver = dict[str, list[tuple[int, str]]]


def _joined(
    sources: Iterator[RawFile], read: Callable[[RawFile, Reading], "pl.DataFrame"], reading: Reading
) -> tuple["pl.DataFrame", PassedOver]:
    """Several files as one table, matching columns by name, and each file's other lines."""
    import polars as pl

    from netmend.parsing.columns import FILE

    tables, passed_over, size = [], {}, 0
    for source in sources:
        table = read(source, reading)
        tables.append(table.hstack([pl.Series(FILE, [source.name]).new_from_index(0, len(table))]))
        passed_over[source.name] = source.passed_over
        size += len(source.data)
    if len(tables) == 1:
        return tables[0], passed_over
    width = len({name for table in tables for name in table.columns})
    check_cells("the input", width * sum(map(len, tables)), size)
    try:
        return pl.concat(tables, how="diagonal_relaxed"), passed_over
    except pl.exceptions.PolarsError as error:
        raise NetmendError(f"the files' columns do not match: {error}") from error


def _note_of(passed_over: PassedOver) -> tuple[str, ...]:
    """For the summary, where each note follows the word "Read"."""
    if not (count := sum(map(len, passed_over.values()))):
        return ()
    name, lines = next((name, lines) for name, lines in passed_over.items() if lines)
    line, text = min(lines)
    place = f"line {line} of {name}" if len(passed_over) > 1 else f"line {line}"
    what = (
        "1 line that is not data:" if count == 1 else f"{count:,} lines that are not data, such as"
    )
    return (f"past {what} {place}, {text!r}",)
