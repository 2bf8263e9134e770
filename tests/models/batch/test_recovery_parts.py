import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend.compute.rows import Rows
from netmend.models.batch.candidates import REACHES, local_means
from netmend.models.batch.estimators.clocks import Clock
from netmend.models.batch.estimators.standard import Standard
from netmend.models.batch.gaps import HIDDEN_SHARE, Kinds, Pattern
from netmend.models.batch.network import Network
from netmend.models.batch.panel import Panel, mirrors, spots_where
from netmend.models.batch.panels import Whole
from netmend.models.batch.period import find_period
from netmend.models.cp.blocks import series_grid
from netmend.models.runs import Gaps
from netmend.models.statistics import expectile_multiple, row_quantiles, row_tops


def panel_of(array):
    return Panel(
        Rows.of_matrix(array.reshape(-1, array.shape[-1])),
        series_grid(array.shape),
        array.shape[-1],
    )


def sampled(array, seen, seed=0):
    return np.where(np.random.default_rng(seed).random(array.shape) < seen, array, np.nan)


def pattern_of(panel, wanted):
    return Pattern(panel, wanted, None, Kinds.of(Whole(panel)))


@given(st.integers(2, 40), st.floats(0.1, 0.9), st.integers(0, 99))
def test_neighbours_interpolate_as_numpy_does(slots, seen, seed):
    x = sampled(np.random.default_rng(seed + 1).random((3, slots)), seen, seed)
    x[:, seed % slots] = 1
    panel, spots, time = panel_of(x), spots_where(np.isnan(x)), np.arange(slots)
    expected = np.array([np.interp(time, time[row == row], row[row == row]) for row in x])
    found = panel.neighbours(spots).interpolate(panel.cells.values)
    np.testing.assert_allclose(found, expected[spots], atol=1e-5)


def test_local_means_are_exponential_and_leave_a_spots_own_cell_out():
    x = sampled(np.random.default_rng(1).random((2, 150)), 0.6)
    panel = panel_of(x)
    spots = spots_where(np.ones(x.shape, bool)[:, 20:-20], first_slot=20)
    near, standard = panel.neighbours(spots), Standard.of(Whole(panel), np.zeros(2, bool))
    fitted = np.zeros((0, *x.shape), np.float32)
    found = local_means(panel.cells, panel.cells.values, standard, fitted, spots, near).values

    def running(values, reach):
        mean = 0
        for taken, value in enumerate(values[values == values], 1):
            mean += (value - mean) / min(reach, taken)
        return mean

    for spot, (series, slot) in enumerate(zip(*spots, strict=True)):
        sides = (x[series, :slot], x[series, :slot:-1])
        left, right = np.array([[running(side, reach) for reach in REACHES] for side in sides])
        before, after = near.before[spot] + REACHES - 1, near.after[spot] + REACHES - 1
        expected = (after * left + before * right) / (before + after)
        np.testing.assert_allclose(found[:, spot], expected, atol=1e-5)


def test_a_groups_clock_finds_the_slots_in_which_its_series_change():
    held = np.random.default_rng(1).random((60, 20)).repeat(5, axis=1) * 10
    panel = panel_of(sampled(held, 0.5))
    groups = Clock(panel, np.zeros(60, int), panel.cells.values)
    pace = np.diff(groups.clock[0], prepend=0).reshape(20, 5)[1:]
    assert (pace[:, 0] > 3 * pace[:, 1:].max(axis=1)).all()


def test_mirrors():
    keys = np.array([[0, 1, 7], [1, 0, 7], [1, 0, 8], [2, 2, 7], [0, 2, 7]])
    assert mirrors(keys).tolist() == [1, 0, -1, -1, -1]


def test_the_networks_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    network, inputs = Network(4, 2, rng), rng.normal(size=(4, 9))
    network.numbers = rng.normal(0, 0.3, len(network.numbers))
    gradient, direction = (
        network.gradient(inputs, lambda outputs: outputs),
        rng.normal(size=len(network.numbers)),
    )

    def loss(step):
        network.numbers += step * direction
        return 0.5 * (network(inputs) ** 2).sum()

    assert (loss(1e-7) - loss(-2e-7)) / 2e-7 == pytest.approx(gradient @ direction, rel=1e-4)


@pytest.mark.parametrize(("length", "shared_by"), [(1, 36), (12, 36), (30, 6), (5, 1)])
def test_trial_gaps_are_as_long_and_as_shared_as_the_real_ones(length, shared_by):
    rng = np.random.default_rng(0)
    lost = (
        (rng.random((36 // shared_by, 3000 // length)) < 0.1).repeat(length, 1).repeat(shared_by, 0)
    )
    panel = panel_of(np.where(lost, np.nan, 1.0).reshape(6, 6, -1))
    hidden = np.zeros(lost.shape, bool)
    hidden[panel.spots] = pattern_of(panel, lost).hide(rng, HIDDEN_SHARE)
    gaps = Gaps.of(hidden)
    assert 0.05 < hidden.mean() < 0.25
    assert np.median(gaps.lengths.repeat(gaps.lengths)) == length
    assert hidden.reshape(-1, shared_by, 3000).all(axis=1).mean() > 0.8 * hidden.mean()


def test_a_shift_that_lands_on_the_real_gaps_is_passed_over():
    lost = np.tile(np.arange(2400) % 8 < 2, (4, 1))
    pattern = pattern_of(panel_of(np.where(lost, np.nan, 1.0)), lost)
    assert (
        min(pattern.hide(np.random.default_rng(seed), HIDDEN_SHARE).mean() for seed in range(30))
        > 0.05
    )


def test_random_sampling_is_mimicked_by_single_cells():
    panel = panel_of(x := sampled(np.ones((6, 6, 3000)), 0.1))
    hidden = pattern_of(panel, np.isnan(x).reshape(36, -1)).hide(
        np.random.default_rng(1), HIDDEN_SHARE
    )
    assert hidden.mean() == pytest.approx(HIDDEN_SHARE, abs=0.02)
    assert (hidden[1:] & hidden[:-1]).mean() < 1.3 * HIDDEN_SHARE**2


@pytest.mark.parametrize("period", [7, 24, 96, 288])
def test_finds_the_day_and_not_the_week(period):
    rng, time = np.random.default_rng(0), np.arange(period * 35)
    day = (1.2 + np.sin(2 * np.pi * time / period)) * np.where(time // period % 7 < 5, 1, 0.6)
    x = day * rng.lognormal(0, 0.4, (10, len(time)))
    assert find_period(panel_of(sampled(x, 0.3))) == period


def test_finds_no_period_in_noise_or_drift():
    noise = np.random.default_rng(0).normal(size=(20, 2000))
    assert find_period(panel_of(sampled(noise, 0.3, 1))) is None
    assert find_period(panel_of(noise.cumsum(axis=1))) is None


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 99))
def test_row_quantiles_match_numpy(q, seen, seed):
    x = sampled(np.random.default_rng(seed + 1).normal(size=(4, 9)), seen, seed)
    np.testing.assert_allclose(row_quantiles(x, q), np.nanquantile(x, q, axis=1), atol=1e-12)


def test_row_tops_set_the_largest_aside_and_ignore_zeros():
    x = np.array([[1, -9, 3, 0], [0, 0, 5, 0], [0, 0, 0, 0], [np.nan] * 4])
    assert row_tops(Rows.of_matrix(x), 0.02).tolist() == [3, 5, 0, 0]


def test_the_expectile_of_two_points():
    assert expectile_multiple(np.array([-5.0, 5.0]), np.ones(2), np.ones(2), 0.9) == pytest.approx(
        4
    )
