"""Totals from a real server."""

import json

import networks
import numpy as np
import polars as pl
import pytest
from networks import NAMES, NODES, SLOTS

import netmend
from benchmarks.prometheus_server import Server, sample_lines
from netmend.cli.main import main

START, STEP = 1_700_006_400, 300
TRUTH = networks.traffic()
OBSERVED, TIMES = networks.with_outages(TRUTH), START + STEP * np.arange(SLOTS + 1)
QUERIES = ["ingress_octets_total", "egress_octets_total"]


def all_series():
    for i, j in np.ndindex(NODES, NODES):
        labels = {"source": NAMES[i], "destination": NAMES[j], "job": "flows"}
        yield sample_lines("traffic", labels, TIMES[:-1], OBSERVED[i, j])
    counts = np.pad(1000 * networks.totals_of(TRUTH).cumsum(axis=1), [(0, 0), (1, 0)]).round()
    for n, readings in enumerate(counts):
        labels = {"instance": NAMES[n % NODES], "job": "snmp"}
        yield sample_lines(QUERIES[n // NODES], labels, TIMES, readings)


@pytest.fixture(scope="module")
def server(programs, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("totals"))
    server.load(all_series())
    with server:
        yield server


def error_of(table, origin, name):
    values = networks.as_array(table.rename({origin: "origin"}), name)
    return networks.error(values, TRUTH, OBSERVED)


def test_counters_on_the_inputs_server(server, tmp_path, capsys):
    command = ["fill", server.url, "--query", "traffic", "--start", str(START)]
    command += ["--end", str(TIMES[-1]), *(f"--totals-query={query}" for query in QUERIES)]
    assert main([*command, "-o", str(tmp_path / "filled.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["warnings"] == []
    assert error_of(pl.read_csv(tmp_path / "filled.csv"), "source", "traffic") < 0.03


def test_a_server_with_no_range_takes_the_datas(server):
    times = TIMES.astype("M8[s]").astype("M8[us]")
    data = networks.as_table(OBSERVED, ["origin", "destination"], times=times)
    totals = [netmend.Prometheus(server.url, query) for query in QUERIES]
    assert error_of(netmend.fill(data, totals=totals).values, "origin", "value") < 0.03
