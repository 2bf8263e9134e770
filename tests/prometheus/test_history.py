"""Past data, against real Prometheus 2 and 3 and VictoriaMetrics."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import netmend
from benchmarks.harness import simulated_traffic
from benchmarks.prometheus_server import VictoriaMetrics, sample_lines
from netmend.cli.main import main
from netmend.status import WORDS

START = 1_700_006_400  # A midnight, UTC.
MONTH = 30 * 1440
ODD_LABELS = ['say "hi"', "back\\slash\\n", "two\nlines\n", "two\nlines", " é ", "É", "é", "a,b}#"]
EXAMPLES = Path(__file__).parents[2] / "examples"


def at(slots, step=60):
    return START + step * np.arange(slots)


def noise(slots, seed=0):
    return np.random.default_rng(seed).uniform(50, 150, slots).round(3)


def without(values, *holes):
    values = values.astype(float)
    for hole in holes:
        values[hole] = np.nan
    return values


def mesh():
    traffic = simulated_traffic(4, 300).astype(float)
    traffic[..., 1:-1][np.random.default_rng(1).random((4, 4, 298)) < 0.15] = np.nan
    traffic[2, :, 100:130] = np.nan
    return traffic


def all_series():
    for i, j in np.ndindex(4, 4):
        labels = {"source": f"n{i}", "destination": f"n{j}", "job": "mesh"}
        yield sample_lines("traffic", labels, at(300, 300), mesh()[i, j])
    yield sample_lines("month", {}, at(MONTH), without(noise(MONTH), slice(5000, 5003)))
    for n in range(6):
        name = {"instance": f"r{n}"}
        jitter = np.random.default_rng(n).uniform(-4, 4, 600).round(3)
        yield sample_lines("jittered", name, at(600) + 10 * n + jitter, noise(600, n))
        yield sample_lines("slow", name, at(200, 300) + 55.5 * n, noise(200, n))
        step = 300 if n == 0 else 15
        times = at(36_000 // step, step) + 7
        yield sample_lines("mixed_total", name, times, 10.0 * (times - START))
    for n, rate in enumerate([900, 60, 40]):
        counts = np.cumsum(rate * 60 * np.random.default_rng(n).uniform(0.99, 1.01, 360)).round()
        counts[250:] -= counts[249] * (n == 1)
        counts = without(counts, slice(100, 120) if n == 0 else slice(0))
        labels = {"site": "paris", "port": str(n)}
        yield sample_lines("octets_total", labels, at(360) + 13 * n, counts)
        yield sample_lines("ifInOctets", labels, at(360), counts)
    for n, label in enumerate(ODD_LABELS):
        labels = {"status": label, "time": "t"} | ({"extra": "x"} if n == 1 else {})
        yield sample_lines("odd", labels, at(60), without(noise(60, n), 30))
    yield sample_lines("renamed", {"port": "1", "alias": "old"}, at(60)[:30], noise(30))
    yield sample_lines("renamed", {"port": "1", "alias": "new"}, at(60)[32:], noise(28))
    yield sample_lines("unmeasured", {}, at(40), without(noise(40), 9, 10))
    yield f"unmeasured{{}} NaN {START + 2400}\nunmeasured{{}} +Inf {START + 2460}\n"
    yield f"unmeasured{{}} 70 {START + 2520}\n"


@pytest.fixture(scope="module")
def server(kind, tmp_path_factory):
    # Limits so low make the server refuse the longer chunks.
    limit = (
        "-search.maxSamplesPerQuery=45000"
        if kind is VictoriaMetrics
        else "--query.max-samples=5000"
    )
    server = kind(tmp_path_factory.mktemp("past"), flags=[limit])
    server.load(all_series())
    with server:
        yield server


def source(server, query, start=START, end=START + 2 * 86_400):
    return netmend.Prometheus(server.url, query, start, end)


def command(server, name, query, *more):
    span = ["--start", "2023-11-15", "--end", "2023-11-17T00:00Z"]
    return main([name, server.url, "--query", query, *span, *map(str, more)])


def backfilled(kind, folder, path, names, end=START + 2 * 86_400):
    """The samples of each name, as a fresh server gives them once it has been backfilled."""
    subprocess.run(["promtool", "check", "metrics"], input=path.read_bytes(), check=True)
    server = kind(folder)
    server.backfill(path)
    with server:
        return [server.query(f"{name}[3d]", end) for name in names]


def test_a_round_trip_equals_filling_a_file(server, tmp_path):
    rows = [(at(300, 300)[t], f"n{i}", f"n{j}", x) for (i, j, t), x in np.ndenumerate(mesh())]
    table = pl.DataFrame(rows, ["time", "source", "destination", "value"], orient="row")
    table.drop_nans().write_csv(tmp_path / "in.csv")
    expected = netmend.fill(tmp_path / "in.csv").to_table()
    expected = expected.with_columns(pl.col("status").to_physical(), pl.col("time").cast(int))

    assert command(server, "fill", "traffic", "-o", tmp_path / "out.om") == 0
    names = {"netmend_traffic": "value"}
    names |= {f"netmend_traffic_{part}": part for part in ("lower", "upper", "status")}
    *answers, raw = backfilled(type(server), tmp_path, tmp_path / "out.om", [*names, "traffic"])
    assert not raw and WORDS.index("filled") in expected["status"]
    for answer, column in zip(answers, names.values(), strict=True):
        assert len(answer) == 16
        for one in answer:
            labels = {key: one["metric"][key] for key in ("source", "destination")}
            assert one["metric"]["job"] == "mesh"
            own = expected.filter(**labels).select("time", column).to_numpy()
            # VictoriaMetrics keeps 12 digits.
            rounding = 1e-9 if isinstance(server, VictoriaMetrics) else 0
            np.testing.assert_allclose(np.array(one["values"], float), own, rtol=rounding)
            assert [at for at, _ in one["values"]] == own[:, 0].tolist()


def test_a_month_comes_back_whole_and_a_short_hole_shows(server):
    table = netmend.fill(source(server, "month", end=START + 60 * MONTH)).to_table()
    np.testing.assert_array_equal(table["time"].dt.epoch("s"), at(MONTH))
    filled = (table["status"] == "filled").to_numpy()
    assert np.flatnonzero(filled).tolist() == [5000, 5001, 5002]
    np.testing.assert_array_equal(table["month"].to_numpy()[~filled], noise(MONTH)[~filled])
    samples = source(server, "month").samples(START * 10**6 - 1, (START + 60 * MONTH) * 10**6)
    np.testing.assert_array_equal(samples.ticks, at(MONTH)[~filled] * 10**6)


@pytest.mark.parametrize(
    ("query", "step"), [("jittered", "1min"), ("slow", "5min"), ("mixed_total", "5min")]
)
def test_staggered_jittered_and_slow_scrapes_show_no_false_holes(server, query, step):
    summary = netmend.fill(source(server, query, START + 3600, START + 30_000)).summary
    assert summary.step == step and summary.slots == {"1min": 440, "5min": 88}[step]
    assert summary.cells["measured"] + summary.cells["suspect"] == 6 * summary.slots


def test_a_step_shorter_than_the_scrapes_is_refused(server):
    with pytest.raises(netmend.NetmendError, match="only every 5min"):
        netmend.fill(source(server, "slow"), step="60s")


def test_ranges_that_meet_share_no_slot_and_lose_none(server):
    middle = START + 3 * 3600
    halves = [source(server, "octets_total", START + 600, middle)]
    halves.append(source(server, "octets_total", middle, START + 5 * 3600))
    table = pl.concat([netmend.fill(half).values for half in halves]).filter(port="2")
    np.testing.assert_array_equal(table["time"].dt.epoch("s"), at(300)[10:])
    whole = netmend.fill(source(server, "octets_total", START + 600, START + 5 * 3600)).values
    np.testing.assert_allclose(table["octets_total"], whole.filter(port="2")["octets_total"])
    np.testing.assert_allclose(table["octets_total"], 2400, rtol=0.015)


@pytest.mark.parametrize("end", [START + 6 * 3600, START + 118 * 60])
def test_a_sum_of_counters_holds_while_a_member_is_missing(server, end):
    filled = netmend.fill(source(server, "octets_total", START + 60, end), sum_by="site")
    table = filled.to_table()
    assert (table["status"] == "filled").sum() >= 18
    np.testing.assert_allclose(table["octets_total"], 1000 * 60, rtol=0.05)
    # The same sum in PromQL loses the member and shows no gap.
    (naive,) = server.query("sum(rate(octets_total[5m]))", START + 112 * 60)
    assert float(naive["value"][1]) < 110


def test_a_counter_of_unknown_type_is_asked_about(server, tmp_path, capsys):
    assert command(server, "fill", "ifInOctets") == 2
    assert "--counter" in capsys.readouterr().err
    flags = ["--counter", "--sum-by", "", "--name", "in", "-o", tmp_path / "sum.om"]
    assert command(server, "fill", "ifInOctets", *flags) == 0
    sums = re.findall(r"^netmend_in_increase_summed (\S+)", (tmp_path / "sum.om").read_text(), re.M)
    assert list(map(float, sums)) == pytest.approx([1000 * 60] * 359, rel=0.05)


def test_labels_survive_as_they_are(server, tmp_path):
    filled = netmend.fill(source(server, "odd"), out=tmp_path / "odd.om")
    table = filled.to_table()
    assert set(table["status"]) == set(ODD_LABELS) and set(table["time"]) == {"t"}
    assert (table["odd_status"] == "filled").sum() == len(ODD_LABELS)
    (answer,) = backfilled(type(server), tmp_path, tmp_path / "odd.om", ["netmend_odd"])
    original = [one["metric"] for one in server.query("odd[2h]", START + 3600)]
    assert len(answer) == len(original) == len(ODD_LABELS)
    assert all(one["metric"] | {"__name__": "odd"} in original for one in answer)
    matched = netmend.fill(source(server, f"odd{{status={json.dumps(ODD_LABELS[0])}}}"))
    assert set(matched.values["status"]) == {ODD_LABELS[0]}


def test_keys_join_a_renamed_series_but_not_two_that_run_together(server):
    cells = netmend.fill(source(server, "renamed"), keys="port").summary.cells
    assert (cells["filled"], sum(cells.values())) == (2, 60)
    with pytest.raises(netmend.NetmendError, match="differ only in 'port'"):
        netmend.fill(source(server, "octets_total"), keys="site")


def test_nan_and_infinity_are_gaps(server):
    status = netmend.fill(source(server, "unmeasured")).status["unmeasured"]
    assert (status == "filled").arg_true().to_list() == [9, 10, 40, 41]


def test_evaluate_the_report_and_a_stream_read_a_server(server, tmp_path, capsys):
    assert command(server, "evaluate", "traffic", "--methods", "interpolation", "--json") == 0
    scores = json.loads(capsys.readouterr().out)["columns"]["traffic"]["methods"]["interpolation"]
    assert 0 < scores["scores"]["all"]["ter"] < 0.5
    assert command(server, "fill", 'traffic{job="mesh"}', "--report", tmp_path / "r.html") == 0
    assert "traffic{job=" in (tmp_path / "r.html").read_text()
    assert netmend.Stream.from_history(source(server, "traffic")).counts.slots == 300


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("traffic{job=}", "unexpected"),
        ('traffic{job=~"("}', "error parsing regexp"),
        ("nothing", "has no samples from 2023-11-15T00:00:00Z"),
        ('{__name__=~"slow|jittered"}', "'jittered', 'slow'; take one at a time"),
        ("sum by (site) (rate(octets_total[5m]))", "--query octets_total --counter --sum-by site"),
    ],
)
def test_a_bad_query_gives_one_line(server, capsys, query, words):
    assert command(server, "fill", query) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_promtool_accepts_the_examples_and_the_alerts_fire(programs):
    for check in (["check", "config", "prometheus.yml"], ["test", "rules", "alerts_test.yml"]):
        subprocess.run(["promtool", *check], cwd=EXAMPLES / "prometheus", check=True)
