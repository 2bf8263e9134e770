import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netmend
from benchmarks.cases import kept
from benchmarks.harness import simulated_traffic
from netmend.evaluation.baseline import interpolate


def traffic(nodes=8, slots=1200):
    """With skewed noise, so that a fill at the median would miss the total."""
    smooth = simulated_traffic(nodes, slots, period=48)
    return smooth * np.random.default_rng(0).lognormal(0, 0.2, smooth.shape)


def with_gaps(truth, pattern="sample40"):
    return np.where(kept(truth.shape, pattern, outage_slots=48, seed=1), truth, np.nan)


def l1(estimate, truth, where):
    return np.abs(estimate - truth)[where].sum() / np.abs(truth)[where].sum()


@pytest.fixture(scope="module", params=["sample40", "outage", "blackout"])
def case(request):
    truth = traffic()
    observed = with_gaps(truth, request.param)
    return truth, observed, np.isnan(observed), netmend.fill(observed)


def test_beats_interpolation_and_gets_the_total_right(case):
    truth, observed, gaps, filled = case
    assert l1(filled.values, truth, gaps) < 0.9 * l1(interpolate(observed), truth, gaps)
    assert filled.values[gaps].sum() == pytest.approx(truth[gaps].sum(), rel=0.03)


def test_intervals_cover_as_stated(case):
    truth, _, gaps, filled = case
    assert 0.86 < ((filled.lower <= truth) & (truth <= filled.upper))[gaps].mean() < 0.95


def test_the_summary_predicts_both_errors(case):
    truth, observed, gaps, filled = case
    accuracy = filled.summary.accuracy
    assert accuracy.expected.l1 == pytest.approx(l1(filled.values, truth, gaps), rel=0.2)
    assert accuracy.interpolation.l1 == pytest.approx(
        l1(interpolate(observed), truth, gaps), rel=0.25
    )


def test_an_outage_that_begins_in_the_rush_hour_is_not_taken_for_a_burst():
    rng, slots = np.random.default_rng(0), np.arange(48 * 40)
    rush = 1 + 100 * (abs(slots % 48 - 20) < 4)
    truth = rng.lognormal(3, 0.5, (30, 1)) * rush * rng.lognormal(0, 0.03, (30, len(slots)))
    gaps = np.roll((rng.random((30, 80)) < 0.15).repeat(24, axis=1), 20, axis=1)
    values = netmend.fill(np.where(gaps, np.nan, truth), period=48).values
    assert np.linalg.norm((values - truth)[gaps]) < 0.05 * np.linalg.norm(truth[gaps])


def test_percentiles_allow_for_the_smoothness_of_fills(case):
    truth, observed, _, filled = case
    true, found = np.quantile(truth, 0.95, axis=-1), filled.quantile(0.95)
    assert abs(np.median(found.value / true) - 1) < 0.015
    assert ((found.lower <= true) & (true <= found.upper)).mean() > 0.75
    np.testing.assert_allclose(
        found.measured, np.nanquantile(observed, 0.95, axis=-1, method="inverted_cdf")
    )


def test_clean_data_has_few_suspects(case):
    assert (case[3].status == "suspect").mean() < 0.002


@pytest.mark.parametrize("w", [0.1, 0.9])
def test_an_expectile_sets_the_share_of_underestimates(w):
    truth = traffic()
    observed = with_gaps(truth)
    misses = (truth - netmend.fill(observed, expectile=w).values)[np.isnan(observed)]
    assert misses[misses > 0].sum() / np.abs(misses).sum() == pytest.approx(1 - w, abs=0.04)


@pytest.mark.parametrize("turns", [1, 4])
def test_polling_on_a_rota_does_not_mislead_the_blend(turns):
    truth = traffic()
    gaps = (
        np.arange(truth.shape[-1]) + np.random.default_rng(0).integers(turns, size=(8, 8, 1))
    ) % 4 > 0
    filled = netmend.fill(observed := np.where(gaps, np.nan, truth))
    assert l1(filled.values, truth, gaps) < l1(interpolate(observed), truth, gaps)
    assert ((filled.lower <= truth) & (truth <= filled.upper))[gaps].mean() > 0.86


def test_another_interval_level():
    truth = traffic()
    filled = netmend.fill(observed := with_gaps(truth), interval=0.5)
    inside = (filled.lower <= truth) & (truth <= filled.upper)
    assert inside[np.isnan(observed)].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("offset", [0, -1])
def test_low_rank_data_with_no_order_in_time(offset):
    truth, observed = naive.planted((15, 12, 300), 4, 0, seen=0.3)
    truth, observed = truth + offset, observed + offset
    assert l1(netmend.fill(observed).values, truth, np.isnan(observed)) < 0.03


def test_corrupt_cells_and_slots_are_marked_and_steer_nothing():
    truth = traffic()
    clean = with_gaps(truth)
    factor = np.ones(truth.shape)
    factor[::2, :, 500:504], factor[1, 2, 100:900:37] = 1e4, 1e6
    filled, gaps = netmend.fill(clean * factor), np.isnan(clean)
    assert (filled.status[(factor > 1) & ~gaps] == "suspect").all()
    np.testing.assert_array_equal(filled.values[~gaps], (clean * factor)[~gaps])
    assert l1(filled.values, truth, gaps) < 1.05 * l1(netmend.fill(clean).values, truth, gaps)


