import logging
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.stream_data import synthetic
from netmend import Expectile, NetmendError, Poisson, Stream
from netmend.live.core import FORGET_AFTER

MODELS = [
    {},
    {"period": 12, "expectile": 0.8},
    {"rank": 3, "loss": Poisson(), "half_life": 20},
    {"rank": 3, "loss": Expectile(0.8)},
    {"rank": 3, "solver": "sgd"},
]
every_model = pytest.mark.parametrize("settings", MODELS, ids=str)
START = datetime(2026, 3, 1)


def counts(slots=90, seen=0.6):
    """Shape (slots, 4, 3)."""
    rng = np.random.default_rng(7)
    rates = np.multiply.outer(2 + np.sin(np.arange(slots) * np.pi / 6), rng.uniform(20, 90, (4, 3)))
    return np.where(rng.random(rates.shape) < seen, rng.poisson(rates), np.nan)


def named(slot):
    return {(f"o{i}", f"d{j}"): x for (i, j), x in np.ndenumerate(slot) if x == x}


def parts(filled):
    return [filled.values, filled.lower, filled.upper, filled.status]


@every_model
def test_measurements_are_untouched_and_fills_lie_within_their_bounds(settings):
    stream = Stream(**settings)
    for slot in [np.full((4, 3), np.nan), *counts()]:
        values, lower, upper, status = parts(stream.update(slot))
        seen = ~np.isnan(slot)
        for part in (values, lower, upper):
            assert_array_equal(part[seen], slot[seen])
        assert ((lower >= 0) & (lower <= values) & (values <= upper)).all()
        assert_array_equal(np.isin(status, ["measured", "suspect"]), seen)


@every_model
@pytest.mark.parametrize("form", [np.asarray, named])
def test_a_resumed_stream_equals_an_unbroken_one(settings, form, tmp_path):
    unbroken, resumed = Stream(**settings), Stream(**settings)
    for t, slot in enumerate(counts()):
        if t % 17 == 0:
            resumed.metadata["at"] = t
            resumed.save(tmp_path / "s.npz")
            resumed = Stream.load(tmp_path / "s.npz")
            assert resumed.metadata == {"at": t}
        np.testing.assert_equal(*(parts(s.update(form(slot))) for s in (unbroken, resumed)))
    assert resumed.counts == unbroken.counts


@every_model
def test_looking_ahead_and_skipping_change_nothing(settings):
    plain, curious = Stream(**settings), Stream(**settings)
    for t, slot in enumerate(counts()):
        if 40 <= t < 45:
            plain.update(slot * np.nan)
            continue
        assert_array_equal(plain.update(slot).values, curious.update(slot, time=t).values)
        assert curious.fitted().shape == (4, 3)
        assert curious.forecast(2).upper.shape == (4, 3, 2)
    assert curious.counts.skipped == 5


@pytest.mark.parametrize("settings", MODELS[:4], ids=str)
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**40])
def test_units_do_not_matter(settings, unit):
    one, other = Stream(**settings), Stream(**settings)
    for slot in counts():
        assert_allclose(other.update(slot * unit).values / unit, one.update(slot).values, 1e-3)


@every_model
@pytest.mark.parametrize("level", [0.0, 5.0])
def test_a_constant_is_filled_with_itself(settings, level):
    stream = Stream(**settings)
    for slot in counts():
        filled = stream.update(slot * 0 + level)
    assert_allclose(filled.values, level, rtol=0.05)


def test_fitted_is_nearer_the_true_rates_than_the_counts_are():
    rates, slots = synthetic(draw=0, seen=1.0)
    stream = Stream.from_history(np.moveaxis(slots[:150], 0, -1))
    stream.update(slots[150])
    fitted, raw = (np.linalg.norm(x - rates[150]) for x in (stream.fitted(), slots[150]))
    assert fitted < raw / 2


def test_an_xarray_slot_keeps_the_order_of_its_labels():
    stream, coords = Stream(), {"src": ["z", "a", "m", "b"], "dst": [10, 2, 7]}
    for slot in counts(slots=3):
        given = xr.DataArray(slot, coords)
        xr.testing.assert_equal(stream.update(given).values.where(given.notnull()), given)
    ahead = stream.forecast(2)
    assert ahead.values.dims == ahead.status.dims == ("src", "dst", "time")
    assert ahead.values.src.to_numpy().tolist() == coords["src"]


