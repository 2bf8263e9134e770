import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from samples import PAIRS, long_table, traffic

import netmend
from netmend import NetmendError

TIMES = pd.date_range("2026-03-29", periods=48, freq="5min", tz="Europe/Paris", name="when")


def test_a_long_polars_table_keeps_its_schema_and_gains_the_missing_rows():
    table = long_table().with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo"))
    filled = netmend.fill(table.sample(fraction=1, shuffle=True, seed=0).lazy())
    assert filled.values.schema == table.schema
    assert len(filled.values) == 3 * 48
    assert filled.values.filter(filled.status["value"] != "filled").equals(table)
    assert filled.to_table().columns == [*table.columns, "lower", "upper", "status"]
    assert filled.quantile(0.95).select("origin", "destination").rows() == PAIRS


@pytest.mark.parametrize("index", [[], ["time"], ["time", "origin", "destination"]])
@pytest.mark.parametrize("labels", ["str", "category", object])
def test_a_long_pandas_table_keeps_its_index_and_types(index, labels):
    frame = pd.DataFrame(long_table().to_dict(as_series=False)).astype({"origin": labels})
    frame["time"] = frame["time"].dt.tz_localize("America/New_York")
    frame = frame.set_index(index) if index else frame
    filled = netmend.fill(frame)
    kept = filled.values[(filled.status["value"] != "filled").to_numpy()]
    pd.testing.assert_frame_equal(kept if index else kept.reset_index(drop=True), frame)
    assert isinstance(filled.to_table(), pd.DataFrame)
    assert len(filled.quantile(0.9)) == 3


@pytest.mark.parametrize(
    "columns",
    [["z", "src", "node"], [3, 1, 2], pd.MultiIndex.from_tuples(PAIRS[::-1], names=["o", "d"])],
)
def test_a_wide_pandas_table_stays_wide(columns):
    frame = pd.DataFrame(traffic().T, TIMES, columns)
    filled = netmend.fill(frame.drop(TIMES[9]))
    frame.iloc[9] = np.nan
    pd.testing.assert_frame_equal(filled.values.where(frame.notna()), frame, check_freq=False)
    assert (filled.status == "filled").equals(frame.isna())


@pytest.mark.parametrize(
    "index", [TIMES, pd.RangeIndex(48), pd.period_range("2026", periods=48, freq="D")]
)
def test_a_pandas_series_stays_one(index):
    series = pd.Series(traffic()[1], index, name="bps")
    values = netmend.fill(series).values
    assert values.notna().all()
    pd.testing.assert_series_equal(values.where(series.notna()), series, check_freq=False)


def test_nullable_integers_past_2_to_the_53_stay_exact():
    big = pd.array([2**63 + 5, None, 2**63 + 1, 2**63 + 3], "UInt64")
    frame = pd.DataFrame({"big": big, "small": [0.5, 1.5, None, 0.25]}, TIMES[:4])
    values = netmend.fill(frame).values
    assert values["big"].iloc[[0, 2, 3]].tolist() == [2**63 + 5, 2**63 + 1, 2**63 + 3]
    assert values["small"].iloc[[0, 1, 3]].tolist() == [0.5, 1.5, 0.25]


@pytest.mark.parametrize(
    "times", [TIMES.rename("time"), TIMES.tz_convert(None).rename("time"), np.arange(48)]
)
def test_xarray_keeps_dimensions_coordinates_and_attributes(times):
    coords = {"time": times, "link": ["z", "y", "x"], "site": ("link", [1, 1, 2])}
    array = xr.DataArray(traffic().T, coords, ["time", "link"], "load", {"units": "bps"})
    filled = netmend.fill(array)
    assert filled.values.notnull().all()
    xr.testing.assert_identical(filled.values.where(array.notnull()), array)
    assert int((filled.status == "filled").sum()) == 4
    assert filled.quantile(0.95)["value"].dims == ("link",)
    assert list(filled.to_table())[:3] == ["time", "link", "load"]


