"""The billing percentile, of single series, of sums and of the larger direction."""

import numpy as np
import polars as pl
import pytest
import xarray as xr
from polars.testing import assert_frame_equal

import netmend
from netmend import NetmendError
from netmend.models import percentiles
from netmend.models.error_table import ErrorTable
from netmend.models.result import Estimate
from netmend.models.settings import Settings
from netmend.status import Status

SLOTS, START = 200, 1_772_323_200
PORTS, CUSTOMERS = ["p0", "p1", "p2"], ["a", "a", "b"]
TIMES = START + 300 * np.arange(SLOTS)
TRAFFIC = np.random.default_rng(0).uniform(10, 100, (2, 3, SLOTS))  # in and out


def billed(samples):
    """Of 200, the top ten are dropped."""
    return np.sort(samples)[..., -11]


def ports(traffic=TRAFFIC, names=("In", "Out")):
    columns = {"time": np.tile(TIMES, 3), "port": np.repeat(PORTS, SLOTS)}
    columns["customer"] = np.repeat(CUSTOMERS, SLOTS)
    values = dict(zip(names, traffic.reshape(2, -1), strict=True))
    return pl.DataFrame(columns | values, nan_to_null=True)


def assert_exact(found, expected):
    for part in ("value", "lower", "upper", "measured"):
        np.testing.assert_allclose(found[part], expected, rtol=1e-12)
    assert not np.asarray(found["estimated"]).any()


@pytest.mark.parametrize(
    ("q", "samples", "place"),
    [(0.95, 288, 274), (0.95, 100, 95), (0.55, 100, 55), (0.07, 100, 7), (0.95, 19, 19)],
)
def test_the_top_samples_are_dropped_and_the_next_is_taken(q, samples, place):
    values = np.random.default_rng(0).permutation(samples)[None] + 1.0
    assert_exact(netmend.fill(values).quantile(q)._asdict(), [place])


@pytest.mark.parametrize("names", [("In", "Out"), ("ifHCInOctets", "ifHCOutOctets")])
def test_the_larger_of_two_value_columns(names):
    found = netmend.fill(ports(names=names)).quantile(0.95, max_of=["in", "OUT"])
    assert found.columns[2:] == ["value", "lower", "upper", "measured", "estimated"]
    assert_exact(found, billed(TRAFFIC.max(axis=0)))


def test_the_larger_of_two_labels_of_a_key():
    table = ports().drop("customer").unpivot(index=["time", "port"], variable_name="direction")
    assert_exact(
        netmend.fill(table).quantile(0.95, max_of=["in", "out"]), billed(TRAFFIC.max(axis=0))
    )
    array = xr.DataArray(TRAFFIC, {"way": ["rx", "tx"], "port": PORTS}, ["way", "port", "time"])
    found = netmend.fill(array).quantile(0.95, max_of=["rx", "tx"])
    assert found["port"].to_numpy().tolist() == PORTS
    assert_exact(found, billed(TRAFFIC.max(axis=0)))


def test_a_wide_tables_columns_pair_up_by_the_rest_of_their_names():
    one = pl.DataFrame({"time": TIMES, "in": TRAFFIC[0, 0], "out": TRAFFIC[1, 0]})
    found = netmend.fill(one).quantile(0.95, max_of=["in", "out"])
    assert_exact(found, billed(TRAFFIC[:, :1].max(axis=0)))
    sites = ["austin", "berlin", "south"]
    columns = {
        f"{site}_{way}": TRAFFIC[w, s]
        for s, site in enumerate(sites)
        for w, way in enumerate(["in", "out"])
    }
    found = netmend.fill(pl.DataFrame({"time": TIMES} | columns)).quantile(
        0.95, max_of=["in", "out"]
    )
    assert found["series"].to_list() == sites
    assert_exact(found, billed(TRAFFIC.max(axis=0)))


@pytest.mark.parametrize(
    ("names", "message"), [(["in", "up"], "must each be one of 'In', 'Out'"), (["in"], "two or")]
)
def test_directions_that_are_not_there(names, message):
    with pytest.raises(NetmendError, match=message):
        netmend.fill(ports()).quantile(0.95, max_of=names)


