"""What every stream promises, and what it refuses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from streams import MODELS, START, counts, every_model, parts

from benchmarks.stream_data import synthetic
from netmend import NetmendError, Poisson, Stream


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