def test_a_summary_points_to_the_intervals():
    stream = Stream.from_history(np.moveaxis(counts(), 0, -1), interval=0.8)
    assert str(stream.update(counts()[0]).summary).endswith("see its 80% interval.")


@every_model
def test_history_equals_living_through_it(settings):
    data, lived = counts(), Stream(**settings)
    for slot in data[:-1]:
        lived.update(slot)
    told = Stream.from_history(np.moveaxis(data[:-1], 0, -1), **settings)
    assert_array_equal(told.update(data[-1]).values, lived.update(data[-1]).values)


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


def test_a_table_of_history_leads_into_live_tables_with_several_values():
    table = long_table(counts(60)).assign(packets=lambda rows: rows["bytes"] * 1024)
    last = table["time"] == table["time"].max()
    stream = Stream.from_history(table[~last])
    filled = stream.update(table[last]).to_table()
    assert len(filled) == 12
    assert_allclose(filled["packets"], filled["bytes"] * 1024, rtol=1e-3)
    assert (stream.counts.slots, stream.counts.skipped, stream.counts.late) == (60, 0, 0)


def test_a_wide_history_leads_into_its_rows():
    times = pd.date_range(START, periods=40, freq="5min")
    wide = pd.DataFrame(counts(40)[:, 0], times, ["a->b", "b->a", "a->c"])
    stream = Stream.from_history(wide.iloc[:30])
    assert stream.update(wide.iloc[33]).values.notna().sum() == 3
    row = stream.update(wide.iloc[[34]]).values
    assert set(row.columns) == set(wide.columns) and list(row.index) == [times[34]]
    assert (stream.counts.skipped, stream.time) == (3, times[34])


@every_model
def test_a_silent_series_turns_inactive_and_can_return(settings):
    stream, status = Stream(**settings), []
    for t in range(160):
        slot = {"steady": 10.0 + t % 3} | ({"rare": 4.0} if t % 12 == 0 else {})
        filled = stream.update(slot | ({"dies": 7.0} if t < 20 else {}))
        status.append(filled.status)
    assert [s["dies"] for s in status[20:]] == ["filled"] * 30 + ["inactive"] * 110
    assert all(s["rare"] != "inactive" for s in status)
    assert np.isnan(filled.values["dies"]) and np.isnan(stream.forecast(1).values["dies"])
    assert stream.ages()["dies"] == 140
    assert stream.update({"dies": 7.0, "new": 1.0}).status["dies"] in ("measured", "suspect")


def test_slots_with_no_time_are_numbered_from_zero():
    stream = Stream.from_history(np.ones((2, 50)))
    stream.update([1, 1], time=10)
    stream.update([1, 1], time=53)
    assert (stream.counts.late, stream.counts.skipped, stream.time) == (2, 3, 53)


def test_a_series_never_measured_starts_from_the_others():
    filled = Stream(every="1h", period="1d").update([4, np.nan, 6])
    assert (filled.values[1], filled.status[1]) == (pytest.approx(5), "unsupported")


def test_an_array_is_always_filled_unless_max_gap_says_otherwise():
    patient, strict = Stream(), Stream(max_gap=5)
    for t in range(120):
        slot = np.array([3.0, 8.0 if t < 10 else np.nan, np.nan])
        assert list(patient.update(slot).status[1:]) == [
            "filled" if t > 9 else "measured",
            "unsupported",
        ]
        assert (strict.update(slot).status[1] == "inactive") == (t > 14)


@pytest.mark.parametrize("settings", MODELS[::2], ids=str)
def test_series_that_churn_are_forgotten(settings):
    stream = Stream(**settings)
    for n in range(120):
        filled = stream.update({("a", "b"): 5.0, ("a", f"pod{n}"): 9.0}, time=100 * n)
    assert len(stream.series) < FORGET_AFTER / 100 + 4
    assert filled.values["a", "pod119"] == 9
    assert stream.update({}).values["a", "b"] == pytest.approx(5, rel=0.3)


def test_late_slots_and_repeated_rows_are_counted_and_change_nothing(caplog):
    clean, messy = Stream(), Stream()
    for t, slot in enumerate(counts(20)):
        rows = pd.Series(named(slot))
        expected = clean.update(rows, t).values
        assert messy.update(pd.concat([rows.iloc[:1], rows.iloc[:1] * 9, rows]), t).values.equals(
            expected
        )
        with caplog.at_level(logging.WARNING):
            assert (
                messy.update(rows.iloc[:1] * 2, t - t % 2).values[rows.index[0]] == 2 * rows.iloc[0]
            )
    assert (messy.counts.late, messy.counts.repeated, messy.counts.slots) == (20, 40, 20)
    assert "closed" in caplog.text


