"""Where filled blocks go: to parts that become one file or folder, and to cells that are kept."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from shutil import disk_usage
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.models.result import Estimate
from netmend.run.blocks.source import needs_one_piece
from netmend.sinks.write import TEXT_FORMATS, is_stream, open_output, output_format, write_pieces
from netmend.slots.dataset import Dataset, Measure, Mended
from netmend.slots.window import within
from netmend.sources.long import Carried, carrying, to_long
from netmend.sources.wide import WideLayout, to_wide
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


@dataclass(frozen=True)
class Destination:
    """The output, if any, is the input's own form unless `long`. Its parts wait in `folder`."""

    target: PathLike | None
    long: bool = False
    keep: bool = False
    folder: Path | None = None

    @contextmanager
    def opened(self) -> Iterator["Destination"]:
        """With a scratch folder beside the target, which appears once the block ends well."""
        if self.target is None:
            yield self
            return
        path = Path(self.target).resolve()
        try:
            with TemporaryDirectory(".parts", ".netmend-", path.parent, True) as scratch:
                folder = Path(scratch, "parts")
                folder.mkdir()
                yield replace(self, folder=folder)
                if is_folder(self.target):
                    folder.replace(path)
                else:
                    _join(sorted(folder.iterdir()), self.target)
        except OSError as error:
            raise NetmendError(f"cannot write {self.target}: {error.strerror or error}") from error

    def write(self, mended: Mended, first: int, rows: int) -> None:
        """Write a block that begins at slot `first`, in files of about `rows` cells."""
        if (folder := self.folder) is None:
            return
        if not folder.is_dir():
            raise NetmendError(f"a worker cannot see {folder.parents[1]}; write to a shared folder")
        slots, size = len(mended.dataset.time.labels), max(rows // len(mended.dataset.keys), 1)
        wide = isinstance(mended.dataset.layout, WideLayout) and not self.long
        for start in range(0, slots, size):
            table = (to_wide if wide else to_long)(within(mended, start, min(start + size, slots)))
            # The same name again, should a lost worker's block be done twice.
            table.write_parquet(folder / f"slot-{first + start:010d}.parquet", compression="lz4")


class KeptCells:
    """A fill's matrices in temporary files, which last as long as anything refers to them."""

    def __init__(self, outline: Dataset, changing: Collection[str]) -> None:
        """`changing` names the carried columns that have an entry for each cell."""
        self.outline, self.shape = outline, (len(outline.keys), len(outline.time.labels))
        self.changing = changing
        self.files: dict[tuple[str, str], tuple[IO[bytes], np.dtype]] = {}

    def put(self, first: int, mended: Mended) -> None:
        for key, part in self._parts(mended):
            if key not in self.files:
                self.files[key] = self._file(part.dtype), part.dtype
            self._matrix(*key)[:, first : first + len(mended.dataset.time.labels)] = part

    def mended(self) -> Mended:
        estimates, measures, layout = {}, {}, self.outline.layout
        for name, own in self.outline.measures.items():
            estimates[name] = Estimate(*(self._matrix(name, part) for part in Estimate._fields))
            kept: dict[str, Any] = {"values": estimates[name].values}
            kept |= {part: self._matrix(name, f"own {part}") for part in _parts_of(own)}
            measures[name] = Measure(derived=own.derived, unit=own.unit, **kept)
        if carried := self._carried(self.outline):
            rows = [(own, self._matrix(name, "rows")) for name, own in carried.items()]
            layout = carrying(layout, rows)
        for file, _ in self.files.values():
            file.close()
        return Mended(replace(self.outline, measures=measures, layout=layout), estimates)

    def _parts(self, mended: Mended) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        for name, estimate in mended.estimates.items():
            yield from (((name, part), own) for part, own in estimate._asdict().items())
            for part in _parts_of(self.outline.measures[name]):
                matrix = getattr(mended.dataset.measures[name], part)
                yield (name, f"own {part}"), np.full((1, 1), np.nan) if matrix is None else matrix
        for name, own in self._carried(mended.dataset).items():
            yield (name, "rows"), own.rows

    def _carried(self, dataset: Dataset) -> dict[str, Carried]:
        carried = getattr(dataset.layout, "carried", {})
        return {name: carried[name] for name in self.changing if name in carried}

    def _file(self, dtype: np.dtype) -> IO[bytes]:
        size = prod(self.shape) * dtype.itemsize
        # Writing to a mapped file on a full disk would end the process without a word.
        if disk_usage(gettempdir()).free < 8 * size:
            raise NetmendError(f"{gettempdir()} is too full to keep the cells; set TMPDIR")
        return TemporaryFile()

    def _matrix(self, name: str, part: str) -> np.ndarray:
        """Mapped afresh each time, so that the pages written so far leave this process."""
        file, dtype = self.files[name, part]
        return np.asarray(np.memmap(file, dtype, "r+", shape=self.shape))


def _parts_of(measure: Measure) -> list[str]:
    """What a result needs beside estimates: limits for percentiles, and all of the digits."""
    parts = [part for part in ("minimum", "maximum") if getattr(measure, part) is not None]
    return parts if measure.exact is None else [*parts, "values", "exact"]


def _join(parts: list[Path], target: PathLike) -> None:
    if output_format(target) in TEXT_FORMATS:
        write_pieces((pl.read_parquet(part, glob=False) for part in parts), target)
        return
    with open_output(target) as file:
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)
