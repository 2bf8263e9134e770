"""Where real servers differ: their limits, and names beyond ASCII."""

import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import netmend
from benchmarks.prometheus_server import Prometheus3, VictoriaMetrics, get, sample_lines
from netmend.api.serve import service
from netmend.sinks import exposition
from netmend.sources.prometheus.client import Client
from netmend.sources.prometheus.samples import fetch

START = 1_700_006_400
PORTS = ["", "é", "a\nb", '"', "\\", "]", *(f"Gi0/{n}" for n in range(14))]
VALUES = np.arange(20 * 120.0).reshape(20, 120)


def assert_comes_back_whole(server):
    times = START + 60 * np.arange(120)
    server.load(
        sample_lines("g", {"port": p}, times, x) for p, x in zip(PORTS, VALUES, strict=True)
    )
    with server:
        found = fetch(Client(server.url), "g", START * 10**6 - 1, (START + 7200) * 10**6)
    order = [PORTS.index(dict(labels).get("port", "")) for labels in found.labels]
    np.testing.assert_array_equal(found.values.reshape(20, 120), VALUES[order])
    assert len(set(order)) == 20


def test_a_limit_that_no_shorter_range_meets_is_met_by_fewer_series(kind, tmp_path):
    # VictoriaMetrics counts every sample of each stored block that a range touches.
    flag = "-search.maxSamplesPerQuery=500" if kind is VictoriaMetrics else "--query.max-samples=17"
    assert_comes_back_whole(kind(tmp_path, flags=[flag]))


@pytest.mark.parametrize("kind", [VictoriaMetrics], indirect=True)
@pytest.mark.parametrize("flag", ["-search.maxUniqueTimeseries=6", "-search.maxExportSeries=6"])
def test_a_limit_on_series_is_met_too(kind, flag, tmp_path):
    assert_comes_back_whole(kind(tmp_path, flags=[flag]))


@pytest.mark.parametrize("kind", [VictoriaMetrics], indirect=True)
def test_the_newest_samples_are_not_held_back(kind, tmp_path):
    now, server = int(time.time()), kind(tmp_path)
    server.load([sample_lines("g", {}, now - np.arange(9, 0, -1), np.arange(9.0))])
    with server:
        found = fetch(Client(server.url), "g", (now - 5) * 10**6, now * 10**6)
    assert found.values.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("kind", [Prometheus3, VictoriaMetrics], indirect=True)
def test_utf8_names_stay_distinct_and_alike_in_a_backfill_and_live(kind, tmp_path, monkeypatch):
    server, now = kind(tmp_path), (START + 3660) * 10**6
    names = [f'{{"größe.io","host.name"="a",host_name="{x}","端口"="é"}}' for x in "bc"]
    if kind is VictoriaMetrics:  # It takes such names bare.
        names = [f'größe.io{{host.name="a",host_name="{x}",端口="é"}}' for x in "bc"]
    server.load(f"{name} {t % 2} {START + 60 * t}\n" for name in names for t in range(60))
    for module in (service, exposition):
        monkeypatch.setattr(module, "present", lambda: now)
    with server:
        netmend.fill(
            netmend.Prometheus(server.url, "größe.io", START, START + 3600), out=tmp_path / "o.om"
        )
        live = service.Service(netmend.Prometheus(server.url, "größe.io"), service.Options())
        while live.done < (due := now - 120 * 10**6):
            live.poll(due)
    with live.exporter.listening("0") as url:
        pages = [get(url), (tmp_path / "o.om").read_text()]
    for page in pages:
        families = {own.name: own.samples for own in text_string_to_metric_families(page)}
        found = {frozenset(own.labels.items()) for own in families["netmend_gr_f6__df_e_2e_io"]}
        shared = {"host_2e_name": "a", "_7aef__53e3_": "é"}
        assert found == {frozenset((shared | {"host_name": x}).items()) for x in "bc"}
