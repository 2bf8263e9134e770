"""`netmend serve` against a real Prometheus: as a process, and step by step on a set clock."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import netmend
from benchmarks import serve as benchmark
from benchmarks.prometheus_server import Server, free_port, get, sample_lines, wait_for
from netmend.api.serve import service
from netmend.api.serve.service import Options, Service
from netmend.cli.main import main
from netmend.sinks import exposition

START = 1_700_006_400
ODD = ' "quoted"\\n\n'


def scrape(url):
    """Each metric's values, by the label `port`."""
    page = {}
    for family in text_string_to_metric_families(get(url)):
        for sample in family.samples:
            page.setdefault(sample.name, {})[sample.labels.get("port")] = sample.value
    return page


def health(url, name):
    return scrape(url).get(f"netmend_serve_{name}", {None: 0})[None]


def test_every_slot_is_learned_once_through_kills_and_restarts(programs, stand_in, tmp_path):
    def metrics(_):
        lines = [f'load{{port="{n}"}} {n + time.time() % 7}\n' for n in (1, 2)]
        return (
            200,
            "# TYPE load gauge\n" + "".join(lines),
            ("Content-Type", "text/plain; version=0.0.4"),
        )

    port, checkpoint = free_port(), tmp_path / "state.npz"
    targets = {"device": stand_in(metrics).server_port, "netmend": port}
    jobs = [
        {"job_name": job, "honor_labels": True, "static_configs": [{"targets": [f"127.0.0.1:{n}"]}]}
        for job, n in targets.items()
    ]
    prometheus = Server(tmp_path, {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs})
    url = f"http://127.0.0.1:{port}/metrics"
    command = [sys.executable, "-m", "netmend", "serve", prometheus.url, "--query", "load"]
    command += ["--step=1s", "--delay=2s", "--retries=0"]
    command += [f"--listen={port}", f"--checkpoint={checkpoint}"]

    def start_serving():
        process = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE))
        cleanup.callback(process.kill)
        return process

    def learn_more(values):
        enough = wait_for(lambda: health(url, "measurements_total"), 120) + values
        wait_for(lambda: health(url, "measurements_total") >= enough and health(url, "healthy"))

    with prometheus, ExitStack() as cleanup:
        wait_for(lambda: prometheus.query("count_over_time(load[1m]) > 1"))
        serving = start_serving()
        learn_more(4)
        prometheus.kill()
        wait_for(lambda: health(url, "errors_total") and "netmend_load" not in scrape(url))
        assert not health(url, "healthy") and health(url, "lag_seconds") > 3
        prometheus.start()
        learn_more(6)
        # The checkpoint is now well behind, so the next process must go over slots again.
        assert netmend.Stream.load(checkpoint).counts.slots < health(url, "slots_total")
        serving.kill()
        serving.wait()
        serving = start_serving()
        learn_more(4)
        scraped = wait_for(lambda: prometheus.query('netmend_load_status{job="device"}'))
        serving.terminate()
        assert serving.wait(30) == 0 and b"Traceback" not in serving.stderr.read()
        raw = prometheus.query("load[10m]")

    stream = netmend.Stream.load(checkpoint)
    last = stream.time.astype("M8[us]").astype(int) / 1e6
    times = np.array([at for at, _ in raw[0]["values"]])
    counts, measured = stream.counts, np.count_nonzero(times < last + 0.5)
    assert (counts.skipped, counts.late) == (0, 0)
    assert counts.slots == pytest.approx(last - times[0] + 1, abs=1)
    # The last scrape may lie midway between two slots.
    assert counts.measured == pytest.approx(2 * measured, abs=2) and measured < counts.slots - 2
    assert len(scraped) == 2


def all_series():
    times, rng = START + 60 * np.arange(300) - 20, np.random.default_rng(0)
    lives = {"1": slice(0), ODD: slice(100, 120), "retired": slice(130, None), "new": slice(0, 150)}
    for port, silence in lives.items():
        counts = rng.uniform(5900, 6100, 300).cumsum()
        counts[silence] = counts[200:205] = np.nan
        labels = {"site": "a", "port": port} | ({"vrf": "red"} if port == "new" else {})
        yield sample_lines("sent_total", labels, times, counts)


@pytest.fixture(scope="module")
def server(programs, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("live"))
    server.load(all_series())
    with server:
        yield server


