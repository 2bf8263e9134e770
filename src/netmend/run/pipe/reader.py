"""Rows of CSV or JSON Lines, read as they arrive."""

import codecs
import os
import re
import select
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import Any

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import LINE, data_columns
from netmend.parsing.options import Reading
from netmend.sources.files import delimited, json_lines
from netmend.sources.files.paths import COMPRESSORS, DAMAGE, RawFile, format_of

BYTES_AT_ONCE = 2**20
GROWTH = 8  # Each piece costs some milliseconds, so those after the first are this much larger.
MAX_LINE = 2**26
MAX_CELL = 2**17  # A quote that stays open for longer is a stray one.


class RowReader:
    """Yields tables of the whole lines that have come so far. `path` is "-" for standard input."""

    def __init__(self, path: str, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.name = "standard input" if path == "-" else path
        self.live = not S_ISREG((os.fstat(0) if path == "-" else Path(path).stat()).st_mode)
        self.kind = reading.format or format_of(path)
        if self.kind not in (None, "csv", "tsv", "jsonl"):
            raise NetmendError(
                f"a stream reads CSV or JSON Lines; use netmend fill for {self.kind}"
            )
        self.file: Any = None
        self.header: str | None = None
        self.lines_read = self.passed_over = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        text = ""
        for more in self._pieces():
            text += more
            whole = text[: text.rfind("\n") + 1]
            whole = whole if self._is_json(whole) else _before_open_quote(whole)
            if len(text) > MAX_LINE:
                raise NetmendError(f"{self.name} has a line of over {MAX_LINE:,} characters")
            if whole and self._can_parse(whole):
                yield self._parse(whole)
                text = text[len(whole) :]
        if text.strip():
            yield self._parse(text)

    def would_wait(self, seconds: float = 0) -> bool:
        """Whether the input has nothing more for this long."""
        if not self.live or sys.platform == "win32":
            return self.live
        return self.file.closed or not select.select([self.file], [], [], seconds)[0]

    def _pieces(self) -> Iterator[str]:
        opener: Any = COMPRESSORS.get(Path(self.path).suffix.lower())
        try:
            decoder = codecs.getincrementaldecoder(self.reading.encoding)()
            source = sys.stdin.buffer if self.path == "-" else Path(self.path).open("rb")  # noqa: SIM115
            with source, opener.open(source) if opener else source as self.file:
                read, size = self.file.read1 if self.live else self.file.read, BYTES_AT_ONCE
                while data := read(size):
                    yield decoder.decode(data)
                    size = GROWTH * BYTES_AT_ONCE
            yield decoder.decode(b"", final=True)
        except (LookupError, UnicodeError) as error:
            raise NetmendError(
                f"cannot read {self.name} as {self.reading.encoding} text; see --encoding"
            ) from error
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise NetmendError(f"cannot read {self.name}: {cause}") from error

    def _can_parse(self, text: str) -> bool:
        """At the start, only when far enough in to tell a title from a header."""
        if self._is_json(text):
            return True
        rows = re.finditer(r"(?m)^.*\d.*[,;\t|].*\d", text)
        return self.header is not None or len(list(islice(rows, 2))) > 1

    def _is_json(self, text: str) -> bool:
        if self.kind is None and (start := text.lstrip("\ufeff \t\r\n")):
            self.kind = "jsonl" if start.startswith("{") else "csv"
        return self.kind == "jsonl"

    def _parse(self, text: str) -> pl.DataFrame:
        header, shift = self.header or "", self.lines_read - (self.header or "").count("\n")
        self.lines_read += text.count("\n")
        if not text.strip():
            return pl.DataFrame()
        module = json_lines if self._is_json(text) else delimited
        raw = RawFile(self.name, (header + text).encode())
        try:
            table = module.read(raw, Reading(time=self.reading.time))
        except NetmendError as error:
            message = re.sub(r"^line (\d+)", lambda n: f"line {int(n[1]) + shift}", str(error))
            raise NetmendError(message) from error
        self.passed_over += sum(line > header.count("\n") for line, _ in raw.passed_over)
        if module is delimited and len(table):
            if self.header is None:
                self.header = _head(text, *table[LINE][:2].gather([0, -1]))
            # A producer that restarts writes its header again.
            first = data_columns(table)[0]
            table = table.filter(pl.col(first).ne_missing(first), pl.col(LINE) > header.count("\n"))
        return table.with_columns(pl.col(LINE).cast(pl.Int64) + shift)


def _head(text: str, first: int, last: int) -> str:
    """The header and the first rows, by which it is found again however odd the next piece is."""
    lines = text.split("\n", last)[:last]
    spanning = any(line.count('"') % 2 for line in lines[first - 1 :])
    return "".join(line + "\n" for line in lines[: first - 1 if spanning else last])


def _before_open_quote(lines: str) -> str:
    """Without a last row that breaks off inside a quoted cell."""
    end, quotes = len(lines), lines.count('"')
    while quotes % 2:
        start = lines.rfind("\n", 0, lines.rfind('"', 0, end)) + 1
        end, quotes = start, quotes - lines.count('"', start, end)
    return lines[:end] if len(lines) - end < MAX_CELL else lines
