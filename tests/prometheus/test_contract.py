"""The same samples give the same series, slots, measured values, increases and sums on every path.

Only the estimates, and the two policies for lifespans, may differ.
"""

from itertools import product

import numpy as np
import polars as pl
import pytest
from paths import as_file, command, fast_pipe, in_blocks, measured, read, slow_pipe
from polars.testing import assert_frame_equal

import netmend
from benchmarks.prometheus_server import Server, sample_lines
from netmend.api.serve import service

START, POLLS = 1_700_006_400, 400
SERIES = list(product(["east", "west"], ["p1", "p2", "p3"]))


def polled(counter):
    """Staggered, jittering polls a minute apart, with gaps; a counter wraps, resets and fails."""
    rng, tables = np.random.default_rng(counter), []
    for number, (site, port) in enumerate(SERIES):
        times = START + 60 * np.arange(POLLS) + 3 * number + rng.integers(0, 9, POLLS)
        values = rng.integers(9e7, 11e7, POLLS)
        if counter:
            values = values.cumsum()
            values[200:] -= (values[199] - 50) * (number == 1)
            values %= 2**32 if number % 2 else 2**60
            values[300] *= number != 2
        kept = (rng.random(POLLS) < 0.9) | (np.arange(POLLS) % (POLLS - 10) < 10)
        kept[100:120] = number != 3
        own = {"time": times, "site": site, "port": port, "value": values}
        tables.append(pl.DataFrame(own).filter(kept))
    table = pl.concat(tables).sort("time", maintain_order=True)
    return table.with_columns(pl.from_epoch("time").dt.replace_time_zone("UTC"))


CASES = {
    "gauge": (False, []),
    "binned gauge": (False, ["--step", "5min"]),
    "gauge sums": (False, ["--sum-by", "site"]),
    "counter": (True, ["--counter"]),
    "binned counter": (True, ["--counter", "--step", "5min"]),
    "counter sums": (True, ["--counter", "--sum-by", "site"]),
}


def assert_same(found, expected):
    assert set(found["time"]) == set(expected["time"])
    assert len(measured(expected)) > len(expected) / 3
    assert_frame_equal(measured(found), measured(expected), rel_tol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_files_blocks_and_pipes_agree(case, tmp_path):
    table, flags = polled(CASES[case][0]), CASES[case][1]
    expected = as_file(table, tmp_path, *flags)
    assert_same(in_blocks(table, tmp_path, *flags), expected)
    assert_same(fast_pipe(table, tmp_path, *flags), expected)
    slow_pipe(table, tmp_path, *flags, lines=41)
    assert (tmp_path / "slow.csv").read_text() == (tmp_path / "fast.csv").read_text()


def test_two_spellings_are_one_series_on_every_path_unless_they_meet(tmp_path):
    shouted = pl.int_range(pl.len()) % 50 == 49
    site, port = pl.col("site"), pl.col("port")
    table = polled(False).with_columns(
        pl.col("time").dt.truncate("1m"),
        pl.when(shouted).then(site.str.to_uppercase()).otherwise(site),
        port.replace("p3", "P2"),
    )
    expected = as_file(table, tmp_path)
    assert set(expected["site"]) == {"east", "west"} and set(expected["port"]) == {"p1", "p2", "P2"}
    for path in (in_blocks, fast_pipe, slow_pipe):
        assert_same(path(table, tmp_path, *["--keys", "site,port"]), expected)


def test_a_counters_total_holds_across_blocks(tmp_path):
    table = polled(True).filter(site="east", port="p1")
    table = pl.concat(table.with_columns(port=pl.lit(f"p{n}")) for n in range(12))
    minute = (pl.col("time").dt.epoch("s") - START) // 60
    table = table.filter(~minute.is_between(50, 350))
    whole, blocks = as_file(table, tmp_path, "--counter"), in_blocks(table, tmp_path, "--counter")
    assert len(list((tmp_path / "blocks").iterdir())) > 2
    totals = (own.group_by("port").agg(pl.sum("value")).sort("port") for own in (whole, blocks))
    assert_frame_equal(*totals, rel_tol=1e-9)


@pytest.fixture(scope="module")
def server(programs, tmp_path_factory):
    server, lines = Server(tmp_path_factory.mktemp("contract")), []
    for name, counter in (("load", False), ("sent", True)):
        for (site, port), own in polled(counter).group_by("site", "port"):
            times, values = own["time"].dt.epoch("s").to_numpy(), own["value"].to_numpy()
            lines.append(sample_lines(name, {"site": site, "port": port}, times, values))
    server.load(lines)
    with server:
        yield server


@pytest.mark.parametrize("case", CASES)
def test_a_backfill_and_serve_agree_with_a_file(case, server, tmp_path, monkeypatch):
    counter, flags = CASES[case]
    expected, metric = as_file(polled(counter), tmp_path, *flags), "sent" if counter else "load"
    span = ["--start", START, "--end", START + 60 * POLLS, "--name", "value"]
    command("fill", server.url, "--query", metric, *span, *flags, "-o", tmp_path / "server.csv")
    assert_same(read(tmp_path / "server.csv"), expected)

    monkeypatch.setattr(service, "present", lambda: (START + 3600) * 10**6)
    step, sums = ("5min" if "5min" in flags else None), ["site"] if "site" in flags else None
    options = service.Options(step=step, counter=counter, sum_by=sums)
    live, rows = service.Service(netmend.Prometheus(server.url, metric), options), []
    live.poll(due := (START + 3000) * 10**6)
    while live.done < (START + 60 * 330) * 10**6:
        live.poll(max(live.done + live.step, due))
        if (page := live.exporter.page).latest is not None:
            labels, (values, _, _, status), _ = page.latest
            cells = zip(labels, values, status, strict=True)
            rows += [own | {"time": page.tick, "value": x} for own, x, code in cells if code < 2]
    served = pl.DataFrame(rows).with_columns(pl.col("time").cast(expected["time"].dtype))
    expected = measured(expected.filter(pl.col("time").is_between(*served["time"][[0, -1]])))
    assert_frame_equal(served[expected.columns].sort(pl.exclude("value")), expected, rel_tol=1e-9)
