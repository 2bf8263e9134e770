"""Each form of input and each option in blocks, held against the same in one piece."""

from datetime import timedelta

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from in_blocks import assert_like_one_piece, certain_part
from meshes import KEYS, START, STEP, counted, mesh, saved, table_of
from polars.testing import assert_frame_equal

import netmend

TRUTH, OBSERVED = mesh(nodes=4, slots=700)
TABLE, READINGS = table_of(OBSERVED), counted(TRUTH, OBSERVED)
ROW, TIGHT = pl.int_range(pl.len()), "1500kB"
ROLES = {"keys": KEYS[1:], "values": "value"}


def wide(array):
    times = pd.date_range(START, periods=array.shape[-1], freq=STEP).to_numpy()
    columns = {f"n{a}->n{b}": array[a, b] for a, b in np.ndindex(array.shape[:-1])}
    return pl.DataFrame({"time": times, **columns}, nan_to_null=True)


def assert_kept_like_one_piece(source, **options):
    kept = netmend.fill(source, memory=TIGHT, keep=True, **options)
    assert "blocks" in kept.summary.notes[-1]
    tables = kept.to_table(), netmend.fill(source, **options).to_table()
    assert_frame_equal(*map(certain_part, tables), check_exact=True)


def assert_rises_are_kept(filled, readings):
    """Between its first reading and its last, each counter's increases add up to its rise."""
    increases = filled.reshape(-1, readings.shape[-1])
    for own, read in zip(increases, readings.reshape(increases.shape), strict=True):
        first, last = np.flatnonzero(read == read)[[0, -1]]
        assert own[first + 1 : last + 1].sum() == pytest.approx(read[last] - read[first], rel=1e-6)


def test_extra_columns_that_change_stay_on_their_rows(tmp_path):
    table = TABLE.with_columns(
        remark=pl.when(ROW % 97 == 0).then(pl.format("ticket {}", ROW)),
        ifIndex=(pl.col("time") > START + 500 * STEP).cast(pl.Int16) - 1,
        late=pl.when(pl.len() - 1 > ROW).then(pl.lit("a")).otherwise(pl.lit("b")),
        polled=pl.col("time").dt.replace_time_zone("UTC") + timedelta(seconds=3),
        share=pl.when(ROW % 5 > 0).then(-pl.col("value")),
        serial=(2**64 - 1 - ROW.cast(pl.UInt64)),
        tags=pl.concat_list(ROW % 3),
        site=pl.col("origin") + "-site",
        value=pl.when(ROW % 194 > 0).then("value"),
    )
    source = saved(table.sample(fraction=1, shuffle=True, seed=0), tmp_path / "in.parquet")
    blocks, _ = assert_like_one_piece(source, tmp_path, memory=TIGHT, time="time", **ROLES)
    assert blocks["remark"].count() == table["remark"].count() and not blocks["site"].null_count()
    assert_kept_like_one_piece(source, time="time", **ROLES)


def test_a_gauge_past_floats_keeps_its_digits(tmp_path):
    table = TABLE.with_columns(value=pl.col("value").cast(pl.Int64) * 2**50 + ROW % 7)
    source = saved(table, tmp_path / "in.parquet")
    netmend.fill(source, out=tmp_path / "out", memory=TIGHT)
    kept = netmend.fill(source, memory=TIGHT, keep=True).to_table()
    assert_frame_equal(kept, written := pl.read_parquet(tmp_path / "out"), check_exact=True)
    measured = written.filter(pl.col("status") != "filled").select(table.columns)
    assert_frame_equal(measured, table, check_row_order=False, check_exact=True)


def test_kept_cells_keep_limits_that_change(tmp_path):
    cap = pl.when(pl.col("time") < START + 400 * STEP).then(1e5).otherwise(2e5)
    source = saved(TABLE.with_columns(cap=cap), tmp_path / "in.parquet")
    blocks = netmend.fill(source, maximum="cap", minimum=0, memory=TIGHT, keep=True)
    measure = blocks.mended.dataset.measures["value"]
    assert "blocks" in blocks.summary.notes[-1] and not measure.minimum.any()
    assert (measure.maximum[:, :400] == 1e5).all() and (measure.maximum[:, 420:] == 2e5).all()
    assert blocks.to_table()["cap"].count() == len(TABLE)


