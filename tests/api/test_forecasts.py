"""An `end` past the data is a forecast, whatever form the data has."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import netmend
from netmend import NetmendError
from netmend.cli.main import main

WEEK, LINKS = 168, ["a", "b", "c"]
TIMES = pd.date_range("2026-03-02", periods=5 * WEEK, freq="h", tz="UTC", name="time")
HOURS = np.arange(len(TIMES))
RHYTHM = (2 + np.sin(2 * np.pi * HOURS / 24)) * np.where(HOURS % WEEK < 120, 1, 0.5)
TRUTH = np.outer([10, 20, 40], RHYTHM) * np.random.default_rng(0).lognormal(
    0, 0.05, (3, len(TIMES))
)
PAST, NEXT = TRUTH[:, :-WEEK], TRUTH[:, -WEEK:]
WIDE = pd.DataFrame(PAST.T, TIMES[:-WEEK], LINKS)
LONG = WIDE.reset_index().melt("time", var_name="link")


def assert_forecast(values):
    np.testing.assert_allclose(values[:, :-WEEK], PAST, rtol=1e-12)
    assert np.abs(values[:, -WEEK:] - NEXT).sum() / NEXT.sum() < 0.07


def test_an_array():
    filled = netmend.fill(PAST, period=24, end=f"+{WEEK}")
    assert_forecast(filled.values)
    held = (filled.lower[:, -WEEK:] <= NEXT) & (filled.upper[:, -WEEK:] >= NEXT)
    assert held.mean() > 0.8


def test_a_wide_pandas_frame():
    values = netmend.fill(WIDE, end="+7d").values
    assert values.index.equals(TIMES)
    assert_forecast(values.to_numpy().T)


def test_a_long_polars_table_up_to_a_date():
    table = pl.DataFrame(LONG.to_dict("list"))
    assert_forecast(
        netmend.fill(table, end="2026-04-06").values["value"].to_numpy().reshape(-1, 3).T
    )


def test_xarray():
    array = xr.DataArray(PAST, {"link": LINKS, "time": TIMES[:-WEEK].tz_localize(None)})
    values = netmend.fill(array, end="+1w").values
    assert values.get_index("time").equals(TIMES.tz_localize(None))
    assert_forecast(values.to_numpy())


def test_a_file_and_next_weeks_percentile(tmp_path, capsys):
    LONG.to_csv(source := tmp_path / "in.csv", index=False)
    options = ["--end", "+7d", "--start", "+0", "--percentile", "95", "-q"]
    assert main(["fill", str(source), "-o", str(tmp_path / "out.csv"), *options]) == 0
    assert pl.read_csv(tmp_path / "out.csv")["status"].to_list() == ["filled"] * NEXT.size
    found = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert found["estimated"].to_list() == [1, 1, 1]
    np.testing.assert_allclose(found["value"], np.quantile(NEXT, 0.95, axis=1), rtol=0.04)


def test_a_forecast_is_ranked_alone_unless_a_start_is_given():
    assert netmend.fill(PAST, end="+24").quantile(0.95).estimated.tolist() == [1, 1, 1]
    both = netmend.fill(WIDE, start="3d", end="+1d").quantile(0.95)
    assert both["estimated"].tolist() == [0.25] * 3


def test_a_forecast_far_longer_than_the_data_is_refused():
    with pytest.raises(NetmendError, match="10 times as long"):
        netmend.fill(WIDE, end="+9999d")
