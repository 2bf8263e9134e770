"""Columns that only describe each reading are neither keys nor values."""

import numpy as np
import polars as pl
import pytest
from samples import matrix_of, read

from netmend import NetmendError
from netmend.parsing.options import Reading
from netmend.sources.roles import find_roles

EPOCH = 1_772_409_600


def roles(table, **options):
    return find_roles(table, Reading(**options))[1:3]


def speed_tests(seed=0, shares=(0.4, 0.3, 0.3), late=0):
    rng = np.random.default_rng(seed)
    hours = np.delete(np.arange(120), [7, 50, 51])
    server = rng.choice(len(shares), len(hours), p=shares)
    return pl.DataFrame(
        {
            "time": EPOCH + 3600 * hours + rng.integers(0, late + 1, len(hours)),
            "server.id": 100 + server,
            "server.host": [f"s{n}.example" for n in server],
            "distance": 1.5 + server,
            "result.id": [f"r{n}" for n in hours],
            "download": rng.normal(90, 5, len(hours)),
        }
    )


@pytest.mark.parametrize("shares", [(0.4, 0.3, 0.3), (0.93, 0.07), [0.05] * 20])
@pytest.mark.parametrize("seed", range(3))
def test_the_server_that_a_test_chose_is_no_key(seed, shares):
    values = matrix_of(read(speed_tests(seed, shares, late=40 * seed)))
    assert values.shape == (1, 120) and np.isnan(values).sum() == 3


def test_each_probe_of_several_keeps_its_own_series():
    probes = [speed_tests(n, late=60).with_columns(probe=pl.lit(f"p{n}")) for n in range(4)]
    assert roles(pl.concat(probes).drop("result.id")) == (["probe"], ["download"])


def test_labels_that_take_turns_but_have_values_of_their_own_are_asked_about():
    table = speed_tests().with_columns(download=pl.col("download") * pl.col("distance"))
    with pytest.raises(NetmendError, match=r"'server.id', 'server.host' take turns.*keys= to ''"):
        read(table)
    assert read(table, keys="server.host", values="download").shape == (3, 120)


@pytest.mark.parametrize("hosts", [2, 3, 10])
@pytest.mark.parametrize("kept", [1, 0.85, 0.5])
def test_staggered_polls_are_series_of_their_own(hosts, kept):
    rng = np.random.default_rng(hosts)
    turns = np.flatnonzero(rng.random(60 * hosts) < kept)
    table = pl.DataFrame({"time": EPOCH + 30 * turns + rng.integers(0, 3, len(turns))})
    table = table.with_columns(host=pl.lit("r"), ifIndex=turns % hosts, bps=rng.random(len(turns)))
    assert roles(table) == (["host", "ifIndex"], ["bps"])


def test_a_host_that_takes_over_from_another_is_a_series_of_its_own():
    table = pl.DataFrame({"time": range(60), "host": ["a"] * 30 + ["b"] * 30, "value": 1.5})
    assert roles(table) == (["host"], ["value"])


@pytest.mark.parametrize("after", [(7, 8), (2, 1)])
def test_a_renumbered_port_stays_one_series(after):
    rows = [
        (t, "r1", (1, 2)[port] if t < 20 else after[port], f"eth{port}", np.cos(t + port))
        for t in [*range(20), *range(24, 50)]
        for port in (0, 1)
    ]
    table = pl.DataFrame(rows, ["time", "host", "ifIndex", "ifName", "bps"], orient="row")
    assert roles(table) == roles(table, keys=["host", "ifName"]) == (["host", "ifName"], ["bps"])
    assert np.isnan(matrix_of(read(table))).sum() == 8
    assert "ifIndex" in roles(table.filter(pl.col("time") < 20))[0]


def test_formatted_copies_and_the_time_as_a_number_are_extras():
    rng = np.random.default_rng(0)
    size, drops = rng.uniform(2e5, 5e6, 60), rng.integers(0, 4, 60)
    table = pl.DataFrame(
        {
            "time": pl.Series((EPOCH + 60 * np.arange(60)) * 1000).cast(pl.Datetime("ms")),
            "time (raw)": 46_083.5 + np.arange(60) / 1440,
            "shown": [f"{x / 1e6:.2f} MB" if x > 1e6 else f"{x / 1e3:.0f} kB" for x in size],
            "size": size,
            "drops": [f"{n} #" for n in drops],
            "drops_raw": drops,
            "lost": [f"{n} pkts" for n in drops],
            "rtt": [f"{x:.2f} ms" for x in rng.uniform(1, 9, 60)],
        }
    )
    assert roles(table) == ([], ["size", "drops_raw", "rtt"])
    assert roles(table, values="size") == ([], ["size"])


def test_a_table_of_very_many_columns_is_wide_whatever_their_names():
    names = [f"n{n}.{('link', 'in', 'to')[n % 3]}" for n in range(3000)]
    table = pl.DataFrame(np.ones((5, 3000), int), names).with_columns(time=np.arange(5))
    assert roles(table) == ([], names)


@pytest.mark.parametrize("late", [0, 30])
def test_a_short_series_beside_a_long_one_is_its_own(late):
    times = [*range(0, 60_000, 60), *range(600 + late, 1200, 60)]
    table = pl.DataFrame({"time": times, "host": ["a"] * 1000 + ["b"] * 10, "value": 1.5})
    assert roles(table) == (["host"], ["value"])
