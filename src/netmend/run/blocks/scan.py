"""A Parquet data set, read a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import FILE, LINE, data_columns
from netmend.sources.files.guards import check_cells
from netmend.sources.files.parquet import tidied
from netmend.sources.table import with_date_and_time_joined

SAMPLE_RUNS, SAMPLE_RUN_ROWS = 16, 12_000


class Run(NamedTuple):
    """Rows of one file, with its name as given and the path at which any worker finds it."""

    name: str
    path: str
    first: int
    rows: int


@dataclass(frozen=True)
class Batch:
    """Runs that are read together. `columns`, an empty table, has those of the whole data set."""

    runs: tuple[Run, ...]
    columns: pl.DataFrame
    join_date: bool

    def read(self) -> pl.DataFrame:
        table = pl.concat([self.columns, *map(_read, self.runs)], how="diagonal_relaxed")
        return with_date_and_time_joined(table) if self.join_date else table


class Scan:
    """Opening one reads only the files' footers."""

    def __init__(self, paths: Sequence[Path], join_date: bool) -> None:
        empty = [Run(str(path), str(path.absolute()), 0, 0) for path in paths]
        self.files = [file._replace(rows=_count_rows(file.path)) for file in empty]
        self.rows, self.join_date = sum(file.rows for file in self.files), join_date
        if not self.rows:
            raise NetmendError("the table has no rows of data")
        heads = [_read(file) for file in empty]
        for file, head in zip(self.files, heads, strict=True):
            cells = file.rows * len(data_columns(head))
            check_cells(file.name, cells, Path(file.path).stat().st_size)
        try:
            self.columns = pl.concat(heads, how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            raise NetmendError(f"the files' columns do not match: {error}") from error

    def batches(self, size: int) -> list[Batch]:
        starts = range(0, self.rows, size)
        return [self._batch([(start, start + size)]) for start in starts]

    def sample(self) -> pl.DataFrame:
        """Runs from all over, since the first rows may share one time or one series."""
        if (stride := self.rows // SAMPLE_RUNS) < 2 * SAMPLE_RUN_ROWS:
            return self._batch([(0, self.rows)]).read()
        return self._batch(
            [(at, at + SAMPLE_RUN_ROWS) for at in range(0, self.rows, stride)]
        ).read()

    def _batch(self, ranges: Sequence[tuple[int, int]]) -> Batch:
        edges, runs = np.cumsum([0, *(file.rows for file in self.files)]), []
        for start, stop in ranges:
            for number in np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start)):
                first, end = np.clip([start, stop], *edges[number : number + 2]) - edges[number]
                runs.append(self.files[number]._replace(first=int(first), rows=int(end - first)))
        return Batch(tuple(runs), self.columns, self.join_date)


def _count_rows(path: str) -> int:
    with _opened(path) as file:
        return file.select(pl.len()).collect().item()


def _read(run: Run) -> pl.DataFrame:
    with _opened(run.path) as file:
        table = tidied(file.slice(run.first, run.rows).collect(), run.name)
    return table.with_row_index(LINE, run.first + 1).with_columns(pl.lit(run.name).alias(FILE))


@contextmanager
def _opened(path: str) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except FileNotFoundError as error:
        raise NetmendError(f"cannot read {path}: every worker must see it at that path") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise NetmendError(f"{path} is damaged or is not Parquet: {error}") from error
