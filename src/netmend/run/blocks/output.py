"""The long form written in parts, which become one file or one folder once all are there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from netmend.errors import NetmendError
from netmend.run.blocks.source import needs_one_piece
from netmend.sinks.write import TEXT_FORMATS, is_stream, open_output, output_format, write_pieces
from netmend.slots.dataset import Mended
from netmend.sources.long import long_layout, long_matrices
from netmend.storage import PathLike


def is_folder(target: PathLike) -> bool:
    """A name with no ending asks for a folder of Parquet files."""
    return not Path(target).suffix and not is_stream(target)


def check_output(target: PathLike) -> None:
    if is_folder(target):
        if Path(target).exists():
            raise NetmendError(f"{target} is there already; delete it, or name a new folder")
    elif is_stream(target) or output_format(target) not in ("parquet", *TEXT_FORMATS):
        raise needs_one_piece(f"writing to {target}", "name a .parquet or .csv file, or a folder")


@contextmanager
def folder_for(target: PathLike) -> Iterator[Path]:
    """A scratch folder beside the target, for `write_parts`."""
    path = Path(target).resolve()
    try:
        with TemporaryDirectory(".parts", ".netmend-", path.parent, True) as scratch:
            folder = Path(scratch, "parts")
            folder.mkdir()
            yield folder
            if is_folder(target):
                folder.replace(path)
            else:
                _join(sorted(folder.iterdir()), target)
    except OSError as error:
        raise NetmendError(f"cannot write {target}: {error.strerror or error}") from error


def write_parts(mended: Mended, first: int, folder: Path, rows: int) -> None:
    """Write a block that begins at slot `first`, in files of about `rows` rows."""
    if not folder.is_dir():
        raise NetmendError(f"a worker cannot see {folder.parents[1]}; write to a shared folder")
    dataset, matrices = mended.dataset, long_matrices(mended)
    slots = max(rows // len(dataset.keys), 1)
    for start in range(0, len(dataset.time.labels), slots):
        table = long_layout(dataset).restore(dataset, matrices, slice(start, start + slots))
        # The same name again, should a lost worker's block be done twice.
        table.write_parquet(folder / f"slot-{first + start:010d}.parquet", compression="lz4")


def _join(parts: list[Path], target: PathLike) -> None:
    if output_format(target) in TEXT_FORMATS:
        write_pieces((pl.read_parquet(part, glob=False) for part in parts), target)
        return
    with open_output(target) as file:
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)
