"""The online models against planted truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from netmend import Expectile, Poisson
from netmend.models.online.joint import JointTracker
from netmend.models.online.settings import StreamSettings
from netmend.status import Status


def started(shape, **options):
    joint = JointTracker(StreamSettings(**options))
    joint.rearrange(np.arange(0), np.indices(shape).reshape(len(shape), -1).T, -1)
    return joint


def follow(data, **options):
    """Values, lower, upper and status, each shaped like `data`, which has time first."""
    joint = started(data.shape[1:], **options)
    slots = [joint.update(slot.reshape(1, -1), t)[0] for t, slot in enumerate(data)]
    return [np.reshape(part, data.shape) for part in zip(*slots, strict=True)]


def hide(data, share, seed=0):
    return np.where(np.random.default_rng(seed).random(data.shape) < share, np.nan, data)


def error(values, truth, data, start):
    hidden = np.isnan(data[start:])
    return np.linalg.norm((values - truth)[start:][hidden]) / np.linalg.norm(truth[start:][hidden])


def planted(slots, shape=(12, 9), rank=3, seed=5):
    rng = np.random.default_rng(seed)
    factors = [rng.random((n, rank)) for n in (slots, *shape)]
    rates = np.einsum("tr,ir,jr->tij", *factors)
    return 100 * rates / rates.mean()


def noisy(rates):
    return np.random.default_rng(6).poisson(rates).astype(float)


def daily(slots, period=24):
    """Each series has a peak hour of its own."""
    phases = np.random.default_rng(1).random(20) * 2 * np.pi
    hours = 2 * np.pi * np.arange(slots)[:, None] / period
    return 200 * (1.7 + np.sin(hours) / 2 + np.sin(hours + phases))


@pytest.mark.parametrize("loss", [Poisson(), Expectile(0.5)])
def test_newton_nears_the_noise_floor_and_beats_algorithm_1(loss):
    rates = planted(150)
    data = hide(noisy(rates), 0.5)
    newton, sgd = (follow(data, rank=3, loss=loss, solver=s)[0] for s in ("newton", "sgd"))
    # Three coefficients from 54 cells with 10% noise leave 0.1·√(3/54) = 0.024.
    assert error(newton, rates, data, 100) < 0.033 < error(sgd, rates, data, 100) < 0.2


def test_newton_forgets_factors_that_have_changed():
    rates = np.concatenate([planted(200), planted(250, seed=9)])
    data = hide(noisy(rates), 0.5)
    assert error(follow(data, rank=3, loss=Poisson(), half_life=25)[0], rates, data, 400) < 0.05


def test_newton_shortens_its_memory_by_itself_when_the_factors_change():
    rates = np.concatenate([planted(200), planted(120, seed=9)])
    data = hide(noisy(rates), 0.5)
    # With a fixed half-life of 150 slots, the error here is 0.27.
    assert error(follow(data, rank=3, loss=Poisson())[0], rates, data, 280) < 0.15


def test_newton_learns_from_slots_too_large_for_its_window():
    rates = planted(25, shape=(400, 400))
    data = hide(noisy(rates), 0.8)
    assert error(follow(data, rank=3, loss=Poisson())[0], rates, data, 20) < 0.03


@pytest.mark.parametrize("options", [{}, {"rank": 4}], ids=str)
def test_signed_data_gets_signed_fills(options):
    truth = planted(200) - 100
    data = hide(truth, 0.4)
    assert error(follow(data, **options)[0], truth, data, 150) < 0.2


def test_the_blend_finds_the_day_and_forecasts_with_it():
    rates, joint = daily(424), started((20,))
    for t, slot in enumerate(hide(noisy(rates[:400]), 0.3)):
        joint.update(slot[None], t)
    assert joint.trackers[0].model.seasons.daily.day == 24
    residual = joint.trackers[0].forecast(24).values.T - rates[400:]
    assert np.linalg.norm(residual) < 0.3 * np.linalg.norm(rates[400:] - rates.mean())


def test_the_blend_finds_no_day_in_noise():
    joint = started((20,))
    for t, slot in enumerate(noisy(np.full((500, 20), 30))):
        joint.update(slot[None], t)
    assert joint.trackers[0].model.seasons.daily.day == 0


def test_the_blend_follows_walks_and_averages_noise_in_one_stream():
    steps = np.random.default_rng(2).normal(size=(600, 2, 15))
    truth = 100 + np.stack([steps[:, 0].cumsum(axis=0), steps[:, 1]], axis=1)
    data = hide(truth, 0.5)
    residuals = np.where(np.isnan(data), follow(data)[0] - truth, np.nan)[300:]
    walks, noise = np.sqrt(np.nanmean(residuals**2, axis=(0, 2)))
    # The best possible are √2, at a mean gap of 2, and 1.
    assert walks < 1.1 * np.sqrt(2) and noise < 1.1


@pytest.mark.parametrize("options", [{}, {"rank": 3, "loss": Poisson()}], ids=str)
@pytest.mark.parametrize("interval", [0.6, 0.9])
def test_intervals_hold_what_they_promise(options, interval):
    truth = noisy(planted(300))
    data = hide(truth, 0.5)
    _, lower, upper, _ = follow(data, interval=interval, **options)
    held = ((lower <= truth) & (truth <= upper))[100:][np.isnan(data[100:])]
    assert held.mean() == pytest.approx(interval, abs=0.05)


@pytest.mark.parametrize("options", [{}, {"rank": 3}], ids=str)
def test_an_expectile_balances_the_weighted_residuals(options):
    truth = noisy(planted(300))
    data = hide(truth, 0.3)
    residuals = (truth - follow(data, expectile=0.9, **options)[0])[100:][np.isnan(data[100:])]
    # CP balances the cells that it fits, and falls a little short on the others.
    assert 0.8 < residuals.clip(max=0).sum() / -np.abs(residuals).sum() < 0.95


@pytest.mark.parametrize("options", [{}, {"rank": 3, "loss": Poisson()}], ids=str)
def test_spikes_are_marked_and_a_wild_value_steers_nothing(options):
    data = hide(noisy(planted(160)), 0.3)
    data[150, 0, 0], data[100, 1, 1] = 1500, np.nan
    clean = follow(data, **options)
    data[100, 1, 1] = 1e9
    values, _, _, status = follow(data, **options)
    assert status[150, 0, 0] == status[100, 1, 1] == Status.SUSPECT
    assert (status == Status.SUSPECT).mean() < 0.005
    np.testing.assert_array_equal(values[101:], clean[0][101:])


def test_a_level_that_stays_wild_is_accepted():
    data = hide(noisy(np.full((140, 4), 50)), 0.2)
    data[80:, 0] *= 1e4
    assert error(follow(data)[0][:, 0], np.full(140, 5e5), data[:, 0], 120) < 0.3


cells = st.sampled_from([np.nan, 0.0, 1.0]) | st.floats(0, 1e12) | st.floats(0, 1e-12)


@settings(max_examples=25)
@given(arrays(float, (30, 3, 2), elements=cells))
@pytest.mark.parametrize(
    "options", [{"period": 4}, {"rank": 2}, {"loss": Poisson()}, {"solver": "sgd"}], ids=str
)
def test_any_values_give_finite_ordered_results(options, data):
    values, lower, upper, _ = follow(data, **options)
    assert np.isfinite([lower, upper]).all()
    assert ((lower <= values) & (values <= upper)).all()
