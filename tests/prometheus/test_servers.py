"""Where real servers differ: their limits, and names beyond ASCII."""

import numpy as np
import pytest

from benchmarks.prometheus_server import VictoriaMetrics, sample_lines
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