@pytest.mark.parametrize("task_cells", [SLOTS, 50_000])
@pytest.mark.parametrize("long", [False, True])
def test_a_customers_ports_are_summed_before_the_larger_is_taken(task_cells, long, monkeypatch):
    monkeypatch.setattr(percentiles, "TASK_CELLS", task_cells)
    keys, table = ["port", "customer"], ports()
    if long:
        keys, table = [*keys, "way"], table.unpivot(index=["time", *keys], variable_name="way")
    filled = netmend.fill(table, keys=keys, sum_by="customer", rate="bit/s")
    found = filled.quantile(0.95, max_of=["in", "out"])
    assert found.select("customer", "unit").rows() == [("a", "bit/s"), ("b", "bit/s")]
    sums = np.array([TRAFFIC[:, :2].sum(axis=1), TRAFFIC[:, 2]])
    assert_exact(found, billed(sums.max(axis=1)) * 8 / 300)


def test_a_sample_is_estimated_if_either_direction_is():
    traffic = TRAFFIC.copy()
    traffic[0, 0, 20:30] = traffic[1, 0, 25:40] = np.nan
    filled = netmend.fill(ports(traffic))
    assert filled.quantile(0.95, max_of=["in", "out"])["estimated"].to_list() == [0.1, 0, 0]
    assert filled.quantile(0.95)["Out_estimated"].to_list() == [0.075, 0, 0]


def test_the_members_errors_do_not_pile_up_in_a_sums_percentile():
    rng = np.random.default_rng(1)
    truth = rng.uniform(0, 2, (1, 60, 400))
    seen = np.where(rng.random(truth.shape) < 0.5, truth, np.nan)
    found = netmend.fill(seen, sum_by="origin").quantile(0.95)
    expected = np.sort(truth.sum(axis=1))[0, -21]
    assert found.value[0] == pytest.approx(expected, rel=0.03)
    assert found.lower[0] <= expected <= found.upper[0]


def test_a_sum_is_not_ranked_where_a_member_stays_empty():
    traffic = TRAFFIC.copy()
    traffic[:, 0, 50:150] = np.nan
    filled = netmend.fill(ports(traffic), keys=["port", "customer"], sum_by="customer", max_gap=5)
    sums = traffic[0, :2].sum(axis=0)
    assert filled.quantile(0.95)["In_value"][0] == np.sort(sums[sums == sums])[94]


def test_blocks_bill_counters_as_one_piece_does(tmp_path):
    rng, slots = np.random.default_rng(2), np.arange(1500)
    rates = (2 + np.sin(slots / 46)) * rng.uniform(9e8, 11e8, (2, 8, len(slots)))
    columns = {"time": (START + 300 * slots + rng.integers(40, size=rates.shape[1:])).ravel()}
    columns["port"] = np.repeat([f"p{n}" for n in range(8)], len(slots))
    columns["customer"] = np.repeat(["a", "b"], 4 * len(slots))
    counts = rates.cumsum(axis=2).astype(int).reshape(2, -1)
    table = pl.DataFrame(columns | {"in": counts[0], "out": counts[1]})
    table.filter(rng.random(len(table)) < 0.97).write_parquet(source := tmp_path / "in.parquet")
    options = {"counter": True, "rate": "bit/s", "sum_by": "customer", "start": "3d"}
    whole, blocks = (
        netmend.fill(source, **options, **more).quantile(0.95, max_of=["in", "out"])
        for more in ({}, {"memory": "1MB", "out": tmp_path / "blocks"})
    )
    assert len(list((tmp_path / "blocks").iterdir())) > 1
    assert_frame_equal(whole, blocks, rel_tol=0.002)


def test_limits_bind_a_percentile_and_its_bounds():
    filled = netmend.fill(TRAFFIC[0], minimum=40, maximum=60, end="+50")
    assert filled.quantile(0.99).upper.max() == 60
    assert filled.quantile(0.01).lower.min() == 40


def test_a_rare_wild_error_does_not_carry_a_forecasts_percentile_away():
    ones, errors = np.ones((40, SLOTS)), np.linspace(-1.1, 1.1, 1024)
    errors[-20:] = 1e4
    estimate = Estimate(10 * ones, 9 * ones, 11 * ones, (ones * Status.FILLED).astype(np.uint8))
    table, limits = ErrorTable(np.tile(errors, (8, 1)), 0), np.repeat([[0], [np.inf]], 40, axis=1)
    direction = percentiles.Direction(estimate, table, np.arange(40), np.zeros(40), limits)
    found = percentiles.percentiles([direction], 40, Settings(), 0.95)
    assert found.value == pytest.approx(11, abs=0.5)