@pytest.fixture
def replayed(server, monkeypatch):
    """Starts a service just after the slot `start` is due, and takes it to the slot `stop`."""

    def run(start, stop, **options):
        def set_clock(slot):
            for module in (service, exposition):
                monkeypatch.setattr(
                    module, "present", lambda: (START + 60 * slot - 20 + 151) * 10**6
                )

        set_clock(start)
        own = Service(netmend.Prometheus(server.url, "sent_total"), Options(**options))
        for slot in range(start, stop + 1):
            set_clock(slot)
            while own.done < (due := own._due()):
                own.poll(due)
        own.save()
        with own.exporter.listening("0") as url:
            assert url.startswith("http://127.0.0.1:")
            return scrape(url)

    return run


def test_a_gap_is_filled_with_bounds_and_its_age(replayed):
    page = replayed(90, 110)
    value, lower, upper, status, age = (
        page[f"netmend_sent_increase{part}"]
        for part in ("", "_lower", "_upper", "_status", "_age_seconds")
    )
    assert status == {"1": 0, ODD: 2, "retired": 0} and age == {"1": 0, ODD: 660, "retired": 0}
    assert lower[ODD] < value[ODD] < upper[ODD] and value[ODD] == pytest.approx(6000, rel=0.05)
    assert 5900 <= lower["1"] == value["1"] == upper["1"] <= 6100
    assert page["netmend_serve_slots_total"] == {None: 110}
    assert page["netmend_serve_lag_seconds"] == {None: 151}


def test_fills_keep_to_a_limit(replayed):
    page = replayed(110, 110, settings={"maximum": 5000})
    assert page["netmend_sent_increase_upper"][ODD] == 5000 < page["netmend_sent_increase"]["1"]


def test_an_inactive_series_has_no_value_and_a_new_one_joins(replayed):
    page = replayed(140, 195)
    assert set(page["netmend_sent_increase"]) == {"1", ODD, "new"}
    assert page["netmend_sent_increase_status"]["retired"] == 4
    assert page["netmend_sent_increase_age_seconds"]["retired"] == 66 * 60


def test_a_live_sum_holds_while_a_member_is_missing(replayed):
    page = replayed(119, 119, sum_by=["site"])
    assert page["netmend_sent_increase_summed"][None] == pytest.approx(18_000, rel=0.05)
    assert page["netmend_sent_increase_summed_age_seconds"] == {None: 20 * 60}


def test_catching_up_after_downtime_equals_never_stopping(replayed, tmp_path):
    unbroken = replayed(90, 203)
    replayed(90, 105, checkpoint=str(tmp_path / "state.npz"))
    resumed = replayed(203, 203, checkpoint=str(tmp_path / "state.npz"))
    assert unbroken["netmend_sent_increase_status"]["1"] == 2
    restarted = replayed(203, 203, checkpoint=str(tmp_path / "state.npz"))
    for name, values in unbroken.items():
        if not name.startswith(("process", "netmend_serve_step")):
            assert resumed[name] == restarted[name] == values
    with pytest.raises(netmend.NetmendError, match="was made without step="):
        replayed(204, 204, checkpoint=str(tmp_path / "state.npz"), step="5min")


def test_the_limit_on_series(replayed, caplog):
    with pytest.raises(netmend.NetmendError, match="3 series, past the limit of 2"):
        replayed(90, 90, max_series=2)
    page = replayed(90, 160, max_series=3)
    assert "new" not in page["netmend_sent_increase"]
    assert page["netmend_serve_refused_series"] == {None: 1}
    assert caplog.text.count("left out") == 1


def test_a_port_in_use_gives_one_line(server, monkeypatch, capsys):
    monkeypatch.setattr(service, "present", lambda: (START + 6000) * 10**6)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"--listen={taken.getsockname()[1]}"
        assert main(["serve", server.url, "--query", "sent_total", listen]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot listen" in line


def test_the_benchmark_runs(programs, capsys):
    benchmark.main(["--quick"])
    assert "16 series" in capsys.readouterr().out


def test_a_live_sum_that_lost_a_member_is_not_called_measured(replayed):
    page = replayed(140, 195, sum_by=["site"])
    assert page["netmend_sent_increase_summed_status"] == {None: 3}


def test_a_checkpoint_of_format_1_goes_on(replayed, tmp_path):
    """Stored by release 0.1.0 after slots 88 to 105 of these series."""
    checkpoint = shutil.copy(Path(__file__).with_name("serve-format-1.npz"), tmp_path)
    page = replayed(112, 112, checkpoint=checkpoint)
    assert page["netmend_serve_slots_total"] == {None: 24}
    assert page["netmend_sent_increase_status"] == {"1": 0, ODD: 2, "retired": 0}
    assert page["netmend_sent_increase"][ODD] == pytest.approx(6000, rel=0.05)
    assert replayed(113, 113, checkpoint=checkpoint)["netmend_serve_slots_total"] == {None: 25}
