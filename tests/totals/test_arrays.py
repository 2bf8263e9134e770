"""Fills with totals, on a simulated network."""

import json
from functools import cache

import networks
import numpy as np
import pytest
import scipy.sparse
from networks import BURST, DAY, WEIGHTS, error, totals_of

import netmend
from netmend import NetmendError, Totals

TRUTH = networks.traffic()
OBSERVED, TOTALS = networks.with_outages(TRUTH), totals_of(TRUTH)
HIDDEN = np.isnan(OBSERVED)


def fill(totals=TOTALS, observed=OBSERVED, weights=WEIGHTS, **options):
    return netmend.fill(observed, period=DAY, totals=Totals(totals, weights), **options)


@cache
def usual():
    return fill()


@cache
def plain():
    return netmend.fill(OBSERVED, period=DAY)


def effect(filled):
    return filled.summary.columns["value"].method.totals


def near_usual(filled, times=1.15):
    return error(filled.values, TRUTH, OBSERVED) < times * error(usual().values, TRUTH, OBSERVED)


def test_a_burst_inside_a_gap_lands_in_its_own_cell():
    filled = usual()
    assert filled.values[BURST] == pytest.approx(TRUTH[BURST], rel=0.05)
    assert error(filled.values, TRUTH, OBSERVED) < 0.2 * error(plain().values, TRUTH, OBSERVED)
    np.testing.assert_array_equal(filled.values[~HIDDEN], TRUTH[~HIDDEN])
    assert ((filled.lower >= 0) & (filled.lower <= filled.values)).all()
    assert (filled.values <= filled.upper).all() and not effect(filled).disagreeing


def test_bounds_percentiles_and_the_stated_error_allow_for_the_totals():
    filled, summary = usual(), usual().summary
    assert 0.84 < ((filled.lower <= TRUTH) & (filled.upper >= TRUTH))[HIDDEN].mean() < 0.97
    assert 0.5 < summary.accuracy.expected.l1 / error(filled.values, TRUTH, OBSERVED) < 2.5
    assert effect(filled).without == plain().summary.accuracy.expected
    assert (
        f"Without the totals, the expected error would be {effect(filled).without.l1:.1%}"
        in str(summary)
    )
    assert filled.quantile(0.995).value[1, 3] == pytest.approx(np.quantile(TRUTH[1, 3], 0.995), 0.1)
    stated = json.loads(json.dumps(summary.to_dict()))["columns"]["value"]["method"]["totals"]
    assert stated["agreements"][0]["gain"] == pytest.approx(1, abs=0.01)


def test_units_do_not_matter_and_gains_are_learned():
    gains = 8e6 * np.linspace(1, 1.08, len(TOTALS))
    filled = fill(TOTALS * gains[:, None] * 1e-20, OBSERVED * 1e-20)
    assert [each.gain for each in effect(filled).agreements] == pytest.approx(gains, rel=0.003)
    assert error(filled.values * 1e20, TRUTH, OBSERVED) < 1.1 * error(
        usual().values, TRUTH, OBSERVED
    )


def test_totals_that_disagree_are_named_and_lose_their_weight():
    totals = TOTALS.copy()
    totals[0, 200:] *= 1.6
    totals[2] *= 1.5
    names = [f"port {n}" for n in range(len(totals))]
    filled = netmend.fill(OBSERVED, period=DAY, totals=Totals(totals, WEIGHTS, names=names))
    erratic, odd = effect(filled).disagreeing
    assert (erratic.name, odd.name) == ("port 0", "port 2") and 0.1 < erratic.difference < 0.25
    (warning,) = filled.summary.warnings
    assert "'port 0' is off by" in warning and "'port 2' reads 1.5 times" in warning
    assert near_usual(filled, 1.3)


