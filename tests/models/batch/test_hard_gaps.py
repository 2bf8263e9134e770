"""Gaps that a series' own neighbours say little about, and data that misleads."""

import numpy as np
import pytest

import netmend
from benchmarks import cases
from netmend.evaluation.baseline import interpolate
from netmend.models.batch.recover import recover, recover_columns
from netmend.models.settings import FillSettings

DAY = 24


def office(series=8, days=35, noise=0.05, seed=0):
    """Busy by day, and quiet at weekends."""
    rng, slots = np.random.default_rng(seed), np.arange(days * DAY)
    day = 1.4 + np.sin(2 * np.pi * slots / DAY + rng.normal(0, 0.3, (series, 1)))
    week = np.where(slots // DAY % 7 < 5, 1, 0.3)
    return rng.lognormal(4, 1, (series, 1)) * day * week * rng.lognormal(0, noise, day.shape)


def mask(truth, where):
    gaps = np.zeros(truth.shape, bool)
    gaps[where] = True
    return gaps


def scattered(truth, share=0.2):
    return np.random.default_rng(9).random(truth.shape) < share


def l1(values, truth, gaps):
    return np.abs(values - truth)[gaps].sum() / np.abs(truth)[gaps].sum()


def judged(truth, gaps):
    """The real error, the stated one over it, and the share of the truth within the intervals."""
    filled = netmend.fill(np.where(gaps, np.nan, truth), period=DAY)
    error, inside = (
        l1(filled.values, truth, gaps),
        (filled.lower <= truth) & (truth <= filled.upper),
    )
    return error, filled.summary.accuracy.expected.l1 / error, inside[gaps].mean()


@pytest.mark.parametrize(
    ("series", "where"),
    [
        pytest.param(8, np.s_[:, 19 * DAY : 21 * DAY], id="a weekend"),
        pytest.param(8, np.s_[:, -DAY:], id="tomorrow"),
        pytest.param(8, np.s_[:, -7 * DAY :], id="next week"),
        pytest.param(8, np.s_[:4, : 3 * DAY], id="a late start"),
        pytest.param(1, np.s_[:, np.r_[200:230, 500:540]], id="one link"),
    ],
)
def test_the_usual_week_fills_a_long_gap_and_the_stated_error_is_true(series, where):
    truth = office(series)
    error, stated, covered = judged(truth, mask(truth, where))
    assert error < 0.08 and 0.6 < stated < 1.8 and covered > 0.8


def test_groups_that_were_never_measured_together_do_not_mislead_each_other():
    truth = office(12, 56)
    error, stated, covered = judged(
        truth, (np.arange(12)[:, None] < 6) == (np.arange(56 * DAY) < 28 * DAY)
    )
    assert error < 0.07 and 0.6 < stated < 1.6 and covered > 0.8


def test_a_gap_longer_than_any_trial_gets_wider_bounds():
    truth = np.random.default_rng(0).normal(size=(30, 900)).cumsum(axis=1) + 200
    _, stated, covered = judged(truth, mask(truth, np.s_[:, 400:]))
    assert stated > 0.65 and covered > 0.75


def test_the_profile_follows_the_clocks_when_they_change():
    hours = np.arange(30 * DAY)
    truth = (10 + 90 * ((hours + (hours >= 400)) % DAY == 9)) * np.random.default_rng(0).normal(
        1, 0.01, (4, 720)
    )
    gaps, keys = mask(truth, np.s_[:, -2 * DAY :]), np.arange(4)[:, None]
    settings = FillSettings(period=DAY, clock_changes=((400, 1),))
    assert (
        l1(recover(np.where(gaps, np.nan, truth), keys, settings).estimate.values, truth, gaps)
        < 0.03
    )


@pytest.mark.parametrize("where", [np.s_[:10, 100:300], np.s_[:10, ::7]])
def test_a_port_follows_the_far_end_of_its_link(where):
    truth = cases.twin_ports(20).truth
    gaps = mask(truth, where)
    found = recover(np.where(gaps, np.nan, truth), np.arange(40)[:, None], FillSettings(period=96))
    assert l1(found.estimate.values, truth, gaps) < 0.015
    closest = {tie.series: tie.relative for tie in reversed(found.method.ties)}
    assert closest == {port: (port + 20) % 40 for port in range(40)}


def test_bytes_follow_packets_and_each_column_has_its_own_trial():
    packets = office(noise=0.4)
    octets = packets * np.random.default_rng(1).uniform(200, 1400, (8, 1))
    gaps, keys = scattered(packets), np.arange(8)[:, None]
    columns = [packets, np.where(gaps, np.nan, octets)]
    _, found = recover_columns(columns, keys, FillSettings(), [None, None])
    assert l1(found.estimate.values, octets, gaps) < 0.02
    assert any(tie[:3] == (3, 0, 3) for tie in found.method.ties)
    np.testing.assert_allclose(found.held_out.truth, octets[found.held_out[:2]], rtol=1e-6)


def test_loss_under_load_does_not_shrink_the_total():
    truth = office(30, noise=0.4)
    gaps = ~cases.kept_under_load(truth, 0)
    observed = np.where(gaps, np.nan, truth)
    assert interpolate(observed)[gaps].sum() < 0.85 * truth[gaps].sum()
    assert netmend.fill(observed).values[gaps].sum() == pytest.approx(truth[gaps].sum(), rel=0.05)


def test_a_quiet_spell_in_a_bursty_series_stays_quiet():
    rng = np.random.default_rng(0)
    truth = np.where(rng.random((1, 2000)) < 0.2, rng.lognormal(11, 1.5, 2000), 80.0)
    truth[:, 1000:1090] = 80
    gaps = mask(truth, np.s_[:, 1040:1050])
    assert netmend.fill(np.where(gaps, np.nan, truth)).values[gaps].max() < 250


def test_a_gap_inside_a_surge_of_all_series_surges_too():
    truth = office(20, 60)
    truth[:, 730:738] *= 50
    gaps = scattered(truth)
    gaps[:, [730, 737]] = False
    values = netmend.fill(np.where(gaps, np.nan, truth)).values
    assert l1(values, truth, gaps & mask(truth, np.s_[:, 730:738])) < 0.15


def test_a_large_offset_changes_neither_fills_nor_intervals():
    truth = office()
    truth = 1e9 + 10 * truth / truth.mean(axis=1, keepdims=True)
    error, _, covered = judged(truth, scattered(truth))
    assert error < 1e-9 and 0.85 < covered < 0.95


def test_one_negative_value_leaves_the_other_series_above_zero():
    truth = office() * (np.random.default_rng(0).random((8, 35)) < 0.5).repeat(DAY, axis=1)
    observed = np.where(scattered(truth), np.nan, truth)
    observed[0, 3] = -1
    assert netmend.fill(observed).lower[1:].min() == 0


@pytest.mark.parametrize("days", [70, 140, 280])
def test_one_short_series_of_days_uses_its_week(days):
    noise = np.random.default_rng(days).lognormal(0, 0.03, (1, days))
    truth = np.where(np.arange(days) % 7 < 5, 100, 40) * noise
    gaps = mask(truth, np.s_[:, np.r_[12, 28:35, 47, -7:0]])
    filled = netmend.fill(np.where(gaps, np.nan, truth), period=7)
    assert l1(filled.values, truth, gaps) < 0.08
    assert ((filled.lower <= truth) & (truth <= filled.upper))[gaps].mean() > 0.7
