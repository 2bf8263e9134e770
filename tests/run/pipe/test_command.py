import gzip
import io
import json
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from netmend import Stream
from netmend.cli.main import main
from netmend.run.pipe import reader as stream_reader

HEADER = "time,src,dst,bytes\n"
COMMAND = [sys.executable, "-c", "from netmend.cli.main import main; exit(main())", "stream"]


def stamp(slot):
    return (datetime(2026, 3, 1) + timedelta(minutes=5 * slot)).isoformat()


def slots_of_rows(slots=40, nodes=3):
    rng = np.random.default_rng(3)
    pairs = [(f"n{i}", f"n{j}") for i in range(nodes) for j in range(nodes)]
    return [
        [f"{stamp(t)},{a},{b},{rng.poisson(80)}\n" for a, b in pairs if t < 2 or rng.random() < 0.7]
        for t in range(slots)
    ]


def text_of(slots):
    return HEADER + "".join(row for rows in slots for row in rows)


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    """Stream a text, and return the exit code, the output and the messages."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags, name="in.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return main(["stream", name, *flags]), *capfd.readouterr()

    return run


def frame(text):
    return pd.read_csv(io.StringIO(text))


def test_rows_are_filled_as_the_library_fills_them(run):
    text = text_of(slots_of_rows())
    code, out, messages = run(text)
    stream = Stream(every="5min")
    expected = pd.concat(
        [stream.update(rows).to_table() for _, rows in frame(text).groupby("time")]
    )
    assert code == 0 and "9 series, 40 slots" in messages
    assert out.replace("T", " ") == expected.to_csv(index=False).replace("T", " ")


def test_neither_the_spelling_nor_the_size_of_pieces_matters(run, monkeypatch):
    text = text_of(slots_of_rows())
    clean = run(text)[1]
    untidy = "\ufeffTraffic report\n\n" + text.replace(",", ";").replace("\n", "\r\n\r\n")
    records = "".join(json.dumps(row) + "\n" for row in frame(text).to_dict("records"))
    for size in (2**20, 2500):
        monkeypatch.setattr(stream_reader, "BYTES_AT_ONCE", size)
        assert run(text.rstrip())[1] == clean
        assert run(untidy)[1] == clean
        assert run(records, name="in.jsonl")[1] == clean
        assert run(gzip.compress(text.encode()), name="in.csv.gz")[1] == clean
    assert run(text.encode("utf-16"), "--encoding", "utf-16")[1] == clean


@pytest.mark.parametrize("size", [100, 333])
def test_a_cell_of_several_lines_may_span_two_pieces(run, monkeypatch, size):
    note = ',"one\n""two""\n' + "three " * 20 + '"\n'
    text = text_of(slots_of_rows(8)).replace("\n", note).replace(note, ",note\n", 1)
    code, whole, _ = run(text, "--keys", "src,dst")
    assert code == 0 and '""two""' in whole
    monkeypatch.setattr(stream_reader, "BYTES_AT_ONCE", size)
    assert run(text, "--keys", "src,dst")[1] == whole


def messy(slots):
    slots[10].insert(2, f"{stamp(7)},n0,n0,999\n")
    slots[20].insert(0, slots[20][0].rsplit(",", 1)[0] + ",999\n")
    slots[30].insert(1, f"{stamp(5000)},n0,n0,999\n")
    return slots


@pytest.mark.parametrize("size", [2**20, 300])
def test_late_repeated_and_stray_rows_are_counted(run, monkeypatch, size):
    clean = run(text_of(slots_of_rows()))[1]
    monkeypatch.setattr(stream_reader, "BYTES_AT_ONCE", size)
    _, out, messages = run(text_of(messy(slots_of_rows())))
    assert out == clean
    assert "1 late and 1 stray (not used), 1 repeated" in messages


def test_wait_lets_in_rows_that_are_a_little_late(run):
    slots = slots_of_rows()
    clean = run(text_of(slots))[1]
    slots[12].append(slots[10].pop())
    assert run(text_of(slots), "--wait", "2")[1] == clean
    assert run(text_of(slots), "--wait", "1")[1] != clean


def test_skipped_slots_are_filled_until_every_series_is_inactive(run):
    slots = slots_of_rows(300)
    out = frame(run(text_of(slots[:20] + slots[23:30] + slots[295:]))[1])
    status = out.groupby("time")["status"].agg(set)
    assert status[stamp(21)] == {"filled"}
    assert status.iloc[-6] == {"inactive"} and len(status) < 80


def test_wide_rows_stay_wide_and_other_columns_are_carried(run):
    text = "slot,a,b,note\n" + "".join(f"{t},5,{'' if t == 4 else 7},n{t}\n" for t in range(6))
    flags = ["--keys", ""]
    assert frame(run(text, *flags)[1]).iloc[4].tolist() == [4, 5, pytest.approx(7, 1e-3), "n4"]
    long = frame(run(text, "--long", *flags)[1])
    assert long[["series", "status"]].iloc[9].tolist() == ["b", "filled"]


def test_finer_rows_are_combined_into_a_given_step(run):
    text = "time,host,v\n" + "".join(f"{stamp(t)},=a,{t}\n" for t in range(6))
    assert frame(run(text, "--step", "15min")[1])["v"].tolist() == [1, 4]
    out = frame(run(text, "--step", "15min", "--repeats", "sum")[1])
    assert out["v"].tolist() == [3, 12] and set(out["host"]) == {"'=a"}


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda rows: [*rows[:200], f"{stamp(30)},n0,n0,many\n", *rows[200:]], [], "line 202"),
        (lambda rows: [*rows[:200], "1,2\n"], [], "line 202"),
        (lambda rows: [], [], "no rows"),
        (list, ["--all-pairs"], "netmend fill"),
        (list, ["--sgd-step", "1"], "only the sgd"),
        (list, ["--checkpoint", "in.csv"], "different files"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(run, tmp_path, monkeypatch, change, flags, message):
    monkeypatch.setattr(stream_reader, "BYTES_AT_ONCE", 1000)
    rows = change([row for rows in slots_of_rows() for row in rows])
    code, _, messages = run(text_of([rows]), "-o", "out.csv", "-q", *flags)
    assert code == 2 and message in messages.splitlines()[-1]
    assert not (tmp_path / "out.csv").exists()


def test_rows_sorted_by_series_or_newest_first_are_refused(run):
    slots = slots_of_rows()
    by_series = sorted((row for rows in slots for row in rows), key=lambda row: row[20:25])
    for disordered in ([by_series], slots[::-1]):
        code, _, messages = run(text_of(disordered))
        assert code == 2 and "sort them by time" in messages


def test_a_checkpoint_guards_its_settings_its_output_and_itself(run, tmp_path):
    slots, flags = slots_of_rows(), ["--checkpoint", "state.npz", "-o"]
    whole = run(text_of(slots))[1]
    run(text_of(slots[:25]), *flags, "out.csv")
    assert "another 'seed'" in run(text_of(slots), "--seed", "1", *flags, "out.csv")[2]
    (tmp_path / "other.csv").write_text("precious")
    assert "not the output" in run(text_of(slots), *flags, "other.csv")[2]
    assert (tmp_path / "other.csv").read_text() == "precious"
    assert "Passed over" in run(text_of(slots[20:]), *flags, "out.csv")[2]
    (tmp_path / "state.npz").write_bytes(b"PK damaged")
    assert "damaged" in run(text_of(slots), *flags, "out.csv")[2]
    assert (tmp_path / "state.npz").read_bytes() == b"PK damaged"
    assert (tmp_path / "out.csv").read_text() == whole


def test_a_slot_comes_out_as_soon_as_the_next_begins():
    pipe, slots = subprocess.PIPE, slots_of_rows()
    with subprocess.Popen(COMMAND, stdin=pipe, stdout=pipe, text=True) as process:
        process.stdin.write(HEADER + "".join(slots[0]))
        for t in range(3):
            process.stdin.write("".join(slots[t + 1]))
            process.stdin.flush()
            lines = [process.stdout.readline() for _ in range(9 + (t == 0))]
            assert lines[-1].startswith(stamp(t))
        process.communicate()
    assert process.returncode == 0


def test_killed_at_any_moment_it_resumes_to_the_same_bytes(run, tmp_path):
    text = text_of(messy(slots_of_rows(500, nodes=5)))
    _, unbroken, summary = run(text)
    out, state = tmp_path / "out.csv", tmp_path / "state.npz"
    command = [*COMMAND, "-o", out, "--checkpoint", state]
    for share, pause in [(0.2, 0), (0.4, 0.005), (0.6, 0.02), (0.8, 0.06)]:
        size = out.stat().st_size if out.exists() else 0
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
            process.stdin.write(text[: int(share * len(text))])
            process.stdin.flush()
            while process.poll() is None and not (out.exists() and out.stat().st_size > size):
                time.sleep(0.001)
            while share == 0.8 and process.poll() is None and not state.exists():
                time.sleep(0.001)  # On a busy machine, every kill could come before a checkpoint.
            time.sleep(pause)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    last = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    assert out.read_text() == unbroken
    assert "Passed over" in last.stderr and summary.splitlines()[-1] in last.stderr


@pytest.mark.parametrize("piece", [300, 10**6])
def test_no_row_is_lost_when_the_clocks_go_back(run, monkeypatch, piece):
    monkeypatch.setattr(stream_reader, "BYTES_AT_ONCE", piece)
    times = pd.date_range("2026-10-25", periods=24, freq="15min", tz="Europe/Paris")
    rows = [f"{t:%F %T},a,{b},{50 + n % 7}\n" for n, t in enumerate(times) for b in "xyz"]
    code, out, _ = run(text_of([rows]), "--timezone", "Europe/Paris")
    assert code == 0
    pd.testing.assert_frame_equal(frame(out).iloc[:, :4], frame(text_of([rows])), check_dtype=False)


def test_a_cumulative_column_is_not_streamed_as_a_rate(run):
    text = text_of([[f"{stamp(t)},a,b,{100 * t}\n" for t in range(30)]])
    code, _, messages = run(text)
    assert code == 2 and "cumulative" in messages
    assert run(text, "--no-counter")[0] == 0


def test_columns_of_dates_and_of_times_are_joined(run):
    text = text_of(slots_of_rows())
    split = run("date," + text.replace("T", ","))[1]
    assert split == run(text.replace("T", " "))[1]


def test_a_wide_column_stays_empty_until_it_is_measured(run):
    rows = [f"{stamp(t)},{50 + t % 3},{9 if t == 5 else ''}\n" for t in range(8)]
    out = frame(run("time,old,new\n" + "".join(rows))[1])
    assert out["new"].isna().tolist() == [True] * 5 + [False] * 3


def test_padding_neither_splits_a_series_nor_reaches_the_output(run):
    rows = "".join(f"{t}, a,x,10\n{t},a ,x,1\n{t},b,x,{t}\n" for t in range(3))
    code, out, _ = run(HEADER + rows, "--repeats", "sum", "--keys", "src,dst")
    table = pd.read_csv(io.StringIO(out))
    assert (code, table["src"].tolist()) == (0, ["a", "b"] * 3)
    assert table["bytes"].tolist() == [11, 0, 11, 1, 11, 2]


def test_a_numbered_key_may_be_null_in_json(run):
    records = [{"time": t, "port": port, "bytes": 5 + t} for t in range(3) for port in (1, 2, None)]
    code, out, _ = run("".join(json.dumps(r) + "\n" for r in records), name="in.jsonl")
    assert (code, pd.read_csv(io.StringIO(out))["status"].tolist()) == (0, ["measured"] * 9)
