"""A fill in blocks, and what it must share with the fill of the same input in one piece."""

import polars as pl
from meshes import TIGHT
from polars.testing import assert_frame_equal

import netmend

MEASURED = ["measured", "suspect"]


def in_blocks(data, folder, memory=TIGHT, **options):
    filled = netmend.fill(data, out=folder / "out.parquet", memory=memory, **options)
    assert int(filled.summary.notes[-1].split()[3]) > 1
    return pl.read_parquet(folder / "out.parquet"), filled.summary


def certain_part(table):
    """All but the estimates themselves."""
    for status in [name for name in table.columns if name.endswith("status")]:
        prefix, measured = status.removesuffix("status"), pl.col(status).is_in(MEASURED)
        numbers = pl.col(prefix[:-1] or "value", f"{prefix}lower", f"{prefix}upper")
        table = table.with_columns(
            pl.when(measured).then(numbers).otherwise(numbers * 0),
            pl.col(status).replace("suspect", "measured"),
        )
    return table


def assert_like_one_piece(data, folder, whole=None, memory=TIGHT, **options):
    blocks, summary = in_blocks(data, folder, memory, **options)
    one = netmend.fill(data if whole is None else whole, out=folder / "one.parquet", **options)
    piece = pl.read_parquet(folder / "one.parquet")
    assert_frame_equal(certain_part(blocks), certain_part(piece))
    for field in ("series", "slots", "start", "end", "step", "warnings"):
        assert getattr(summary, field) == getattr(one.summary, field)
    for word in ("filled", "inactive"):
        assert summary.cells[word] == one.summary.cells[word]
    return blocks, piece
