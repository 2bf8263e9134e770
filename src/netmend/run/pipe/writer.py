"""Filled rows, for a reader that follows them and for a resumed stream to go on from."""

import os
import sys
import zlib
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.options import listed
from netmend.sinks.files import delimited, json_lines
from netmend.sinks.write import TEXT_FORMATS, is_stream, output_format
from netmend.sources.files.paths import COMPRESSORS
from netmend.storage import atomic_path

TAIL = 4096  # Bytes by which a checkpoint knows its output file again.

Mark = list[int]  # A file's length, and the checksum of its tail.


class RowWriter:
    """Rows wait in a spool until `commit`, so a run that fails before then changes no file.

    `mark` is where an earlier run's rows end. If the target is not that run's file, the rows before
    it are `elsewhere`.
    """

    def __init__(self, target: str, mark: Mark | None, resumed: bool) -> None:
        self.target, self.kind, self.is_file = target, output_format(target), not is_stream(target)
        if self.kind not in TEXT_FORMATS or Path(target).suffix.lower() in COMPRESSORS:
            raise NetmendError(
                f"rows cannot be added to {target}; end its name in .csv, .tsv or .jsonl"
            )
        self._spool = TemporaryFile()  # noqa: SIM115
        self._pipe = None if self.is_file else _open_pipe(target)
        self._kept = 0  # The bytes of the file that the spool's come after.
        if self.is_file and resumed and Path(target).exists() and Path(target).stat().st_size:
            with Path(target).open("rb") as file:
                if mark is None or _mark(file, mark[0]) != mark:
                    raise NetmendError(
                        f"{target} is not the output that the checkpoint was made with; "
                        "name that file, or one that does not exist yet"
                    )
            self._kept = mark[0]
        self.elsewhere = not self.is_file or (resumed and mark != [0, 0] and not self._kept)
        appended = (
            self._pipe is not None
            and resumed
            and self._pipe.seekable()
            and self._pipe.seek(0, os.SEEK_END)
        )
        self._needs_header = not (self._kept or appended)
        self._columns: list[str] | None = None

    def write(self, table: pl.DataFrame) -> None:
        if self._columns not in (None, table.columns) and self.kind != "jsonl":
            raise NetmendError(
                f"later rows call for the columns {listed(table.columns)}, not those already "
                "written; start anew, naming the columns with --keys and --values"
            )
        text, self._columns = BytesIO(), table.columns
        if self.kind == "jsonl":
            json_lines.write(table, text)
        else:
            delimited.write(table, text, "\t" if self.kind == "tsv" else ",", self._needs_header)
        self._needs_header = False
        (self._pipe or self._spool).write(text.getbuffer())
        (self._pipe or self._spool).flush()

    def restart(self) -> None:
        """Write the file anew."""
        self._spool.seek(self._spool.truncate(0))
        self._kept, self._needs_header, self._columns = 0, True, None

    @property
    def length(self) -> int:
        return self._kept + self._spool.tell()

    def commit(self, final: int | None = None) -> Mark | None:
        """Put the rows on disk. The mark is at their end, or at the `length` that is `final`."""
        if not self.is_file:
            return None
        length = self.length
        if not length:
            return [0, 0]
        self._spool.seek(0)
        with (
            nullcontext(Path(self.target)) if self._kept else atomic_path(self.target) as path,
            path.open("ab+") as file,
        ):
            # Rows past the mark were written after the checkpoint, and come again.
            file.truncate(self._kept)
            copyfileobj(self._spool, file)
            file.flush()
            os.fsync(file.fileno())
            mark = _mark(file, length if final is None else final)
        self._spool.seek(self._spool.truncate(0))
        self._kept = length
        return mark

    def close(self) -> None:
        self._spool.close()
        if self._pipe not in (None, sys.stdout.buffer):
            self._pipe.close()


def _open_pipe(target: str) -> IO[bytes]:
    return sys.stdout.buffer if target in ("-", "/dev/stdout") else Path(target).open("wb")


def _mark(file: IO[bytes], length: int) -> Mark:
    file.seek(max(length - TAIL, 0))
    return [length, zlib.crc32(file.read(min(length, TAIL)))]
