"""What a live input does to a stream: slow clocks, false dates, thin first rows, restarts."""

import io
import json
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from paths import trickling

from netmend.cli.main import main
from netmend.run.lock import sole_user

HEADER = "time,host,value\n"
COMMAND = [sys.executable, "-m", "netmend", "stream"]
WEEK = 7 * 86_400


def stamp(seconds, form="%FT%TZ"):
    return (datetime(2026, 3, 2) + timedelta(seconds=seconds)).strftime(form)


def poll(number, shift=0, hosts=range(3), form="%FT%TZ"):
    values = [100 * (host + 1) + (7 * number + host) % 5 for host in hosts]
    rows = zip(hosts, values, strict=True)
    return "".join(f"{stamp(60 * number + shift, form)},r{host},{x}\n" for host, x in rows)


def polls(numbers, **options):
    return "".join(poll(number, **options) for number in numbers)


@pytest.fixture(params=[None, 3], ids=["fast", "slow"])
def run(request, tmp_path, capfd, monkeypatch):
    """Stream a text, and return the exit code, the output and the messages."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags, name="in.csv"):
        Path(name).write_text(text)
        if request.param is None:
            return main(["stream", name, *flags]), *capfd.readouterr()
        with trickling(request.param):
            return main(["stream", name, *flags]), *capfd.readouterr()

    return run


def measured(out):
    table = pl.read_csv(io.StringIO(out))
    return table.filter(pl.col("status").is_in(["measured", "suspect"]))


@pytest.mark.parametrize(("shift", "lost"), [(-70, 0), (70, 0), (-1800, 4), (1800, 0)])
def test_a_host_whose_clock_is_wrong_keeps_its_rows(run, shift, lost):
    text = "".join(poll(n) + poll(n, shift, [3]) for n in range(100, 150))
    code, out, _ = run(HEADER + text)
    assert code == 0 and len(measured(out)) >= 4 * 50 - lost
    assert not pl.read_csv(io.StringIO(out)).select("time", "host").is_duplicated().any()


def test_a_clock_that_falls_behind_costs_one_row(run):
    text = "".join(poll(n) + poll(n, -60 * (n > 30) - 60 * (n > 31), [3]) for n in range(60))
    assert len(measured(run(HEADER + text)[1]).filter(host="r3")) >= 57


@pytest.mark.parametrize("count", [1, 3, 12])
def test_rows_after_a_false_date_are_not_late(run, count):
    text = polls(range(40)) + polls(range(40, 40 + count), shift=WEEK) + polls(range(60, 90))
    code, out, _ = run(HEADER + text)
    assert code == 0
    assert len(measured(out).filter(pl.col("time") < stamp(WEEK))) == 3 * 70


def test_the_first_polls_after_a_long_outage_are_no_strays(run):
    assert len(measured(run(HEADER + polls([*range(20), 3000, 3001]))[1])) == 3 * 22


def test_thousands_of_numbered_slots_and_series_that_come_and_go(tmp_path, capfd):
    rows = (f"{t},h{t // 100 + k},{5 + t % 3}\n" for t in range(9000) for k in (0, 1))
    (tmp_path / "in.csv").write_text(HEADER + "".join(rows))
    with trickling(3000):
        assert main(["stream", str(tmp_path / "in.csv"), "--rank", "1", "--solver", "sgd"]) == 0
    out = measured(capfd.readouterr().out)
    assert len(out) == 18_000
    assert (out["host"].str.slice(1).cast(int) - out["time"] // 100).is_in([0, 1]).all()


def test_a_checkpoint_recovers_from_a_false_leap(run):
    flags = ["--checkpoint", "state.npz"]
    run(HEADER + polls(range(40)) + polls(range(40, 50), shift=WEEK), *flags)
    out = "".join(run(HEADER + poll(n), *flags)[1] for n in range(50, 60))
    assert all(f"{poll(n, hosts=[1]).strip()}." in out for n in range(50, 60))


def test_a_late_second_poll_does_not_set_the_step(run):
    text = "".join(poll(n, shift=int(n == 1)) for n in range(30))
    _, out, messages = run(HEADER + text)
    assert "slots of 1min" in messages and len(measured(out)) == out.count("\n") - 1 == 90


@pytest.mark.parametrize("circuits", [3, 40])
def test_one_round_of_staggered_polls_is_one_slot(run, circuits):
    rows = [
        f"{stamp(300 * n + c)},c{c},{10 + c + n % 3}\n" for n in range(8) for c in range(circuits)
    ]
    _, out, messages = run("time,circuit,value\n" + "".join(rows))
    assert "slots of 5min" in messages and len(measured(out)) == out.count("\n") - 1 == len(rows)


def test_a_second_customer_does_not_overwrite_the_first(run):
    customers = [("acme", 100), ("bolt", 9000)]
    rows = [
        f"{stamp(60 * n)},{name},{port},{size + n % 3}\n"
        for n in range(20)
        for name, size in customers[: 1 + (n > 2)]
        for port in ("eth0", "eth1")
    ]
    out = measured(run("time,customer,interface,value\n" + "".join(rows))[1])
    assert len(out) == len(rows) and out.filter(customer="acme")["value"].max() < 200


def test_a_later_field_is_filled_too(run):
    records = [{"time": stamp(60 * n), "a": n % 3 + 5, "b": n % 4 + 5} for n in range(30)]
    text = "".join(json.dumps(r | {"c": 7} if n > 9 else r) + "\n" for n, r in enumerate(records))
    assert run(text, "-o", "out.csv", name="in.jsonl")[0] == 0
    assert pl.read_csv("out.csv")["c"].to_list() == [None] * 10 + [7] * 20


def test_counters_are_noticed_before_any_row_comes_out(run):
    text = "".join(f"{stamp(60 * n)},r{h},{10**6 + 6000 * n}\n" for n in range(30) for h in (1, 2))
    code, out, messages = run(HEADER + text)
    assert (code, out) == (2, "") and "--counter" in messages
    rates = measured(run(HEADER + text, "--counter", "--rate", "bit/s", "--sum-by", "")[1])
    assert rates["value"].to_list() == [1600] * 29 and set(rates["unit"]) == {"bit/s"}


def test_a_gauge_that_rises_at_first_is_no_counter(run):
    rows = (f"{stamp(60 * n)},r{h},{100 - abs(n % 20 - 10)}\n" for n in range(30) for h in range(3))
    code, out, _ = run(HEADER + "".join(rows))
    assert code == 0 and len(measured(out)) == 90


def test_counters_that_come_to_be_polled_less_often_lose_no_stretch(run):
    minutes = [*range(30), *range(30, 400, 5)]
    text = "".join(f"{stamp(60 * n)},r1,{10**6 + 6000 * n}\n" for n in minutes)
    assert run(HEADER + text, "--counter", "-o", "out.csv")[0] == 0
    assert measured(Path("out.csv").read_text())["value"].to_list() == [30_000] * 79
    code, _, messages = run(HEADER + text, "--counter", "--step", "1min")
    assert code == 2 and "longer --step" in messages


def test_a_counter_that_wraps_too_fast_is_refused(run):
    counts = np.random.default_rng(0).integers(2e10, 4e10, 100).cumsum() % 2**32
    text = "".join(f"{stamp(300 * n)},r1,{count}\n" for n, count in enumerate(counts))
    code, _, messages = run(HEADER + text, "--counter")
    assert code == 2 and "too fast" in messages


def test_known_downtime_stays_empty(run):
    text = "".join(poll(n, hosts=[0] if 10 <= n < 20 else [0, 1]) for n in range(30))
    out = run(HEADER + text, "--exclude", f"{stamp(600)}..{stamp(900)},host=r1")[1]
    status = pl.read_csv(io.StringIO(out)).filter(host="r1")["status"].to_list()
    assert status[10:20] == ["inactive"] * 5 + ["filled"] * 5


@pytest.mark.parametrize("shifts", [[0] * 12, [0, 2, 1, 0, 3, 1, 0, 0, 2, 1, 1, 0]])
def test_one_poll_a_run_gives_the_unbroken_result(run, shifts):
    each = [poll(5 * n, shift) for n, shift in enumerate(shifts)]
    shown = ""
    for text in each:
        assert run(HEADER + text, "--checkpoint", "state.npz", "-o", "out.csv")[0] == 0
        shown += run(HEADER + text, "--checkpoint", "other.npz")[1].partition("\n")[2]
    assert Path("out.csv").read_text() == run(HEADER + "".join(each))[1]
    assert shown.count("\n") == 3 * len(each)


@pytest.mark.parametrize("replayed", [True, False])
def test_the_last_slot_takes_the_rows_of_the_next_run(run, replayed):
    lines, flags = polls(range(50)).splitlines(True), ["--checkpoint", "state.npz", "-o", "out.csv"]
    run(HEADER + "".join(lines[:91]), *flags, "--repeats", "sum")
    run(HEADER + "".join(lines[0 if replayed else 91 :]), *flags, "--repeats", "sum")
    assert Path("out.csv").read_text() == run(HEADER + "".join(lines))[1]


def test_a_line_that_is_not_data_is_counted(run):
    text = polls(range(9)) + "Timeout: no response from r1\n" + polls(range(10, 20))
    _, out, messages = run(HEADER + text)
    assert "Passed over 1 lines" in messages and out.count("filled") == 3


def test_a_day_first_file_keeps_its_order_of_dates(run):
    text = polls(range(29 * 1440, 32 * 1440, 60), form="%d/%m/%Y %R")
    code, out, _ = run(HEADER + text)
    assert code == 0 and len(measured(out)) == 3 * 72


@pytest.mark.parametrize("text", ["", HEADER, HEADER + poll(0) + f"{stamp(60)},r1,many\n"])
@pytest.mark.parametrize("flags", [[], ["--checkpoint", "state.npz"]])
def test_a_run_that_fails_leaves_every_file_as_it_was(run, text, flags):
    Path("out.csv").write_text("precious")
    assert run(text, "-o", "out.csv", *flags)[0] == 2
    assert Path("out.csv").read_text() == "precious"
    assert "out.csv" in (names := {path.name for path in Path().iterdir()}) and len(names) <= 3


def test_standard_input_is_never_the_output(tmp_path):
    (path := tmp_path / "in.csv").write_text(text := HEADER + polls(range(5)))
    with path.open() as source:
        done = subprocess.run([*COMMAND, "-o", path], stdin=source, capture_output=True)
    assert done.returncode == 2 and path.read_text() == text


def test_a_second_stream_on_a_checkpoint_is_refused(run):
    with sole_user("state.npz"):
        code, _, messages = run(HEADER + polls(range(5)), "--checkpoint", "state.npz")
    assert code == 2 and "in use" in messages
    assert run(HEADER + polls(range(5)), "--checkpoint", "state.npz")[0] == 0


def test_sigterm_writes_the_open_slot_and_leaves_no_scratch_file(tmp_path):
    out = tmp_path / "out.csv"
    command = [*COMMAND, "-q", "-o", out, "--checkpoint", tmp_path / "state.npz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write(HEADER + polls(range(20)))
        process.stdin.flush()
        while process.poll() is None and not out.exists():
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert len(measured(out.read_text())) == 60
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", "state.npz"}


def test_a_checkpoint_of_format_1_goes_on(run):
    """Stored by release 0.1.0 after the first 30 of these polls, with its output."""
    here = Path(__file__).parent
    Path("state.npz").write_bytes((here / "stream-format-1.npz").read_bytes())
    Path("out.csv").write_bytes(before := (here / "stream-format-1.csv").read_bytes())
    text = HEADER + "".join(poll(n, hosts=[0, 2] if n == 31 else range(3)) for n in range(40))
    code, _, messages = run(text, "--checkpoint", "state.npz", "-o", "out.csv")
    assert code == 0 and "3 series, 40 slots. Cells: 119 measured, 1 filled" in messages
    assert Path("out.csv").read_bytes().startswith(before)
    filled = pl.read_csv("out.csv").filter(status="filled")
    np.testing.assert_allclose(filled["value"], [202], rtol=0.02)


@pytest.mark.parametrize("unset", [1, 6])
def test_a_clock_that_begins_in_1970_does_not_stop_the_stream(run, unset):
    since_1970 = int((datetime(2026, 3, 2) - datetime(1970, 1, 1)).total_seconds())
    code, out, _ = run(HEADER + polls(range(unset), shift=-since_1970) + polls(range(unset, 40)))
    rows = pl.read_csv(io.StringIO(out)).filter(pl.col("time") > "2026", status="measured")
    assert (code, len(rows)) == (0, 3 * (40 - unset))


def test_a_footer_is_passed_over_under_a_title_with_a_date(run):
    title, footer = "Report,traffic\nFrom,2026-03-02 00:00:00,12\n\n", "\nTotal,,12345.6\nPage 1"
    assert run(title + HEADER + polls(range(20)) + footer)[:2] == run(HEADER + polls(range(20)))[:2]
