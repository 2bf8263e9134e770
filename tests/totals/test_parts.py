"""The solver, the routing and the time grid, each against something plainer."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from netmend import NetmendError
from netmend.compute.rows import Rows
from netmend.models.totals.solve import Belief, condition
from netmend.models.totals.sums import Membership
from netmend.parsing.options import Reading
from netmend.slots.dataset import TimeAxis
from netmend.sources.totals.labels import Labels
from netmend.sources.totals.matching import by_paths
from netmend.sources.totals.routing import by_topology
from netmend.sources.totals.timing import by_time

PAIRS = Labels(("origin", "destination"), list(product("abcd", repeat=2)))


@pytest.mark.parametrize("totals", [1, 4, 11])
def test_the_solver_agrees_with_the_textbook(totals):
    rng, series, slots = np.random.default_rng(totals), 20, 160
    shares = rng.random((totals, series)) * (rng.random((totals, series)) < 0.4)
    rows = Rows.of_matrix(np.where(shares.T > 0, shares.T, np.nan))
    members = Membership(rows, ("",) * totals, np.zeros(totals, int), ((1, 0),))
    variance = rng.lognormal(0, 2, (series, slots)) * (rng.random((series, slots)) < 0.6)
    mean = rng.normal(size=variance.shape) * (variance > 0)
    noise, residuals = rng.uniform(0.5, 1, (totals, slots)), rng.normal(0, 3, (totals, slots))
    residuals[rng.random(residuals.shape) < 0.2] = np.nan
    before = Belief(*np.float32([mean, variance]))
    cells, errors = condition(members, before, *np.float32([residuals, noise]))
    for slot in range(slots):
        read = ~np.isnan(residuals[:, slot])
        a, v, n = shares[read], np.diag(variance[:, slot]), np.diag(noise[read, slot])
        inverse = np.linalg.inv(a @ v @ a.T + n)
        pull = inverse @ (residuals[read, slot] - a @ mean[:, slot])
        assert cells.mean[:, slot] == pytest.approx(mean[:, slot] + v @ a.T @ pull, abs=0.02)
        left = np.diag(v - v @ a.T @ inverse @ a @ v)
        assert cells.variance[:, slot] == pytest.approx(left, rel=0.03)
        assert errors.mean[read, slot] == pytest.approx(n @ pull, abs=0.02)


def shares_of(match, pair):
    own = match.series == PAIRS.rows.index(tuple(pair))
    return {match.names[t]: s for t, s in zip(match.totals[own], match.shares[own], strict=True)}


def routed(rows, links):
    topology = pl.DataFrame(rows, ["from", "to", "weight"], orient="row")
    return by_topology(Labels(("from", "to"), list(map(tuple, links))), PAIRS, topology, Reading())


def test_traffic_splits_equally_at_every_hop():
    # Of the three shortest paths from a to d, two pass b. By path, b would get two thirds.
    rows = [("a", "b", 1), ("a", "c", 2), ("b", "c", 1), ("b", "d", 2), ("c", "d", 1)]
    match = routed(rows, ["ab", "ac", "bc", "bd", "cd", "dc", "db"])
    expected = {"a->b": 0.5, "a->c": 0.5, "b->c": 0.25, "b->d": 0.25, "c->d": 0.75}
    assert shares_of(match, "ad") == expected
    assert shares_of(match, "da") == {"d->b": 0.5, "d->c": 0.5}
    assert shares_of(match, "aa") == {}


def test_the_way_back_may_have_its_own_weight_and_pass_a_transit_node():
    rows = [
        ("a", "b", 1),
        ("b", "a", 9),
        ("a", "x", 1),
        ("x", "b", 1),
        ("x", "c", 1),
        ("c", "d", 1),
    ]
    match = routed(rows, ["ab", "ba", "bx"])
    assert shares_of(match, "ab") == {"a->b": 1} and shares_of(match, "ba") == {"b->x": 1}


def test_parallel_links_go_by_their_own_names():
    topology = pl.DataFrame({"from": [*"aabc"], "to": [*"bbcd"], "link": [*"1234"]})
    match = by_topology(Labels(("link",), [("1",), ("3",)]), PAIRS, topology, Reading())
    assert shares_of(match, "ac") == {"1": 0.5, "3": 1}


@pytest.mark.parametrize(
    ("rows", "link", "message"),
    [
        ([("a", "b", 1), ("c", "d", 1)], "ab", "no path from 'c' to 'a'"),
        ([("a", "b", 1), ("b", "c", 1)], "ab", "origin 'd' matches nothing in the topology"),
        ([("a", "b", 1), ("b", "c", 1), ("c", "d", 1)], "ad", "link 'a->d' matches nothing"),
        ([("a", "b", 1), ("b", "c", 0), ("c", "d", 1)], "ab", "row 1: a weight must be above 0"),
    ],
)
def test_a_topology_that_does_not_fit_is_refused(rows, link, message):
    with pytest.raises(NetmendError, match=message):
        routed(rows, [link])


def test_paths_give_shares_and_name_what_is_unknown():
    links = Labels(("link",), [("L1",), ("l2",)])
    columns = {"Link": ["L1", "L2", "L3"], "origin": [*"aab"], "destination": [*"bbc"]}
    paths = pl.DataFrame(columns | {"share": [0.25, None, 1]})
    assert shares_of(by_paths(links, PAIRS, paths, Reading()), "ab") == {"L1": 0.25, "L2": 1}
    for wrong, message in [
        (paths.with_columns(origin=pl.lit("z")), "origin 'z' matches nothing in the data"),
        (paths[:1], "total 'l2' matches nothing in the paths"),
        (paths.with_columns(share=50), "row 0: a share must lie from 0 to 1"),
        (paths.drop("Link"), "they need the totals' keys"),
    ]:
        with pytest.raises(NetmendError, match=message):
            by_paths(links, PAIRS, wrong, Reading())


@pytest.mark.parametrize(
    ("start", "step", "expected"),
    [
        (60, 60, [np.nan, 1, 2, np.nan]),
        (30, 60, [np.nan, 1.5, np.nan, np.nan]),
        (0, 30, [1.5, np.nan, 6, np.nan]),
        (-60, 120, [1, 2, 2, np.nan]),
    ],
)
def test_readings_move_to_the_datas_slots(start, step, expected):
    readings = np.array([[1, 2, np.nan, 4, 5, 7]])
    own, data = TimeAxis("", start, step, np.arange(6)), TimeAxis("", 0, 60, np.arange(4))
    np.testing.assert_allclose(by_time(readings, own, data).readings[0], expected)