def test_xarray_gains_the_slots_that_its_clock_skips():
    array = xr.DataArray(traffic(), {"when": TIMES}, ["link", "when"])
    filled = netmend.fill(array.drop_isel(when=[7, 8]))
    assert filled.values.get_index("when").equals(TIMES)
    assert (filled.status[:, 7:9] == "filled").all()


def test_several_value_columns_each_get_bounds():
    table = long_table().rename({"value": "bytes"}).with_columns(packets=pl.col("bytes") // 9)
    added = [
        f"{name}_{part}" for name in ("bytes", "packets") for part in ("lower", "upper", "status")
    ]
    assert netmend.fill(table).to_table().columns == table.columns + added


def test_a_clash_with_the_added_columns_is_an_error():
    with pytest.raises(NetmendError, match="'status'"):
        netmend.fill(long_table().with_columns(status=pl.lit("up"))).to_table()


def test_sums_are_taken_after_filling():
    whole, sums = netmend.fill(long_table()), netmend.fill(long_table(), sum_by="origin")
    expected = whole.values.group_by("time", "origin").agg(pl.sum("value")).sort("time", "origin")
    np.testing.assert_allclose(sums.values["value"], expected["value"])
    assert sums.summary.cells["filled"] == 4
    assert sums.quantile(0.5)["origin"].to_list() == ["a", "b"]


def test_a_sum_with_a_member_past_max_gap_is_left_empty():
    sums = netmend.fill(long_table(), sum_by=[], max_gap="5min").values
    assert sums["value"].is_null().arg_true().to_list() == [20, 21]


def test_downtime_is_read_on_the_datas_own_clock():
    table = long_table().with_columns(pl.col("time").dt.to_string("%FT%T+02:00"))
    filled = netmend.fill(table, exclude="2026-03-02T01:45..2026-03-02T09:00,destination=a")
    empty = filled.values.filter(pl.col("value").is_null())
    assert empty.rows() == [("2026-03-02T01:45:00+02:00", "b", "a", None)]


@pytest.mark.parametrize("zone", ["+05:30", "Asia/Tokyo", "UTC", None])
def test_downtime_is_read_in_a_frames_own_zone(zone):
    times = pd.date_range("2026-01-01", periods=48, freq="5min", tz=zone)
    for window in [("2026-01-01 01:45", "2026-01-01 02:00"), (times[21], times[24])]:
        values = netmend.fill(pd.Series(traffic()[1], times), exclude=window).values
        assert np.flatnonzero(values.isna()).tolist() == [21]


def test_the_names_of_column_levels_are_keys():
    columns = pd.MultiIndex.from_tuples(PAIRS, names=["site", "peer"])
    sums = netmend.fill(pd.DataFrame(traffic().T, TIMES, columns), sum_by="site").values
    assert sums["value"].iloc[1] == traffic()[1:, 0].sum()


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(
    ("lives", "totals"),
    [
        ([(0, 400), (0, 360)], (200, 200)),
        ([(40, 400), (0, 400)], (200, 200)),
        ([(0, 400), (0, 100)], (200, 100)),
        ([(0, 400), (0, 360), (360, 400)], (200, 200)),
    ],
    ids=["silent at the end", "silent at the start", "retired", "renamed"],
)
def test_a_sum_loses_a_member_only_to_retirement(lives, totals, in_blocks, tmp_path):
    rows = [
        (1_772_409_600 + 300 * t, f"h{n}", 100.0)
        for n, life in enumerate(lives)
        for t in range(*life)
    ]
    table = pl.DataFrame(rows, ["time", "host", "value"], orient="row")
    if not in_blocks:
        sums = netmend.fill(table, sum_by=[]).values
    else:
        table.write_parquet(tmp_path / "in.parquet")
        netmend.fill(tmp_path / "in.parquet", sum_by=[], out=tmp_path / "out")
        sums = pl.read_parquet(tmp_path / "out").sort("time")
    np.testing.assert_allclose(sums["value"][[0, -1]], totals, rtol=0.01)


def test_a_length_may_be_a_numpy_timedelta():
    filled = netmend.fill(long_table(), max_gap=np.timedelta64(5, "m"))
    assert filled.summary.cells["inactive"] == 2
