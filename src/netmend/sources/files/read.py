"""Any supported file, or set of files, as a data set."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import TYPE_CHECKING

from netmend.errors import NetmendError
from netmend.parsing.options import Reading, listed
from netmend.slots.dataset import Dataset
from netmend.sources.files.paths import Paths, RawFile, expand, format_of, open_sources

if TYPE_CHECKING:
    import polars as pl

# Each format's module loads when it is used, so that an .npy file waits for no table library.
_TABLES = {"csv": "delimited", "tsv": "delimited", "jsonl": "json_lines", "xlsx": "excel"}
_TABLES |= {"parquet": "parquet"}
_TRACES = {"xml": "matrix_xml", "abilene": "abilene"}
_ARRAYS = {"npy": "numpy_files", "npz": "numpy_files", "mat": "matlab", "tns": "tns"}
READABLE = (*_TABLES, *_TRACES, *_ARRAYS)


def read_dataset(paths: Paths, reading: Reading) -> Dataset:
    """`paths` are files, globs, folders or archives of one format; "-" is standard input."""
    kind, sources = _of_one_format(open_sources(expand(paths)), reading)
    if kind in _ARRAYS:
        first = next(sources)
        if next(sources, None):
            raise NetmendError("arrays are filled one file at a time; pass a single file")
        return _module(_ARRAYS[kind]).read(first, reading)
    from netmend.sources.files import atlas, flows
    from netmend.sources.table import from_table

    if kind in _TRACES:
        table, note, step = _module(_TRACES[kind]).read_all(sources)
        reading = replace(reading, step=reading.step or step)
        return replace(from_table(table, reading), notes=(note,))
    table = _joined(sources, _module(_TABLES[kind]), reading)
    if reading.keys is None and (dialect := flows.find_dialect(table)):
        return flows.from_flows(table, dialect, reading)
    if reading.flows_by is not None:
        raise NetmendError(
            "--flows-by needs flow records with times from nfdump, pmacct or goflow2"
        )
    if reading.keys is None and atlas.is_ping(table):
        table, reading = atlas.to_measurements(table, reading)
    return from_table(table, reading)


def _module(name: str) -> ModuleType:
    return import_module(f"netmend.sources.files.{name}")


def _of_one_format(sources: Iterator[RawFile], reading: Reading) -> tuple[str, Iterator[RawFile]]:
    def kind_of(source: RawFile) -> str:
        by_content = "jsonl" if source.data[:99].lstrip().startswith((b"{", b"[{")) else "csv"
        return reading.format or format_of(source.name) or by_content

    def checked(source: RawFile) -> RawFile:
        if kind_of(source) != kind:
            raise NetmendError(f"{source.name} is not {kind} like the rest; pass one format")
        return source

    if (first := next(sources, None)) is None:
        raise NetmendError("the archive holds no data file")
    if (kind := kind_of(first)) not in READABLE:
        raise NetmendError(f"cannot read the format {kind!r}; use one of {listed(READABLE, 20)}")
    return kind, chain([first], map(checked, sources))


def _joined(sources: Iterator[RawFile], module: ModuleType, reading: Reading) -> "pl.DataFrame":
    """Several files as one table, matching columns by name."""
    import polars as pl

    from netmend.parsing.columns import FILE

    tables = [
        module.read(source, reading).with_columns(pl.lit(source.name).alias(FILE))
        for source in sources
    ]
    try:
        return pl.concat(tables, how="diagonal_relaxed") if len(tables) > 1 else tables[0]
    except pl.exceptions.PolarsError as error:
        raise NetmendError(f"the files' columns do not match: {error}") from error
