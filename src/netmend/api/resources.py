"""Whether a request is worked on in one piece or block by block, and where."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from netmend.api.inputs import is_paths
from netmend.errors import NetmendError, require
from netmend.parsing.options import Reading
from netmend.run.blocks.budget import Budget, parse_memory
from netmend.run.blocks.runner import Runner, on_this_machine
from netmend.run.blocks.source import Source, is_array, is_lazy
from netmend.sources.files.paths import expand, format_of

SMALL_TABLE = 20_000  # rows that are read in one piece, unless asked, with no look at their size
VALUE_BYTES = 250  # a guess at what one piece takes, where the data could not be surveyed


@dataclass(frozen=True)
class Resources:
    """What the user gave as `memory` and `client`."""

    memory: Any
    client: Any

    @property
    def given(self) -> bool:
        return self.memory is not None or self.client is not None

    def runner(self, threaded: bool) -> AbstractContextManager[Runner]:
        memory = None if self.memory is None else parse_memory(self.memory)
        if self.client is None:
            return on_this_machine(memory, threaded)
        require("distributed", "dask")
        from netmend.run.cluster.runner import on_cluster

        return on_cluster(self.client, memory)

    def room(self, runner: Runner) -> float:
        """The bytes for work in one piece: none, where a cluster is to do it."""
        return Budget(runner.budget.total).room if self.client is None else 0


def is_parquet(data: Any, reading: Reading) -> bool:
    if not is_paths(data) or reading.format not in (None, "parquet"):
        return False
    return all(format_of(f"uncompressed{path.suffix}") == "parquet" for path in expand(data))


def may_need_blocks(data: Any, reading: Reading, resources: Resources) -> bool:
    return resources.given or is_lazy(data) or is_parquet(data, reading)


def open_source(
    data: Any, reading: Reading, resources: Resources, runner: Runner, room: float, carry: bool
) -> Source | None:
    """None for data that is small, or that cannot be read in blocks but fits in `room` bytes."""
    from netmend.run.blocks.arrays import array_source

    if is_parquet(data, reading):
        from netmend.run.blocks.parquet import parquet_source
        from netmend.run.blocks.scan import Scan

        scan = Scan(expand(data), join_date=reading.time is None)
        if scan.rows < SMALL_TABLE and room and not resources.given:
            return None
        # A row of a wide table holds many values.
        values = scan.rows * max(scan.columns.width / 8, 1)
    elif is_array(data):
        scan, values = None, getattr(data, "size", float("inf"))
    else:
        raise NetmendError(
            "--memory and --scheduler take Parquet files, or arrays (NumPy, Dask, xarray, Cells); "
            "save the data as Parquet, or leave them out"
        )
    try:
        if scan is None:
            return array_source(data, reading, runner)
        return parquet_source(scan, reading, runner, carry)
    except NetmendError:
        if not values * VALUE_BYTES <= room:
            raise
        return None
