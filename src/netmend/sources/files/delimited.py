"""CSV and TSV. Every column is read as text, and parsed as a whole once its role is known."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE
from netmend.parsing.options import Reading
from netmend.sources.files.guards import check_cells
from netmend.sources.files.headers import (
    ANNOTATION,
    HEAD_ROWS,
    Header,
    Row,
    find_header,
    numbered,
    without_blanks,
)
from netmend.sources.files.paths import RawFile
from netmend.sources.files.rows import RowSorter

# What a spreadsheet would run as a formula: any start like this but a plain number's.
# A leading apostrophe keeps it text.
FORMULA = r"(?:\s*[=@]|\s*[-+][0-9.,]*[^0-9.,])"
MAX_COLUMNS = 200_000
_HEAD_BYTES, _FOOTER_BYTES = 2**20, 2**14
_CELLS_AT_ONCE = 500_000
_QUOTED = re.compile(r'(?<![^\n,;|\t ])"[^"]*(?:""[^"]*)*"')


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    data = _rows_only(source.utf8(reading.encoding))
    lines = _first_lines(data)
    if "\0" in "".join(lines[:1]):
        raise NetmendError(f"{source.name} is not text; see --format, or --encoding utf-16")
    separator = _separator("".join(lines), source.name)
    head = list(_rows(iter(lines), separator, source.name, strict=False))
    header = find_header([row for _, row in head], source.name, reading.time)
    for line, row in head[: header.above - header.named]:
        if "".join(row).strip() and not ANNOTATION.match(row[0]):
            source.pass_over(line, " ".join(filter(None, row)))
    skipped = head[header.above - 1][0] if header.above else 0
    table = _read_at_once(data, separator, lines[:skipped], header)
    if table is None:
        # A footer need not slow down all the rows above it.
        cut = data.rfind(b"\n", 0, max(len(data) - _FOOTER_BYTES, 0)) + 1
        if cut > _HEAD_BYTES and data.count(b'"', 0, cut) % 2 == 0:
            table = _read_at_once(data[:cut], separator, lines[:skipped], header)
        skipped = skipped if table is None else max(data.count(b"\n", 0, cut), skipped)
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n")
        rows = _rows(islice(text, skipped, None), separator, source.name, skipped)
        rest = _read_row_by_row(RowSorter(source, header, [row for _, row in head]), rows)
        table = rest if table is None else pl.concat([table, rest], how="diagonal")
    if separator == ";" and reading.decimal is None:
        _refuse_thousands_points(table, source.name)
    return _unguarded(without_blanks(table), b"'" in data)


def _rows_only(data: bytes) -> bytes:
    """Old Mac line ends made plain, and nfdump's closing remarks and the last blanks cut off."""
    if b"\n" not in data[:_HEAD_BYTES]:
        data = data.replace(b"\r", b"\n")
    if data.startswith((b"ts,te,td,", b"firstSeen,")):
        data = re.split(rb"\n(?:Summary|No match)", data, maxsplit=1)[0]
    return data.rstrip(b"\r\n\x1a") if data.endswith((b"\n\n", b"\n\r\n", b"\x1a")) else data


def _first_lines(data: bytes) -> list[str]:
    lines, stream = [], io.BytesIO(data)
    for line in islice(stream, HEAD_ROWS):
        lines.append(line.decode())
        if stream.tell() > _HEAD_BYTES and len(lines) >= 12:
            break
    return lines


def _separator(head: str, name: str) -> str:
    """The mark that splits most lines into one number of fields. Spaces are the last resort."""
    lines = _QUOTED.sub("x", head).split("\n")

    def regularity(counts: list[int]) -> tuple[int, int]:
        return max(((n, marks) for marks, n in Counter(counts).items() if marks), default=(0, 0))

    found = {mark: regularity([line.count(mark) for line in lines]) for mark in "\t;|,"}
    best = max(found, key=found.__getitem__)
    spaces = regularity([len(line.split(None, MAX_COLUMNS)[1:]) for line in lines])
    best = " " if spaces[0] > 2 * found[best][0] + 1 or not found[best][0] else best
    if max(line.count(best) for line in lines) >= MAX_COLUMNS * (20 if best == " " else 1):
        raise NetmendError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns")
    return best


def _rows(
    lines: Iterator[str], separator: str, name: str, skipped: int = 0, strict: bool = True
) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            if separator == " " and row[:1] == ["#"] and len(row) > 1:
                row[:2] = [f"# {row[1]}"]
            if row or not strict:
                yield skipped + reader.line_num, row
    except csv.Error as error:
        raise NetmendError(
            f"line {skipped + reader.line_num} of {name} is not CSV ({error}); "
            "correct or delete that line, or see --format"
        ) from error


