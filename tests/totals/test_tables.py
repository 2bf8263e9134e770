"""Totals with labels and times: frames, files, the command line and blocks."""

import contextlib
import json
import re
import shutil
from functools import cache
from pathlib import Path

import networks
import numpy as np
import polars as pl
import pytest
from networks import NAMES, NODES, TIMES, as_array, as_table, error

import netmend
from benchmarks.harness import simulated_traffic
from benchmarks.scale_tools import local_cluster
from benchmarks.totals import edge_weights
from netmend import NetmendError, Totals
from netmend.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "totals"
TRUTH = networks.traffic()
OBSERVED, TOTALS = networks.with_outages(TRUTH), networks.totals_of(TRUTH)
DATA = as_table(OBSERVED, ["origin", "destination"])
INGRESS, EGRESS = as_table(TOTALS[:NODES], ["origin"]), as_table(TOTALS[NODES:], ["destination"])


def values(totals, **options):
    return as_array(netmend.fill(DATA, totals=totals, **options).values)


@cache
def usual():
    return values([INGRESS, EGRESS])


def test_a_table_with_some_keys_sums_over_the_others():
    assert error(usual(), TRUTH, OBSERVED) < 0.03


def test_order_letter_case_library_and_extra_time_do_not_matter():
    ingress = INGRESS.sample(fraction=1, shuffle=True, seed=0).rename({"origin": "Origin"})
    later = EGRESS.with_columns(pl.col("time") + pl.duration(days=12))
    egress = pl.concat([EGRESS, later]).with_columns(pl.col("destination").str.to_uppercase())
    np.testing.assert_allclose(values([ingress.to_pandas(), egress]), usual(), 1e-4)


def test_ingress_and_egress_may_be_columns_of_one_table_or_wide_files(tmp_path):
    ingress = INGRESS.rename({"origin": "router", "value": "ingress_octets"})
    egress = EGRESS.rename({"destination": "router", "value": "egress_octets"})
    np.testing.assert_allclose(values(ingress.join(egress, ["time", "router"])), usual(), 1e-4)
    files = [tmp_path / "ingress.csv", tmp_path / "egress.csv"]
    for table, file in zip((ingress, egress), files, strict=True):
        table.pivot("router", index="time").write_csv(file)
    np.testing.assert_allclose(values(files), usual(), 1e-4)


def test_a_routers_ports_are_added_up():
    ports = [INGRESS.with_columns(pl.col("value") * s, port=pl.lit(f"et{s}")) for s in (0.25, 0.75)]
    np.testing.assert_allclose(values([pl.concat(ports), EGRESS]), usual(), 1e-4)


def test_counters_on_a_finer_step_are_recognised():
    times = TIMES[0] + np.timedelta64(20, "m") * np.arange(3 * networks.SLOTS + 1)
    counts = np.pad(TOTALS.repeat(3, axis=1).cumsum(axis=1) * 125, [(0, 0), (1, 0)]).round()
    sides = zip(np.split(counts, 2), ["origin", "destination"], strict=True)
    filled = netmend.fill(DATA, totals=[as_table(x, [key], "octets", times) for x, key in sides])
    assert error(as_array(filled.values), TRUTH, OBSERVED) < 1.1 * error(usual(), TRUTH, OBSERVED)
    assert "5 totals from counters" in str(filled.summary)


def test_paths_and_a_topology_agree(tmp_path):
    # A chain: link n carries whatever goes from its left to its right.
    nodes = np.arange(NODES)
    weights = (nodes[:, None] <= nodes[:-1, None, None]) & (nodes > nodes[:-1, None, None])
    loads = as_table(networks.totals_of(TRUTH, weights), ["link"])
    link, origin, destination = NAMES[np.array(np.nonzero(weights))]
    pl.DataFrame({"link": link, "origin": origin, "destination": destination}).write_csv(
        paths := tmp_path / "paths.csv"
    )
    pl.DataFrame({"from": NAMES[:-1], "to": NAMES[1:]}).write_csv(topology := tmp_path / "net.csv")
    by_paths = values([loads, INGRESS], paths=paths)
    ends = loads.select(
        "time", "value", src="link", dst=pl.col("link").replace(NAMES[:-1], NAMES[1:])
    )
    np.testing.assert_allclose(values([ends, INGRESS], topology=topology), by_paths, 1e-4)
    assert error(by_paths, TRUTH, OBSERVED) < 0.8 * error(values(INGRESS), TRUTH, OBSERVED)


