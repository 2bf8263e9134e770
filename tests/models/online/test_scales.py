"""Series of very different sizes, corrupt values, and the week."""

from functools import cache

import numpy as np
import pytest

from netmend import Stream

SLOTS = 500
_RNG = np.random.default_rng(4)
_WAVES = 2 + np.sin(np.arange(SLOTS)[:, None] * np.pi / 12 + _RNG.normal(0, 0.4, 10))
TRUTH = _WAVES * _RNG.lognormal(0, 0.05, _WAVES.shape)
HIDDEN = (_RNG.random((SLOTS // 5, 10)) < 0.2).repeat(5, axis=0)


def late_errors(sizes, corrupt=None):
    """Each series' L1 error and mean width of interval, relative, over the last 150 slots."""
    truth, stream = TRUTH * sizes, Stream(period=24)
    data = np.where(HIDDEN, np.nan, truth)
    if corrupt:
        data[corrupt[0], 3] = corrupt[1]
    slots = [stream.update(slot) for slot in data][-150:]
    errors = np.abs([f.values for f in slots] - truth[-150:]), [f.upper - f.lower for f in slots]
    return np.sum(errors, axis=1) / (truth * HIDDEN)[-150:].sum(axis=0)


@cache
def usual():
    return late_errors(1.0)


@pytest.mark.parametrize("large", [1e11, 1e25])
def test_small_series_are_filled_as_well_beside_large_ones(large):
    beside = late_errors(np.where(np.arange(10) < 2, large, 1))
    assert (beside[:, 2:].mean(axis=1) < [1.15, 1.4] * usual()[:, 2:].mean(axis=1)).all()


@pytest.mark.parametrize("others", [1, 1e9], ids=["alike", "larger"])
@pytest.mark.parametrize(
    "corrupt",
    [
        (slice(0, 1), 2**32 - 1),
        (slice(200, 206), 2**32 - 1),
        (slice(150, 210), 2**32 - 1),
        (slice(200, 212), 1e15 + 1e12 * np.arange(12)),
    ],
    ids=["first", "six", "sixty", "varied"],
)
def test_corrupt_values_are_soon_forgotten(corrupt, others):
    after = late_errors(np.where(np.arange(10) == 3, 1, others), corrupt)
    assert (after[:, 3] < 2 * usual()[:, 3]).all()


def test_a_large_series_may_join_a_small_one():
    stream = Stream()
    stream.update({"small": 5.0})
    assert stream.update({"small": 5.0, "large": 1e9}).status["large"] == "measured"
    assert stream.update({"small": 5.0}).values["large"] == pytest.approx(1e9, rel=0.3)


def test_a_link_that_idles_for_a_while_keeps_its_past():
    stream = Stream(period=24)
    for t, slot in enumerate(TRUTH[:300] * 1e6):
        stream.update(slot * (1e-6 if 200 <= t < 230 else 1))
    assert np.ptp(stream.forecast(24).values, axis=1).min() > 1e6


def test_a_forecast_has_the_weekend_and_the_weekly_peak():
    hours, rng = np.arange(5 * 168), np.random.default_rng(5)
    week = np.where(hours % 168 >= 120, 0.4, 1) + 1.5 * np.isin(hours % 168, [68, 69])
    rates = np.outer(rng.uniform(50, 500, 12), week * (2 + np.sin(hours * np.pi / 12 + 3)))
    truth = rates * rng.lognormal(0, 0.1, rates.shape)
    past, future = truth[:, :-168], truth[:, -168:]
    forecast = Stream.from_history(past, period=24).forecast(168)
    assert np.abs(forecast.values - future).sum() < 0.9 * np.abs(past[:, -168:] - future).sum()
    assert forecast.values.sum(axis=0).max() == pytest.approx(future.sum(axis=0).max(), rel=0.15)
    assert 0.85 < ((forecast.lower <= future) & (future <= forecast.upper)).mean() < 0.97
