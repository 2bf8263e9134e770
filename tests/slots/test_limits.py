"""Limits that are given, and those that the data shows."""

import numpy as np
import polars as pl
import pytest
from paths import as_file, fast_pipe, in_blocks

import netmend
from netmend.models.ranges import follow_tops, stream_ceilings

SLOTS = np.arange(600)


def load(seed=0, series=8):
    rng = np.random.default_rng(seed)
    day = 70 + 40 * np.sin(2 * np.pi * SLOTS / 48 + rng.random((series, 1)))
    return day + rng.normal(0, 8, day.shape), rng.random(day.shape) < 0.2


def table_of(values, hidden, **more):
    slots, series = np.nonzero(~hidden.T)
    own = {"time": 1_772_409_600 + 300 * slots, "port": [f"p{n}" for n in series]}
    extras = {name: column[series, slots] for name, column in more.items()}
    return pl.DataFrame(own | {"value": values[series, slots]} | extras)


@pytest.mark.parametrize("shape", [(), (8,), (8, 1), (8, 600)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_limits_bind_fills_and_bounds_but_no_measurement(shape, dtype):
    truth, hidden = load()
    low = 40.1 + np.random.default_rng(1).random(shape) * 10
    filled = netmend.fill(
        np.where(hidden, np.nan, truth).astype(dtype), minimum=low, maximum=low + 50
    )
    low = np.broadcast_to(np.reshape(low, (8, 1)) if shape == (8,) else low, truth.shape)[hidden]
    for part in (filled.values, filled.lower, filled.upper):
        assert ((part[hidden] >= low) & (part[hidden] <= low + 50)).all()
        np.testing.assert_array_equal(part[~hidden], truth[~hidden].astype(dtype))


@pytest.mark.parametrize("path", [as_file, in_blocks, fast_pipe])
def test_a_column_gives_each_series_its_limit_from_then_on(path, tmp_path):
    truth, hidden = load()
    hidden[:, [0, 300]] = False
    cap = 80.0 + np.arange(8)[:, None] + 10 * (SLOTS >= 300)
    out = path(table_of(truth, hidden, cap=cap), tmp_path, "--maximum", "cap", "--minimum", "45")
    upper, lower = (out[name].to_numpy().reshape(-1, 8).T[hidden] for name in ("upper", "lower"))
    assert (upper <= cap[hidden]).all() and np.mean(upper == cap[hidden]) > 0.3
    assert lower.min() == 45


@pytest.mark.parametrize("path", [as_file, in_blocks])
def test_a_saturated_port_keeps_to_its_ceiling_and_others_to_none(path, tmp_path):
    truth, hidden = load()
    truth[0] = np.minimum(truth[0], 95)
    upper = path(table_of(truth, hidden), tmp_path)["upper"].to_numpy().reshape(-1, 8).T
    assert upper[0].max() == 95 and upper[1:][hidden[1:]].max() > 115


@pytest.mark.parametrize("top", [1, 100])
def test_shares_stay_shares(top):
    rng = np.random.default_rng(0)
    loss = top * np.minimum(rng.pareto(0.7, (8, 600)) * (rng.random((8, 600)) < 0.3) / 5, 1)
    loss[0] = np.minimum(loss[0], top / 2) * rng.random(600)
    assert netmend.fill(np.where(load()[1], np.nan, loss)).upper.max() == top


def test_a_stream_finds_the_same_ceilings():
    truth, tops = load()[0], np.zeros((8, 5))
    truth[0], truth[1] = np.minimum(truth[0], 95), truth[1] > 50
    for slot in truth.T:
        follow_tops(tops, np.arange(8), slot.copy())
    np.testing.assert_array_equal(stream_ceilings(tops), [95, 1] + [np.nan] * 6)


@pytest.mark.parametrize("minimum", [None, 105])
def test_timeouts_get_wide_bounds_and_no_stated_error(minimum):
    truth = load()[0]
    lost = truth > 105
    filled = netmend.fill(np.where(lost, np.nan, truth), minimum=minimum)
    assert filled.summary.accuracy is None and "cannot be measured" in filled.summary.warnings[0]
    assert ((filled.lower <= truth) & (truth <= filled.upper))[lost].mean() > 0.9
    assert filled.values[lost].mean() == pytest.approx(truth[lost].mean(), rel=0.1)


def test_a_counters_total_is_met_within_the_ports_speed():
    rises = np.where(np.arange(300) % 50 < 25, 3.7e9, 1e9)
    rises[110:140] = 3.7e9
    table = pl.DataFrame({"time": 1_772_409_600 + 300 * np.arange(300), "ifHighSpeed": 100})
    table = table.with_columns(octets=rises.cumsum()).filter(~pl.row_index().is_between(110, 138))
    filled = netmend.fill(table, counter=True)
    assert filled.values["octets"][110:140].sum() == pytest.approx(30 * 3.7e9)
    assert filled.upper["octets"].max() <= 100e6 / 8 * 300


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"minimum": 5, "maximum": 4}, "must not lie above"), ({"maximum": [1, 2]}, "fits shape")],
)
def test_limits_that_cannot_hold_are_refused(limits, message):
    with pytest.raises(netmend.NetmendError, match=message):
        netmend.fill(np.ones((3, 20)), **limits)


def by_port(**limits):
    import pandas as pd
    import xarray as xr

    series = pd.Series(limits).rename_axis("port")
    rows = pd.DataFrame([limits] * len(SLOTS))
    return [limits, series, series.to_xarray(), rows, xr.DataArray(rows, dims=["time", "port"])]


@pytest.mark.parametrize("form", range(8))
def test_a_limit_finds_its_series_in_a_frame_whose_columns_are_not_sorted(form):
    import pandas as pd

    truth, hidden = load(series=2)
    times = pd.date_range("2026-03-02", periods=len(SLOTS), freq="5min", name="time")
    frame = pd.DataFrame(np.where(hidden, np.nan, truth).T, times, ["d", "a"])
    plain = [[np.nan, 60], np.ma.array([0, 60], mask=[1, 0]), np.tile([999, 60], (len(SLOTS), 1))]
    filled = netmend.fill(frame, maximum=[*by_port(a=60, d=999), *plain][form])
    highest = filled.values[frame.isna()].max()
    assert highest["a"] == 60 and highest["d"] > 90


def test_a_limit_for_one_key_holds_for_all_of_its_series_and_a_misspelt_one_is_refused():
    truth, hidden = load(series=4)
    table = table_of(truth, hidden).with_columns(site=pl.col("port").is_in(["p0", "p1"]))
    table = table.with_columns(pl.col("site").replace_strict({True: "x", False: "y"}))
    limit = by_port(x=60)[1].rename_axis("site")
    filled = netmend.fill(table, keys=["site", "port"], maximum=limit)
    fills = filled.values.filter(filled.status["value"] == "filled")
    highest = dict(fills.group_by("site").agg(pl.max("value")).rows())
    assert highest["x"] == 60 and highest["y"] > 90
    with pytest.raises(netmend.NetmendError, match="names 'p9', and the data has no such series"):
        netmend.fill(table_of(truth, hidden), maximum={"p0": 1, "p9": 1})


def test_evaluate_refuses_a_number_for_a_limit():
    with pytest.raises(netmend.NetmendError, match="maximum must be a column's name"):
        netmend.evaluate(table_of(*load()), maximum=100)