def test_a_faults_weaker_slots_are_corrupt_too():
    truth = traffic()
    faulty = truth.copy()
    faulty[::2, :, 500:504] *= 200
    faulty[0, 1, 504:506] *= 200
    assert (netmend.fill(faulty).status[..., 504:506] == "suspect").all()


def test_a_real_burst_is_followed_and_a_lone_spike_marked():
    truth = traffic()
    truth[3, 4, 600:630] *= 40
    truth[5, 1, 300] *= 10
    observed = with_gaps(truth)
    observed[3, 4, [600, 629]], observed[5, 1, 300] = truth[3, 4, [600, 629]], truth[5, 1, 300]
    filled = netmend.fill(observed)
    assert filled.values[3, 4, 600:630].sum() == pytest.approx(truth[3, 4, 600:630].sum(), rel=0.25)
    assert filled.status[5, 1, 300] == "suspect"


def test_series_never_measured():
    truth = traffic(nodes=10, slots=300)
    # Only where a pair's level follows from its two ends can it be told from the others.
    sizes = np.random.default_rng(0).lognormal(0, 0.8, (2, 10))
    truth *= np.outer(*sizes)[..., None] / truth.mean(axis=-1, keepdims=True)
    observed, lost = truth.copy(), np.random.default_rng(0).random((10, 10)) < 0.15
    lost[2] = False
    observed[lost], observed[2] = np.nan, np.nan
    filled = netmend.fill(observed)
    assert (filled.status[2] == "unsupported").all() and (filled.status[lost] == "filled").all()
    assert l1(filled.values, truth, lost) < 0.5 * l1(np.nanmean(observed), truth, lost)
    assert np.isfinite(filled.values).all() and (filled.upper[2] > filled.values[2]).all()
    assert "never measured" in str(filled.summary)


def test_the_unit_changes_nothing_but_the_unit():
    observed = with_gaps(traffic(slots=300))
    plain, scaled = netmend.fill(observed), netmend.fill(observed * 8e-6)
    for name in ("values", "lower", "upper"):
        np.testing.assert_allclose(getattr(scaled, name), 8e-6 * getattr(plain, name), rtol=1e-6)
    np.testing.assert_array_equal(scaled.status, plain.status)


def test_too_little_data_is_interpolated():
    filled = netmend.fill(np.array([[1, np.nan, 3, np.nan], [4, 4, np.nan, 10]]))
    np.testing.assert_allclose(filled.values, [[1, 2, 3, 3], [4, 4, 7, 10]], rtol=1e-4)
    assert filled.summary.accuracy is None


@pytest.mark.parametrize("value", [0.0, 1.0, -7.5])
def test_a_constant_is_filled_exactly(value):
    filled = netmend.fill(with_gaps(np.full((5, 5, 300), value)))
    np.testing.assert_array_equal(filled.values, value)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    shape=st.lists(st.integers(1, 7), min_size=1, max_size=3),
    slots=st.sampled_from([1, 2, 5, 40, 250]),
    seen=st.sampled_from([0.02, 0.3, 0.9, 1.0]),
    decades=st.sampled_from([0, 1, 12]),
    signed=st.booleans(),
    expectile=st.sampled_from([0.1, 0.5, 0.9]),
    period=st.sampled_from([None, 2, 24]),
    seed=st.integers(0, 999),
)
def test_promises_that_hold_for_any_input(
    shape, slots, seen, decades, signed, expectile, period, seed
):
    rng, shape = np.random.default_rng(seed), (*shape, slots)
    values = rng.poisson(1, shape) * 10 ** (decades * rng.random((*shape[:-1], 1))) - signed
    observed = np.where(rng.random(shape) < seen, values, np.nan)
    observed.flat[0] = values.flat[0]
    filled, known = netmend.fill(observed, expectile=expectile, period=period), observed == observed
    for part in (filled.values, filled.lower, filled.upper):
        assert np.isfinite(part).all() and (signed or part.min() >= 0)
        np.testing.assert_array_equal(part[known], observed[known])
    assert (filled.lower <= filled.values).all() and (filled.values <= filled.upper).all()
    np.testing.assert_array_equal(np.isin(filled.status, ["measured", "suspect"]), known)
    assert np.isfinite(filled.quantile(0.95).value).all()


@pytest.mark.parametrize("seed", range(3))
def test_trial_cells_far_from_all_their_clues_do_not_blow_up_the_intervals(seed):
    truth = traffic(slots=600)
    # A trial that hides these series' busy end leaves nothing but zeros to go by.
    truth[:2, :, :60] = 0
    observed = truth.copy()
    observed[:2, :, 60:540] = np.nan
    filled, gaps = netmend.fill(observed, seed=seed), np.isnan(observed)
    assert (filled.upper - filled.lower)[gaps].sum() < 10 * truth[gaps].sum()