def _read_at_once(
    data: bytes, separator: str, above: list[str], header: Header
) -> pl.DataFrame | None:
    """The fast path. None unless every line is a whole row, with a time."""
    names = header.names
    # Polars pads a short row silently, which in a wide table takes far more room than the text.
    if separator == " " or (data.count(b"\n") - len(above)) * len(names) > 2 * len(data):
        return None
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=len(above),
            schema=dict.fromkeys(names, pl.String),
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if table[names[-1]].null_count() and _has_short_rows(data, above, separator, table):
        return None
    table = _without_later_headers(numbered(table, len(above) + 1), names)
    return table if header.time is None or _all_timed(table[names[header.time]]) else None


def _all_timed(times: pl.Series) -> bool:
    if times.is_empty() or times.null_count():
        return times.is_empty()
    if str(times.min()) >= "0" and str(times.max()) < ":":  # They all begin with a digit.
        return True
    return bool(times.str.contains(r"^\s*-?\d|^\s*\w{3,9}[ ,].*\d:\d\d").all())


def _without_later_headers(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Files joined by `cat` repeat their header."""
    if not (table[names[0]] == names[0]).any():
        return table
    return table.filter(~pl.all_horizontal(table[name].eq_missing(name) for name in names))


def _has_short_rows(data: bytes, above: list[str], separator: str, table: pl.DataFrame) -> bool:
    count = data.count(separator.encode()) - "".join(above).count(separator)
    if count != len(table) * (table.width - 1) and b'"' in data:
        count -= int(pl.concat(table).str.count_matches(separator, literal=True).sum())
    return count != len(table) * (table.width - 1)


def _read_row_by_row(sorter: RowSorter, rows: Iterator[tuple[int, Row]]) -> pl.DataFrame:
    """The slow path, for files with more in them than rows of data."""
    batches: dict[tuple[str, ...], list[list[object]]] = {tuple(sorter.names): []}
    names: list[str] = []
    parts = []

    def close(names: tuple[str, ...]) -> pl.DataFrame:
        schema = {LINE: pl.UInt32} | dict.fromkeys(names, pl.String)
        return pl.DataFrame(batches[names], schema, orient="row")

    for line, row in sorter.data(rows):
        if sorter.names is not names:
            names, batch = sorter.names, batches.setdefault(tuple(sorter.names), [])
        batch.append([line, *(cell or None for cell in [*row, ""][: len(names)])])
        if len(batch) > 100 + _CELLS_AT_ONCE // len(names):
            parts.append(close(tuple(names)))
            batch.clear()
    if len(batches) == 1:
        return pl.concat([*parts, *map(close, batches)])
    count = sum(map(len, parts)) + sum(map(len, batches.values()))
    width = len(set().union(*batches))
    check_cells(sorter.source.name, max(count, 100 * len(batches)) * width, len(sorter.source.data))
    return pl.concat([*map(close, batches), *parts], how="diagonal").sort(LINE)


def _refuse_thousands_points(table: pl.DataFrame, name: str) -> None:
    """Where fields are split by semicolons, 1.234 is as likely to be a thousand and more."""
    columns = [column for column in table if column.name != LINE]
    cells = pl.concat(columns)
    if not (pointed := cells.str.contains(r"^[1-9]\d{0,2}\.\d{3}$").fill_null(False)).any():
        return
    telling = cells.str.contains(r",|^\d*\.\d+$").fill_null(False) & ~pointed
    doubtful, told = (x.to_numpy().reshape(len(columns), -1) for x in (pointed, telling))
    doubtful = doubtful & ~told.any(axis=1, keepdims=True)
    if doubtful.any():
        at, row = divmod(int(doubtful.argmax()), len(table))
        raise NetmendError(
            f"line {table[LINE][row]} of {name}: {columns[at][row]!r} is ambiguous; pass "
            "--decimal . if the point is a decimal mark, or --decimal , if it marks thousands"
        )


def _unguarded(table: pl.DataFrame, has_apostrophes: bool) -> pl.DataFrame:
    """Without the apostrophes that kept labels from being formulas."""
    if not has_apostrophes:
        return table
    names, columns = set(table.columns), []
    for column in table:
        if column.dtype == pl.String and column.str.starts_with("'").any():
            column = column.str.replace(f"^'('*{FORMULA})", "${1}")
        guarded = re.match(f"'+{FORMULA}", column.name) and column.name[1:] not in names
        columns.append(column.alias(column.name[1:]) if guarded else column)
    return pl.DataFrame(columns)
