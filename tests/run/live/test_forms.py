"""Labelled slots and histories: dicts, tables and xarray."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from streams import START, counts, named

from netmend import Stream


def long_table(data):
    rows = [
        (START + timedelta(hours=t), *key, value)
        for t, slot in enumerate(data)
        for key, value in named(slot).items()
    ]
    return pd.DataFrame(rows, columns=["time", "src", "dst", "bytes"])


def test_every_labelled_form_gives_the_same_fills():
    data = counts(30)
    data[0] = 50
    by_dict, by_series, by_pandas, by_polars, by_xarray = (Stream() for _ in range(5))
    labels = {"src": ["o0", "o1", "o2", "o3"], "dst": ["d0", "d1", "d2"]}
    for slot, (time, rows) in zip(data, long_table(data).groupby("time"), strict=True):
        expected = by_dict.update(named(slot), time).values
        series = by_series.update(rows.set_index(["src", "dst"])["bytes"], time).values
        frame = by_pandas.update(rows).values
        polars = by_polars.update(pl.DataFrame(rows.to_dict("list")))
        array = by_xarray.update(xr.DataArray(slot, labels), time).values
        assert series.to_dict() == expected == array.to_series().to_dict()
        assert frame.set_index(["src", "dst"])["bytes"].to_dict() == expected
        assert polars.values["bytes"].to_list() == list(expected.values())
    assert list(frame.columns) == list(rows.columns)
    assert (frame["time"] == time).all()
    assert polars.to_table().columns == [*rows.columns, "lower", "upper", "status"]
    assert by_pandas.forecast(3).values["time"].max() == time + timedelta(hours=3)
    assert by_series.forecast(3).values.shape == (3, 12)
    assert by_xarray.forecast(3).values.dims == ("src", "dst", "time")


def test_an_xarray_slot_keeps_the_order_of_its_labels():
    stream, coords = Stream(), {"src": ["z", "a", "m", "b"], "dst": [10, 2, 7]}
    for slot in counts(slots=3):
        given = xr.DataArray(slot, coords)
        xr.testing.assert_equal(stream.update(given).values.where(given.notnull()), given)
    ahead = stream.forecast(2)
    assert ahead.values.dims == ahead.status.dims == ("src", "dst", "time")
    assert ahead.values.src.to_numpy().tolist() == coords["src"]


def test_a_table_of_history_leads_into_live_tables_with_several_values():
    table = long_table(counts(60)).assign(packets=lambda rows: rows["bytes"] * 1024)
    last = table["time"] == table["time"].max()
    stream = Stream.from_history(table[~last])
    filled = stream.update(table[last]).to_table()
    assert len(filled) == 12
    # The columns share one model, so they round apart, but the unit of each matters to neither.
    assert_allclose(filled["packets"], filled["bytes"] * 1024, rtol=0.02)
    alike = table.assign(packets=table["bytes"] * 1.0)
    unscaled = Stream.from_history(alike[~last]).update(alike[last]).to_table()
    assert_allclose(filled[["bytes", "packets"]] / [1, 1024], unscaled[["bytes", "packets"]], 1e-3)
    assert (stream.counts.slots, stream.counts.skipped, stream.counts.late) == (60, 0, 0)


def test_a_wide_history_leads_into_its_rows():
    times = pd.date_range(START, periods=40, freq="5min")
    wide = pd.DataFrame(counts(40)[:, 0], times, ["a->b", "b->a", "a->c"])
    stream = Stream.from_history(wide.iloc[:30])
    assert stream.update(wide.iloc[33]).values.notna().sum() == 3
    row = stream.update(wide.iloc[[34]]).values
    assert set(row.columns) == set(wide.columns) and list(row.index) == [times[34]]
    assert (stream.counts.skipped, stream.time) == (3, times[34])


def test_large_tables_find_their_series_as_dicts_do(monkeypatch):
    monkeypatch.setattr("netmend.run.live.tables.MANY_ROWS", 0)
    rng, by_table, by_dict = np.random.default_rng(0), Stream(keys=["src", "port"]), Stream()
    for slot in range(20):
        pairs = [(f"n{i}", j) for i in range(2 + slot // 3) for j in range(4) if rng.random() < 0.6]
        rows = [(*pair, rng.gamma(9)) for pair in pairs]
        table = pl.DataFrame(rows, ["src", "port", "value"], orient="row")
        filled = by_table.update(table).values.select("src", "port", "value").rows()
        expected = by_dict.update({row[:2]: row[2] for row in rows}).values
        assert {row[:2]: row[2] for row in filled} == expected


def test_series_from_a_large_table_go_on_in_a_dict_after_a_checkpoint(monkeypatch, tmp_path):
    monkeypatch.setattr("netmend.run.live.tables.MANY_ROWS", 0)
    stream = Stream(keys=["src", "port"])
    stream.update({("z", 9): 1.0})
    stream.update(pl.DataFrame({"src": ["b", " a", "a"], "port": [2, 1, 1], "value": 5.0}))
    stream.save(tmp_path / "state.npz")
    for each in (stream, Stream.load(tmp_path / "state.npz")):
        assert each.series == [("z", 9), ("b", 2), ("a", 1)]
        filled = each.update({"a->1": 7.0, ("c", 2): 8.0}).values
        assert list(filled) == [("z", 9), ("b", 2), "a->1", ("c", 2)]
        assert (filled["a->1"], filled["c", 2]) == (7, 8)


def test_names_with_more_combinations_than_an_integer_holds_are_found_again():
    names = [tuple(range(n, n + 12)) for n in range(50)]
    stream = Stream()
    stream.update(dict.fromkeys(names, 1.0))
    respelled = {tuple(map(str, name)): float(name[0]) for name in reversed(names)}
    assert stream.update(respelled).values == respelled


@pytest.mark.parametrize("many_rows", [0, 1000])
def test_a_missing_label_in_pandas_does_not_rename_numbered_nodes(monkeypatch, many_rows):
    monkeypatch.setattr("netmend.run.live.tables.MANY_ROWS", many_rows)
    stream = Stream(keys=["src", "dst"])
    stream.update(pd.DataFrame({"src": [1, 2, 3], "dst": "x", "value": 5.0}))
    stream.update(pd.DataFrame({"src": [1, 7, None], "dst": "x", "value": 5.0}))
    assert stream.series == [(1, "x"), (2, "x"), (3, "x"), (7, "x"), ("", "x")]
