"""Filled rows, written as slots close, to a place that a resumed stream can go on from."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import BytesIO
from pathlib import Path
from typing import IO

import polars as pl

from netmend.errors import NetmendError
from netmend.sinks.files import delimited, json_lines
from netmend.sinks.write import is_stream, open_output, output_format
from netmend.sources.files.paths import COMPRESSORS

TAIL = 4096  # Bytes by which a checkpoint knows its output file again.

Mark = list[int]  # A file's length, and the checksum of its tail.


class RowWriter:
    def __init__(self, file: IO[bytes], kind: str, resumable: bool, resumed: bool) -> None:
        self.file, self.kind, self.resumable = file, kind, resumable
        self.needs_header = not (resumed and file.seekable() and file.seek(0, os.SEEK_END))

    def write(self, table: pl.DataFrame) -> None:
        text = BytesIO()
        if self.kind == "jsonl":
            json_lines.write(table, text)
        else:
            delimited.write(table, text, "\t" if self.kind == "tsv" else ",", self.needs_header)
        self.needs_header = False
        self.file.write(text.getbuffer())
        self.file.flush()

    def mark(self) -> Mark | None:
        """Put the rows so far on disk, and say where they end."""
        if not self.resumable:
            return None
        os.fsync(self.file.fileno())
        return _mark(self.file, self.file.tell())


@contextmanager
def open_writer(
    target: str, growing: bool, mark: Mark | None, resumed: bool
) -> Iterator[RowWriter]:
    """A `growing` file can be followed and resumed; any other appears whole or not at all."""
    kind = output_format(target)
    if kind not in ("csv", "tsv", "jsonl") or Path(target).suffix.lower() in COMPRESSORS:
        raise NetmendError(
            f"rows cannot be added to {target}; end its name in .csv, .tsv or .jsonl"
        )
    if is_stream(target) or not growing:
        # `open_output` holds a pipe's rows back until the end, which a live reader cannot wait for.
        with _open_pipe(target) if is_stream(target) else open_output(target) as file:
            yield RowWriter(file, kind, resumable=False, resumed=resumed)
        return
    try:
        with Path(target).open("ab+") as file:
            if resumed and file.tell() and (mark is None or _mark(file, mark[0]) != mark):
                raise NetmendError(
                    f"{target} is not the output that the checkpoint was made with; "
                    "name that file, or one that does not exist yet"
                )
            # Rows past the mark were written after the checkpoint, and will come again.
            file.seek(file.truncate(mark[0] if mark and file.tell() else 0))
            yield RowWriter(file, kind, resumable=True, resumed=resumed)
    except OSError as error:
        raise NetmendError(f"cannot write {target}: {error.strerror}") from error


def _open_pipe(target: str) -> AbstractContextManager[IO[bytes]]:
    if target in ("-", "/dev/stdout"):
        return nullcontext(sys.stdout.buffer)
    return Path(target).open("wb")


def _mark(file: IO[bytes], length: int) -> Mark:
    file.seek(max(length - TAIL, 0))
    return [length, zlib.crc32(file.read(min(length, TAIL)))]