@pytest.mark.parametrize("edge", [np.s_[:48], np.s_[-48:]])
def test_a_total_that_reads_on_tells_a_failed_exporter_from_a_retired_router(edge):
    truth, observed = TRUTH.copy(), TRUTH.copy()
    truth[2, :, edge], observed[1:3, :, edge] = 0, np.nan
    totals = as_table(networks.totals_of(truth)[:NODES], ["origin"])
    table = as_table(observed, ["origin", "destination"])
    filled = as_array(netmend.fill(table, totals=totals).values)
    assert error(filled[1], truth[1], observed[1]) < 0.2 and np.isnan(filled[2, :, edge]).all()


def test_each_value_column_takes_its_namesake():
    data = DATA.select("time", "origin", "destination", bytes="value", packets=pl.col("value") / 9)
    summary = netmend.fill(data, totals=INGRESS.rename({"value": "packets"})).summary
    assert [hasattr(column.method, "totals") for column in summary.columns.values()] == [
        False,
        True,
    ]
    with pytest.raises(NetmendError, match="'value' are none of the data's, 'bytes', 'packets'"):
        netmend.fill(data, totals=INGRESS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"totals": INGRESS.with_columns(pl.col("origin").replace("Dub", "Atlantis"))},
            "the label 'Atlantis' matches nothing in the data, which has 'Ams'",
        ),
        ({"totals": INGRESS.rename({"origin": "router"})}, "'router', are none of the data's"),
        (
            {"totals": [EGRESS, INGRESS.with_columns(pl.col("time") + pl.duration(days=400))]},
            "source 2 of the totals, it has no reading in the data's time",
        ),
        ({"paths": "paths.csv"}, "give those with totals="),
        ({"totals": INGRESS, "paths": "a.csv", "topology": "b.csv"}, "not both"),
        ({"totals": Totals(INGRESS, valeus="x")}, "unknown option 'valeus'"),
        ({"totals": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_totals_that_fit_nothing_are_refused(options, message):
    with pytest.raises(NetmendError, match=message):
        netmend.fill(DATA, **options)


def test_the_command_finds_the_examples_burst_and_its_odd_link(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    command = ["fill", "traffic.csv", "--totals", "ingress.csv", "egress.csv", "links.csv"]
    command += ["--topology", "topology.csv"]
    assert main([*command, "-o", "filled.csv", "--json"]) == 0
    (warning,) = json.loads(capsys.readouterr().out)["warnings"]
    assert "1 of 20 totals disagrees" in warning and "'Paris->Milan' is off by" in warning
    pair = pl.read_csv("filled.csv").filter(origin="London", destination="Madrid")["mbps"]
    assert (pair > 2000).arg_true().to_list() == list(range(232, 244))
    for name in ("links.csv", "topology.csv"):
        assert main([*command, "-o", name]) != 0
        assert Path(name).read_bytes() == (EXAMPLE / name).read_bytes()


@pytest.mark.parametrize("cluster", [False, True])
def test_blocks_do_as_well_as_one_piece(tmp_path, cluster):
    truth = simulated_traffic(8, 900, 24).astype(float)
    weights, observed = edge_weights(8), truth.copy()
    for node in range(len(truth)):
        observed[node, :, 100 * node + 50 : 100 * node + 110] = np.nan
    totals = np.roll(networks.totals_of(truth, weights), 1, axis=1)
    totals[3] = totals[3, ::-1]
    options = {"period": 24, "totals": Totals(totals, weights)}
    with contextlib.ExitStack() as stack:
        if cluster:
            pytest.importorskip("distributed")
            options["client"] = stack.enter_context(local_cluster(1))
        summary = netmend.fill(observed, out=tmp_path / "filled", memory="12MB", **options).summary
    options.pop("client", None)
    assert re.search(r"in \d+ blocks", str(summary)) and "'total 3' is off by" in str(summary)
    blocks = pl.read_parquet(tmp_path / "filled").sort("origin", "destination", "time")["value"]
    whole = error(netmend.fill(observed, **options).values, truth, observed)
    assert error(blocks.to_numpy().reshape(truth.shape), truth, observed) < 1.1 * whole < 0.08