def test_a_wide_table_stays_wide_with_its_remarks(tmp_path):
    table = wide(OBSERVED).with_columns(remark=pl.when(ROW % 90 == 0).then(pl.lit("storm")))
    source = saved(table.filter(ROW % 50 != 7), tmp_path / "in.parquet")
    filled = netmend.fill(source, out=tmp_path / "wide.parquet", memory=TIGHT)
    blocks, piece = pl.read_parquet(tmp_path / "wide.parquet"), netmend.fill(source).values
    assert "blocks" in filled.summary.notes[-1] and blocks.schema == piece.schema
    assert_frame_equal(blocks.select("time", "remark"), table.select("time", "remark"))
    truth = TRUTH.reshape(16, -1).T
    errors = [
        np.abs(own.drop("time", "remark").to_numpy() - truth).sum() for own in (blocks, piece)
    ]
    assert errors[0] < 1.05 * errors[1]
    assert_like_one_piece(source, tmp_path, memory=TIGHT, long=True)


@pytest.mark.parametrize("form", ["wide", "dask", "xarray"])
def test_counters(tmp_path, form):
    data = whole = READINGS
    if form == "wide":
        data = whole = saved(wide(READINGS), tmp_path / "in.parquet")
    elif form == "dask":
        data = da.from_array(READINGS, chunks=(3, 4, 250))
    else:
        times = pd.date_range(START, periods=READINGS.shape[-1], freq=STEP)
        coords = {"src": list("abcd"), "dst": list("abcd"), "time": times}
        data = (whole := xr.DataArray(READINGS, coords, name="value")).chunk(time=250)
    blocks, _ = assert_like_one_piece(data, tmp_path, whole, TIGHT, counter=True, long=True)
    assert_rises_are_kept(blocks["value"].to_numpy().reshape(-1, 16).T, READINGS)


@pytest.mark.parametrize("end", [START + 600 * STEP, "+2d"])
def test_a_window_and_a_forecast(tmp_path, end):
    source = saved(TABLE, tmp_path / "in.parquet")
    options = {"start": START + 333 * STEP, "end": end}
    blocks, _ = assert_like_one_piece(source, tmp_path, memory=TIGHT, **options)
    assert len(blocks) == 16 * ((748 if end == "+2d" else 600) - 333)
    assert_kept_like_one_piece(source, **options)


@pytest.mark.parametrize("form", ["table", "jittered", "dask"])
def test_a_model_takes_absent_cells_as_zero(tmp_path, monkeypatch, form):
    lag = pl.duration(seconds=ROW % 5 * (form == "jittered"))
    data = saved(TABLE.with_columns(pl.col("time") + lag), tmp_path / "in.parquet")
    data = da.from_array(OBSERVED, chunks=250) if form == "dask" else data
    settings = {"rank": 2, "ridge": 0.1, "smooth": 0.1, "max_sweeps": 30}
    whole = netmend.decompose(np.nan_to_num(OBSERVED), **settings).model.to_array()
    monkeypatch.setattr("netmend.api.tensor_blocks.one_piece_bytes", lambda _: np.inf)
    blocks = netmend.decompose(data, absent="zero", memory="2MB", **settings).model.to_array()
    assert np.linalg.norm(blocks - whole) < 0.01 * np.linalg.norm(whole)


def test_a_small_file_of_very_many_rows_is_refused_unread(tmp_path):
    rows = pl.LazyFrame({"time": [START], "link": ["a"], "value": [1.0]})
    rows = rows.select(pl.all().first().repeat_by(4_000_000).explode())
    rows.sink_parquet(source := tmp_path / "in.parquet", row_group_size=1_000_000)
    for options in ({}, {"memory": "2GB", "out": tmp_path / "out"}):
        with pytest.raises(netmend.NetmendError, match="limit of 50 cells a byte"):
            netmend.fill(source, **options)


def test_one_series_too_long_for_the_budget_is_refused(tmp_path):
    table = pl.concat([TABLE.filter(origin="n0", destination="n1")] * 40)
    source = saved(table, tmp_path / "in.parquet")
    with pytest.raises(netmend.NetmendError, match=f"{len(table):,} rows of one series needs"):
        netmend.fill(source, out=tmp_path / "out", memory=TIGHT, **ROLES)