@pytest.mark.parametrize("never", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_shuffled_totals_cost_nothing(axis, never):
    observed = OBSERVED.copy()
    observed[[0, 2, 3], [1, 4, 0]] *= np.nan if never else 1
    filled = fill(np.random.default_rng(1).permutation(TOTALS, axis=axis), observed)
    without = netmend.fill(observed, period=DAY) if never else plain()
    assert error(filled.values, TRUTH, observed) <= 1.05 * error(without.values, TRUTH, observed)
    assert "totals disagree" in str(filled.summary)


def test_lost_and_false_readings_are_passed_over():
    totals = TOTALS.copy()
    totals[0, 65], totals[2, 150], totals[7, 190] = 0, 50 * totals[2, 150], 30 * totals[7, 190]
    totals[np.random.default_rng(2).random(totals.shape) < 0.02] = np.nan
    assert near_usual(filled := fill(totals), 1.5) and not effect(filled).disagreeing


def test_a_run_of_zeros_is_a_gap_unless_measurements_bear_it_out():
    zeros, lost, truth = TOTALS.copy(), TOTALS.copy(), TRUTH.copy()
    zeros[0, 60:84], lost[0, 60:84] = 0, np.nan
    np.testing.assert_array_equal(fill(zeros).values, fill(lost).values)
    truth[0, :, 20:30] = truth[0, :, 60:84] = 0
    values = fill(totals_of(truth), networks.with_outages(truth)).values
    assert values[0, :, 60:84].sum() < 0.03 * TRUTH[0, :, 60:84].sum()


def test_totals_lost_along_with_the_data_promise_nothing():
    observed, totals = TRUTH.copy(), TOTALS.copy()
    observed[0, :, 180:220] = totals[:, 180:220] = np.nan
    filled = fill(totals, observed)
    assert filled.summary.accuracy.expected.l1 > 0.7 * effect(filled).without.l1


def test_a_corrupt_measurement_spoils_no_gap():
    observed = OBSERVED.copy()
    observed[4, 2, 70] = 1e12
    assert near_usual(fill(observed=observed), 1.3)


def test_totals_stamped_late_are_moved():
    filled = fill(np.roll(TOTALS, 1, axis=1))
    assert near_usual(filled) and "stamped 1 slot later" in str(filled.summary)


def test_finer_and_coarser_totals():
    assert near_usual(fill(TOTALS.repeat(3, axis=1) / 3), 1.01)
    coarse = fill(TOTALS.reshape(len(TOTALS), -1, 2).sum(axis=2))
    assert error(coarse.values, TRUTH, OBSERVED) < 0.4 * error(plain().values, TRUTH, OBSERVED)
    assert ((coarse.lower <= TRUTH) & (coarse.upper >= TRUTH))[HIDDEN].mean() > 0.8
    assert not effect(coarse).disagreeing


def test_pairs_never_measured_and_whole_days_are_estimated():
    observed = TRUTH.copy()
    observed[[0, 2, 3], [1, 4, 0]] = observed[..., -2 * DAY :] = np.nan
    filled, without = fill(observed=observed), netmend.fill(observed, period=DAY)
    for part in (np.s_[..., : -2 * DAY], np.s_[..., -2 * DAY :]):
        mine, theirs = (
            error(x.values[part], TRUTH[part], observed[part]) for x in (filled, without)
        )
        assert mine < 0.6 * theirs


def test_cells_left_empty_do_not_pass_their_traffic_on():
    exclude = np.zeros(TRUTH.shape, bool)
    exclude[0, TRUTH[0].mean(axis=1).argmax(), 60:84] = True
    values = fill(exclude=exclude).values
    assert np.isnan(values[exclude]).all()
    rest = np.where(exclude, 0, OBSERVED)[0]
    assert error(np.nan_to_num(values[0]), TRUTH[0], rest) < 0.1


def test_an_expectile_still_leans():
    misses = (TRUTH - fill(expectile=0.9).values)[HIDDEN]
    assert 0.7 < (misses < 0).mean() < 0.95


def test_signed_series_and_signed_weights():
    truth = TRUTH[:, 0] - TRUTH[:, 0].mean(axis=1, keepdims=True)
    observed, weights = truth.copy(), np.array([[1, -1, 0, 0, 0], [0, 1, 1, 1, 1]])
    observed[0, 100:150] = np.nan
    filled = fill(weights @ truth, observed, weights)
    assert np.abs(filled.values - truth).max() < 0.05 * truth[0].std()


def test_sparse_weights_give_the_same():
    flat = WEIGHTS.reshape(len(WEIGHTS), -1)
    for weights in (scipy.sparse.csr_matrix(flat), scipy.sparse.coo_array(WEIGHTS)):
        np.testing.assert_array_equal(fill(weights=weights).values, usual().values)


@pytest.mark.parametrize("slots", [2, 12])
def test_tiny_data_and_idle_totals(slots):
    truth = np.array([[1.0], [2], [0]]) * (5 + np.arange(slots) % 3)
    observed, weights = truth.copy(), np.array([[1, 1, 0], [0, 0, 1]])
    observed[1:, -1] = np.nan
    filled = netmend.fill(observed, totals=Totals(weights @ truth, weights))
    assert (filled.lower <= truth + 1e-6).all() and (truth <= filled.upper + 1e-6).all()
    assert slots == 2 or filled.values == pytest.approx(truth, rel=0.03, abs=0.01)


def test_evaluate_compares_with_and_without():
    methods = ["default", "without_totals"]
    totals = Totals(TOTALS, WEIGHTS)
    evaluation = netmend.evaluate(TRUTH, "outage", period=DAY, methods=methods, totals=totals)
    scores = evaluation.scores
    assert f">{scores['without_totals']['all'].nmae:.4g}<" in evaluation._repr_html_()
    assert scores["default"]["all"].nmae < 0.5 * scores["without_totals"]["all"].nmae


@pytest.mark.parametrize(
    ("totals", "message"),
    [
        (TOTALS, "an array has no labels"),
        (Totals(TOTALS.T, WEIGHTS), r"must have shape \(288, 5, 5\).*time last"),
        (Totals(TOTALS[:, 1:], WEIGHTS), "287 slots and the data 288"),
        (Totals(TOTALS * np.nan, WEIGHTS), "no reading"),
        (Totals(TOTALS * np.inf, WEIGHTS), "infinite"),
        (Totals(TOTALS, WEIGHTS * np.nan), "weights hold NaN"),
        (Totals(TOTALS, WEIGHTS * 0), "all zero"),
        (Totals(TOTALS, WEIGHTS, names=["a"]), "1 names for 10 totals"),
        (Totals(np.ones((2001, 288)), np.ones((2001, 25))), "past the limit of 2,000"),
    ],
)
def test_bad_totals_are_refused(totals, message):
    with pytest.raises(NetmendError, match=message):
        netmend.fill(OBSERVED, totals=totals)
