"""One Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from netmend.parsing.columns import as_labels
from netmend.slots.dataset import Mended
from netmend.sources.long import to_long_pieces


def write(table: pl.DataFrame, file: IO[bytes]) -> None:
    with _as_os_errors():
        table.write_parquet(file)


def write_in_pieces(mended: Mended, file: IO[bytes], folder: Path) -> None:
    """For a result larger than memory. Polars cannot append, so the pieces wait in `folder`."""
    time = mended.dataset.time
    axes = [*mended.dataset.modes, (time.name, time.labels)]
    text = [name for name, labels in axes if as_labels(labels).dtype == pl.String]
    with TemporaryDirectory(prefix=".netmend-", dir=folder) as scratch, _as_os_errors():
        parts: list[Path] = []
        for piece in to_long_pieces(mended):
            parts.append(Path(scratch, f"{len(parts)}.parquet"))
            piece = piece.with_columns(piece[name].cast(pl.String) for name in text)
            piece.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.ComputeError as error:  # As Polars reports a full disk.
        raise OSError(str(error).rpartition("underlying IO error: ")[2]) from error
