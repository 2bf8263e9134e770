from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netmend.evaluation.baseline import interpolate
from netmend.evaluation.scores import Counts, Scorer, outsized

TRUTH = np.array([[0, 3, 4, np.nan], [1, 2, 2, 12]])
HIDDEN = np.array([[1, 1, 1, 1], [0, 0, 0, 1]], bool)
ESTIMATE = np.array([[1, 3, 6, 99], [1, 2, 1, 10]], float)


def test_scores_worked_by_hand():
    scorer = Scorer(TRUTH, HIDDEN)
    scores = scorer.scores(ESTIMATE)
    assert astuple(scores["all"]) == pytest.approx((1 / 3, 3 / 13, 5 / 19, 2 / 9, 1 / 6))
    assert astuple(scores["top_decile"]) == pytest.approx((None, 1 / 6, 1 / 6, 1 / 6, 1 / 6))
    assert astuple(scores["bottom_decile"]) == (None,) * 5
    assert scorer.counts()["all"] == Counts(kept=3, hidden=4, hidden_zeros=1)
    assert scorer.coverage(ESTIMATE - 1, ESTIMATE + 1) == 0.5


@given(st.integers(-250, 250))
def test_the_unit_does_not_matter(power):
    scaled = Scorer(TRUTH * 10.0**power, HIDDEN).scores(ESTIMATE * 10.0**power)
    assert scaled["all"].ter == pytest.approx(3 / 13)


def test_a_corrupt_cell_is_pointed_out():
    values = np.random.default_rng(0).lognormal(size=30_000)
    assert outsized(values) is None
    values[:2] = 1e6, np.nan
    assert "1 of the 29,999" in outsized(values)


def test_interpolation_is_that_of_pandas():
    rng = np.random.default_rng(0)
    observed = np.where(rng.random((5, 40)) < 0.4, rng.random((5, 40)), np.nan)
    observed[2] = np.nan
    frame = pd.DataFrame(observed.T).interpolate(limit_direction="both")
    np.testing.assert_allclose(interpolate(observed), frame.fillna(np.nanmean(observed)).T)
