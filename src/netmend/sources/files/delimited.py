"""CSV and TSV. Every column is read as text, and parsed as a whole once its role is known."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE
from netmend.parsing.options import Reading
from netmend.sources.files.headers import HEAD_ROWS, find_header, numbered, without_blanks
from netmend.sources.files.paths import RawFile

# What a spreadsheet would run as a formula. A leading apostrophe keeps it text.
FORMULA = r"(?:[=@]|[-+].*[(|!A-Za-z])"
_GUARDED = f"'+{FORMULA}"


def read(source: RawFile, reading: Reading) -> pl.DataFrame:
    data = _rows_only(source.utf8(reading.encoding))
    head = [line.decode() for line in islice(io.BytesIO(data), HEAD_ROWS)]
    if "\0" in "".join(head[:1]):
        raise NetmendError(f"{source.name} is not text; see --format, or --encoding utf-16")
    separator = max(",\t;|", key=lambda mark: _regularity(head, mark))
    separator = separator if separator in "".join(head) else " "
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    above, names = find_header([row for row, _ in rows], source.name)
    skipped = rows[above - 1][1] if above else 0
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema=dict.fromkeys(names, pl.String),
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        table = None
    # Polars pads a short row silently, so the separators are counted if a last cell is empty.
    if (
        table is None
        or separator == " "
        or (
            table[names[-1]].null_count()
            and _has_short_rows(data, head[:skipped], separator, table)
        )
    ):
        table = _read_row_by_row(source.name, data, separator, skipped, names)
    else:
        table = numbered(table, skipped + 1)
    table = _without_later_headers(table, names)
    if separator == ";" and reading.decimal is None:
        _refuse_thousands_points(table, source.name)
    return _unguarded(without_blanks(table), b"'" in data)


def _rows_only(data: bytes) -> bytes:
    """Old Mac line ends made plain, and nfdump's closing remarks cut off."""
    if b"\n" not in data[:100_000]:
        data = data.replace(b"\r", b"\n")
    if data.startswith((b"ts,te,td,", b"firstSeen,")):
        data = re.split(rb"\n(?:Summary|No match)", data, maxsplit=1)[0]
    return data


def _without_later_headers(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Files joined by `cat` repeat their header."""
    if not (table[names[0]] == names[0]).any():
        return table
    return table.filter(~pl.all_horizontal(table[name].eq_missing(name) for name in names))


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines the separator splits into one number of fields, and that number."""
    widths: Counter[int] = Counter()
    try:
        for row in csv.reader(lines, delimiter=separator):
            widths[len(row)] += (len(row) > 1) * (1 + "".join(row).count("\n"))
    except csv.Error as error:
        raise NetmendError(f"the input is not CSV text ({error}); see --format") from error
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _has_short_rows(data: bytes, above: list[str], separator: str, table: pl.DataFrame) -> bool:
    count = data.count(separator.encode()) - "".join(above).count(separator)
    if b'"' in data:
        inside = table.select(pl.all().str.count_matches(separator, literal=True).sum())
        count -= sum(inside.row(0))
    return count != len(table) * (table.width - 1)


def _read_row_by_row(
    name: str, data: bytes, separator: str, skipped: int, names: list[str]
) -> pl.DataFrame:
    """The slow path for untidy files: pass over blank lines, and name a ragged one."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    width = len(names)
    least = width - (names[-1] == f"column {width}")
    schema = {LINE: pl.UInt32} | dict.fromkeys(names, pl.String)
    parts, rows = [], []
    try:
        for row in reader:
            if reader.line_num <= skipped or not "".join(row).strip():
                continue
            if len(row) < least or "".join(row[width:]).strip():
                raise csv.Error(f"it has {len(row)} fields where the header has {width}")
            rows.append([reader.line_num, *(cell or None for cell in [*row, ""][:width])])
            if len(rows) == 100_000:
                parts.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    except csv.Error as error:
        raise NetmendError(
            f"line {reader.line_num} of {name}: {error}; correct or delete that line"
        ) from error
    return pl.concat([*parts, pl.DataFrame(rows, schema, orient="row")])


def _refuse_thousands_points(table: pl.DataFrame, name: str) -> None:
    """Where fields are split by semicolons, 1.234 is as likely to be a thousand and more."""
    for column in table.drop(LINE):
        if not (pointed := column.str.contains(r"^[1-9]\d{0,2}\.\d{3}$")).any():
            continue
        if not (column.str.contains(r",|^\d*\.\d+$") & ~pointed).any():
            row = pointed.arg_true()[0]
            raise NetmendError(
                f"line {table[LINE][row]} of {name}: {column[row]!r} is ambiguous; pass "
                "--decimal . if the point is a decimal mark, or --decimal , if it marks thousands"
            )


def _unguarded(table: pl.DataFrame, has_apostrophes: bool) -> pl.DataFrame:
    if not has_apostrophes:
        return table
    table = table.rename(lambda name: name[1:] if re.match(_GUARDED, name) else name)
    return table.with_columns(pl.col(pl.String).str.replace(f"^'('*{FORMULA})", "${1}"))
