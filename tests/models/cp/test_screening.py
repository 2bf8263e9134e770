"""Corrupt cells, where `decompose` chooses its settings."""

import naive
import numpy as np
import pytest

from netmend import Cells, Expectile, NetmendError, Poisson, decompose
from netmend.models.cp.blocks import Tally, blocks_of
from netmend.models.cp.screening import screened

TRUTH, SAMPLE = naive.planted((6, 5, 200), 3, 2, seen=0.7)
NOISY = SAMPLE * np.random.default_rng(0).lognormal(0, 0.03, TRUTH.shape)


def with_value(place, value, data=NOISY):
    changed = data.copy()
    changed[place] = value
    return changed


def left_out(data):
    return screened(blocks_of(data))[1].tolist()


@pytest.mark.parametrize(
    ("place", "value", "settings"),
    [
        ((1, 2, 70), 50, {}),
        ((1, 2, 70), 2**32 - 1, {}),
        ((1, 2, 70), 2**64 - 1, {"rank": 3}),
        ((1, 2, 70), 2**32 - 1, {"loss": Poisson()}),
        ((1, 2, 70), 2**32 - 1, {"loss": Expectile(0.9), "solver": "multiplicative"}),
        ((0, 0, 0), 9.97e36, {}),
        ((5, 4, 199), -9999, {}),
        (np.s_[1, 2, 70:72], 300, {}),
        (np.s_[1, 2, 70:74], 1e9, {}),
        (np.s_[..., 70], 1e6, {}),
    ],
)
def test_corrupt_cells_are_left_out_and_named(place, value, settings, caplog):
    fit = decompose(with_value(place, value), **settings)
    assert naive.relative_error(fit.model.to_array(), TRUTH) < 0.04
    assert min(factor.min() for factor in fit.model.factors) >= 0
    wanted = np.argwhere(with_value(place, True, np.zeros(TRUTH.shape, bool)))
    np.testing.assert_array_equal(fit.corrupt, wanted)
    assert f"corrupt: {len(wanted)} of" in caplog.text


def test_the_blocks_are_those_of_the_data_with_such_cells_blanked():
    _, data = naive.planted((10, 10, 900), 3, 0, seen=0.5)
    places = ([0, 9], [3, 9], [5, 880])
    cleaned, corrupt = screened(blocks_of(with_value(places, [1e4, -1e12], data)))
    blanked = blocks_of(with_value(places, np.nan, data))
    assert len(cleaned.parts) > 1 and corrupt.tolist() == [[0, 3, 5], [9, 9, 880]]
    assert cleaned.tally == pytest.approx(Tally(*blanked.tally), 1e-5)
    for part, wanted in zip(cleaned.parts, blanked.parts, strict=True):
        np.testing.assert_array_equal(part.by_slot.columns, wanted.by_slot.columns)
        np.testing.assert_allclose(part.by_slot.values, wanted.by_slot.values, 1e-5)


@pytest.mark.parametrize(
    "data",
    [
        with_value((1, 2), 1e6 * NOISY[1, 2]),
        with_value(np.s_[..., 70:73], 40 * TRUTH[..., 70:73]),
        with_value((1, 2, 70), 1, with_value((1, 2), 1e-6)),
        with_value(np.s_[1, 2, ::50], 1e4, with_value((1, 2), 0)),
        TRUTH[..., :6] * [1, 1, 1e4, 1, 1, 1],
        with_value((1, 2, 70), 5, np.zeros(TRUTH.shape)),
    ],
    ids=[
        "large series",
        "surge",
        "small series' spike",
        "bursts",
        "large slot of few",
        "one value",
    ],
)
def test_what_may_be_real_is_kept(data):
    assert left_out(data) == []


def test_series_of_single_cells_are_judged_together():
    values = with_value(7, 1e9, np.random.default_rng(0).lognormal(0, 1, 500))
    cells = Cells(np.column_stack([np.arange(500)] * 3), values, (500,) * 3)
    assert left_out(cells) == [[7, 7, 7]]


@pytest.mark.parametrize("settings", [{"ridge": 0}, {"ridge": 1e-9, "smooth": 0}])
def test_with_nothing_to_choose_every_value_counts(settings):
    fit = decompose(with_value((1, 2, 70), 1e9), 2, **settings)
    assert fit.corrupt.shape == (0, 3)
    assert fit.model.at([[1, 2, 70]]) == pytest.approx(1e9, 0.01)


def test_a_value_that_wipes_out_the_others_is_refused():
    with pytest.raises(NetmendError, match=r"1e\+200 .* blank it"):
        decompose(with_value((1, 2, 70), 1e200))
