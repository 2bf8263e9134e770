import json
from importlib import import_module

import numpy as np
import polars as pl
import pytest
import samples

import netmend
from netmend import NetmendError

BASELINE = {"methods": "interpolation"}


def low_rank():
    """Rough in time, so that only a low-rank model can recover it."""
    rng = np.random.default_rng(5)
    return 50 * netmend.Model([rng.random((n, 2)) for n in (7, 7, 80)]).to_array()


def test_the_method_that_suits_the_data_wins():
    scores = netmend.evaluate(low_rank(), rank=2).scores
    assert list(scores) == ["default", "interpolation", "expectile", "poisson"]
    for paper in ("expectile", "poisson"):
        assert 0 < scores[paper]["all"].ter < 0.2 * scores["interpolation"]["all"].ter
    assert scores["default"]["all"].ser == 0
    ramps = np.arange(1000.0, 1400)[None] * [[1], [2]]
    assert netmend.evaluate(ramps, **BASELINE).scores["interpolation"]["all"].nmae < 1e-4


def test_a_ridge_chosen_on_some_slots_serves_as_well(monkeypatch):
    noisy = np.random.default_rng(1).poisson(np.tile(low_rank(), 10))
    whole = netmend.evaluate(noisy, methods="poisson").scores["poisson"]["all"]
    monkeypatch.setattr(import_module("netmend.api.evaluate"), "TUNING_CELLS", 5000)
    sampled = netmend.evaluate(noisy, methods="poisson").scores["poisson"]["all"]
    assert sampled.ter != whole.ter and sampled.ter == pytest.approx(whole.ter, rel=0.05)


@pytest.mark.parametrize("pattern", ["sample", "outage", "blackout", "pairs"])
def test_no_method_sees_a_hidden_cell(pattern, monkeypatch):
    module, data, shown = import_module("netmend.api.evaluate"), low_rank(), []
    data[0, 0, :9] = np.nan

    def spy(task):
        shown.append(task.observed)
        return module._Answer("zeros", np.nan_to_num(task.observed))

    monkeypatch.setitem(module.METHODS, "default", spy)
    column = netmend.evaluate(data, pattern, methods="default").columns["value"]
    assert np.isnan(shown[0]).sum() - 9 == column.cells["all"].hidden > 0
    assert column.methods["default"].scores["all"].ter == 1
    assert np.isnan(data).sum() == 9


def test_the_seed_decides_the_hidden_cells():
    first, again, other = (netmend.evaluate(low_rank(), seed=s, **BASELINE) for s in (1, 1, 2))
    assert first.scores == again.scores != other.scores


def test_zeros_are_counted_and_an_empty_decile_is_not_defined():
    counts = np.random.default_rng(0).poisson(0.7, (6, 200))
    evaluation = netmend.evaluate(counts, **BASELINE)
    column = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["columns"]["value"]
    assert 0.4 < column["cells"]["all"]["hidden_zeros"] / column["cells"]["all"]["hidden"] < 0.6
    assert set(column["methods"]["interpolation"]["scores"]["bottom_decile"].values()) == {None}
    assert "Bottom decile: not defined" in str(evaluation)


def test_signed_data_leaves_the_poisson_model_out():
    evaluation = netmend.evaluate(low_rank() - 10, methods=["poisson", "expectile"], rank=3)
    assert list(evaluation.scores) == ["expectile"] and "negative" in str(evaluation)


def test_each_value_column_is_scored_and_lengths_may_be_times():
    table = samples.long_table().with_columns(packets=pl.col("value") * 8)
    evaluation = netmend.evaluate(table.to_pandas(), "blackout", hide=0.4, length="15min", rank=1)
    assert evaluation.gaps.length == 3
    one, other = (c.methods["interpolation"].scores["all"] for c in evaluation.columns.values())
    assert one.ter == pytest.approx(other.ter)


def test_a_table_of_one_series():
    table = samples.long_table().filter(pl.col("origin") == "a").select("time", "value")
    errors = {name: own["all"].ter for name, own in netmend.evaluate(table).scores.items()}
    assert max(errors["default"], errors["interpolation"]) < 0.4
    # A hidden cell leaves its slot empty, where a model with no smoothing gives zero.
    assert [errors["expectile"], errors["poisson"]] == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        (np.ones((2, 9)), {"hide": 1e-9}, "hid no measured cell"),
        (np.ones((2, 9)), {"hide": 1 - 1e-9}, "hid every measured cell"),
        (np.full((2, 9), np.nan), {}, "no cell is observed"),
        (np.ones((2, 9)), {"methods": ["magic"]}, "methods must be"),
        (np.ones((2, 9)), {"pattern": "outage", "length": "2h"}, "no timestamps"),
        (np.ones((2, 9)), {"share": 0.5}, "unknown option"),
    ],
)
def test_bad_input_is_refused(data, settings, cause):
    with pytest.raises(NetmendError, match=cause):
        netmend.evaluate(data, **settings)
