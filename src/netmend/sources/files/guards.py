"""What keeps a small or damaged file from exhausting memory or ending in a traceback."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np

from netmend.cells import Cells
from netmend.errors import NetmendError

MAX_BYTES = 4 * 2**30
# Any file may unpack to `FREE_BYTES` and hold `FREE_CELLS`. Past those, its size sets the limit.
FREE_BYTES, MAX_EXPANSION = 8 * 2**20, 200
FREE_CELLS, CELLS_A_BYTE = 10_000_000, 50


def check_bytes(name: str, unpacked: int, stored: int) -> None:
    if unpacked > MAX_BYTES:
        raise NetmendError(
            f"{name} holds more than the limit of {MAX_BYTES // 2**30} GB; "
            "split it, or convert it to Parquet and fill it with --memory"
        )
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * stored):
        raise NetmendError(
            f"{name} unpacks to more than the limit of {MAX_EXPANSION} times its size; "
            "if that is as it should be, pass it uncompressed"
        )


def check_zipped(name: str, data: bytes) -> None:
    """For formats that are zip files. No member can be read past the size that it declares."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(name, sum(member.file_size for member in archive.infolist()), len(data))


def check_cells(name: str, cells: int, size: int) -> None:
    """`cells` counts the empty ones too, and `size` is the file's, in bytes."""
    if cells > max(FREE_CELLS, CELLS_A_BYTE * size):
        raise NetmendError(
            f"{name} spans {cells:,} cells in {size:,} bytes, past the limit of {CELLS_A_BYTE} "
            "cells a byte; export the data alone, with a row for each series and time"
        )


def dense(name: str, cells: Cells) -> np.ndarray:
    """Listed cells as an array, by the same limit as a table's grid."""
    if (size := prod(cells.shape)) > max(5_000_000, 2000 * len(cells.values)):
        raise NetmendError(
            f"{name} has the shape {cells.shape}: {size:,} cells from {len(cells.values):,} "
            "values, past the limit of 2,000 a value; check its indices, or use decompose"
        )
    return cells.to_array()


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Around another library's parser, which may fail in any way at all on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except NetmendError:
        raise
    except BaseException as error:
        # A panic in Polars is no `Exception`, and asking for its class would load Polars.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise NetmendError(f"{name} is damaged or is not {kind}: {cause}") from error
