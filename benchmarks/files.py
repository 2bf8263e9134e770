"""What reading and writing files adds to a fill: python -m benchmarks.files

Writes all of GÉANT as a long table in each format, and times the steps on either side of the
array fill. Then times the whole command on the example file.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import netmend
from netmend.formats.read import read_dataset
from netmend.formats.write import write_table
from netmend.report.page import write_report
from netmend.tables.options import Reading

EXAMPLE = Path(__file__).parents[1] / "examples/backbone.csv"


def geant_table() -> pl.DataFrame:
    with np.load(Path(os.environ["NETMEND_DATA"], "geant.npz")) as trace:
        x = trace["x"].transpose(2, 0, 1)
        slot, origin, destination = np.nonzero(~np.isnan(x))
        return pl.DataFrame(
            {
                "time": pl.Series(trace["times"]).gather(slot),
                "origin": pl.Series(trace["origins"]).gather(origin),
                "destination": pl.Series(trace["destinations"]).gather(destination),
                "value": x[slot, origin, destination],
            }
        )


def timed(label: str, task: Callable[..., Any], *arguments: Any) -> Any:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    result = task(*arguments)
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    print(f"{label:<28}{wall:6.2f} s  ({cpu:.2f} s of CPU)")
    return result


def main() -> None:
    table = geant_table()
    print(f"GÉANT as a long table: {len(table):,} rows")
    with TemporaryDirectory() as scratch:
        folder, filled = Path(scratch), None
        for ending in ("csv", "parquet", "jsonl"):
            write_table(table, folder / f"in.{ending}")
            dataset = timed(f"read .{ending}", read_dataset, folder / f"in.{ending}", Reading())
            filled = filled or timed("(the fill itself)", netmend.fill, dataset)
            timed(f"write .{ending}", filled.save, folder / f"out.{ending}")
        timed("report", write_report, filled, folder / "report.html")
        print(f"report size: {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")
        command = [sys.executable, "-m", "netmend", "fill", EXAMPLE, "-qo", folder / "example.csv"]
        subprocess.check_call(command)
        timed("command on the example", subprocess.check_call, command)


if __name__ == "__main__":
    main()
