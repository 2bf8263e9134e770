import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import long_text

import netmend
from netmend import progress
from netmend.cli.main import main
from netmend.cli.terminal import showing_logs
from netmend.sinks.files import delimited

EXAMPLE = Path(__file__).parents[2] / "examples/backbone.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(long_text())


def test_the_example_is_filled_as_the_library_fills_it(capsys):
    assert main(["fill", str(EXAMPLE), "-o", "out.csv", "--expectile", "0.8", "--seed", "3"]) == 0
    out, given = pl.read_csv("out.csv"), pl.read_csv(EXAMPLE)
    assert (
        out.filter(pl.col("status").is_in(["measured", "suspect"]))
        .select(given.columns)
        .equals(given)
    )
    np.testing.assert_allclose(
        out["value"], netmend.fill(EXAMPLE, expectile=0.8, seed=3).values["value"]
    )
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "'origin', 'destination' as keys" in printed.err
    assert "30 series, 672 slots of 15min" in printed.err


def test_standard_input_to_standard_output(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(long_text().encode())))
    assert main(["fill", "-", "-q"]) == 0
    printed = capsys.readouterr()
    assert (len(printed.out.splitlines()), printed.err) == (145, "")


def test_json_and_percentiles(capsys):
    main(["fill", "in.csv", "--json", "--percentile", "95", "--max-gap", "5min"])
    result = json.loads(capsys.readouterr().out)
    assert result["columns"]["value"]["cells"]["inactive"] == 2
    main(["fill", "in.csv", "--percentile", "95", "--max-gap", "1"])
    assert pl.read_csv(capsys.readouterr().out.encode()).to_dicts() == result["percentiles"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere.csv", "no such file"),
        ("in.csv -o in.csv", "--overwrite"),
        ("*.csv --report ./in.csv", "--overwrite"),
        ("in.csv -o out.docx", ".parquet"),
        ("in.csv -o no/out.csv", "no folder"),
        ("in.csv --interval 90", "interval"),
        ("in.csv --percentile 100", "--percentile"),
        ("in.csv --exclude tuesday", "START..END"),
        ("in.csv --timezone Mars/Olympus", "time zone"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(capsys, arguments, message):
    assert main(["fill", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("in.csv", long_text())]


def test_the_input_is_replaced_when_asked():
    assert main(["fill", "in.csv", "-o", "in.csv", "--overwrite"]) == 0
    assert len(pl.read_csv("in.csv")) == 144


def test_a_failure_while_writing_leaves_the_old_file(monkeypatch):
    def fail(table, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(delimited, "write", fail)
    Path("out.csv").write_text("old")
    assert main(["fill", "in.csv", "-o", "out.csv"]) == 2
    assert Path("out.csv").read_text() == "old"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with showing_logs():
        progress.advance("Fitting", 1, 4)
    assert ("Fitting" in capsys.readouterr().err) == terminal


def test_a_reader_that_leaves_early_causes_no_traceback():
    command = [sys.executable, "-m", "netmend", "fill", "in.csv", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "netmend", "fill", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--counter" in done.stdout
    assert "argparse" in loaded
    assert not loaded & {"numpy", "numba", "polars"}


def test_a_missing_extra_is_named_before_the_input_is_read(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    (tmp_path / "empty.csv").touch()
    assert main(["fill", str(tmp_path / "empty.csv"), "-o", str(tmp_path / "out.xlsx")]) == 2
    assert 'pip install ".[files]"' in capsys.readouterr().err