@pytest.mark.parametrize("every", [None, "1min"])
def test_times_may_jitter_skip_and_be_spelled_in_any_way(every):
    stream, rng = Stream(every=every), np.random.default_rng(0)
    spellings = [lambda t: t, datetime.isoformat, datetime.timestamp, pd.Timestamp]
    for minute in [*range(20), *range(25, 200)]:
        time = START.replace(tzinfo=UTC) + timedelta(minutes=minute, seconds=rng.uniform(-2, 2))
        stream.update({"a": 1.0}, spellings[minute % 4](time))
    assert (stream.counts.skipped, stream.counts.late) == (5, 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"step": 0.1}, "only the sgd"),
        ({"solver": "adam"}, "newton or sgd"),
        ({"rank": 0}, "rank"),
        ({"loss": "poisson"}, "Poisson()"),
        ({"half_life": 0}, "half_life"),
        ({"interval": 90}, "interval"),
        ({"rank": 2, "period": 24}, "no daily profile"),
        ({"every": "often"}, "every"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(NetmendError, match=message):
        Stream(**settings)


@pytest.mark.parametrize(
    ("slot", "time", "message"),
    [
        (np.ones(3), None, "shape"),
        ([1, np.inf], None, "infinite"),
        ([1, -1], None, "negative"),
        (["a", "b"], None, "numbers"),
        ({"a": 1}, None, "no labels"),
        ([1, 2], "noon", "time"),
        ([1, 2], START, "slot numbers"),
        ([1, 2], 5_000_000, "limit"),
    ],
)
def test_a_bad_slot_is_refused_and_leaves_no_trace(slot, time, message):
    hurt, whole = Stream(loss=Poisson()), Stream(loss=Poisson())
    for stream in (hurt, whole):
        stream.update([3, 4], time=0)
    with pytest.raises(NetmendError, match=message):
        hurt.update(slot, time)
    assert_array_equal(hurt.update([5, np.nan]).values, whole.update([5, np.nan]).values)


@pytest.mark.parametrize("damage", ["cut", "flip", "empty"])
def test_a_damaged_checkpoint_is_refused_and_left_alone(damage, tmp_path):
    path = tmp_path / "s.npz"
    Stream.from_history(counts().T).save(path)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    data = {"cut": data[:5000], "flip": data, "empty": b""}[damage]
    path.write_bytes(data)
    with pytest.raises(NetmendError, match="damaged"):
        Stream.load(path)
    assert path.read_bytes() == data


@pytest.mark.parametrize("model", ["blend", "cp"])
def test_a_checkpoint_of_format_1_goes_on_as_the_stream_would_have(model):
    settings = {"period": 6} if model == "blend" else {"rank": 2, "loss": Poisson()}
    unbroken, pairs = (
        Stream(every="1h", **settings),
        list(product(enumerate("ab"), repeat=2)),
    )
    for t in range(12):
        cells = {(a, b): (i + 2 * j) for (i, a), (j, b) in pairs if (t + i + 2 * j) % 5}
        slot = {pair: 10.0 * (1 + size) + t % 6 for pair, size in cells.items()}
        unbroken.update(slot, np.datetime64("2026-03-02T00") + t)
    stored = Stream.load(Path(__file__).with_name(f"checkpoint-format-1-{model}.npz"))
    assert (stored.metadata, stored.counts) == ({"cursor": 12}, unbroken.counts)
    slot = {("a", "a"): 10.0, ("c", "a"): 5.0}
    assert stored.update(slot).values == pytest.approx(unbroken.update(slot).values, rel=0.01)


def test_large_tables_find_their_series_as_dicts_do(monkeypatch):
    monkeypatch.setattr("netmend.live.tables.MANY_ROWS", 0)
    rng, by_table, by_dict = np.random.default_rng(0), Stream(keys=["src", "port"]), Stream()
    for slot in range(20):
        pairs = [(f"n{i}", j) for i in range(2 + slot // 3) for j in range(4) if rng.random() < 0.6]
        rows = [(*pair, rng.gamma(9)) for pair in pairs]
        table = pl.DataFrame(rows, ["src", "port", "value"], orient="row")
        filled = by_table.update(table).values.select("src", "port", "value").rows()
        expected = by_dict.update({row[:2]: row[2] for row in rows}).values
        assert {row[:2]: row[2] for row in filled} == expected
