"""The ties and the regression, each against a dense solution."""

import numpy as np
import pytest

from netmend.models.batch.calendar import Calendar
from netmend.models.batch.estimators.covariance import Covariance, Gaussian
from netmend.models.batch.estimators.links import Links
from netmend.models.batch.estimators.smoothing import Smoother, Terms
from netmend.models.batch.estimators.ties import learn_ties


@pytest.mark.parametrize("slots", [7, 64, 90])
def test_the_smoother_finds_the_least_squares_cells(slots):
    rng = np.random.default_rng(slots)
    target, source, lag = np.array(
        [[0, 0, 1, 1, 1, 1, 1], [0, 0, 1, 1, 0, 0, 2], [0, 1, 0, 3, 0, 1, 0]]
    )
    weight = np.array([1, -0.8, 2, -0.5, -1.5, 0.4, 0.3], np.float32)
    scores, missing = rng.normal(size=(2, slots)), rng.random((2, slots)) < 0.5
    operator = np.zeros((2, slots, 3, slots))
    for equation, row, back, w in zip(target, source, lag, weight, strict=True):
        operator[equation, :, row] += w * np.eye(slots, k=-back)
    operator = operator.reshape(2 * slots, -1)
    known = operator @ np.append(scores * ~missing, np.ones(slots))
    expected = np.linalg.lstsq(operator[:, np.flatnonzero(missing)], -known)[0]

    smoother = Smoother(missing)
    rows = smoother.rows(scores)
    smoother.solve(Terms(target, source, lag, weight, np.ones(2, np.float32)), rows, 200, 1e-12)
    np.testing.assert_allclose(smoother.cells(rows)[missing], expected, atol=1e-3)
    np.testing.assert_allclose(smoother.cells(rows)[~missing], scores[~missing], rtol=1e-6)


def test_outages_that_come_and_go_are_conditioned_exactly():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(9, 20))
    covariance, scores = root @ root.T / 20, rng.normal(size=(9, 120)).astype(np.float32)
    dark = np.array([np.roll((rng.random(24) < 0.4).repeat(5), n) for n in range(9)])
    dark[0] = False
    cluster = Gaussian(np.arange(9), np.zeros(9, "f4"), np.linalg.inv(covariance).astype("f4"))
    bridged, spreads = scores.copy(), np.empty_like(scores)
    Covariance([cluster]).bridge(bridged, dark, scores[:0], spreads)
    for slot, lost in enumerate(dark.T):
        gain = covariance[lost][:, ~lost] @ np.linalg.inv(covariance[~lost][:, ~lost])
        variance = np.diag(covariance[lost][:, lost] - gain @ covariance[~lost][:, lost])
        np.testing.assert_allclose(bridged[lost, slot], gain @ scores[~lost, slot], atol=1e-4)
        np.testing.assert_allclose(spreads[lost, slot] ** 2, variance, rtol=1e-3)


def test_a_sum_is_tied_to_its_members_and_to_nothing_else():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(30, 800)).astype(np.float32)
    scores[7] = scores[[2, 11, 20]].sum(axis=0) + rng.normal(0, 0.02, 800)
    scores[rng.random(scores.shape) < 0.1] = np.nan
    terms = learn_ties(scores, np.ones(30), np.outer([-9, 9], np.ones(30)), rng)[0].terms
    strong = (np.abs(terms.weight) > 2) & (terms.lag == 0)
    assert set(terms.target[strong]) == {7} and set(terms.source[strong]) == {2, 7, 11, 20}


def test_clusters_keep_the_strongest_ties_together():
    order = np.random.default_rng(0).permutation(100)
    first, second = np.r_[order[:50], order[:49]], np.r_[order[50:], order[1:50]]
    clusters = Links(first, second, np.ones(99)).clusters(100, 16)
    assert sorted(np.concatenate(clusters)) == list(range(100)) and max(map(len, clusters)) <= 16
    assert all(np.array_equal(np.isin(order[:50], c), np.isin(order[50:], c)) for c in clusters)


def test_the_wall_clock_gains_and_loses_an_hour():
    calendar = Calendar(24, ((3, 1), (6, 0)))
    assert calendar.local(np.arange(8)).tolist() == [0, 1, 2, 4, 5, 6, 6, 7]
