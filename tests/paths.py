"""The same rows through each path: a file, blocks, and a pipe that is fast or slow."""

import contextlib

import polars as pl
import pytest

from netmend.cli.main import main
from netmend.run.pipe.reader import RowReader


def command(*words):
    assert main([*map(str, words), "-q"]) == 0


def as_file(table, folder, *flags):
    table.write_csv(folder / "in.csv")
    command("fill", folder / "in.csv", "-o", folder / "file.csv", *flags)
    return read(folder / "file.csv")


def in_blocks(table, folder, *flags, memory="1MB"):
    table.sample(fraction=1, shuffle=True, seed=0).write_parquet(folder / "in.parquet")
    command("fill", folder / "in.parquet", "-o", folder / "blocks", "--memory", memory, *flags)
    pl.read_parquet(folder / "blocks").write_csv(folder / "blocks.csv")
    return read(folder / "blocks.csv")


def fast_pipe(table, folder, *flags):
    table.write_csv(folder / "in.csv")
    command("stream", folder / "in.csv", "-o", folder / "fast.csv", *flags)
    return read(folder / "fast.csv")


def slow_pipe(table, folder, *flags, lines=7):
    table.write_csv(folder / "in.csv")
    with trickling(lines):
        command("stream", folder / "in.csv", "-o", folder / "slow.csv", *flags)
    return read(folder / "slow.csv")


@contextlib.contextmanager
def trickling(lines):
    """A stream's input comes so many lines at a time, with a pause after each lot."""
    pieces = RowReader._pieces

    def slowly(reader):
        text = "".join(pieces(reader)).splitlines(keepends=True)
        reader.live = True
        for start in range(0, len(text), lines):
            yield "".join(text[start : start + lines])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RowReader, "_pieces", slowly)
        patch.setattr(RowReader, "would_wait", lambda *_: True)
        yield


def read(path):
    return pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)


def measured(table, value="value"):
    """What no path may differ in."""
    rows = table.filter(pl.col("status").is_in(["measured", "suspect"]))
    rows = rows.drop("lower", "upper", "status").with_columns(pl.col(value).cast(float))
    return rows.select(sorted(rows.columns)).sort(pl.exclude(value))
