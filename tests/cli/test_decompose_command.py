import json

import numpy as np
import pytest
import samples

import netmend
from netmend.cli.main import main


@pytest.fixture(autouse=True)
def traffic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(samples.long_text())


def test_the_model_is_the_librarys_and_the_settings_are_told(capsys):
    line = "decompose in.csv -o model.npz --rank 2 --loss poisson --max-sweeps 2 --json"
    assert main(line.split()) == 0
    printed, model = capsys.readouterr(), netmend.LabelledModel.load("model.npz")
    fit = netmend.decompose("in.csv", 2, loss=netmend.Poisson(), max_sweeps=2)
    np.testing.assert_array_equal(model.to_array(), fit.model.to_array())
    assert model.labels["time"][1] == "2026-03-02 00:05:00"
    assert json.loads(printed.out)["ridge"] == fit.ridge
    assert "rank 2, ridge" in printed.err and "(chosen)" in printed.err
    assert "reached --max-sweeps" in printed.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in.csv", "-o model.npz"),
        ("in.csv -o model.csv", "-o model.npz"),
        ("in.csv -o model.npz --loss poisson --expectile 0.9", "no weight"),
        ("in.csv -o model.npz --expectile 0", "between 0 and 1"),
        ("in.npz -o in.npz", "is the input"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(line, cause, capsys, tmp_path):
    np.savez("in.npz", x=samples.traffic())
    assert main(["decompose", *line.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message and not list(tmp_path.glob("model.*"))
